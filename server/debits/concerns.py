"""What has changed under the rows of a request since it was made."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

from sqlalchemy import FromClause, and_, exists, or_, select

from common.calendar import Month
from common.words import say
from schema.server.billing import INVOICE, LEDGER_ENTRY, PAYER
from schema.server.debits import AWAITED, DEBIT_ACCOUNT, DEBIT_ITEM, DEBIT_ROW
from server.billing.ledger import BOOKS, WRITTEN_OFF, Kind
from server.core.tenant import Tenant
from server.core.transaction import Transaction
from server.debits.requests import DebitRequest, State
from server.debits.rules import MANDATES, NOT_IN_FORCE

# Joins an item to the entry that books its invoice, whose `open_yen` is what is unpaid now.
ITEM_BOOKED = and_(
    LEDGER_ENTRY.c.invoice_id == DEBIT_ITEM.c.invoice_id,
    LEDGER_ENTRY.c.organisation_id == DEBIT_ITEM.c.organisation_id,
    LEDGER_ENTRY.c.kind == Kind.INVOICE.value,
)


def concerns_of(
    tx: Transaction, tenant: Tenant, request: DebitRequest, position: int | None = None
) -> dict[int, list[str]]:
    """By position, for the rows that the bank is about to debit although it no longer should."""
    found: dict[int, list[str]] = defaultdict(list)
    if request.state is State.OPEN:
        for look in (overpaid, _outdated):
            for at, concern in look(tx, tenant, request, position):
                found[at].append(concern)
    return dict(found)


def _within(
    table: FromClause, tenant: Tenant, request: DebitRequest, position: int | None
) -> list[Any]:
    one = [] if position is None else [table.c.position == position]
    return [table.c.organisation_id == tenant.id, table.c.request_id == request.id, *one]


def overpaid(
    tx: Transaction, tenant: Tenant, request: DebitRequest, position: int | None = None
) -> Iterator[tuple[int, str]]:
    query = (
        select(DEBIT_ITEM.c.position, DEBIT_ITEM.c.yen - LEDGER_ENTRY.c.open_yen)
        .where(*_within(DEBIT_ITEM, tenant, request, position))
        .add_columns(INVOICE.c.month, INVOICE.c.cancelled, WRITTEN_OFF)
        .join_from(DEBIT_ITEM, LEDGER_ENTRY, ITEM_BOOKED)
        .join(INVOICE, BOOKS)
        .where(LEDGER_ENTRY.c.open_yen < DEBIT_ITEM.c.yen)
    )
    for at, yen, month, cancelled, given_up in tx.connection.execute(query):
        if given_up:
            yield (
                at,
                say(
                    "{month} の請求は貸倒れですが、引き落とせたら、それを取り消します", month=month
                ),
            )
            continue
        cause = say("取り消されました") if cancelled else say("入金などで減りました")
        message = say(
            "{month} の請求が、依頼のあとで{cause}。"
            "引き落とした分のうち {yen:,}円は、ほかの請求に充てるか、前受になります",
            month=month,
            cause=cause,
            yen=yen,
        )
        yield at, message


def also_asking(tx: Transaction, tenant: Tenant, request: DebitRequest) -> Sequence[int]:
    """The open requests that took over invoices of this one when it was withdrawn."""
    own = DEBIT_ITEM.alias("own")
    invoices = select(own.c.invoice_id).where(*_within(own, tenant, request, None))
    query = select(DEBIT_ITEM.c.request_id).distinct().filter_by(organisation_id=tenant.id)
    return tx.connection.scalars(query.where(AWAITED, DEBIT_ITEM.c.invoice_id.in_(invoices))).all()


def _outdated(
    tx: Transaction, tenant: Tenant, request: DebitRequest, position: int | None
) -> Iterator[tuple[int, str]]:
    row, account = DEBIT_ROW.c, DEBIT_ACCOUNT.c
    succeeded = exists().where(
        PAYER.c.organisation_id == tenant.id,
        PAYER.c.household == row.household,
        PAYER.c.since > row.since,
        PAYER.c.since <= max(request.month, str(Month.of(request.day))),
    )
    replaced = account.stamp.is_distinct_from(row.stamp)
    same_payer = (account[name] == row[name] for name in ("organisation_id", "household", "since"))
    query = (
        select(row.position, succeeded, replaced)
        .where(*_within(DEBIT_ROW, tenant, request, position))
        .add_columns(account.mandate)
        .outerjoin_from(DEBIT_ROW, DEBIT_ACCOUNT, and_(*same_payer))
        .where(or_(succeeded, replaced, account.mandate.in_([m.value for m in NOT_IN_FORCE])))
    )
    for at, has_successor, is_replaced, mandate in tx.connection.execute(query):
        if has_successor:
            yield at, say("依頼のあとで支払者が変わりました。前の支払者の口座から引き落とされます")
        elif is_replaced:
            yield at, say("依頼のあとで口座が変更か削除されました。前の口座から引き落とされます")
        else:
            state = say(MANDATES[mandate])
            yield at, say("依頼のあとで「{state}」になりましたが、引き落とされます", state=state)
