"""Stands before every route. One that names no right is closed to all."""

from typing import Any

from litestar.connection import ASGIConnection
from litestar.handlers import BaseRouteHandler

from common.errors import Refusal, forbidden
from common.words import say
from server.accounts import credentials
from server.core.database import Database
from server.web import requests, session
from server.web.desk import Access, Desk


async def guard(connection: ASGIConnection[Any, Any, Any, Any], handler: BaseRouteHandler) -> None:
    """A guard, so that it runs before any of the body is read."""
    request: requests.AnyRequest = connection  # type: ignore[assignment]
    database: Database = request.state.database
    needed, for_programs = handler.opt.get("right"), requests.is_api(request)
    requests.choose_language(request)
    desk = request.state.desk = Desk(request, database)
    if needed is None:
        raise forbidden()
    if needed is not Access.ANYONE:
        kind = credentials.TOKEN if for_programs else credentials.SESSION
        secret = (
            requests.bearer_token(request.scope) if for_programs else session.secret_of(request)
        )
        caller = await database.read_all_tenants(credentials.identify, kind, secret)
        if not caller:
            cause = (
                say("APIトークンが正しくありません")
                if for_programs
                else say("ログインしてください")
            )
            raise Refusal("unauthorised", cause)
        desk.admit(caller, needed)
        if caller.first_password and not for_programs and needed is not Access.SIGNED_IN:
            raise Refusal("password_change_required", say("最初のパスワードを変えてください"))
    requests.check_address(request, handler)
    if not for_programs and request.method != "GET":
        await session.refuse_forgery(request)
