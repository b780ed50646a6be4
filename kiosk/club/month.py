"""A month's totals, from the days that the kiosk still holds."""

from collections import defaultdict
from dataclasses import dataclass
from datetime import date

from common.attendance.review import review_reasons
from common.attendance.scope import Days
from common.calendar import ONE_DAY, Month
from common.events import MealKind, Outlook, Topic
from common.opening import DayKind
from common.protocol import KEEP_MS
from common.roster import PersonKind, Roster, kind_of
from kiosk.club.clerk import Moment
from kiosk.club.day import notes_of, stays_of


@dataclass(frozen=True)
class DayTotal:
    day: date
    is_open: bool
    present: int
    absent: int
    unsure: int
    meals: dict[MealKind, int]
    closed: bool  # by somebody, with every child accounted for


def months_held(roster: Roster, now_ms: int) -> list[Month]:
    """Only whole ones, newest first: a part of a month would give wrong totals."""
    since, latest = roster.zone.day(now_ms - KEEP_MS), Month.of(roster.zone.day(now_ms))
    return [month for back in range(4) if (month := latest.shifted(-back)).first > since]


def left_unsettled(moment: Moment) -> bool:
    """Whether a child's times still need a look on the last days, a weekend included."""
    days = Days(moment.today - 3 * ONE_DAY, moment.today - ONE_DAY)
    return any(total.unsure for total in day_totals(moment, days))


def day_totals(moment: Moment, days: Days) -> list[DayTotal]:
    connection, roster, now_ms = moment.connection, moment.roster, moment.now_ms
    children = (m.key for m in roster.members if kind_of(m.key) is PersonKind.CHILD)
    present, unsure = (defaultdict[date, set[str]](set) for _ in range(2))
    for stay in stays_of(connection, roster, children, days):
        present[stay.day].add(stay.person)
        if review_reasons(stay, now_ms, roster.zone):
            unsure[stay.day].add(stay.person)
    notes = notes_of(connection, roster, days)
    return [
        DayTotal(
            day,
            roster.kind_on(day) is not DayKind.CLOSED,
            len(present[day]),
            sum(
                note.outlook is Outlook.ABSENT and person not in present[day]
                for person, note in notes.expectations(day).items()
            ),
            len(unsure[day]),
            {meal: len(notes.served(day, meal)) for meal in MealKind},
            Topic.CLOSING in notes.journal(day),
        )
        for day in (days.first + n * ONE_DAY for n in range((days.last - days.first).days + 1))
    ]
