"""The exemptions that families must apply for again."""

from dataclasses import dataclass
from datetime import date, timedelta

from sqlalchemy import select

from common.calendar import ONE_DAY, first_day_of, school_year
from schema.server.roster import SPELL
from server.core.checks import plausible
from server.core.facilities import facility_codes, narrowed
from server.core.paging import Page, Window
from server.core.tenant import Tenant
from server.core.transaction import Transaction
from server.roster.store import load_profiles

_LATELY = timedelta(days=92)  # an exemption that ran out this recently is still listed


@dataclass(frozen=True)
class Expiring:
    id: str
    facility: str
    number: str
    name: str
    exemption: str
    ends: date


def year_end(today: date) -> date:
    return first_day_of(school_year(today) + 1) - ONE_DAY


def expiring_exemptions(
    tx: Transaction, tenant: Tenant, facility: str | None, until: date | None, window: Window
) -> Page[Expiring]:
    """Those that ran out lately or will by then, with none to follow, while the child stays."""
    today, tenant = tenant.zone.day(tx.now_ms), narrowed(tx, tenant, facility)
    until = plausible(until) if until else year_end(today)
    query = select(*SPELL.c["person", "lapses", "facility_id"]).where(
        SPELL.c.lapses.is_not(None),
        SPELL.c.lapses.between(today - _LATELY, until),
        tenant.owns(SPELL),
    )
    rows, total = window.rows(tx, query.order_by(SPELL.c.lapses, SPELL.c.person))
    children, codes = (
        load_profiles(tx, tenant, [row.person for row in rows]),
        facility_codes(tx, tenant),
    )
    found = []
    for key, ends, at in rows:
        details, exemption = children[key].details, children[key].terms_on(ends)["exemption"]
        found.append(
            Expiring(
                details["public_id"], codes[at], details["number"], details["name"], exemption, ends
            )
        )
    return window.page(found, total)
