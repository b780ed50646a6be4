"""Stays, kept equal to what the attendance function makes of the log."""

from datetime import date

from sqlalchemy import BigInteger, CheckConstraint, ColumnElement, text
from sqlmodel import Field

from common.roster import PersonKind
from schema.base import table_of
from schema.server.base import TenantModel, of_facility, of_person, partial_index

# Open or unsure: the few stays that the overview and the review list look for.
UNSETTLED = text("(end_ms IS NULL OR start_doubt IS NOT NULL OR end_doubt IS NOT NULL)")


class StoredStay(TenantModel, table=True):
    """Keyed by day, so that a tap rewrites one page and a club's afternoon the same one."""

    __tablename__ = "stay"
    __table_args__ = (
        CheckConstraint("start_ms IS NOT NULL OR end_ms IS NOT NULL", name="has_a_time"),
        CheckConstraint("end_ms >= start_ms", name="in_order"),
        partial_index(
            "ix_stay_unsettled",
            UNSETTLED,
            *("organisation_id", "day", "facility_id", "person", "number"),
            *("start_ms", "start_doubt", "end_ms", "end_doubt"),
        ),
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


class StrayCard(TenantModel, table=True):
    """A day's reads of a card that was nobody's at that facility."""

    __tablename__ = "stray_card"
    __table_args__ = (of_facility(),)

    facility_id: int = Field(primary_key=True)
    card: str = Field(primary_key=True)
    day: date = Field(primary_key=True)
    reads: int
    last_ms: int = Field(sa_type=BigInteger)
    dismissed: bool


class Guest(TenantModel, table=True):
    """A facility that may hold stays of a person whose terms do not name it.

    An index of the stays by person would say as much, at a cost to every tap.
    """

    __table_args__ = (of_facility(), of_person())

    organisation_id: int = Field(primary_key=True, foreign_key="organisation.id")
    person: str = Field(primary_key=True)
    facility_id: int = Field(primary_key=True)


GUEST = table_of(Guest)
STAY = table_of(StoredStay)
STRAY_CARD = table_of(StrayCard)


def stay_of_kind(kind: PersonKind) -> ColumnElement[bool]:
    """By the key's first letter, which is far quicker than a pattern, in any collation."""
    return STAY.c.person.between(kind[0], chr(ord(kind[0]) + 1))
