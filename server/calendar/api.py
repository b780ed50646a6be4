"""The calendar."""

from datetime import date
from typing import Annotated, Any

from litestar import delete, get, post
from litestar.handlers import HTTPRouteHandler
from litestar.params import FromPath, FromQuery, JSONBody
from msgspec import Meta

from common.calendar import Month
from common.opening import DayKind
from server.calendar import days, service
from server.calendar.books import BOOKS, PERIODS
from server.core.checks import Name
from server.core.paging import Page
from server.core.rights import Right
from server.files.kinds import ImportReport
from server.files.shapes import cells_of, given_shape
from server.web.desk import AtDesk, Paged

Codes = Annotated[list[Name], Meta(min_length=1, max_length=5_000)]
_CLOSING = [column for column in PERIODS.columns if column.field != "kind"]
Closure: Any = given_shape("Closure", _CLOSING, facilities=Codes)


@get(
    "/facilities/{facility:str}/days", right=Right.TODAY, summary="A month's kinds of day and hours"
)
async def month_of_days(
    desk: AtDesk, facility: FromPath[str], month: FromQuery[str]
) -> list[days.PlannedDay]:
    return await desk.read(days.month_at, facility, Month.parse(month))


@post("/closures", status_code=200, right=Right.CALENDAR, summary="Close clubs, with the reason")
async def close(desk: AtDesk, data: JSONBody[Closure]) -> ImportReport:
    cells = cells_of(_CLOSING, data) | {"kind": days.KINDS[DayKind.CLOSED]}
    return await service.add_for(desk.database, desk.tenant, "calendar", data.facilities, cells)


def _book(name: str) -> list[HTTPRouteHandler]:
    book = BOOKS[name]
    shown: Any = book.shown
    new: Any = given_shape(f"New{shown.__name__}", book.columns, facilities=Codes)

    @get(f"/{name}", right=Right.TODAY, summary="Those that touch some days")
    async def list_rows(
        desk: AtDesk,
        window: Paged,
        facility: FromQuery[str | None] = None,
        since: FromQuery[date | None] = None,
        until: FromQuery[date | None] = None,
    ) -> Page[shown]:
        return await desk.read(service.list_rows, name, facility, (since, until), window)

    @post(
        f"/{name}", status_code=200, right=Right.CALENDAR, summary="Add one for chosen facilities"
    )
    async def add(desk: AtDesk, data: JSONBody[new]) -> ImportReport:
        cells = cells_of(book.columns, data)
        return await service.add_for(desk.database, desk.tenant, name, data.facilities, cells)

    @delete(f"/{name}/{{row:int}}", right=Right.CALENDAR, summary="Remove one")
    async def remove(desk: AtDesk, row: FromPath[int]) -> None:
        await desk.write(service.remove, name, row)

    return [list_rows, add, remove]


ROUTES = [month_of_days, close, *(route for name in BOOKS for route in _book(name))]
