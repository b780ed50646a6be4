"""Who had the club's lunch, from the log."""

from collections.abc import Iterable
from datetime import date

from common.attendance.scope import Days
from common.calendar import ONE_DAY, Zone
from common.events import Lunch, lunches_of
from server.core.transaction import Transaction
from server.feed import log


def lunch_days(
    tx: Transaction, zone: Zone, at: int, people: Iterable[str], days: Days
) -> set[tuple[str, date]]:
    """Each (person, day) whose last word is that lunch was served."""
    period = zone.instant(days.first), zone.instant(days.last + ONE_DAY)
    placed = log.read_slices(tx, [(at, lunches_of(who), *period) for who in people])[at]
    served = {}
    for event, at_ms, _ in sorted(placed, key=lambda each: (each[0].wall_ms, each[0].id)):
        if isinstance(event, Lunch):
            served[event.person, zone.day(at_ms)] = event.served
    return {key for key, was_served in served.items() if was_served}
