"""API tokens."""

from dataclasses import dataclass
from typing import Annotated, Any

from litestar import delete, post
from litestar.connection import ASGIConnection
from litestar.di import NamedDependency
from litestar.handlers import BaseRouteHandler
from litestar.params import JSONBody
from msgspec import Meta, Struct

from server.accounts import service
from server.core.database import Database
from server.web.requests import AnyRequest, bearer_token


class Credentials(Struct):
    login: Annotated[str, Meta(pattern="^[A-Z0-9]{1,20}$")]
    password: Annotated[str, Meta(max_length=200)]


@dataclass(frozen=True)
class Token:
    token: str


async def require_admin(
    connection: ASGIConnection[Any, Any, Any, Any], _: BaseRouteHandler
) -> None:
    """A guard, so that it runs before any of the body is read."""
    database: Database = connection.app.state.database
    connection.state.tenant = await database.read(
        service.tenant_of_token, bearer_token(connection.scope)
    )


@post("/tokens", summary="Exchange a login and password for an API token")
async def create_token(data: JSONBody[Credentials], database: NamedDependency[Database]) -> Token:
    return Token(await service.sign_in(database, data.login, data.password))


@delete("/tokens/current", summary="Revoke the token that this request carries")
async def revoke_token(request: AnyRequest, database: NamedDependency[Database]) -> None:
    await database.write(service.revoke_token, bearer_token(request.scope))
