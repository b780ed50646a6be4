"""How much of a log must be read again when a person's days change."""

from collections.abc import Iterable
from datetime import date, timedelta
from typing import NamedTuple

from common.calendar import ONE_DAY, Zone
from common.clock import Placed
from common.events import Correction, Entry, Read
from common.roster import PersonKind, Roster, kind_of
from common.subjects import corrections_of


class Days(NamedTuple):
    first: date
    last: date

    def widened(self, by: timedelta) -> "Days":
        return Days(self.first - by, self.last + by) if by else self

    def instants(self, zone: Zone) -> tuple[int, int]:
        """From, and before."""
        return zone.instant(self.first), zone.instant(self.last + ONE_DAY)


# Wider than any time that an event can be given.
ALL_DAYS = Days(date(1800, 1, 1), date(2300, 1, 1))
_ALL_TIME_MS = 2**44


def reach(person: str, roster: Roster) -> timedelta:
    """How many days away one mark can still have an effect."""
    kind = kind_of(person)
    if kind is PersonKind.CHILD:
        return timedelta(0)
    if kind is PersonKind.RESIDENT:
        return timedelta(days=100 * 365)
    # Night shifts hang together until a rest of 16 hours, which the law's four days off in
    # four weeks bring within 35 days.
    return timedelta(days=35 if any(hours.night_shifts for hours in roster.hours) else 2)


def touched(
    placed: Iterable[Placed], roster: Roster, corrected: Days = ALL_DAYS
) -> dict[str, Days]:
    """For each person, the days whose stays these events can change.

    A correction's target, and whatever it replaces, may lie on any day unless its maker says which.
    """
    days: dict[str, list[date]] = {}
    day_of, owner_of = roster.zone.day, roster.owner
    for event, at_ms, _ in placed:
        if isinstance(event, Read):
            if owner := owner_of(event.card, at_ms):
                days.setdefault(owner, []).append(day_of(at_ms))
        elif isinstance(event, Entry):
            days.setdefault(event.person, []).append(day_of(at_ms))
        elif isinstance(event, Correction):
            days.setdefault(event.person, []).extend(corrected)
    return {
        person: Days(min(found), max(found)).widened(reach(person, roster))
        for person, found in days.items()
    }


def needed(person: str, days: Days, roster: Roster) -> list[tuple[str, int, int]]:
    """The (subject, from, before) slices of the log that decide a person's stays on some days."""
    from_ms, before_ms = days.widened(reach(person, roster)).instants(roster.zone)
    slices = [(subject, from_ms, before_ms) for subject in (person, *roster.cards_of(person))]
    return [*slices, (corrections_of(person), -_ALL_TIME_MS, _ALL_TIME_MS)]
