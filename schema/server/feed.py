"""Each facility's event log, its counter, and the roster that its kiosks get."""

from sqlalchemy import BigInteger, Index, UniqueConstraint
from sqlmodel import Field

from schema.base import table_of
from schema.server.base import TenantModel, of_facility


class Feed(TenantModel, table=True):
    """Writers lock this row, so positions are in the order of the commits."""

    __table_args__ = (of_facility(),)

    facility_id: int = Field(primary_key=True)
    position: int
    stamp: str
    # Everything after `sender_after` came from `sender`, whose waiting pull need not wake.
    sender: str
    sender_after: int
    roster_stamp: str


class FeedRoster(TenantModel, table=True):
    __tablename__ = "feed_roster"
    __table_args__ = (of_facility(),)

    facility_id: int = Field(primary_key=True)
    body: bytes


class LoggedEvent(TenantModel, table=True):
    """Triggers refuse deletion, and a change to anything but `at_ms` and `known`."""

    __tablename__ = "event"
    __table_args__ = (
        UniqueConstraint("facility_id", "id"),
        Index(None, "facility_id", "subject", "at_ms"),
        Index(None, "facility_id", "boot"),
        of_facility(),
    )

    organisation_id: int
    facility_id: int = Field(primary_key=True)
    position: int = Field(primary_key=True)
    stamp: str
    sender: str
    kiosk_id: int | None = Field(foreign_key="kiosk.id")
    received_ms: int = Field(sa_type=BigInteger)
    id: str
    subject: str
    boot: str
    body: bytes
    at_ms: int = Field(sa_type=BigInteger)  # with `known`, derived from the boot's ties
    known: bool


FEED = table_of(Feed)
FEED_ROSTER = table_of(FeedRoster)
EVENT = table_of(LoggedEvent)
