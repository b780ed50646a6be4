"""A roll call: a frozen list of who is inside, ticked off one by one. It needs no known time."""

from collections.abc import Iterator

from common.calendar import DAY_MS
from common.events import LAST_INSTANT_MS, Direction, Entry, Event, Finding, RollEnd, RollMark
from common.roll import RollCall, roll_calls
from common.roster import Rank
from common.subjects import ROLL_CALLS
from common.words import word
from kiosk import log
from kiosk.club import times
from kiosk.club.clerk import Clerk, Moment, Pen

_HANDED_OVER, _TAKEN_BACK = word("引き渡し"), word("引き渡しの取り消し")
_LONGEST_MS = 3 * DAY_MS  # after a disaster, a child may be collected days later


def recent_calls(moment: Moment) -> dict[str, RollCall]:
    recent = (ROLL_CALLS, moment.now_ms - _LONGEST_MS, LAST_INSTANT_MS)
    return {call.id: call for call in roll_calls(log.read_slices(moment.connection, [recent]))}


def begin(clerk: Clerk) -> str:
    """Lists the unsure too. Gives the call's id."""

    def make(pen: Pen) -> Iterator[Event]:
        inside = [line.key for line in pen.day().by_key.values() if line.may_be_inside]
        findings = dict.fromkeys(inside, Finding.MISSING) | {clerk.key: Finding.FOUND}
        for person, finding in findings.items():
            yield RollMark(**pen.made(), call=call, person=person, finding=finding, revision=0)

    call = clerk.kiosk.recorder.ids.next()
    clerk.write(Rank.ASSISTANT, make)
    return call


def mark(clerk: Clerk, call: str, person: str, finding: Finding, to: str | None = None) -> None:
    """A child who is handed over has left, and is back inside if that is taken back."""

    def make(pen: Pen) -> Iterator[Event]:
        last, last_ms = recent_calls(pen)[call].marks.get(person, (None, 0))
        revision, was_handed = (
            (last.revision + 1, last.finding is Finding.HANDED) if last else (0, False)
        )
        yield RollMark(
            **pen.made(), call=call, person=person, finding=finding, revision=revision, to=to
        )
        line = pen.day().by_key.get(person) if was_handed or finding is Finding.HANDED else None
        if line and not was_handed and (line.may_be_inside or not line.stays):
            leaving = Direction.LEAVE
            yield Entry(
                **pen.made(), person=person, direction=leaving, at_ms=None, reason=_HANDED_OVER
            )
        elif was_handed and finding is not Finding.HANDED:
            for each in times.marks_of(pen, person, pen.roster.zone.day(last_ms)):
                if each.at_ms == last_ms and each.direction is Direction.LEAVE:
                    yield from times.amendments(pen, person, each, None, None, _TAKEN_BACK)

    clerk.write(Rank.ASSISTANT, make)


def end(clerk: Clerk, call: str, occasion: str) -> None:
    clerk.write(Rank.ASSISTANT, lambda pen: [RollEnd(**pen.made(), call=call, occasion=occasion)])
