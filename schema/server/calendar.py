"""Each facility's calendar."""

from datetime import date, time

from sqlalchemy import CheckConstraint, UniqueConstraint
from sqlmodel import Field

from common.opening import DayKind
from schema.base import table_of
from schema.server.base import TenantModel, of_facility, one_of


class CalendarPeriod(TenantModel, table=True):
    __tablename__ = "calendar_period"
    __table_args__ = (
        UniqueConstraint("facility_id", "ends", "starts", "kind"),
        CheckConstraint("ends >= starts", name="in_order"),
        one_of("kind", *(kind.value for kind in DayKind)),
        of_facility(),
        {"sqlite_autoincrement": True},  # or a stale page could remove a later row by its id
    )

    id: int = Field(primary_key=True)
    facility_id: int
    starts: date
    ends: date
    kind: str
    reason: str | None
    counted: bool  # a closure that the town still counts as an open day


class Arrival(TenantModel, table=True):
    """When a grade is expected, on some weekdays of a period."""

    __table_args__ = (
        UniqueConstraint("facility_id", "ends", "starts", "grade", "weekdays"),
        CheckConstraint("ends >= starts", name="in_order"),
        of_facility(),
        {"sqlite_autoincrement": True},
    )

    id: int = Field(primary_key=True)
    facility_id: int
    starts: date
    ends: date
    grade: int
    weekdays: str
    arrives: time


CALENDAR_PERIOD = table_of(CalendarPeriod)
ARRIVAL = table_of(Arrival)
