"""A card left lying on the reader is one read."""

from collections.abc import Collection
from dataclasses import dataclass

# Presence flickers, so a card has left only after a spell of absence. One that has lain for
# a while is past the repeat window's protection soon, and is given much longer.
_AWAY_S, _LONG_AWAY_S, _LYING_S = 0.5, 10.0, 30.0


@dataclass
class _Sighting:
    first_s: float
    last_s: float
    missed: bool = False

    def has_left(self, now_s: float) -> bool:
        spell_s = _LONG_AWAY_S if self.last_s - self.first_s > _LYING_S else _AWAY_S
        return self.missed and now_s - self.last_s >= spell_s


class LyingCards:
    """Outlives the driver, which after a restart sees a lying card as a new one."""

    def __init__(self) -> None:
        self._seen: dict[str, _Sighting] = {}

    def new_among(self, cards: Collection[str], now_s: float) -> list[str]:
        """From a working reader's report: a reader that is down says nothing about its card."""
        self._seen = {card: s for card, s in self._seen.items() if not s.has_left(now_s)}
        new = [card for card in cards if card not in self._seen]
        for card in new:
            self._seen[card] = _Sighting(now_s, now_s)
        for card, sighting in self._seen.items():
            sighting.missed = card not in cards
            if card in cards:
                sighting.last_s = now_s
        return new

    def interrupted(self, now_s: float) -> None:
        """A reader that has just come back may take a moment to notice its card again."""
        for sighting in self._seen.values():
            if not sighting.missed:
                sighting.last_s = now_s + 2
