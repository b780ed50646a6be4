"""Invoices as they are written to the database."""

from collections.abc import Collection, Sequence
from hashlib import blake2b

import msgspec
from msgspec import Struct
from msgspec.structs import astuple
from sqlalchemy import Integer, Table, bindparam, func, select

from common.japanese import searchable
from schema.bulk import InsertMany, Keys
from schema.server.billing import CHARGE, INVOICE
from server.billing.payers import PayerKey
from server.core.tenant import Tenant
from server.core.transaction import Transaction

_DIGEST_BYTES = 8


class Charge(Struct, array_like=True, gc=False):
    """The table's columns, after the key."""

    person: str
    name: str
    month: str
    facility_id: int
    category: str
    item: str
    yen: int
    tax_percent: int
    adjusts: bool
    explanation: str
    rule: str
    days: str


class Draft(Struct, array_like=True):
    """The table's first columns, and its lines."""

    id: int
    kind: str
    month: str
    household: str
    since: str
    name: str
    children: str
    facility_id: int | None
    total_yen: int | None
    held: str | None = None
    remarks: str = ""
    digest: str = ""
    cancels: int | None = None
    charges: list[Charge] = []

    @property
    def payer(self) -> PayerKey:
        return PayerKey(self.household, self.since)

    def digested(self) -> "Draft":
        """In two halves: what an admin would be agreeing to by issuing it, and the rest."""
        agreed = None if self.held else (self.name, self.charges)
        rest = (self.name, self.children, self.facility_id, self.held, self.remarks)
        self.digest = _digest(agreed) + _digest((rest, self.held and self.charges))
        return self


def _digest(values: object) -> str:
    return blake2b(msgspec.msgpack.encode(values), digest_size=_DIGEST_BYTES).hexdigest()


def same_to_issue(digest: str, other: str) -> bool:
    return digest[: 2 * _DIGEST_BYTES] == other[: 2 * _DIGEST_BYTES]


class SaveDrafts(Struct):
    drafts: list[Draft]
    dropped: list[int] = []


def next_after(tx: Transaction, tenant: Tenant, column: str) -> int:
    """An id or a number. It stays free for as long as the organisation's edition stands."""
    last = select(func.max(INVOICE.c[column])).filter_by(organisation_id=tenant.id)
    return int(tx.connection.scalar(last) or 0) + 1


_IDS = Keys(Integer)
_INSERT = {table: InsertMany(table) for table in (INVOICE, CHARGE)}
_UNISSUED = (False, None, None, None, None, None)  # the columns from `cancelled` on


def _drop(tx: Transaction, tenant: Tenant, table: Table, column: str, ids: Collection[int]) -> None:
    chosen = table.c[column].in_(select(_IDS[0]).select_from(_IDS.table))
    mine = table.c.organisation_id == bindparam("tenant")
    tx.connection.execute(
        table.delete().where(mine, chosen), Keys.of(zip(ids)) | {"tenant": tenant.id}
    )


def save_drafts(tx: Transaction, tenant: Tenant, step: SaveDrafts) -> None:
    ids = [*step.dropped, *(draft.id for draft in step.drafts)]
    _drop(tx, tenant, CHARGE, "invoice_id", ids)
    _drop(tx, tenant, INVOICE, "id", ids)
    insert_drafts(tx, tenant, step.drafts)


def insert_drafts(tx: Transaction, tenant: Tenant, drafts: Sequence[Draft]) -> None:
    invoices = [
        (
            tenant.id,
            *astuple(d)[:-1],
            searchable(f"{d.household}|{d.name}|{d.children}"),
            *_UNISSUED,
        )
        for d in drafts
    ]
    _INSERT[INVOICE](tx.connection, invoices)
    lines = [
        (tenant.id, draft.id, position, *astuple(charge))
        for draft in drafts
        for position, charge in enumerate(draft.charges, 1)
    ]
    _INSERT[CHARGE](tx.connection, lines)
