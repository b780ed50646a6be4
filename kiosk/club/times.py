"""Entering and correcting the times at which people came and went."""

from collections.abc import Collection, Iterator
from datetime import date, time

from common.attendance.marks import Doubt, Mark
from common.attendance.review import refuse_early_morning, refuse_future
from common.attendance.stays import LONGEST_SHIFT_MS
from common.calendar import DAY_MS, MINUTE_MS
from common.errors import Refusal
from common.events import Correction, Direction, Entry, Event
from common.roster import PersonKind, Rank, kind_of
from common.words import say
from kiosk.club.clerk import Clerk, Moment, Pen
from kiosk.door import corrections_to, marks_and_stays


def rank_for(people: Collection[str]) -> Rank:
    """Colleagues' hours are a manager's business."""
    return Rank.STAFF if all(kind_of(p) is PersonKind.CHILD for p in people) else Rank.MANAGER


def marks_of(moment: Moment, person: str, day: date) -> list[Mark]:
    """The ends of the day's stays, in order."""
    marks, stays = marks_and_stays(moment.connection, moment.roster, person, day)
    ends = {end for stay in stays if stay.day == day for end in (stay.start_id, stay.end_id)}
    return [mark for mark in marks if mark.id in ends]


def enter(
    clerk: Clerk,
    people: Collection[str],
    direction: Direction,
    when: tuple[date, time] | None,
    reason: str,
) -> list[str]:
    """With no time given, it is now. Of a group, gives those for whom it would be out of order."""
    skipped = []

    def make(pen: Pen) -> Iterator[Event]:
        for person in people:
            marks, at_ms = marks_of(pen, person, when[0] if when else pen.today), None
            if when:
                at_ms = _instant(pen, person, *when, marks[0] if marks else None)
            if not (
                cause := _out_of_order(marks, direction, at_ms or pen.now_ms, typed=bool(when))
            ):
                yield Entry(
                    **pen.made(), person=person, direction=direction, at_ms=at_ms, reason=reason
                )
            elif len(people) == 1:
                raise Refusal("bad_time", cause)
            else:
                skipped.append(pen.roster.name_of(person))

    clerk.write(rank_for(people), make)
    return skipped


def _out_of_order(marks: list[Mark], direction: Direction, at_ms: int, *, typed: bool) -> str:
    if not marks:
        return ""
    first, last = marks[0], marks[-1]
    if typed and any(mark.at_ms // MINUTE_MS == at_ms // MINUTE_MS for mark in marks):
        return say("その時刻には、もう記録があります")
    if direction is Direction.LEAVE and first.direction is Direction.ARRIVE and at_ms < first.at_ms:
        return say("退室が、入室より前になります")
    if direction is last.direction and not last.doubt and (at_ms >= last.at_ms or last is first):
        return say("その記録は、もうあります。時刻を直すには、その記録を押してください")
    return ""


def correct(
    clerk: Clerk,
    person: str,
    day: date,
    target: str,
    direction: Direction | None,
    clock: time | None,
    reason: str,
) -> None:
    """Voids a mark (no direction), settles its direction (no clock), or moves it."""

    def make(pen: Pen) -> Iterator[Event]:
        marks = marks_of(pen, person, day)
        index = next((n for n, mark in enumerate(marks) if mark.id == target), None)
        if index is None:
            raise Refusal("stale", say("この記録は、ほかの人が先に直しました"))
        mark, at_ms = marks[index], None
        if clock:
            at_ms = _instant(pen, person, day, clock, marks[0] if index else None)
            earlier, later = marks[:index], marks[index + 1 :]
            if any(m.at_ms >= at_ms for m in earlier) or any(m.at_ms <= at_ms for m in later):
                raise Refusal("bad_time", say("前後の記録と、順番が入れ替わってしまいます"))
        elif direction and (mark.read is None or mark.doubt in (Doubt.TIME_UNKNOWN, Doubt.UNSEEN)):
            pen.need_the_time()
            at_ms = mark.at_ms
        yield from amendments(pen, person, mark, direction, at_ms, reason)

    clerk.write(rank_for([person]), make)


def amendments(
    pen: Pen, person: str, mark: Mark, direction: Direction | None, at_ms: int | None, reason: str
) -> Iterator[Event]:
    # Whatever had merged into a mark would stand alone once that is moved or voided.
    freed = mark.repeats if at_ms or not direction else ()
    for target, says in {mark.id: (direction, at_ms), **dict.fromkeys(freed, (None, None))}.items():
        yield Correction(
            **pen.made(), person=person, reason=reason, target=target, direction=says[0],
            at_ms=says[1], replaces=corrections_to(pen.connection, person, target),
        )  # fmt: skip


def _instant(pen: Pen, person: str, day: date, clock: time, first: Mark | None) -> int:
    pen.need_the_time()
    at_ms = pen.roster.zone.instant(day, clock)
    if kind_of(person) is PersonKind.CHILD:
        refuse_early_morning(at_ms, pen.roster.zone)
    elif first and at_ms < first.at_ms <= at_ms + DAY_MS <= first.at_ms + LONGEST_SHIFT_MS:
        at_ms += DAY_MS  # a shift that ends after midnight
    refuse_future(at_ms, pen.now_ms)
    return at_ms
