"""Which invoices and receipts there are to hand over, singly or for a month."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

import msgspec
from sqlalchemy import and_, func, select

from common.calendar import Month
from common.errors import Refusal
from common.words import say, word
from schema.server.billing import CHARGE, INVOICE, LEDGER_ENTRY
from server.billing.detail import LINES, line_of
from server.billing.dues import STANDING
from server.billing.ledger import ITS_INVOICE, Kind, is_reversed
from server.billing.letters import Letter, invoice_letter, receipt_letter
from server.billing.settings import Issuer, load_issuer
from server.bulk.service import chunks
from server.core.checks import could_be_id, not_found
from server.core.database import streamed
from server.core.tenant import Tenant
from server.core.transaction import Transaction
from server.files.kinds import Selection
from server.files.pdf import Papers

_READ_AT_ONCE = 200
_SECOND, _FIRST = INVOICE.alias("second"), INVOICE.alias("first")
# Each with the number and the day of its cancellation, or of what it cancels.
_INVOICES = (
    select(INVOICE, func.coalesce(_SECOND.c.number, _FIRST.c.number).label("other_number"))
    .add_columns(func.coalesce(_SECOND.c.issued_on, _FIRST.c.issued_on).label("other_day"))
    .outerjoin_from(
        INVOICE,
        _SECOND,
        and_(
            _SECOND.c.cancels == INVOICE.c.id,
            _SECOND.c.organisation_id == INVOICE.c.organisation_id,
        ),
    )
    .outerjoin(
        _FIRST,
        and_(
            _FIRST.c.id == INVOICE.c.cancels, _FIRST.c.organisation_id == INVOICE.c.organisation_id
        ),
    )
)
_ENTRIES = (
    select(LEDGER_ENTRY, INVOICE.c.number.label("invoice"), INVOICE.c.month)
    .add_columns(INVOICE.c.total_yen.label("invoice_yen"))
    .outerjoin_from(LEDGER_ENTRY, INVOICE, and_(ITS_INVOICE, ~INVOICE.c.cancelled))
)


def _invoices(tx: Transaction, tenant: Tenant, ids: Sequence[int]) -> Iterator[Letter]:
    present = load_issuer(tx, tenant)
    for some in chunks(ids, _READ_AT_ONCE):
        query = _INVOICES.where(INVOICE.c.organisation_id == tenant.id, INVOICE.c.id.in_(some))
        invoices, lines = {row.id: row for row in tx.connection.execute(query)}, defaultdict(list)
        theirs = LINES.where(CHARGE.c.organisation_id == tenant.id, CHARGE.c.invoice_id.in_(some))
        for row in tx.connection.execute(theirs).all():
            lines[row.invoice_id].append(line_of(row))
        for row in (invoices[each] for each in some if each in invoices):
            issuer = msgspec.json.decode(row.issuer, type=Issuer) if row.issuer else present
            yield invoice_letter(row, lines[row.id], issuer)


def invoice_paper(tx: Transaction, tenant: Tenant, invoice_id: int) -> Letter:
    if not could_be_id(invoice_id) or not (found := list(_invoices(tx, tenant, [invoice_id]))):
        raise not_found(word("請求"), invoice_id)
    return found[0]


def invoice_papers(tx: Transaction, tenant: Tenant, month: Month) -> Papers:
    """Those that stand, by number. A household that uses several clubs is under its first."""
    query = select(*INVOICE.c["number", "id"]).filter_by(
        organisation_id=tenant.id, month=str(month)
    )
    rows = tx.connection.execute(query.where(*STANDING, tenant.owns(INVOICE)))
    if not (ids := [row.id for row in sorted(row for row in rows if row.number)]):
        raise Refusal("not_found", say("{month} には、発行済みの請求がありません", month=month))
    return Papers(len(ids), _invoices(tx, tenant, ids))


def receipt_paper(tx: Transaction, tenant: Tenant, entry_id: int) -> Letter:
    query = _ENTRIES.add_columns(is_reversed(LEDGER_ENTRY).label("undone"))
    query = query.where(LEDGER_ENTRY.c.organisation_id == tenant.id, LEDGER_ENTRY.c.id == entry_id)
    if not could_be_id(entry_id) or (entry := tx.connection.execute(query).first()) is None:
        raise not_found(word("入出金の記録"), entry_id)
    if entry.undone or entry.kind not in (Kind.PAYMENT, Kind.REFUND):
        message = say("領収書を作れるのは、取り消していない入金と返金だけです")
        raise Refusal("not_found", message)
    return receipt_letter(entry, load_issuer(tx, tenant))


def payments(tenant: Tenant, selection: Selection) -> Any:
    """Those that stand, by the day on which they were made."""
    mine = LEDGER_ENTRY.c.organisation_id == tenant.id
    query = _ENTRIES.where(mine, LEDGER_ENTRY.c.day.between(*selection.days))
    query = query.where(LEDGER_ENTRY.c.kind == Kind.PAYMENT.value, ~is_reversed(LEDGER_ENTRY))
    return query.order_by(*LEDGER_ENTRY.c["day", "id"])


def receipt_papers(tx: Transaction, tenant: Tenant, month: Month) -> Papers:
    query, issuer = payments(tenant, Selection(month)), load_issuer(tx, tenant)
    counted = select(func.count()).select_from(query.order_by(None).subquery())
    if not (total := tx.connection.scalar(counted)):
        raise Refusal("not_found", say("{month} には、入金がありません", month=month))
    return Papers(total, (receipt_letter(entry, issuer) for entry in streamed(tx, query)))
