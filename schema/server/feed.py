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
    past_stamp: str  # of the last commit that changed a child's earlier day


class FeedRoster(TenantModel, table=True):
    __tablename__ = "feed_roster"
    __table_args__ = (of_facility(),)

    facility_id: int = Field(primary_key=True)
    body: bytes


class LoggedEvent(TenantModel, table=True):
    """Triggers refuse deletion, and a change to anything but `at_ms` and `known`."""

    __tablename__ = "event"
    __table_args__ = (
        # No two indexes begin alike: a plan made while the table is empty could pick the wrong one.
        UniqueConstraint("id", "facility_id"),
        Index(None, "subject", "at_ms"),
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
    subject: str  # with the facility's id before it: "3/child:0001"
    boot: str
    body: bytes
    at_ms: int = Field(sa_type=BigInteger)  # with `known`, derived from the boot's ties
    known: bool


class Boot(TenantModel, table=True):
    """Where a boot's events begin in the log. An index on each event would slow every commit."""

    __table_args__ = (of_facility(),)

    facility_id: int = Field(primary_key=True)
    boot: str = Field(primary_key=True)
    after_position: int


BOOT = table_of(Boot)
FEED = table_of(Feed)
FEED_ROSTER = table_of(FeedRoster)
EVENT = table_of(LoggedEvent)
