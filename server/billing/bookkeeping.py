"""The ledgers as a double-entry journal (仕訳帳), for the accountant."""

from collections.abc import Iterator
from typing import Any

from sqlalchemy import and_, func, select

from common.attendance.scope import Days
from schema.server.billing import CHARGE, INVOICE, LEDGER_ENTRY
from schema.server.roster import FACILITY
from server.billing.ledger import ITS_INVOICE, KINDS, METHODS, Kind, Method
from server.core.database import streamed
from server.core.tenant import Tenant
from server.core.transaction import Transaction
from server.fees.lines import CATEGORIES, Category
from server.files.writer import Cell

HEADINGS = (
    *("日付", "伝票番号", "借方勘定科目", "貸方勘定科目", "金額", "税区分"),
    *("部門", "世帯番号", "請求番号", "摘要"),
)
RECEIVABLE = "売掛金"
_OF_CATEGORY = {Category.TOWN: "未収入金"}  # the town owes it in the family's stead
_OF_METHOD = {
    Method.CASH: "現金",
    Method.TRANSFER: "普通預金",
    Method.DEBIT: "普通預金",
    None: "貸倒損失",
}
_DOCUMENTS = (Kind.INVOICE.value, Kind.CANCELLATION.value)


def journal_rows(tx: Transaction, tenant: Tenant, days: Days) -> Iterator[list[Cell]]:
    """Each row balances by itself. Balances that were brought in are in the old books already."""
    entry = LEDGER_ENTRY.c["day", "id", "kind", "yen", "method", "household", "name"]
    split = (*INVOICE.c["number", "month"], FACILITY.c.code, *CHARGE.c["category", "tax_percent"])
    its_lines = and_(
        LEDGER_ENTRY.c.kind.in_(_DOCUMENTS),
        CHARGE.c.organisation_id == tenant.id,
        CHARGE.c.invoice_id == INVOICE.c.id,
    )
    query = (
        select(*entry, *split, func.sum(CHARGE.c.yen).label("charged"))
        .outerjoin_from(LEDGER_ENTRY, INVOICE, ITS_INVOICE)
        .outerjoin(CHARGE, its_lines)
        .outerjoin(FACILITY, FACILITY.c.id == CHARGE.c.facility_id)
        .where(LEDGER_ENTRY.c.organisation_id == tenant.id, LEDGER_ENTRY.c.day.between(*days))
        .where(LEDGER_ENTRY.c.kind != Kind.TRANSFER.value)  # from 売掛金 to 売掛金
        .group_by(*entry, *split)
        .order_by(*entry, *split)
    )
    for row in streamed(tx, query):
        if yen := row.charged if row.kind in _DOCUMENTS else row.yen:
            account, tax, what = _other_side(row)
            sides = (RECEIVABLE, account) if yen > 0 else (account, RECEIVABLE)
            about = " ".join(filter(None, (row.month, KINDS[row.kind], what, row.name)))
            yield [
                row.day,
                row.id,
                *sides,
                abs(yen),
                tax,
                row.code,
                row.household,
                row.number,
                about,
            ]


def _other_side(row: Any) -> tuple[str, str, str]:
    """The account, its class for consumption tax, and a word for the summary."""
    if row.kind not in _DOCUMENTS:
        return _OF_METHOD[row.method], "対象外", METHODS.get(row.method, "")
    what = CATEGORIES[row.category]
    if row.category in _OF_CATEGORY:
        return _OF_CATEGORY[row.category], "対象外", what
    return "売上高", f"課税売上 {row.tax_percent}%" if row.tax_percent else "非課税売上", what
