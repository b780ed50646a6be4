"""Large changes on their way in, a step at a time."""

from sqlalchemy import BigInteger, ForeignKeyConstraint, UniqueConstraint
from sqlmodel import Field

from schema.base import table_of
from schema.server.base import TenantModel


class Batch(TenantModel, table=True):
    __table_args__ = (UniqueConstraint("organisation_id", "id"),)

    id: str = Field(primary_key=True)
    actor: str
    steps: int
    done: int | None  # None: its steps are still being stored, and it may yet come to nothing
    touched_ms: int = Field(sa_type=BigInteger)


class BatchStep(TenantModel, table=True):
    __tablename__ = "batch_step"
    __table_args__ = (
        ForeignKeyConstraint(
            ["organisation_id", "batch_id"], ["batch.organisation_id", "batch.id"]
        ),
    )

    batch_id: str = Field(primary_key=True)
    number: int = Field(primary_key=True)
    kind: str
    body: bytes


BATCH = table_of(Batch)
BATCH_STEP = table_of(BatchStep)
