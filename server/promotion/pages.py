"""The console's pages for the new school year."""

from datetime import date

from litestar import get, post
from litestar.params import FromPath, FromQuery

from server.core.facilities import places
from server.core.rights import Right
from server.promotion import exemptions, service
from server.promotion.api import LastGrade
from server.web.desk import AtDesk, Html, Paged


@get("/school-year", right=Right.ORGANISATION)
async def preview_page(
    desk: AtDesk,
    window: Paged,
    year: FromQuery[int | None] = None,
    last_grade: LastGrade = service.LAST_GRADE,
    facility: FromQuery[str | None] = None,
) -> Html:
    wanted, years = service.Wanted(last_grade, facility), service.open_years(desk.today)
    preview = await desk.read(service.preview, year or years[-1], wanted, window)
    choices = await desk.read(places)
    return desk.page(
        "promotion/preview.html", preview=preview, wanted=wanted, years=years, places=choices
    )


@post("/school-year/{year:int}", right=Right.ORGANISATION)
async def promote(desk: AtDesk, year: FromPath[int]) -> Html:
    wanted, undoing = await desk.posted(service.Wanted), "undo" in await desk.fields()
    if undoing:
        outcome = await service.undo(desk.database, desk.tenant, year, wanted.facility)
    else:
        outcome = await service.promote(desk.database, desk.tenant, year, wanted)
    return desk.page("promotion/outcome.html", outcome=outcome, undoing=undoing, year=year)


@get("/exemptions", right=Right.ROSTER_READ)
async def expiring_page(
    desk: AtDesk,
    window: Paged,
    facility: FromQuery[str | None] = None,
    until: FromQuery[date | None] = None,
) -> Html:
    until = until or exemptions.year_end(desk.today)
    page = await desk.read(exemptions.expiring_exemptions, facility, until, window)
    return desk.page(
        "promotion/exemptions.html", page=page, until=until, places=await desk.read(places)
    )


PAGES = [preview_page, promote, expiring_page]
