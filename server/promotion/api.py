"""The new school year."""

from datetime import date
from typing import Annotated

from litestar import delete, get, post
from litestar.params import FromPath, FromQuery, JSONBody, QueryParameter

from server.core.paging import Page
from server.core.rights import Right
from server.promotion import exemptions, service
from server.web.desk import AtDesk, Paged

LastGrade = Annotated[int, QueryParameter(ge=1, le=12, description="Its children leave")]
_YEAR = "/school-years/{year:int}/promotion"


@get(_YEAR, right=Right.ORGANISATION, summary="What starting this school year would do")
async def preview(
    desk: AtDesk,
    year: FromPath[int],
    window: Paged,
    last_grade: LastGrade = service.LAST_GRADE,
    facility: FromQuery[str | None] = None,
) -> service.Preview:
    return await desk.read(service.preview, year, service.Wanted(last_grade, facility), window)


@post(_YEAR, status_code=200, right=Right.ORGANISATION, summary="Promote, and end the leavers")
async def promote(
    desk: AtDesk, year: FromPath[int], data: JSONBody[service.Wanted]
) -> service.Outcome:
    return await service.promote(desk.database, desk.tenant, year, data)


@delete(_YEAR, status_code=200, right=Right.ORGANISATION, summary="Undo the promotion")
async def undo(
    desk: AtDesk, year: FromPath[int], facility: FromQuery[str | None] = None
) -> service.Outcome:
    return await service.undo(desk.database, desk.tenant, year, facility)


@get("/expiring-exemptions", right=Right.ROSTER_READ, summary="By 31 March, unless told otherwise")
async def expiring(
    desk: AtDesk,
    window: Paged,
    facility: FromQuery[str | None] = None,
    until: FromQuery[date | None] = None,
) -> Page[exemptions.Expiring]:
    return await desk.read(exemptions.expiring_exemptions, facility, until, window)


ROUTES = [preview, promote, undo, expiring]
