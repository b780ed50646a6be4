"""Roll calls, from their events."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from common.calendar import DAY_MS
from common.clock import Placed
from common.events import Finding, RollEnd, RollMark
from common.words import word

FINDINGS = {
    Finding.MISSING: word("未確認"),
    Finding.FOUND: word("確認済み"),
    Finding.HANDED: word("引き渡し済み"),
}
LONGEST_MS = 3 * DAY_MS  # after a disaster, a child may be collected days later
_ORDER = list(Finding)


@dataclass
class RollCall:
    id: str
    started_ms: int
    marks: dict[str, tuple[RollMark, int]] = field(default_factory=dict)  # the last, with its time
    standing: dict[str, list[str]] = field(default_factory=dict)  # what a new mark replaces
    occasion: str | None = None  # given when it ends
    time_known: bool = True

    def take(self, mark: RollMark, at_ms: int) -> None:
        self.standing.setdefault(mark.person, []).append(mark.id)
        rival, _ = self.marks.setdefault(mark.person, (mark, at_ms))
        if _ORDER.index(mark.finding) > _ORDER.index(rival.finding):
            self.marks[mark.person] = mark, at_ms

    def count(self, finding: Finding) -> int:
        return sum(mark.finding is finding for mark, _ in self.marks.values())


def roll_calls(placed: Iterable[Placed]) -> list[RollCall]:
    """The oldest first."""
    calls: dict[str, RollCall] = {}
    placed = sorted(placed, key=lambda each: (each[1], each[0].id))
    replaced = {
        old for event, *_ in placed if isinstance(event, RollMark) for old in event.replaces
    }
    for event, at_ms, known in placed:
        if isinstance(event, (RollMark, RollEnd)):
            call = calls.setdefault(event.call, RollCall(event.call, at_ms))
            call.time_known &= known
            if isinstance(event, RollEnd):
                call.occasion = event.occasion
            elif event.id not in replaced:
                call.take(event, at_ms)
    return list(calls.values())
