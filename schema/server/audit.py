"""The audit chain."""

from sqlalchemy import BigInteger, text
from sqlmodel import Field

from schema.base import table_of
from schema.server.base import TenantModel, partial_index

# The action of the entries that seal a commit's events. They far outnumber the rest.
EVENTS = "events"
BY_PEOPLE = text(f"action <> '{EVENTS}'")


class AuditEntry(TenantModel, table=True):
    """Triggers refuse any change. `digest` covers `salt` and `details`, and `link` the rest."""

    __tablename__ = "audit_entry"
    __table_args__ = (
        partial_index("ix_audit_entry_at", BY_PEOPLE, "organisation_id", "at_ms", "number"),
        *(
            partial_index(
                f"ix_audit_entry_{by}", BY_PEOPLE, by, "organisation_id", "at_ms", "number"
            )
            for by in ("actor", "action", "facility", "target")
        ),
    )

    organisation_id: int = Field(primary_key=True, foreign_key="organisation.id")
    number: int = Field(primary_key=True, sa_type=BigInteger)
    at_ms: int = Field(sa_type=BigInteger)
    actor: str
    action: str
    facility: str
    target: str
    salt: bytes
    details: bytes
    digest: bytes
    link: bytes


AUDIT_ENTRY = table_of(AuditEntry)
