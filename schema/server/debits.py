"""Direct debit. Whatever holds an account's number is in a `sealed` column, encrypted."""

from datetime import date

from sqlalchemy import BigInteger, CheckConstraint, ForeignKeyConstraint, Index, text
from sqlmodel import Field

from schema.base import table_of
from schema.server.base import TenantModel, one_of
from schema.server.billing import of_invoice

AWAITED = text("awaited")
_STANDING = text("state <> 'withdrawn'")


class DebitCollector(TenantModel, table=True):
    """The operator's contract with a bank, and the account that its debits are paid into."""

    __tablename__ = "debit_collector"

    organisation_id: int = Field(primary_key=True, foreign_key="organisation.id")
    bank: str = Field(primary_key=True)
    rank: int  # the lowest takes the accounts at other banks
    code: str
    name: str
    crlf: bool
    sealed: bytes


class DebitAccount(TenantModel, table=True):
    __tablename__ = "debit_account"
    __table_args__ = (one_of("mandate", "pending", "new", "changed", "carried", "stopped"),)

    organisation_id: int = Field(primary_key=True, foreign_key="organisation.id")
    household: str = Field(primary_key=True)
    since: str = Field(primary_key=True)
    customer: str  # without leading zeros
    mandate: str
    collector: str | None  # a bank, if one was chosen
    known_to: str | None  # the collecting bank whose result showed that it has the mandate
    stamp: str  # new with each other account, so that a result cannot vouch for the wrong one
    addressee: str  # of the invoices, when it was given
    sealed: bytes


class DebitRequest(TenantModel, table=True):
    __tablename__ = "debit_request"
    __table_args__ = (
        one_of("state", "open", "answered", "withdrawn"),
        # A result names only the collector and the day, so these must tell requests apart.
        Index(
            "uq_debit_request_day",
            *("organisation_id", "bank", "day"),
            unique=True,
            sqlite_where=_STANDING,
            postgresql_where=_STANDING,
        ),
    )

    organisation_id: int = Field(primary_key=True, foreign_key="organisation.id")
    id: int = Field(primary_key=True)
    bank: str
    code: str
    month: str
    day: date
    state: str
    crlf: bool
    debits: int
    yen: int = Field(sa_type=BigInteger)
    failed: int | None
    collected_yen: int | None = Field(sa_type=BigInteger)
    sealed: bytes  # the header, as it was sent


class DebitRow(TenantModel, table=True):
    """What one payer is asked for."""

    __tablename__ = "debit_row"
    __table_args__ = (
        CheckConstraint("yen > 0", name="amount"),
        Index(None, "household", "organisation_id"),
        ForeignKeyConstraint(
            ["organisation_id", "request_id"], ["debit_request.organisation_id", "debit_request.id"]
        ),
    )

    organisation_id: int = Field(primary_key=True, foreign_key="organisation.id")
    request_id: int = Field(primary_key=True)
    position: int = Field(primary_key=True)
    household: str
    since: str
    name: str
    yen: int
    account: str  # masked
    stamp: str
    sealed: bytes  # the record, as it was sent
    result: str | None


class DebitItem(TenantModel, table=True):
    """An invoice's share of a row."""

    __tablename__ = "debit_item"
    __table_args__ = (
        CheckConstraint("yen > 0", name="amount"),
        Index(
            "uq_debit_item_awaited",
            *("organisation_id", "invoice_id"),
            unique=True,
            sqlite_where=AWAITED,
            postgresql_where=AWAITED,
        ),
        ForeignKeyConstraint(
            ["organisation_id", "request_id", "position"],
            ["debit_row.organisation_id", "debit_row.request_id", "debit_row.position"],
        ),
        of_invoice(),
    )

    organisation_id: int = Field(primary_key=True, foreign_key="organisation.id")
    request_id: int = Field(primary_key=True)
    position: int = Field(primary_key=True)
    invoice_id: int = Field(primary_key=True)
    yen: int
    awaited: bool  # while its request is open


DEBIT_COLLECTOR = table_of(DebitCollector)
DEBIT_ACCOUNT = table_of(DebitAccount)
DEBIT_REQUEST = table_of(DebitRequest)
DEBIT_ROW = table_of(DebitRow)
DEBIT_ITEM = table_of(DebitItem)
