"""Invoices as they are written to the database."""

from collections.abc import Sequence
from hashlib import blake2b

import msgspec
from msgspec import Struct
from msgspec.structs import astuple
from sqlalchemy import bindparam, func, select

from common.japanese import searchable
from schema.bulk import ForEach, InsertMany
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
    dropped: list[int]  # with those that the drafts replace


def next_after(tx: Transaction, tenant: Tenant, column: str) -> int:
    """An id or a number. It stays free for as long as the organisation's edition stands."""
    last = select(func.max(INVOICE.c[column])).filter_by(organisation_id=tenant.id)
    return int(tx.connection.scalar(last) or 0) + 1


# A statement for each: given a list, PostgreSQL reads all of a new table for every step.
_DROPS = [
    ForEach(
        table.delete().filter_by(organisation_id=bindparam("tenant"), **{key: bindparam("draft")}),
        *("tenant", "draft"),
    )
    for table, key in ((CHARGE, "invoice_id"), (INVOICE, "id"))
]
_INSERT = {table: InsertMany(table) for table in (INVOICE, CHARGE)}
_UNISSUED = (False, None, None, None, None, None)  # the columns from `cancelled` on


def save_drafts(tx: Transaction, tenant: Tenant, step: SaveDrafts) -> None:
    for drop in _DROPS:
        drop(tx.connection, [(tenant.id, each) for each in step.dropped])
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
