"""Each payer's ledger. Entries are only added, so the balance is always their sum."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from datetime import date
from enum import StrEnum
from typing import NamedTuple

from sqlalchemy import ColumnElement, FromClause, Text, and_, bindparam, exists, func, select

from common.calendar import Month
from common.words import word
from schema.bulk import ForEach, InsertMany, Keys
from schema.server.billing import INVOICE, LEDGER_ENTRY, OPEN, WRITE_OFF
from server.billing.payers import PayerKey
from server.billing.settlement import Entry, Standing, settle
from server.core.tenant import Tenant
from server.core.transaction import Transaction


class Kind(StrEnum):
    INVOICE = "invoice"  # arrears and credits that were brought in, too
    CANCELLATION = "cancellation"
    PAYMENT = "payment"
    REFUND = "refund"
    WRITE_OFF = "write_off"
    TRANSFER = "transfer_of_credit"
    REVERSAL = "reversal"


class Method(StrEnum):
    CASH = "cash"
    TRANSFER = "transfer"
    DEBIT = "debit"


KINDS = {
    Kind.INVOICE: word("請求"),
    Kind.CANCELLATION: word("請求の取消"),
    Kind.PAYMENT: word("入金"),
    Kind.REFUND: word("返金"),
    Kind.WRITE_OFF: word("貸倒れ"),
    Kind.TRANSFER: word("前受の振り替え"),
    Kind.REVERSAL: word("記録の取消"),
}
METHODS = {Method.CASH: word("現金"), Method.TRANSFER: word("振込"), Method.DEBIT: word("口座振替")}

# Joins an entry to the document that it books or pays.
ITS_INVOICE = and_(
    INVOICE.c.organisation_id == LEDGER_ENTRY.c.organisation_id,
    INVOICE.c.id == LEDGER_ENTRY.c.invoice_id,
)
# Joins an invoice to the entry that books it, whose `open_yen` is what is unpaid of it.
BOOKS = and_(ITS_INVOICE, LEDGER_ENTRY.c.kind == Kind.INVOICE.value)
_ENTRY, _REVERSAL = LEDGER_ENTRY.alias("entry"), LEDGER_ENTRY.alias("reversal")


def is_reversed(entry: FromClause) -> ColumnElement[bool]:
    same = _REVERSAL.c.organisation_id == entry.c.organisation_id
    return exists().where(_REVERSAL.c.reverses == entry.c.id, same)


# Whether the invoice of the enclosing query has been given up.
WRITTEN_OFF = exists().where(
    _ENTRY.c.invoice_id == INVOICE.c.id,
    _ENTRY.c.organisation_id == INVOICE.c.organisation_id,
    _ENTRY.c.kind == Kind.WRITE_OFF.value,
    ~is_reversed(_ENTRY),
)


class Posting(NamedTuple):
    payer: PayerKey
    name: str
    day: date
    kind: Kind
    yen: int  # what it adds to the payer's debt
    invoice_id: int | None = None
    method: Method | None = None
    memo: str = ""
    reverses: int | None = None


class Unpaid(NamedTuple):
    invoice_id: int
    number: int
    month: str
    payer: PayerKey
    name: str
    unpaid_yen: int


_MINE = LEDGER_ENTRY.c.organisation_id == bindparam("tenant")
_HOUSEHOLDS = Keys(Text)
_MONEY = (Kind.PAYMENT.value, Kind.TRANSFER.value)
_ENTRIES = select(
    *LEDGER_ENTRY.c[("household", "since", *Standing._fields, *Entry._fields[:-1], "kind")]
).outerjoin_from(
    _HOUSEHOLDS.table, LEDGER_ENTRY, and_(_MINE, LEDGER_ENTRY.c.household == _HOUSEHOLDS[0])
)
_INSERT = InsertMany(LEDGER_ENTRY)
_REOPEN = ForEach(
    LEDGER_ENTRY.update().where(_MINE, LEDGER_ENTRY.c.id == bindparam("entry")),
    *(*Standing._fields, "tenant", "entry"),
)


class Ledgers:
    """Some payers' ledgers, for a writer that holds the organisation's lock."""

    def __init__(self, tx: Transaction, tenant: Tenant, payers: Collection[PayerKey]) -> None:
        self._tx, self._tenant = tx, tenant
        self._entries: dict[PayerKey, list[Entry]] = defaultdict(list)
        self._stored: dict[int, Standing] = {}
        self._write_offs: dict[int | None, Entry] = {}  # by invoice, the latest
        wanted = Keys.of({(payer.household,) for payer in payers}) | {"tenant": tenant.id}
        for row in tx.connection.execute(_ENTRIES, wanted).all():
            if row[0] is not None:
                entry = Entry(row[4], row[5], row[6], row[7], row[8] in _MONEY)
                self._entries[PayerKey(*row[:2])].append(entry)
                self._stored[entry.id] = Standing(*row[2:4])
                if row[8] == Kind.WRITE_OFF:
                    earlier = self._write_offs.get(entry.invoice_id, entry)
                    self._write_offs[entry.invoice_id] = max(entry, earlier)

    def balance(self, payer: PayerKey) -> int:
        return sum(entry.yen for entry in self._entries[payer])

    def _with_recoveries(self, postings: Sequence[Posting]) -> Iterator[Posting]:
        """Money for an invoice that was given up undoes that, or it would become a credit."""
        for new in postings:
            old = self._write_offs.pop(new.invoice_id, None) if new.kind is Kind.PAYMENT else None
            if old and all(entry.reverses != old.id for entry in self._entries[new.payer]):
                undoing = new._replace(kind=Kind.REVERSAL, yen=-old.yen, reverses=old.id)
                yield undoing._replace(method=None, memo="貸倒れの後の入金")
            yield new

    def post(self, postings: Sequence[Posting]) -> list[int]:
        """Gives the new entries' ids."""
        connection, mine = self._tx.connection, self._tenant.id
        last = connection.scalar(
            select(func.max(LEDGER_ENTRY.c.id)).filter_by(organisation_id=mine)
        )
        numbered = dict(enumerate(self._with_recoveries(postings), (last or 0) + 1))
        for entry_id, new in numbered.items():
            entry = Entry(entry_id, new.yen, new.invoice_id, new.reverses, new.kind in _MONEY)
            self._entries[new.payer].append(entry)
        now: dict[int, Standing] = {}
        for payer in {posting.payer for posting in postings}:
            now |= settle(sorted(self._entries[payer]))
        changed = [(*new, mine, at) for at, new in now.items() if self._stored.get(at, new) != new]
        _REOPEN(connection, changed)
        rows = [(mine, at, *new.payer, *new[1:], *now[at]) for at, new in numbered.items()]
        _INSERT(connection, rows)
        self._stored |= now
        return list(numbered)


def post(tx: Transaction, tenant: Tenant, postings: Sequence[Posting]) -> list[int]:
    return Ledgers(tx, tenant, [posting.payer for posting in postings]).post(postings)


def written_off(tx: Transaction, tenant: Tenant) -> list[tuple[PayerKey, int, int]]:
    """Each write-off that stands, with its invoice's number and id."""
    query = select(*INVOICE.c["household", "since", "number", "id"])
    query = query.outerjoin_from(LEDGER_ENTRY, INVOICE, ITS_INVOICE).order_by(INVOICE.c.number)
    query = query.where(LEDGER_ENTRY.c.organisation_id == tenant.id, WRITE_OFF)
    rows = tx.connection.execute(query.where(~is_reversed(LEDGER_ENTRY)))
    return [(PayerKey(*row[:2]), row.number, row.id) for row in rows]


def unpaid_invoices(tx: Transaction, tenant: Tenant, through: Month) -> list[Unpaid]:
    """In the order of their numbers."""
    query = (
        select(*INVOICE.c["id", "number", "month", "household", "since", "name"])
        .add_columns(LEDGER_ENTRY.c.open_yen)
        .join_from(LEDGER_ENTRY, INVOICE, BOOKS)
        .where(LEDGER_ENTRY.c.organisation_id == tenant.id, OPEN, LEDGER_ENTRY.c.open_yen > 0)
        .where(INVOICE.c.month <= str(through))
    )
    rows = sorted(tx.connection.execute(query).all(), key=lambda row: row[1])
    return [Unpaid(row[0], row[1], row[2], PayerKey(*row[3:5]), *row[5:]) for row in rows]
