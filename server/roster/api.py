"""Children, staff, households and cards."""

from datetime import date
from typing import Annotated, Any

from litestar import delete, get, patch, post
from litestar.di import NamedDependency, Provide
from litestar.handlers import HTTPRouteHandler
from litestar.params import FromPath, FromQuery, JSONBody, QueryParameter
from msgspec import Struct, field

from common.roster import PersonKind
from server.core.checks import Name
from server.core.paging import Page
from server.core.rights import Right
from server.files.shapes import DatedEdit, Edit, cells_of, given_shape
from server.roster import columns, directory, edits, holdings, households, pins
from server.roster.directory import Child, PeopleFilter, StaffMember, Status
from server.web.desk import AtDesk, Paged

READ, WRITE = Right.ROSTER_READ, Right.ROSTER_WRITE
ContactChange: Any = given_shape("ContactChange", columns.CONTACT, Edit)


class Retirement(Edit):
    last_day: date


class NewCard(Struct, forbid_unknown_fields=True):
    card: Name
    since: date | None = field(default=None, name="from")


async def _people_filter(
    q: Annotated[str, QueryParameter(description="Part of a name, reading or number")] = "",
    facility: FromQuery[str | None] = None,
    status: FromQuery[Status] = Status.ENROLLED,
    day: Annotated[date | None, QueryParameter(description="As on this day, not today")] = None,
    grade: Annotated[int | None, QueryParameter(ge=0, le=12)] = None,
    unit: FromQuery[str | None] = None,
) -> PeopleFilter:
    return PeopleFilter(q, facility, status, day, grade, unit)


FILTERED = {"wanted": Provide(_people_filter)}
Wanted = NamedDependency[PeopleFilter]


def _people(path: str, kind: PersonKind, shown: Any, who: str) -> list[HTTPRouteHandler]:
    fields, one = columns.OF_KIND[kind], path + "/{person:str}"
    new: Any = given_shape(f"New{shown.__name__}", fields)
    changeable = [column for column in fields if column.field != "number"]
    change: Any = given_shape(f"{shown.__name__}Change", changeable, DatedEdit)

    @get(path, right=READ, dependencies=FILTERED, summary="List or search, by reading")
    async def list_people(desk: AtDesk, wanted: Wanted, window: Paged) -> Page[shown]:
        return await desk.read(directory.list_people, kind, wanted, window)

    @post(path, right=WRITE, summary=f"Add {who}")
    async def add(desk: AtDesk, data: JSONBody[new]) -> shown:
        return await desk.write(edits.add_person, kind, cells_of(fields, data))

    @get(one, right=READ, summary=f"Show {who} as on a day")
    async def show(
        desk: AtDesk, person: FromPath[str], day: FromQuery[date | None] = None
    ) -> shown:
        return await desk.read(directory.get_person, kind, person, day)

    @patch(one, right=WRITE, summary=f"Change {who}; dated values from a date")
    async def edit(desk: AtDesk, person: FromPath[str], data: JSONBody[change]) -> shown:
        cells = cells_of(fields, data)
        return await desk.write(edits.change_person, kind, person, data.version, cells, data.since)

    return [list_people, add, show, edit]


@post(
    "/staff/{person:str}/retirement",
    status_code=200,
    right=WRITE,
    summary="Retire someone; up to today, their card, sessions and tokens end at once",
)
async def retire(desk: AtDesk, person: FromPath[str], data: JSONBody[Retirement]) -> StaffMember:
    return await desk.write(edits.retire, person, data.version, data.last_day)


@post("/staff/{person:str}/pin", right=WRITE, summary="Get someone a new PIN for the kiosk")
async def issue_pin(desk: AtDesk, person: FromPath[str]) -> pins.NewPin:
    return await pins.issue_pin(desk.database, desk.tenant, person)


@delete("/staff/{person:str}/pin", right=WRITE, summary="End someone's PIN for the kiosk")
async def end_pin(desk: AtDesk, person: FromPath[str]) -> None:
    await desk.write(pins.end_pin, person)


@get("/people/{person:str}/history", right=READ, summary="Someone's dated values, spell by spell")
async def history(desk: AtDesk, person: FromPath[str], window: Paged) -> Page[directory.SpellShown]:
    return window.cut(await desk.read(directory.history_of, person))


@get("/cards", right=READ, dependencies=FILTERED, summary="Cards, by their holder or their id")
async def list_cards(desk: AtDesk, wanted: Wanted, window: Paged) -> Page[holdings.Card]:
    return await desk.read(holdings.list_cards, wanted, window)


@post("/people/{person:str}/cards", status_code=204, right=WRITE, summary="Give someone a card")
async def give_card(desk: AtDesk, person: FromPath[str], data: JSONBody[NewCard]) -> None:
    await desk.write(edits.give_card, person, data.card, data.since)


@delete("/people/{person:str}/cards/{card:str}", right=WRITE, summary="Withdraw a card from now")
async def withdraw_card(desk: AtDesk, person: FromPath[str], card: FromPath[str]) -> None:
    await desk.write(edits.withdraw_card, person, card)


@get("/households", right=READ, dependencies=FILTERED, summary="Households with a wanted child")
async def list_households(
    desk: AtDesk, wanted: Wanted, window: Paged
) -> Page[households.Household]:
    return await desk.read(households.list_households, wanted, window)


@get("/households/{household:path}", right=READ, summary="A household and its children")
async def get_household(desk: AtDesk, household: FromPath[str]) -> households.Household:
    return await desk.read(households.get_household, household.removeprefix("/"))


@patch("/households/{household:path}", right=WRITE, summary="Change its children's contact details")
async def change_household(
    desk: AtDesk, household: FromPath[str], data: JSONBody[ContactChange]
) -> households.Household:
    number, cells = household.removeprefix("/"), cells_of(columns.CONTACT, data)
    return await desk.write(households.change_contact, number, data.version, cells)


ROUTES = [
    *_people("/children", PersonKind.CHILD, Child, "a child"),
    *_people("/staff", PersonKind.STAFF, StaffMember, "a staff member"),
    *(retire, issue_pin, end_pin, history, list_cards, give_card, withdraw_card),
    *(list_households, get_household, change_household),
]
