"""Fee schedules, and the draft invoices that come of them."""

from datetime import date

from sqlalchemy import CheckConstraint, ForeignKeyConstraint, Index, text
from sqlmodel import Field

from schema.base import table_of
from schema.server.base import TenantModel, of_facility, of_person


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


class Invoice(TenantModel, table=True):
    """A household's draft for a month of use: a total, or why it is held back."""

    __table_args__ = (
        CheckConstraint("(total_yen IS NULL) <> (held IS NULL)", name="total_or_held"),
    )

    organisation_id: int = Field(primary_key=True, foreign_key="organisation.id")
    month: str = Field(primary_key=True)
    household: str = Field(primary_key=True)
    total_yen: int | None
    held: str | None


class Charge(TenantModel, table=True):
    __table_args__ = (
        ForeignKeyConstraint(
            ["organisation_id", "month", "household"],
            ["invoice.organisation_id", "invoice.month", "invoice.household"],
        ),
        of_person(),
        of_facility(),
    )

    organisation_id: int = Field(primary_key=True, foreign_key="organisation.id")
    month: str = Field(primary_key=True)
    household: str = Field(primary_key=True)
    number: int = Field(primary_key=True)
    person: str
    facility_id: int
    item: str
    yen: int
    explanation: str


FEE_SCHEDULE = table_of(FeeSchedule)
INVOICE = table_of(Invoice)
CHARGE = table_of(Charge)
