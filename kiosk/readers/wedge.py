"""Keyboard-wedge readers, which type a card's id and press Enter."""

from common.cards import CardFormat, card_from_text

_KEY_GAP_S = 1.0  # a reader types fast: anything older was somebody's stray key
_STILL_THERE_S = 1.0  # some readers type a lying card again and again
_BURST_GAP_S = 0.05  # quicker than fingers
_LONGEST = 64


class Wedge:
    def __init__(self, form: CardFormat) -> None:
        self._form = form
        self._typed, self._typed_s, self._burst = "", 0.0, 0
        self._last, self._last_s = "", 0.0

    def key(self, character: str, now_s: float) -> None:
        gap_s, self._typed_s = now_s - self._typed_s, now_s
        self._typed = (character if gap_s > _KEY_GAP_S else self._typed + character)[-_LONGEST:]
        self._burst = self._burst + 1 if gap_s < _BURST_GAP_S else 1

    def erase(self) -> None:
        self._typed, self._burst = self._typed[:-1], 0

    def drop_fingers(self, now_s: float, most_by_hand: int | None) -> int:
        """At Enter, where a person may be typing too: keeps the reader's keys, and counts them.

        They are a burst that makes an id, or more keys than the screen takes by hand.
        """
        typed = self._typed if now_s - self._typed_s <= _KEY_GAP_S else ""
        burst = typed[max(len(typed) - self._burst, 0) :]
        too_many = most_by_hand is not None and len(typed) > most_by_hand
        self._typed = burst if self._is_id(burst) else typed * too_many
        return len(self._typed)

    def enter(self, now_s: float) -> str | None:
        """The card that was read, if any. Raises ValueError for what is no card's id."""
        typed, self._typed, self._burst = self._typed, "", 0
        if not typed.strip():
            return None
        card = card_from_text(typed, self._form)
        lying = card == self._last and now_s - self._last_s < _STILL_THERE_S
        self._last, self._last_s = card, now_s
        return None if lying else card

    def _is_id(self, text: str) -> bool:
        try:
            return bool(card_from_text(text, self._form))
        except ValueError:
            return False
