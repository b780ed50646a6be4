"""Kiosks, and what they sent that is still to be settled or reviewed."""

from datetime import date

from sqlalchemy import BigInteger, CheckConstraint, Index
from sqlmodel import Field

from schema.base import table_of
from schema.server.base import TenantModel, of_facility


class Kiosk(TenantModel, table=True):
    __table_args__ = (
        CheckConstraint("revoked_ms IS NULL OR token_digest IS NULL", name="revoked_has_no_token"),
        Index(None, "facility_id"),
        of_facility(),
    )

    id: int = Field(primary_key=True)
    facility_id: int
    name: str
    code_digest: str | None = Field(unique=True)  # until the code is used
    code_expires_ms: int = Field(sa_type=BigInteger)
    token_digest: str | None = Field(unique=True)
    revoked_ms: int | None = Field(sa_type=BigInteger)
    seen_ms: int | None = Field(sa_type=BigInteger)
    device: str | None
    pending: int | None
    cloned_ms: int | None = Field(sa_type=BigInteger)
    reader: str | None
    clock_minutes: int | None  # how far its clock is ahead


class RefusedEvent(TenantModel, table=True):
    __tablename__ = "refused_event"
    __table_args__ = (of_facility(),)

    facility_id: int = Field(primary_key=True)
    digest: str = Field(primary_key=True)
    kiosk_id: int = Field(foreign_key="kiosk.id")
    received_ms: int = Field(sa_type=BigInteger)
    day: date
    reason: str
    body: bytes
    dismissed: bool


class KioskRequest(TenantModel, table=True):
    """The place in the log of a change to the roster that has not been settled yet."""

    __tablename__ = "kiosk_request"
    __table_args__ = (of_facility(),)

    facility_id: int = Field(primary_key=True)
    position: int = Field(primary_key=True)


class CardDispute(TenantModel, table=True):
    __tablename__ = "card_dispute"
    __table_args__ = (of_facility(),)

    facility_id: int = Field(primary_key=True)
    request: str = Field(primary_key=True)
    day: date
    at_ms: int = Field(sa_type=BigInteger)
    card: str
    people: str
    reason: str
    dismissed: bool


KIOSK_REQUEST = table_of(KioskRequest)
CARD_DISPUTE = table_of(CardDispute)
KIOSK = table_of(Kiosk)
REFUSED_EVENT = table_of(RefusedEvent)
