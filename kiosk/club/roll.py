"""A roll call: a frozen list of who is inside, ticked off one by one. It needs no known time."""

from collections.abc import Iterator
from datetime import date

from common.attendance.scope import Days
from common.calendar import MINUTE_MS, ONE_DAY
from common.events import (
    LAST_INSTANT_MS,
    Direction,
    Entry,
    Event,
    Finding,
    Purpose,
    RollEnd,
    RollMark,
)
from common.roll import LONGEST_MS, RollCall, roll_calls
from common.roster import Member, Rank
from common.subjects import ROLL_CALLS
from common.words import word
from kiosk import log
from kiosk.club import times
from kiosk.club.clerk import Clerk, Moment, Pen, look, write
from kiosk.core import Kiosk

_HANDED_OVER, _TAKEN_BACK = word("引き渡し"), word("引き渡しの取り消し")
LIVE_MS = 10 * MINUTE_MS  # since its last mark; a call that nobody ended must not swallow taps


def recent_calls(moment: Moment) -> dict[str, RollCall]:
    recent = (ROLL_CALLS, moment.now_ms - LONGEST_MS, LAST_INSTANT_MS)
    return {call.id: call for call in roll_calls(log.read_slices(moment.connection, [recent]))}


def calls_on(moment: Moment, day: date) -> list[RollCall]:
    wanted = (ROLL_CALLS, *Days(day, day).instants(moment.roster.zone))
    return roll_calls(log.read_slices(moment.connection, [wanted]))


def live_call(moment: Moment, shown: str | None = None) -> RollCall | None:
    """The call that a tap would answer: the one on the screen, or else the latest that goes on."""
    ids = {shown} if shown else _lately_marked(moment)
    calls = recent_calls(moment).values() if ids else ()
    return next((call for call in reversed([*calls]) if call.id in ids and not call.occasion), None)


def _lately_marked(moment: Moment) -> set[str]:
    """Not by people who only came in, which would keep a forgotten call going all afternoon."""
    lately = (ROLL_CALLS, moment.now_ms - LIVE_MS, moment.now_ms + LIVE_MS)
    events = [event for event, *_ in log.read_slices(moment.connection, [lately])]
    marked = {
        m.call for m in events if isinstance(m, RollMark) and (m.replaces or m.by != m.person)
    }
    return marked - {each.call for each in events if isinstance(each, RollEnd)}


def answer(kiosk: Kiosk, card: str, shown: str | None) -> Member | None:
    """Ticks the card's holder. Gives them, unless they were not listed and so are coming in."""
    call, person = look(
        kiosk, lambda now: (live_call(now, shown), now.roster.owner(card, now.now_ms))
    )
    if call is None or person is None:
        return None
    last = call.marks[person][0] if person in call.marks else None
    if last is None or last.finding is Finding.MISSING:
        write(kiosk, person, lambda pen: _marked(pen, call.id, person, Finding.FOUND, None))
    if last is None:
        return None
    kiosk.tap(card, purpose=Purpose.ROLL_CALL)
    return look(kiosk, lambda now: now.roster.by_key[person])


def _maybe_inside(moment: Moment) -> list[str]:
    """Until the next day opens, those who never left the night before too."""
    today = moment.day()
    inside = [line.key for line in today.by_key.values() if line.may_be_inside]
    if moment.now_ms < today.instant(min(today.timetable.hours.full_day_opens, today.opens)):
        inside += (line.key for line in moment.day(today.day - ONE_DAY).children if line.never_left)
    return inside


def begin(clerk: Clerk) -> str:
    """Lists the unsure too. Gives the call's id."""

    def make(pen: Pen) -> Iterator[Event]:
        findings = dict.fromkeys(_maybe_inside(pen), Finding.MISSING) | {clerk.key: Finding.FOUND}
        for person, finding in findings.items():
            yield RollMark(**pen.made(), call=call, person=person, finding=finding)

    call = clerk.kiosk.recorder.ids.next()
    clerk.write(Rank.ASSISTANT, make)
    return call


def mark(clerk: Clerk, call: str, person: str, finding: Finding, to: str | None = None) -> None:
    """A child who is handed over has left, and is back inside if that is taken back."""
    clerk.write(Rank.ASSISTANT, lambda pen: _marked(pen, call, person, finding, to))


def _marked(pen: Pen, call: str, person: str, finding: Finding, to: str | None) -> Iterator[Event]:
    known = recent_calls(pen)[call]
    last, last_ms = known.marks.get(person, (None, 0))
    was_handed = last is not None and last.finding is Finding.HANDED
    earlier = tuple(known.standing.get(person, ()))
    yield RollMark(**pen.made(), call=call, person=person, finding=finding, to=to, replaces=earlier)
    # A child who stayed the night has no stay today that could end.
    same_day = pen.roster.zone.day(known.started_ms) == pen.today
    line = pen.day().by_key.get(person) if was_handed or finding is Finding.HANDED else None
    if line and not was_handed and (line.may_be_inside or (same_day and not line.stays)):
        leaving = Direction.LEAVE
        yield Entry(**pen.made(), person=person, direction=leaving, at_ms=None, reason=_HANDED_OVER)
    elif was_handed and finding is not Finding.HANDED:
        for each in times.marks_of(pen, person, pen.roster.zone.day(last_ms)):
            if each.at_ms == last_ms and each.direction is Direction.LEAVE:
                yield from times.amendments(pen, person, each, None, None, _TAKEN_BACK)


def end(clerk: Clerk, call: str, occasion: str) -> None:
    clerk.write(Rank.ASSISTANT, lambda pen: [RollEnd(**pen.made(), call=call, occasion=occasion)])
