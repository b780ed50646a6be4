"""From events to marks: the moments at which a person went through the door.

Here repeats fold into their tap, corrections apply, and a read joins the manual entry that
describes the same crossing.
"""

from collections import defaultdict
from collections.abc import Iterable
from datetime import date
from enum import StrEnum
from operator import attrgetter

from msgspec import Struct

from common.calendar import MINUTE_MS
from common.clock import Placed
from common.events import Correction, Direction, Entry, Purpose, Read
from common.roster import PersonKind, Roster, kind_of

MERGE_MS = 30 * MINUTE_MS


class Doubt(StrEnum):
    """Why one end of a stay is unsure."""

    MISSING = "missing"
    TIME_UNKNOWN = "time_unknown"
    CONFLICT = "conflict"
    DIFFERS = "differs"
    NEAR_CLOSING = "near_closing"
    UNSEEN = "unseen"
    OVERNIGHT = "overnight"
    SHORT_STAY = "short_stay"
    QUICK_RETURN = "quick_return"
    AFTER_DOUBT = "after_doubt"


class Mark(Struct, gc=False):
    at_ms: int
    id: str
    day: date
    read: Read | None = None  # None: somebody entered the time
    doubt: Doubt | None = None
    chosen: Direction | None = None
    chosen_ms: int = 0
    withdrawn_ms: int | None = None
    repeats: tuple[str, ...] = ()
    direction: Direction = Direction.ARRIVE  # settled when the marks are paired up

    def choose(self, direction: Direction | None, at_ms: int) -> None:
        if self.chosen is None or at_ms >= self.chosen_ms:
            self.chosen, self.chosen_ms = direction, at_ms


# The corrections in force, with their times, by the event that they name.
_Fixes = dict[str, list[tuple[Correction, int]]]
_in_time_order = attrgetter("at_ms", "id")


def marks_by_person(
    placed: Iterable[Placed], roster: Roster, undecided: str | None = None
) -> dict[str, list[Mark]]:
    """Each person's marks in time order. `undecided` is a read that a kiosk is about to greet."""
    reads: dict[str, list[Mark]] = defaultdict(list)
    entries: dict[str, list[Mark]] = defaultdict(list)
    corrections: dict[str, list[tuple[Correction, int]]] = defaultdict(list)
    day_of, owner_of = roster.zone.day, roster.owner
    for event, at_ms, known in {each[0].id: each for each in placed}.values():
        doubt = None if known else Doubt.TIME_UNKNOWN
        if isinstance(event, Read):
            if event.purpose is Purpose.ATTENDANCE and (owner := owner_of(event.card, at_ms)):
                reads[owner].append(Mark(at_ms, event.id, day_of(at_ms), event, doubt))
        elif isinstance(event, Entry):
            mark = Mark(at_ms, event.id, day_of(at_ms), doubt=doubt, chosen=event.direction)
            entries[event.person].append(mark)
        elif isinstance(event, Correction):
            corrections[event.person].append((event, at_ms))

    result = {}
    for person in {*reads, *entries, *corrections}:
        fixes = _in_force(corrections[person]) if person in corrections else {}
        marks = _without_repeats(reads.get(person, []), fixes, kind_of(person))
        if fixes or person in entries:
            marks = _with_entries(marks, entries.get(person, []), fixes, roster)
            marks = _merged(marks, undecided, kind_of(person))
        result[person] = marks
    return result


def _in_force(corrections: list[tuple[Correction, int]]) -> _Fixes:
    """More than one under a target means that they disagree and did not know of each other."""
    replaced = {earlier for correction, _ in corrections for earlier in correction.replaces}
    fixes: _Fixes = {}
    for correction, at_ms in sorted(corrections, key=lambda each: (each[1], each[0].id)):
        if correction.id not in replaced:
            rivals = fixes.setdefault(correction.target, [])
            says = (correction.direction, correction.at_ms)
            if all((rival.direction, rival.at_ms) != says for rival, _ in rivals):
                rivals.append((correction, at_ms))
    return fixes


def _correct(mark: Mark, target: str, fixes: _Fixes) -> None:
    (correction, made_ms), *rivals = fixes[target]
    if rivals:
        mark.doubt = mark.doubt or Doubt.CONFLICT
    elif correction.direction and correction.at_ms is None:
        mark.choose(correction.direction, made_ms)
    elif target == mark.id:
        mark.withdrawn_ms = made_ms


def _without_repeats(reads: list[Mark], fixes: _Fixes, kind: PersonKind) -> list[Mark]:
    taps: list[Mark] = []
    tap = None
    reads.sort(key=_in_time_order)
    for mark in reads:
        read = mark.read
        assert read is not None
        if tap and mark.at_ms - tap.at_ms < read.repeat_s * 1000 and _repeats(mark, tap, kind):
            tap.repeats += (mark.id,)
        else:
            taps.append(tap := mark)
        if read.chosen:
            tap.choose(read.shown, mark.at_ms)
        if mark.id in fixes:
            _correct(tap, mark.id, fixes)
    return taps


def _repeats(mark: Mark, tap: Mark, kind: PersonKind) -> bool:
    assert mark.read is not None and tap.read is not None
    # Voiding a tap voids its repeats, but not a tap made after the voiding.
    if tap.withdrawn_ms is not None and mark.at_ms > tap.withdrawn_ms:
        return False
    # Unknown times can be compared only within their boot.
    if Doubt.TIME_UNKNOWN in (mark.doubt, tap.doubt) and mark.read.boot != tap.read.boot:
        return False
    return mark.day == tap.day or kind is not PersonKind.CHILD


def _with_entries(
    taps: list[Mark], entries: list[Mark], fixes: _Fixes, roster: Roster
) -> list[Mark]:
    for entry in entries:
        if entry.id in fixes:
            _correct(entry, entry.id, fixes)
    marks = [mark for mark in (*taps, *entries) if mark.withdrawn_ms is None]
    # A moved mark stands on its correction alone, so its new day needs nothing from its old one.
    for target, ((correction, _), *rivals) in fixes.items():
        if correction.at_ms is not None and not rivals:
            day = roster.zone.day(correction.at_ms)
            marks.append(Mark(correction.at_ms, target, day, chosen=correction.direction))
    return sorted(marks, key=_in_time_order)


def _merged(marks: list[Mark], undecided: str | None, kind: PersonKind) -> list[Mark]:
    """Each entry takes in the nearer of its neighbours, if that read says nothing else."""
    taken: set[int] = set()
    for index, entry in enumerate(marks):
        if entry.read is not None:
            continue
        near = [
            (abs(marks[other].at_ms - entry.at_ms), other)
            for other in (index - 1, index + 1)
            if 0 <= other < len(marks)
            and other not in taken
            and (marks[other].day == entry.day or kind is not PersonKind.CHILD)
            and _same_crossing(marks[other], entry, undecided)
        ]
        if near:
            taken.add(other := min(near)[1])
            entry.repeats += (marks[other].id, *marks[other].repeats)
    return [mark for index, mark in enumerate(marks) if index not in taken]


def _same_crossing(mark: Mark, entry: Mark, undecided: str | None) -> bool:
    if mark.read is None or mark.doubt or entry.doubt is Doubt.TIME_UNKNOWN:
        return False
    reach_ms = mark.read.repeat_s * 1000 if mark.id == undecided else MERGE_MS
    says = mark.chosen or mark.read.shown
    return says in (None, entry.chosen) and abs(mark.at_ms - entry.at_ms) <= reach_ms
