"""Stays, kept equal to what the attendance function makes of the log."""

from datetime import date

from sqlalchemy import BigInteger, CheckConstraint
from sqlmodel import Field

from schema.base import table_of
from schema.server.base import TenantModel, of_facility, of_person


class StoredStay(TenantModel, table=True):
    """One index, by day, so that a tap rewrites one page and a club's afternoon the same one."""

    __tablename__ = "stay"
    __table_args__ = (
        CheckConstraint("start_ms IS NOT NULL OR end_ms IS NOT NULL", name="has_a_time"),
        CheckConstraint("end_ms >= start_ms", name="in_order"),
        of_facility(),
        of_person(),
        {"sqlite_with_rowid": False},
    )

    organisation_id: int
    facility_id: int = Field(primary_key=True)
    day: date = Field(primary_key=True)
    person: str = Field(primary_key=True)
    number: int = Field(primary_key=True)  # in time order within the day
    start_ms: int | None = Field(sa_type=BigInteger)
    start_id: str | None
    start_doubt: str | None
    end_ms: int | None = Field(sa_type=BigInteger)
    end_id: str | None
    end_doubt: str | None


STAY = table_of(StoredStay)
