"""Keyboard-wedge readers, which type a card's id and press Enter."""

from collections.abc import Callable
from itertools import pairwise

from common.cards import CardFormat, card_from_text

_KEY_GAP_S = 1.0  # a reader types fast: anything older was somebody's stray key
_STILL_THERE_S = 1.0  # some readers type a lying card again and again
_BURST_GAPS_S = (0.05, 0.25)  # quicker than fingers; and a slow or stuttering reader
TRAILER_S = 0.15  # some readers end with two keys, such as CR and LF
_LONGEST = 64


class Wedge:
    def __init__(self, form: CardFormat) -> None:
        self._form = form
        self._keys: list[tuple[str, float]] = []
        self._last, self._last_s, self._ended_s = "", 0.0, 0.0

    def key(self, character: str, now_s: float) -> None:
        fresh = not self._keys or now_s - self._keys[-1][1] > _KEY_GAP_S
        self._keys = [*([] if fresh else self._keys[1 - _LONGEST :]), (character, now_s)]

    def erase(self) -> None:
        del self._keys[-1:]

    def is_trailer(self, now_s: float) -> bool:
        return not self._keys and now_s - self._ended_s < TRAILER_S

    def drop_fingers(
        self, now_s: float, by_hand: Callable[[str], bool], known: Callable[[str], bool]
    ) -> int:
        """At Enter, where a person may be typing too: keeps the reader's keys, and counts them.

        They are the last ones, if those make somebody's card or came quickly and make an id; or
        else all, if no person would have typed them on this page.
        """
        if self._keys and now_s - self._keys[-1][1] > _KEY_GAP_S:
            self._keys = []
        gaps = [later - earlier for (_, earlier), (_, later) in pairwise(self._keys)]
        starts = [n for n in range(len(self._keys)) if (card := self._id(n)) and known(card)]
        for longest_s in _BURST_GAPS_S:
            start = max((n + 1 for n, gap in enumerate(gaps) if gap > longest_s), default=0)
            starts += [start] * bool(self._id(start))
        starts.append(len(self._keys) if by_hand(self._text()) else 0)
        del self._keys[: starts[0]]
        return len(self._keys)

    def enter(self, now_s: float) -> str | None:
        """The card that was read, if any. Raises ValueError for what is no card's id."""
        typed, self._keys, self._ended_s = self._text(), [], now_s
        if not typed.strip():
            return None
        card = card_from_text(typed, self._form)
        lying = card == self._last and now_s - self._last_s < _STILL_THERE_S
        self._last, self._last_s = card, now_s
        return None if lying else card

    def _text(self, start: int = 0) -> str:
        return "".join(character for character, _ in self._keys[start:])

    def _id(self, start: int) -> str | None:
        try:
            return card_from_text(self._text(start), self._form)
        except ValueError:
            return None
