"""When an event really happened, given that a Pi has no battery clock."""

from bisect import bisect_right
from collections.abc import Iterable

from common.events import DayNote, Entry, Event, Tie, TimeSource

# A wall clock this close to a tie is as good as the tie, which carries the network's delay.
TOLERANCE_MS = 2_000
DISPUTE_MS = 120_000

# An event, its time, and whether that time is known. A plain tuple: there is one per tap.
Placed = tuple[Event, int, bool]

_RANK = {source: rank for rank, source in enumerate(TimeSource)}


class Timeline:
    """Turns a boot's uptime into true time, by the best ties that the boot has."""

    def __init__(self, events: Iterable[Event]) -> None:
        by_boot: dict[str, list[Tie]] = {}
        for event in events:
            if isinstance(event, Tie):
                by_boot.setdefault(event.boot, []).append(event)
        self._boots = {boot: _best(ties) for boot, ties in by_boot.items()}

    def source(self, boot: str) -> TimeSource | None:
        return self._boots[boot][0] if boot in self._boots else None

    def time(self, wall_ms: int, boot: str, uptime_ms: int, trusted: bool) -> tuple[int, bool]:
        """The true time of a moment, and whether it is known."""
        tied = self._boots.get(boot)
        if tied is None:
            return wall_ms, trusted
        source, uptimes, offsets = tied
        if trusted and source is not TimeSource.SERVER:
            return wall_ms, True
        # The last tie before the moment, so that a later one (made because the crystal
        # drifted) leaves settled minutes alone. The first tie reaches back to the boot.
        at_ms = uptime_ms + offsets[(bisect_right(uptimes, uptime_ms) or 1) - 1]
        apart_ms = abs(at_ms - wall_ms)
        if apart_ms <= (DISPUTE_MS if trusted else TOLERANCE_MS):
            return wall_ms, source is not TimeSource.GUESS
        # When NTP and the server both claim to know, and disagree, either may be the wrong one.
        return at_ms, source is not TimeSource.GUESS and not trusted

    def place(self, event: Event) -> Placed:
        if isinstance(event, (Entry, DayNote)) and event.at_ms is not None:
            return event, event.at_ms, True
        at_ms, known = self.time(event.wall_ms, event.boot, event.uptime_ms, event.trusted)
        return event, at_ms, known

    def moved(self, placed: Iterable[Placed]) -> list[tuple[Placed, Placed]]:
        """Before and after, for those of the events that this timeline places differently."""
        pairs = ((before, self.place(before[0])) for before in placed)
        return [(before, after) for before, after in pairs if before[1:] != after[1:]]


def _best(ties: list[Tie]) -> tuple[TimeSource, list[int], list[int]]:
    source = min((tie.source for tie in ties), key=_RANK.__getitem__)
    best = sorted((t for t in ties if t.source is source), key=lambda t: (t.uptime_ms, t.id))
    if source is TimeSource.MANAGER:
        best = best[-1:]  # a manager confirms again to mend a mistyped time
    return source, [t.uptime_ms for t in best], [t.true_ms - t.uptime_ms for t in best]
