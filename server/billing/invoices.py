"""Lists of invoices and a month's totals, for review."""

from dataclasses import dataclass
from datetime import date
from enum import StrEnum
from typing import Any

from msgspec import Struct
from sqlalchemy import ColumnElement, and_, case, or_, select

from common.calendar import Month
from common.errors import Refusal
from common.japanese import searchable
from common.words import say, word
from schema.server.billing import CHARGE, INVOICE, LEDGER_ENTRY
from schema.server.roster import SPELL
from server.billing.dues import STANDING
from server.billing.ledger import BOOKS, WRITTEN_OFF
from server.core.facilities import place_of
from server.core.paging import Page, Window
from server.core.tenant import Tenant
from server.core.transaction import Transaction
from server.roster.spells import matching


class Status(StrEnum):
    HELD = "held"
    DRAFT = "draft"
    INVOICED = "invoiced"
    PAID = "paid"
    OVERDUE = "overdue"
    WRITTEN_OFF = "written_off"
    CREDITED = "credited"  # its total is negative
    CANCELLED = "cancelled"  # the cancellation too


class Look(StrEnum):
    """What a reviewer wants to see first."""

    CHANGED = "changed"  # its total is not last month's
    ADJUSTED = "adjusted"
    REMARKS = "remarks"


STATUSES = {
    Status.HELD: word("保留"),
    Status.DRAFT: word("下書き"),
    Status.INVOICED: word("請求済み"),
    Status.PAID: word("入金済み"),
    Status.OVERDUE: word("期限超過"),
    Status.WRITTEN_OFF: word("貸倒れ"),
    Status.CREDITED: word("お戻し"),
    Status.CANCELLED: word("取消済み"),
}
LOOKS = {
    Look.CHANGED: word("前月と違う"),
    Look.ADJUSTED: word("精算がある"),
    Look.REMARKS: word("要確認がある"),
}
DOCUMENTS = {
    "invoice": word("請求書"),
    "cancellation": word("請求取消書"),
    "opening": word("移行時の残高"),
}


class Invoice(Struct):
    id: int
    number: int | None
    kind: str
    month: str
    household: str
    since: str  # its payer's first month; empty for a household's first payer
    name: str
    children: str
    total_yen: int | None  # of its own lines: arrears are never part of it
    issued_on: date | None
    due_on: date | None
    status: Status
    unpaid_yen: int
    held: list[str]
    remarks: list[str]
    last_month_yen: int | None = None


@dataclass(frozen=True)
class InvoiceFilter:
    month: Month | None = None
    status: Status | None = None
    look: Look | None = None
    household: str | None = None
    number: int | None = None
    facility: str | None = None
    search: str = ""


UNPAID = case((LEDGER_ENTRY.c.open_yen > 0, LEDGER_ENTRY.c.open_yen), else_=0)


def status_on(today: date) -> ColumnElement[str]:
    unpaid = LEDGER_ENTRY.c.open_yen > 0
    return case(
        (INVOICE.c.held.is_not(None), Status.HELD.value),
        (INVOICE.c.number.is_(None), Status.DRAFT.value),
        (or_(INVOICE.c.cancelled, INVOICE.c.cancels.is_not(None)), Status.CANCELLED.value),
        (and_(unpaid, INVOICE.c.due_on < today), Status.OVERDUE.value),
        (unpaid, Status.INVOICED.value),
        (INVOICE.c.total_yen < 0, Status.CREDITED.value),
        (WRITTEN_OFF, Status.WRITTEN_OFF.value),
        else_=Status.PAID.value,
    )


def invoices_query(tx: Transaction, tenant: Tenant) -> Any:
    """Rows for `invoice_of`."""
    columns = INVOICE.c[Invoice.__struct_fields__[:11]]
    query = select(*columns, status_on(tenant.zone.day(tx.now_ms)), UNPAID)
    query = query.add_columns(*INVOICE.c["held", "remarks"])
    query = query.outerjoin_from(INVOICE, LEDGER_ENTRY, BOOKS)
    return query.where(INVOICE.c.organisation_id == tenant.id)


def invoice_of(row: Any) -> Invoice:
    texts = (list(filter(None, (text or "").split("\n"))) for text in row[13:15])
    return Invoice(*row[:11], Status(row[11]), row[12], *texts, *row[15:16])  # type: ignore[call-arg]


def searched(tenant: Tenant, household: Any, search: str) -> list[ColumnElement[bool]]:
    """By a name on the invoice, or by anything that finds one of the household's children."""
    if not search.split():
        return []
    roster = select(SPELL.c.household).filter_by(organisation_id=tenant.id).where(*matching(search))
    own = (INVOICE.c.search.contains(searchable(each), autoescape=True) for each in search.split())
    return [or_(and_(*own), household.in_(roster))]


_EARLIER = INVOICE.alias("earlier")


def last_month(month: Month | str, column: str) -> Any:
    """Of the same payer's invoice for the month before, beside the enclosing query's."""
    same = (_EARLIER.c[n] == INVOICE.c[n] for n in ("organisation_id", "household", "since"))
    before = _EARLIER.c.month == str(Month.parse(str(month)).shifted(-1))
    standing = (_EARLIER.c.kind == "invoice", ~_EARLIER.c.cancelled)
    return select(_EARLIER.c[column]).where(*same, before, *standing).scalar_subquery()


def list_invoices(
    tx: Transaction, tenant: Tenant, wanted: InvoiceFilter, window: Window
) -> Page[Invoice]:
    query = invoices_query(tx, tenant).where(*searched(tenant, INVOICE.c.household, wanted.search))
    if wanted.month:
        before = last_month(wanted.month, "total_yen")
        query = query.add_columns(before).where(INVOICE.c.month == str(wanted.month))
        if wanted.look is Look.CHANGED:
            query = query.where(*STANDING, INVOICE.c.total_yen.is_distinct_from(before))
    elif wanted.look is Look.CHANGED:
        raise Refusal("bad_option", say("前月と比べるには、月の指定が必要です"))
    if wanted.look is Look.ADJUSTED:
        its = (CHARGE.c.organisation_id == tenant.id, CHARGE.c.invoice_id == INVOICE.c.id)
        query = query.where(select(CHARGE).where(*its, CHARGE.c.adjusts).exists())
    if wanted.look is Look.REMARKS:
        query = query.where(*STANDING, INVOICE.c.remarks != "")
    if wanted.status:
        query = query.where(status_on(tenant.zone.day(tx.now_ms)) == wanted.status.value)
    if wanted.household:
        query = query.where(INVOICE.c.household == wanted.household)
    if wanted.number:
        query = query.where(INVOICE.c.number == wanted.number)
    if wanted.facility:
        query = query.where(INVOICE.c.facility_id == place_of(tx, tenant, wanted.facility).id)
    order = INVOICE.c["month", "organisation_id", "household", "since", "id"]
    rows, total = window.rows(tx, query.order_by(*order))
    return window.page([invoice_of(row) for row in rows], total)
