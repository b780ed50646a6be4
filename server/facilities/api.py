"""Facilities and their units."""

from datetime import date
from typing import Any

from litestar import delete, get, patch, post, put
from litestar.params import FromPath, FromQuery, JSONBody

from server.core.paging import Page
from server.core.rights import Right
from server.facilities import service, units
from server.facilities.columns import CAPACITY, COLUMNS
from server.facilities.service import FacilityShown
from server.files.shapes import DatedEdit, Edit, cells_of, given_shape
from server.web.desk import AtDesk, Paged

NewFacility: Any = given_shape("NewFacility", COLUMNS)
FacilityChange: Any = given_shape("FacilityChange", COLUMNS[1:], DatedEdit)
NewUnit: Any = given_shape("NewUnit", units.COLUMNS)
UnitChange: Any = given_shape("UnitChange", [CAPACITY], Edit)

_ONE = "/facilities/{facility:str}"


@get("/facilities", right=Right.TODAY, summary="Facilities, with today's hours")
async def list_facilities(
    desk: AtDesk, window: Paged, q: FromQuery[str] = ""
) -> Page[FacilityShown]:
    return await desk.read(service.list_facilities, q, window)


@post("/facilities", right=Right.ORGANISATION, summary="Add a facility")
async def add_facility(desk: AtDesk, data: JSONBody[NewFacility]) -> FacilityShown:
    return await desk.write(service.add_facility, cells_of(COLUMNS, data))


@get(_ONE, right=Right.TODAY, summary="A facility, with its hours as on a day")
async def get_facility(
    desk: AtDesk, facility: FromPath[str], day: FromQuery[date | None] = None
) -> FacilityShown:
    return await desk.read(service.get_facility, facility, day)


@patch(_ONE, right=Right.ORGANISATION, summary="Change a facility; its hours from a date")
async def change_facility(
    desk: AtDesk, facility: FromPath[str], data: JSONBody[FacilityChange]
) -> FacilityShown:
    cells = cells_of(COLUMNS, data)
    return await desk.write(service.change_facility, facility, data.version, cells, data.since)


@get(f"{_ONE}/units", right=Right.TODAY, summary="A facility's support units")
async def list_units(desk: AtDesk, facility: FromPath[str], window: Paged) -> Page[units.Unit]:
    return window.cut(await desk.read(units.list_units, facility))


@post(f"{_ONE}/units", right=Right.ORGANISATION, summary="Add a support unit")
async def add_unit(desk: AtDesk, facility: FromPath[str], data: JSONBody[NewUnit]) -> units.Unit:
    return await desk.write(units.put_unit, facility, cells_of(units.COLUMNS, data), None)


@put(_ONE + "/units/{unit:path}", right=Right.ORGANISATION, summary="Set a unit's capacity")
async def change_unit(
    desk: AtDesk, facility: FromPath[str], unit: FromPath[str], data: JSONBody[UnitChange]
) -> units.Unit:
    cells = cells_of([CAPACITY], data) | {"name": unit.removeprefix("/")}
    return await desk.write(units.put_unit, facility, cells, data.version)


@delete(_ONE + "/units/{unit:path}", right=Right.ORGANISATION, summary="Remove an unused unit")
async def remove_unit(desk: AtDesk, facility: FromPath[str], unit: FromPath[str]) -> None:
    await desk.write(units.remove_unit, facility, unit.removeprefix("/"))


ROUTES = [
    *(list_facilities, add_facility, get_facility, change_facility),
    *(list_units, add_unit, change_unit, remove_unit),
]
