"""The pieces from which the server's tables are made."""

from sqlalchemy import CheckConstraint, ForeignKeyConstraint, Index, TextClause
from sqlmodel import Field, SQLModel

from schema.base import new_metadata

METADATA = new_metadata()


class ServerModel(SQLModel):
    metadata = METADATA


class TenantModel(ServerModel):
    organisation_id: int = Field(foreign_key="organisation.id")


# Each key includes the organisation, so that no row can point into another one.


def of_facility() -> ForeignKeyConstraint:
    return ForeignKeyConstraint(
        ["organisation_id", "facility_id"], ["facility.organisation_id", "facility.id"]
    )


def of_person() -> ForeignKeyConstraint:
    return ForeignKeyConstraint(
        ["organisation_id", "person"], ["person.organisation_id", "person.key"]
    )


def one_of(column: str, *values: str) -> CheckConstraint:
    return CheckConstraint(f"{column} IN ({', '.join(map(repr, values))})", name=column)


def partial_index(name: str, where: TextClause, *columns: str) -> Index:
    """A query must spell the same condition, without parameters, to use it."""
    return Index(name, *columns, sqlite_where=where, postgresql_where=where)
