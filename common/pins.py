"""Staff PINs for the kiosk. So few digits resist only a guesser whom the kiosk slows down."""

import re
import secrets
from contextlib import suppress

from argon2 import PasswordHasher

from common.errors import Refusal
from common.words import say

SHORTEST, LONGEST = 4, 6

# The one of OWASP's Argon2id settings that needs least memory, for a Pi's sake.
_hasher = PasswordHasher(time_cost=5, memory_cost=7 * 1024, parallelism=1)


def refuse_weak(pin: str) -> None:
    if not re.fullmatch(f"[0-9]{{{SHORTEST},{LONGEST}}}", pin):
        cause = say(
            "暗証番号は、{least}〜{most}桁の数字にしてください", least=SHORTEST, most=LONGEST
        )
    elif len(set(pin)) == 1 or pin in "01234567890" or pin in "09876543210":
        cause = say("同じ数字だけや、続いた数字は、暗証番号にできません")
    else:
        return
    raise Refusal("weak_pin", cause)


def new_pin() -> str:
    while True:
        with suppress(Refusal):
            refuse_weak(pin := f"{secrets.randbelow(10**LONGEST):0{LONGEST}}")
            return pin


def hashed(pin: str) -> str:
    return _hasher.hash(pin)


def label(stored: str) -> str:
    """Tells one PIN from the next by its salt, which says nothing of the digits."""
    return stored.split("$")[4][:8]
