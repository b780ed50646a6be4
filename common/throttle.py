"""The wait after wrong guesses at a password or a PIN."""

from common.calendar import MINUTE_MS
from common.errors import Refusal
from common.words import say

FREE_FAILURES = 5
_FIRST_WAIT_MS, _LONGEST_WAIT_MS = 30_000, 15 * MINUTE_MS


def refuse_too_soon(failures: int, last_ms: int, now_ms: int) -> None:
    if failures >= FREE_FAILURES:
        wait_ms = min(_FIRST_WAIT_MS << min(failures - FREE_FAILURES, 10), _LONGEST_WAIT_MS)
        # A clock that was put back must not lock somebody out until it catches up.
        if 0 < (left_ms := last_ms + wait_ms - now_ms) <= 2 * wait_ms:
            minutes = -(-left_ms // MINUTE_MS)
            raise Refusal(
                "throttled", say("失敗が続いたため、{minutes}分ほど待ってください", minutes=minutes)
            )
