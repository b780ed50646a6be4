"""A kiosk's copy of its facility's log, and where it stands with the server."""

from sqlalchemy import CheckConstraint, Index, text
from sqlmodel import Field, SQLModel

from schema.base import new_metadata, table_of

METADATA = new_metadata()


class KioskModel(SQLModel):
    metadata = METADATA


class LocalEvent(KioskModel, table=True):
    """Triggers refuse a change to the fact, and the deletion of what is not acknowledged."""

    __tablename__ = "event"
    __table_args__ = (
        Index(None, "subject", "at_ms"),
        Index(None, "boot"),
        Index("ix_event_pending", "number", sqlite_where=text("acknowledged_ms IS NULL")),
        {"sqlite_autoincrement": True},
    )

    number: int = Field(primary_key=True)
    id: str = Field(unique=True)
    subject: str
    boot: str
    body: bytes
    at_ms: int  # with `known`, derived from the boot's ties
    known: bool
    acknowledged_ms: int | None


class SyncState(KioskModel, table=True):
    __tablename__ = "sync_state"
    __table_args__ = (CheckConstraint("id = 1", name="one_row"),)

    id: int = Field(primary_key=True)
    pushed_position: int
    pushed_stamp: str
    pulled_position: int
    pulled_stamp: str
    roster_stamp: str
    owner: str  # "organisation/facility", in case the pairing file is lost
    waiting: str  # the ids of this kiosk's requests that have no verdict yet, with spaces between


class LocalRoster(KioskModel, table=True):
    __tablename__ = "roster"
    __table_args__ = (CheckConstraint("id = 1", name="one_row"),)

    id: int = Field(primary_key=True)
    body: bytes


EVENT = table_of(LocalEvent)
SYNC_STATE = table_of(SyncState)
ROSTER = table_of(LocalRoster)
