"""The console's pages of facilities."""

from datetime import date

from litestar import get, post
from litestar.params import FromPath, FromQuery

from server.core.rights import Right
from server.facilities import service, units
from server.facilities.columns import COLUMNS
from server.files.shapes import DatedEdit, cells_of, changed_cells
from server.roster.store import HOURS
from server.web.desk import AtDesk, Html, Paged, see

_ONE = "/facilities/{facility:str}"


@get("/facilities", right=Right.ORGANISATION)
async def facilities_page(desk: AtDesk, window: Paged, q: FromQuery[str] = "") -> Html:
    page = await desk.read(service.list_facilities, q, window)
    return desk.page("facilities/facilities.html", page=page, columns=COLUMNS[:5])


@post("/facilities", right=Right.ORGANISATION)
async def add_facility(desk: AtDesk) -> Html:
    added = await desk.write(service.add_facility, await desk.fields())
    return see(f"/facilities/{added.code}", done=1)


@get(_ONE, right=Right.ORGANISATION)
async def facility_page(
    desk: AtDesk, facility: FromPath[str], day: FromQuery[date | None] = None
) -> Html:
    shown = await desk.read(service.get_facility, facility, day)
    return desk.page(
        "facilities/facility.html",
        facility=shown,
        day=day or desk.today,
        cells=cells_of(COLUMNS, shown),
        undated=[column for column in COLUMNS[1:] if column.field not in HOURS],
        dated=[column for column in COLUMNS if column.field in HOURS],
        units=await desk.read(units.list_units, facility),
    )


@post(_ONE, right=Right.ORGANISATION)
async def change_facility(
    desk: AtDesk, facility: FromPath[str], day: FromQuery[date | None] = None
) -> Html:
    edit, shown = await desk.posted(DatedEdit), await desk.read(service.get_facility, facility, day)
    redated = edit.since not in (None, day or desk.today)
    cells = changed_cells(COLUMNS, shown, await desk.fields(), redated=redated)
    await desk.write(service.change_facility, facility, edit.version, cells, edit.since)
    return see(f"/facilities/{shown.code}", day=edit.since != desk.today and edit.since, done=1)


@post(f"{_ONE}/units", right=Right.ORGANISATION)
async def save_unit(desk: AtDesk, facility: FromPath[str]) -> Html:
    fields = await desk.fields()
    if "remove" in fields:
        await desk.write(units.remove_unit, facility, fields.get("name", ""))
    else:
        await desk.write(units.put_unit, facility, fields, fields.get("version"))
    return see(f"/facilities/{facility}", done=1)


PAGES = [facilities_page, add_facility, facility_page, change_facility, save_unit]
