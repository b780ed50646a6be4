"""The audit log."""

from datetime import date
from typing import Annotated

from litestar import get, post
from litestar.di import NamedDependency, Provide
from litestar.params import FromQuery, QueryParameter

from server.app.audit import service
from server.audit.entries import Entry, EntryFilter, list_entries
from server.core.paging import Page
from server.core.rights import Right
from server.web.desk import AtDesk, Paged


async def _entry_filter(
    actor: Annotated[str, QueryParameter(description="A login")] = "",
    action: FromQuery[str] = "",
    facility: FromQuery[str] = "",
    target: Annotated[str, QueryParameter(description="Such as a child's id")] = "",
    since: FromQuery[date | None] = None,
    until: FromQuery[date | None] = None,
) -> EntryFilter:
    return EntryFilter(actor, action, facility, target, since, until)


FILTERED = {"wanted": Provide(_entry_filter)}
Wanted = NamedDependency[EntryFilter]


@get("/audit", right=Right.AUDIT, dependencies=FILTERED, summary="The log, newest first")
async def entries(desk: AtDesk, wanted: Wanted, window: Paged) -> Page[Entry]:
    return await desk.read(list_entries, wanted, window)


@post("/audit/verification", status_code=200, right=Right.AUDIT, summary="409 if tampered with")
async def verify(desk: AtDesk, chain_only: FromQuery[bool] = False) -> service.Verification:
    return await service.verify(desk.database, desk.tenant, chain_only=chain_only)


ROUTES = [entries, verify]
