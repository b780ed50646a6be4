"""Keyboard-wedge readers, which type a card's id and press Enter."""

from common.cards import CardFormat, card_from_text

_KEY_GAP_S = 1.0  # a reader types fast: anything older was somebody's stray key
_STILL_THERE_S = 1.0  # some readers type a lying card again and again
_LONGEST = 64


class Wedge:
    def __init__(self, form: CardFormat) -> None:
        self._form = form
        self._typed, self._typed_s = "", 0.0
        self._last, self._last_s = "", 0.0

    def key(self, character: str, now_s: float) -> None:
        fresh = now_s - self._typed_s > _KEY_GAP_S
        self._typed = (character if fresh else self._typed + character)[:_LONGEST]
        self._typed_s = now_s

    def enter(self, now_s: float) -> str | None:
        """The card that was read, if any. Raises ValueError for what is no card's id."""
        typed, self._typed = self._typed, ""
        if not typed.strip():
            return None
        card = card_from_text(typed, self._form)
        lying = card == self._last and now_s - self._last_s < _STILL_THERE_S
        self._last, self._last_s = card, now_s
        return None if lying else card
