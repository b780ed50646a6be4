"""Roll calls, from their events."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from common.clock import Placed
from common.events import Finding, RollEnd, RollMark
from common.words import word

FINDINGS = {
    Finding.MISSING: word("未確認"),
    Finding.FOUND: word("確認済み"),
    Finding.HANDED: word("引き渡し済み"),
}
_ORDER = list(Finding)


@dataclass
class RollCall:
    id: str
    started_ms: int
    marks: dict[str, tuple[RollMark, int]] = field(default_factory=dict)  # the last, with its time
    occasion: str | None = None  # given when it ends
    time_known: bool = True

    def count(self, finding: Finding) -> int:
        return sum(mark.finding is finding for mark, _ in self.marks.values())


def roll_calls(placed: Iterable[Placed]) -> list[RollCall]:
    """The oldest first."""
    calls: dict[str, RollCall] = {}
    for event, at_ms, known in sorted(placed, key=lambda each: (each[1], each[0].id)):
        if isinstance(event, (RollMark, RollEnd)):
            call = calls.setdefault(event.call, RollCall(event.call, at_ms))
            call.time_known &= known
            if isinstance(event, RollEnd):
                call.occasion = event.occasion
            elif _weight(event) >= _weight(call.marks.get(event.person, (event,))[0]):
                call.marks[event.person] = event, at_ms
    return list(calls.values())


def _weight(mark: RollMark) -> tuple[int, int]:
    return mark.revision, _ORDER.index(mark.finding)
