"""Facilities and people. Whatever changes over time has a start date."""

from datetime import date, time

from sqlalchemy import BigInteger, CheckConstraint, Index, UniqueConstraint
from sqlmodel import Field

from schema.base import table_of
from schema.server.base import TenantModel, of_facility, of_person, one_of


class Facility(TenantModel, table=True):
    __table_args__ = (
        UniqueConstraint("organisation_id", "code"),
        UniqueConstraint("organisation_id", "id"),
        one_of("kind", "club", "care"),
    )

    id: int = Field(primary_key=True)
    code: str
    name: str
    kind: str
    capacity: int | None
    phone: str | None


class FacilityHours(TenantModel, table=True):
    __tablename__ = "facility_hours"
    __table_args__ = (of_facility(),)

    facility_id: int = Field(primary_key=True)
    starts: date = Field(primary_key=True)
    closes: time
    night_shifts: bool


class Person(TenantModel, table=True):
    __table_args__ = (
        CheckConstraint("key = kind || ':' || number", name="key"),
        one_of("kind", "child", "staff", "resident"),
    )

    organisation_id: int = Field(primary_key=True, foreign_key="organisation.id")
    key: str = Field(primary_key=True)
    kind: str
    number: str
    name: str
    kana: str | None
    born: date | None
    guardian: str | None
    guardian_mail: str | None
    emergency_phone: str | None
    allergies: str | None


class Enrolment(TenantModel, table=True):
    """A child's time on the roll, or a staff member's employment. `ends` is the last day."""

    __table_args__ = (
        CheckConstraint("ends IS NULL OR ends >= starts", name="in_order"),
        of_person(),
    )

    organisation_id: int = Field(primary_key=True, foreign_key="organisation.id")
    person: str = Field(primary_key=True)
    starts: date = Field(primary_key=True)
    ends: date | None


class Terms(TenantModel, table=True):
    """A person's dated values, from `starts` until their next row."""

    __table_args__ = (
        CheckConstraint("hourly_yen IS NULL OR hourly_yen >= 0", name="wage"),
        Index(None, "facility_id"),
        of_person(),
        of_facility(),
    )

    organisation_id: int = Field(primary_key=True, foreign_key="organisation.id")
    person: str = Field(primary_key=True)
    starts: date = Field(primary_key=True)
    facility_id: int
    unit: str | None
    grade: int | None
    household: str | None
    weekdays: str | None
    plan: str | None
    exemption: str | None
    income_band: str | None
    support_class: str | None
    birth_order: int | None
    leaves_at: time | None
    collected_by: str | None
    role: str | None
    qualification: str | None
    hourly_yen: int | None


class CardHolding(TenantModel, table=True):
    __tablename__ = "card_holding"
    __table_args__ = (CheckConstraint("until_ms > from_ms", name="in_order"), of_person())

    organisation_id: int = Field(primary_key=True, foreign_key="organisation.id")
    person: str = Field(primary_key=True)
    card: str = Field(primary_key=True)
    from_ms: int = Field(primary_key=True, sa_type=BigInteger)
    until_ms: int = Field(sa_type=BigInteger)


FACILITY = table_of(Facility)
FACILITY_HOURS = table_of(FacilityHours)
PERSON = table_of(Person)
ENROLMENT = table_of(Enrolment)
TERMS = table_of(Terms)
CARD_HOLDING = table_of(CardHolding)
