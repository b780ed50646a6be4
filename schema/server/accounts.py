"""Organisations, and who may act for them."""

from sqlalchemy import BigInteger, ForeignKeyConstraint, UniqueConstraint
from sqlmodel import Field

from schema.base import table_of
from schema.server.base import ServerModel, TenantModel


class Organisation(ServerModel, table=True):
    id: int = Field(primary_key=True)
    code: str = Field(unique=True)
    name: str
    zone_name: str


class Account(TenantModel, table=True):
    __table_args__ = (UniqueConstraint("organisation_id", "id"),)

    id: int = Field(primary_key=True)
    login: str = Field(unique=True)
    password_hash: str


class ApiToken(TenantModel, table=True):
    __tablename__ = "api_token"
    __table_args__ = (
        ForeignKeyConstraint(
            ["organisation_id", "account_id"], ["account.organisation_id", "account.id"]
        ),
    )

    digest: str = Field(primary_key=True)
    account_id: int
    created_ms: int = Field(sa_type=BigInteger)


ORGANISATION = table_of(Organisation)
ACCOUNT = table_of(Account)
API_TOKEN = table_of(ApiToken)
