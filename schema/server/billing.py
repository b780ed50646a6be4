"""Fee schedules, invoices and their lines, and each payer's ledger. Months are "2026-06"."""

from datetime import date

from sqlalchemy import (
    BigInteger,
    CheckConstraint,
    ForeignKeyConstraint,
    Index,
    UniqueConstraint,
    text,
)
from sqlmodel import Field

from schema.base import table_of
from schema.server.base import TenantModel, of_facility, of_person, one_of, partial_index

OPEN = text("open_yen <> 0")
WAIVED = text("waived_yen <> 0")
WRITE_OFF = text("ledger_entry.kind = 'write_off'")
_STANDING = text("kind = 'invoice' AND NOT cancelled")


def of_invoice(column: str = "invoice_id") -> ForeignKeyConstraint:
    return ForeignKeyConstraint(
        ["organisation_id", column], ["invoice.organisation_id", "invoice.id"]
    )


class FeeSchedule(TenantModel, table=True):
    __tablename__ = "fee_schedule"
    __table_args__ = (
        Index("uq_fee_schedule_own", "facility_id", "starts", unique=True),
        Index(
            "uq_fee_schedule_shared",
            "organisation_id",
            "starts",
            unique=True,
            sqlite_where=text("facility_id IS NULL"),
            postgresql_where=text("facility_id IS NULL"),
        ),
        of_facility(),
    )

    id: int = Field(primary_key=True)
    facility_id: int | None  # None: every facility without a schedule of its own
    starts: date
    toml: str


class BillingSettings(TenantModel, table=True):
    __tablename__ = "billing_settings"

    organisation_id: int = Field(primary_key=True, foreign_key="organisation.id")
    first_month: str | None
    due_day: int
    issuer: str | None
    address: str | None
    registration: str | None
    note: str | None


class BillingMonth(TenantModel, table=True):
    """A month that has been drafted. From then on its changes are marked for a recheck."""

    __tablename__ = "billing_month"

    organisation_id: int = Field(primary_key=True, foreign_key="organisation.id")
    month: str = Field(primary_key=True)
    invoiced: bool
    billed_yen: int = Field(sa_type=BigInteger)  # derived: the standing invoices that ask for money


class Recheck(TenantModel, table=True):
    """Something changed in a billed month. It stays until a run finds nothing left to bill."""

    __table_args__ = (Index(None, "organisation_id", "month"), {"sqlite_autoincrement": True})

    id: int = Field(primary_key=True)
    month: str
    person: str | None  # None: anyone


class Payer(TenantModel, table=True):
    """Who pays a household's fees from a month on. Without any row, its guardian does."""

    organisation_id: int = Field(primary_key=True, foreign_key="organisation.id")
    household: str = Field(primary_key=True)
    since: str = Field(primary_key=True)
    name: str


class Extra(TenantModel, table=True):
    """A charge or refund that somebody entered."""

    __table_args__ = (CheckConstraint("yen <> 0", name="amount"), of_person())

    organisation_id: int = Field(primary_key=True, foreign_key="organisation.id")
    month: str = Field(primary_key=True)
    person: str = Field(primary_key=True)
    item: str = Field(primary_key=True)
    yen: int
    tax_percent: int
    reason: str


class YearlyPaid(TenantModel, table=True):
    """A yearly fee that was paid before the operator moved in."""

    __tablename__ = "yearly_paid"
    __table_args__ = (of_person(),)

    organisation_id: int = Field(primary_key=True, foreign_key="organisation.id")
    person: str = Field(primary_key=True)
    year: int = Field(primary_key=True)
    item: str = Field(primary_key=True)


class HoldOverride(TenantModel, table=True):
    __tablename__ = "hold_override"

    organisation_id: int = Field(primary_key=True, foreign_key="organisation.id")
    month: str = Field(primary_key=True)
    household: str = Field(primary_key=True)
    holds: str  # a line each; any other holds the invoice again
    reason: str


class Invoice(TenantModel, table=True):
    """A draft until it has a number. Then triggers refuse every change but `cancelled`."""

    __table_args__ = (
        CheckConstraint("(total_yen IS NULL) <> (held IS NULL)", name="total_or_held"),
        CheckConstraint("number IS NULL OR held IS NULL", name="held_is_not_issued"),
        one_of("kind", "invoice", "cancellation", "opening"),
        # Only the key begins with the organisation. While a table is new, PostgreSQL might check
        # foreign keys by any index that does, and keep that plan as the table grows.
        UniqueConstraint("number", "organisation_id"),
        UniqueConstraint("cancels", "organisation_id"),
        Index(
            "uq_invoice_standing",
            *("household", "since", "month", "organisation_id"),
            unique=True,
            sqlite_where=_STANDING,
            postgresql_where=_STANDING,
        ),
        Index(None, "month", "organisation_id", "household", "since"),
        of_invoice("cancels"),
        of_facility(),
    )

    organisation_id: int = Field(primary_key=True, foreign_key="organisation.id")
    id: int = Field(primary_key=True)
    kind: str
    month: str
    household: str
    since: str  # with the household, its payer
    name: str  # the payer's
    children: str
    facility_id: int | None
    total_yen: int | None
    held: str | None  # a line each, like the remarks
    remarks: str
    digest: str  # of a draft, so that a rerun writes only what differs
    cancels: int | None
    search: str
    cancelled: bool
    number: int | None
    issued_on: date | None
    due_on: date | None
    carried_yen: int | None  # the payer's balance just before
    issuer: str | None  # JSON


class Charge(TenantModel, table=True):
    """A line of an invoice. Once that is issued, triggers refuse any change."""

    __table_args__ = (
        Index(None, "month", "organisation_id", "person"),
        of_invoice(),
        of_person(),
        of_facility(),
    )

    organisation_id: int = Field(primary_key=True, foreign_key="organisation.id")
    invoice_id: int = Field(primary_key=True)
    position: int = Field(primary_key=True)
    person: str
    name: str
    month: str  # of use
    facility_id: int
    category: str
    item: str
    yen: int
    tax_percent: int
    adjusts: bool
    explanation: str
    rule: str
    days: str


class LedgerEntry(TenantModel, table=True):
    """What a payer owes is the sum of `yen`. Triggers refuse a change to all but the derived."""

    __tablename__ = "ledger_entry"
    __table_args__ = (
        CheckConstraint(
            "open_yen BETWEEN 0 AND yen OR open_yen BETWEEN yen AND 0", name="open_within"
        ),
        UniqueConstraint("reverses", "organisation_id"),
        Index(None, "household", "organisation_id"),
        Index(None, "day", "organisation_id"),
        Index(None, "invoice_id", "organisation_id", "kind"),
        partial_index(
            "ix_ledger_entry_write_off", text("kind = 'write_off'"), "organisation_id", "invoice_id"
        ),
        partial_index("ix_ledger_entry_waived", WAIVED, "organisation_id"),
        partial_index("ix_ledger_entry_open", OPEN, "organisation_id", "household", "since"),
        ForeignKeyConstraint(
            ["organisation_id", "reverses"], ["ledger_entry.organisation_id", "ledger_entry.id"]
        ),
        of_invoice(),
    )

    organisation_id: int = Field(primary_key=True, foreign_key="organisation.id")
    id: int = Field(primary_key=True)
    household: str
    since: str
    name: str
    day: date
    kind: str
    yen: int
    invoice_id: int | None  # the document that it books, or that it is meant to pay
    method: str | None
    memo: str
    reverses: int | None
    open_yen: int  # derived: of a debt what is unpaid, of a payment what is unspent
    waived_yen: int  # derived: of a debt what reductions and write-offs have settled


FEE_SCHEDULE = table_of(FeeSchedule)
BILLING_SETTINGS = table_of(BillingSettings)
BILLING_MONTH = table_of(BillingMonth)
RECHECK = table_of(Recheck)
PAYER = table_of(Payer)
EXTRA = table_of(Extra)
YEARLY_PAID = table_of(YearlyPaid)
HOLD_OVERRIDE = table_of(HoldOverride)
INVOICE = table_of(Invoice)
CHARGE = table_of(Charge)
LEDGER_ENTRY = table_of(LedgerEntry)
