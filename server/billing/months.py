"""How far each month's billing has got."""

from msgspec import Struct
from sqlalchemy import func, select

from common.calendar import Month
from schema.server.billing import EXTRA, INVOICE
from server.billing.dues import STANDING
from server.billing.holds import is_about_a_kiosk
from server.billing.settings import billing_start, invoiced_months, load_settings
from server.core.tenant import Tenant
from server.core.transaction import Transaction


class MonthSummary(Struct):
    month: str
    unfinished: list[str]  # earlier months that were skipped, or have drafts or holds left
    invoiced: bool  # whether anything was ever issued for it
    drafts: int = 0
    draft_yen: int = 0
    held: int = 0
    held_by_kiosks: int = 0  # of those, for no other reason
    issued: int = 0
    billed_yen: int = 0


def summarise(tx: Transaction, tenant: Tenant, month: Month) -> MonthSummary:
    groups = (INVOICE.c.held, INVOICE.c.number.is_(None))
    query = select(*groups, func.count(), func.sum(INVOICE.c.total_yen)).group_by(*groups)
    query = query.where(INVOICE.c.organisation_id == tenant.id, INVOICE.c.month == str(month))
    summary = MonthSummary(
        str(month), unfinished_before(tx, tenant, month), month in invoiced_months(tx, tenant)
    )
    for held, waiting, count, yen in tx.connection.execute(query.where(*STANDING)):
        if held:
            summary.held += count
            summary.held_by_kiosks += count * all(map(is_about_a_kiosk, held.split("\n")))
        elif waiting:
            summary.drafts, summary.draft_yen = count, yen
        else:
            summary.issued, summary.billed_yen = count, yen
    return summary


def unfinished_before(tx: Transaction, tenant: Tenant, month: Month) -> list[str]:
    """Nothing of these is billed by a later month, so they must not be forgotten."""
    invoiced, settings = invoiced_months(tx, tenant), load_settings(tx, tenant)
    first = settings.first_month
    waiting = select(INVOICE.c.month).distinct().filter_by(organisation_id=tenant.id, number=None)
    found = {each for each in tx.connection.scalars(waiting) if (first or "") <= each < str(month)}
    each = min(month, billing_start(settings, invoiced) or month)
    extras = select(EXTRA.c.month).distinct().filter_by(organisation_id=tenant.id)
    found.update(() if first else tx.connection.scalars(extras.where(EXTRA.c.month < str(each))))
    while each < month:
        if each not in invoiced:
            found.add(str(each))
        each = each.shifted(1)
    return sorted(found)


def month_in_hand(tx: Transaction, tenant: Tenant) -> Month:
    """Last month, until this one has been begun on."""
    this = Month.of(tenant.zone.day(tx.now_ms))
    first, last = load_settings(tx, tenant).first_month, this.shifted(-1)
    if first and Month.parse(first) > last:
        return Month.parse(first)
    begun = select(INVOICE.c.id).filter_by(organisation_id=tenant.id, month=str(this)).limit(1)
    return this if last in invoiced_months(tx, tenant) and tx.connection.scalar(begun) else last
