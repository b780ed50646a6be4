"""Who had the club's lunch, from the log."""

from datetime import date

from common.attendance.scope import Days
from common.calendar import ONE_DAY
from common.events import Lunch, lunches_of
from server.attendance.service import people_with_stays
from server.core.database import Transaction
from server.core.tenant import Tenant
from server.feed import log


def lunch_days(tx: Transaction, tenant: Tenant, days: Days) -> set[tuple[int, str, date]]:
    """Each (facility, person, day) whose last word is that lunch was served."""
    zone = tenant.zone
    period = zone.instant(days.first), zone.instant(days.last + ONE_DAY)
    slices = [(at, lunches_of(who), *period) for at, who in people_with_stays(tx, tenant, days)]
    served = {}
    for at, placed in log.read_slices(tx, slices).items():
        for event, at_ms, _ in sorted(placed, key=lambda each: (each[0].wall_ms, each[0].id)):
            if isinstance(event, Lunch):
                served[at, event.person, zone.day(at_ms)] = event.served
    return {key for key, was_served in served.items() if was_served}
