"""From a person's marks to stays, saying what is unsure and guessing nothing."""

from collections.abc import Sequence
from datetime import date
from enum import StrEnum
from typing import Protocol

from msgspec import Struct

from common.attendance.marks import MERGE_MS, Doubt, Mark
from common.calendar import HOUR_MS, MINUTE_MS, Zone
from common.events import Direction
from common.roster import PersonKind, Roster, is_name, kind_of

SHORT_MS = 15 * MINUTE_MS
NEAR_CLOSING_MS = 60 * MINUTE_MS
LONGEST_SHIFT_MS = 16 * HOUR_MS
LONGEST_BREAK_MS = 4 * HOUR_MS


class Stay(Struct, gc=False):
    """Time inside; for a resident, an outing. Each end names its event, for corrections."""

    person: str
    day: date
    start_ms: int | None = None
    start_id: str | None = None
    start_doubt: Doubt | None = None
    end_ms: int | None = None
    end_id: str | None = None
    end_doubt: Doubt | None = None


class Timed(Protocol):
    @property
    def start_ms(self) -> int | None: ...
    @property
    def end_ms(self) -> int | None: ...


def clocks(stay: Timed, zone: Zone) -> tuple[str | None, str | None]:
    start, end = stay.start_ms, stay.end_ms
    return None if start is None else zone.clock(start), None if end is None else zone.clock(end)


class Presence(StrEnum):
    INSIDE = "inside"
    OUTSIDE = "outside"
    UNSURE = "unsure"


def pair_up(person: str, marks: list[Mark], roster: Roster) -> list[Stay]:
    """Also settles each mark's direction and doubt, from which a kiosk takes its greeting."""
    kind = kind_of(person)
    opens, closes = Direction.ARRIVE, Direction.LEAVE
    if kind is PersonKind.RESIDENT:
        opens, closes = closes, opens
    stays: list[Stay] = []
    previous: Mark | None = None
    began: Mark | None = None  # the first mark of the shift, whose day the stays belong to
    for mark in marks:
        overnight = False
        if previous and began and mark.day != began.day and kind is not PersonKind.RESIDENT:
            in_shift = kind is PersonKind.STAFF and _within_shift(mark, previous, began)
            if not (in_shift and _crosses_midnight(mark, previous, began, roster)):
                overnight = in_shift and previous.direction is opens
                previous = None
        is_open = previous is not None and previous.direction is opens
        mark.direction = mark.chosen or (closes if is_open else opens)

        if previous is None:
            began = mark
            if not mark.doubt and not mark.chosen:
                mark.doubt = _first_doubt(mark, kind, overnight, roster)
            elif mark.chosen is closes and mark.read and is_name(mark.read.card):
                mark.doubt = mark.doubt or Doubt.UNSEEN  # anyone can pick a missing child's name
        elif not mark.chosen:
            mark.doubt = mark.doubt or _later_doubt(mark, previous, is_open)
        elif _confirms(mark, previous):
            previous.repeats += (mark.id, *mark.repeats)
            continue

        if mark.direction is closes and is_open:
            stay = stays[-1]
        else:
            if is_open:
                stays[-1].end_doubt = Doubt.MISSING
            rested = previous and mark.at_ms - previous.at_ms > LONGEST_BREAK_MS
            if began is None or rested or kind is PersonKind.RESIDENT:
                began = mark
            stays.append(stay := Stay(person, began.day, start_doubt=Doubt.MISSING))
        if mark.direction is opens:
            stay.start_ms, stay.start_id, stay.start_doubt = mark.at_ms, mark.id, mark.doubt
        else:
            stay.end_ms, stay.end_id, stay.end_doubt = mark.at_ms, mark.id, mark.doubt
        previous = mark
    return stays


def _within_shift(mark: Mark, previous: Mark, began: Mark) -> bool:
    if mark.at_ms - began.at_ms > LONGEST_SHIFT_MS or mark.chosen is previous.direction:
        return False
    return previous.direction is Direction.ARRIVE or (
        mark.at_ms - previous.at_ms <= LONGEST_BREAK_MS
    )


def _crosses_midnight(mark: Mark, previous: Mark, began: Mark, roster: Roster) -> bool:
    confirmed = mark.chosen is not None or previous.day != began.day
    return confirmed or roster.hours_on(began.day).night_shifts


def _soon_after(mark: Mark, previous: Mark) -> bool:
    # A child whom staff entered by hand may remember the card a good while later.
    return mark.at_ms - previous.at_ms < (SHORT_MS if previous.read else MERGE_MS)


def _confirms(mark: Mark, previous: Mark) -> bool:
    """A doubled tap, once its owner says that they went the same way as just before."""
    return (
        mark.read is not None
        and mark.chosen is previous.direction
        and _soon_after(mark, previous)
        and mark.doubt is previous.doubt  # an unsure tap may itself have been the doubled one
    )


def _differs(mark: Mark) -> bool:
    shown = mark.read.shown if mark.read else None
    return shown is not None and shown is not mark.direction


def _first_doubt(mark: Mark, kind: PersonKind, overnight: bool, roster: Roster) -> Doubt | None:
    if _differs(mark):
        return Doubt.DIFFERS
    if overnight:
        return Doubt.OVERNIGHT
    hours = roster.hours_on(mark.day)
    if kind is PersonKind.RESIDENT or (kind is PersonKind.STAFF and hours.night_shifts):
        return None
    late = mark.at_ms >= roster.closing_ms(mark.day) - NEAR_CLOSING_MS
    return Doubt.NEAR_CLOSING if late else None


def _later_doubt(mark: Mark, previous: Mark, is_open: bool) -> Doubt | None:
    if _differs(mark):
        return Doubt.DIFFERS
    if _soon_after(mark, previous):
        return Doubt.SHORT_STAY if is_open else Doubt.QUICK_RETURN
    # Alternation is only as good as the tap before, until somebody says which way they went.
    return Doubt.AFTER_DOUBT if previous.doubt else None


def overdue(stay: Stay, now_ms: int, zone: Zone) -> bool:
    """An open stay whose closing tap can no longer come."""
    kind = kind_of(stay.person)
    if stay.end_ms is not None or stay.start_ms is None or kind is PersonKind.RESIDENT:
        return False
    on_shift = kind is PersonKind.STAFF and now_ms - stay.start_ms <= LONGEST_SHIFT_MS
    return stay.day < zone.day(now_ms) and not on_shift


def presence(person: str, stays: Sequence[Stay], now_ms: int, zone: Zone) -> Presence:
    """Where a person is now, from their stays in time order."""
    during, between = Presence.INSIDE, Presence.OUTSIDE
    if kind_of(person) is PersonKind.RESIDENT:
        during, between = between, during
    begun = [stay for stay in stays if (stay.start_ms or stay.end_ms or 0) <= now_ms]
    if not begun or overdue(last := begun[-1], now_ms, zone):
        return between
    if last.end_ms is None or last.end_ms > now_ms:
        return Presence.UNSURE if last.start_doubt else during
    afresh = kind_of(person) is not PersonKind.RESIDENT and zone.day(last.end_ms) < zone.day(now_ms)
    return Presence.UNSURE if last.end_doubt and not afresh else between
