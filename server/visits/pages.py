"""The console's page of visits and mergers."""

from litestar import get, post
from litestar.params import FromPath, FromQuery

from server.core.facilities import places
from server.core.rights import Right
from server.visits import service
from server.web.desk import AtDesk, Html, Paged, see


@get("/visits", right=Right.ROSTER_READ)
async def visits_page(
    desk: AtDesk,
    window: Paged,
    facility: FromQuery[str | None] = None,
    past: FromQuery[bool] = False,
) -> Html:
    page = await desk.read(service.list_visits, facility, None if past else desk.today, window)
    return desk.page("visits/visits.html", page=page, places=await desk.read(places))


@post("/visits", right=Right.ORGANISATION)
async def add_visits(desk: AtDesk) -> Html:
    numbers = {name: await desk.numbers(name) for name in ("children", "staff")}
    await desk.write(service.add_visits, await desk.posted(service.NewVisit, **numbers))
    return see("/visits", done=1)


@post("/visits/{visit:int}/end", right=Right.ORGANISATION)
async def end_visit(desk: AtDesk, visit: FromPath[int]) -> Html:
    await desk.write(service.end_visit, visit)
    return see("/visits", done=1)


PAGES = [visits_page, add_visits, end_visit]
