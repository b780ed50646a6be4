"""Visits and mergers."""

from datetime import date

from litestar import delete, get, post
from litestar.params import FromPath, FromQuery, JSONBody

from server.core.paging import Page
from server.core.rights import Right
from server.visits import service
from server.web.desk import AtDesk, Paged


@get("/visits", right=Right.ROSTER_READ, summary="Visits and mergers, to or from a facility")
async def list_visits(
    desk: AtDesk,
    window: Paged,
    facility: FromQuery[str | None] = None,
    since: FromQuery[date | None] = None,
) -> Page[service.Visit]:
    return await desk.read(service.list_visits, facility, since, window)


@post(
    "/visits", right=Right.ORGANISATION, summary="Put clubs, children or staff on a host's kiosks"
)
async def add_visits(desk: AtDesk, data: JSONBody[service.NewVisit]) -> list[service.Visit]:
    return await desk.write(service.add_visits, data)


@delete(
    "/visits/{visit:int}",
    right=Right.ORGANISATION,
    summary="Cancel its days after the last one used",
)
async def end_visit(desk: AtDesk, visit: FromPath[int]) -> None:
    await desk.write(service.end_visit, visit)


ROUTES = [list_visits, add_visits, end_visit]
