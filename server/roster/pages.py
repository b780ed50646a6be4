"""The console's pages of children, staff, households and cards."""

from datetime import date
from typing import Any

from litestar import get, post
from litestar.handlers import HTTPRouteHandler
from litestar.params import FromPath, FromQuery

from common.roster import PersonKind
from server.core.facilities import places
from server.core.paging import Window
from server.files.shapes import DatedEdit, Edit, cells_of, changed_cells
from server.roster import columns, directory, edits, holdings, households, pins
from server.roster.api import FILTERED, READ, WRITE, NewCard, Retirement, Wanted
from server.roster.directory import PeopleFilter, Status
from server.roster.store import DATED
from server.web.desk import AtDesk, Desk, Html, Paged, local_path, see


async def _listing(desk: Desk, template: str, /, **context: Any) -> Html:
    return desk.page(f"roster/{template}.html", places=await desk.read(places), **context)


def _people(path: str, kind: PersonKind) -> list[HTTPRouteHandler]:
    fields, one = columns.OF_KIND[kind], path + "/{person:str}"
    dated = [c for c in fields if c.field in DATED or c.field == "facility"]
    layout = {
        "base": path,
        "is_child": kind is PersonKind.CHILD,
        "dated": dated,
        "undated": [c for c in fields if c not in dated and c.field != "cards"],
    }

    @get(path, right=READ, dependencies=FILTERED)
    async def people_page(desk: AtDesk, wanted: Wanted, window: Paged) -> Html:
        page = await desk.read(directory.list_people, kind, wanted, window)
        return await _listing(desk, "people", page=page, **layout)

    @get(f"{path}/new", right=WRITE)
    async def new_page(desk: AtDesk) -> Html:
        return await _listing(desk, "new", card_column=columns.CARDS, **layout)

    @post(path, right=WRITE)
    async def add(desk: AtDesk) -> Html:
        added = await desk.write(edits.add_person, kind, await desk.fields())
        return see(f"{path}/{added.id}", done=1)

    @get(one, right=READ)
    async def person_page(
        desk: AtDesk, person: FromPath[str], day: FromQuery[date | None] = None
    ) -> Html:
        shown = await desk.read(directory.get_person, kind, person, day)
        return await _listing(
            *(desk, "person"),
            person=shown,
            day=day or desk.today,
            cells=cells_of(fields, shown),
            history=await desk.read(directory.history_of, person),
            cards=await desk.read(holdings.cards_of, person),
            **layout,
        )

    @post(one, right=WRITE)
    async def edit(desk: AtDesk, person: FromPath[str], day: FromQuery[date | None] = None) -> Html:
        given, shown = (
            await desk.posted(DatedEdit),
            await desk.read(directory.get_person, kind, person, day),
        )
        typed, redated = await desk.fields(), given.since not in (None, day or desk.today)
        cells = changed_cells(fields, shown, typed, redated=redated)
        if "exemption" in cells:  # the end that the form shows is meant for it
            cells["exemption_ends"] = typed.get("exemption_ends", "")
        cells["starts"] = typed.get("starts", "")  # says which enrolment the form was showing
        await desk.write(edits.change_person, kind, person, given.version, cells, given.since)
        return see(f"{path}/{person}", day=given.since != desk.today and given.since, done=1)

    return [people_page, new_page, add, person_page, edit]


@post("/staff/{person:str}/retire", right=WRITE)
async def retire(desk: AtDesk, person: FromPath[str]) -> Html:
    given = await desk.posted(Retirement)
    await desk.write(edits.retire, person, given.version, given.last_day)
    return see(f"/staff/{person}", done=1)


@post("/staff/{person:str}/pin", right=WRITE)
async def issue_or_end_pin(desk: AtDesk, person: FromPath[str]) -> Html:
    if "end" in await desk.fields():
        await desk.write(pins.end_pin, person)
        return see(f"/staff/{person}", done=1)
    issued = await pins.issue_pin(desk.database, desk.tenant, person)
    return desk.page("roster/pin.html", issued=issued, person=person)


@get("/cards", right=READ, dependencies=FILTERED)
async def cards_page(desk: AtDesk, wanted: Wanted, window: Paged) -> Html:
    return await _listing(desk, "cards", page=await desk.read(holdings.list_cards, wanted, window))


@get("/cards/give", right=WRITE, dependencies=FILTERED)
async def choose_holder(desk: AtDesk, wanted: Wanted, card: FromQuery[str]) -> Html:
    """For a card that was read as unknown on `day`."""
    found = PeopleFilter(wanted.search, wanted.facility, Status.ENROLLED, wanted.day)
    people = [
        person
        for kind in columns.OF_KIND
        for person in (await desk.read(directory.list_people, kind, found, Window(limit=200))).items
    ]
    people.sort(key=lambda person: bool(person.cards))
    return desk.page("roster/give.html", card=card, day=wanted.day or desk.today, people=people)


@post("/people/{person:str}/cards", right=WRITE)
async def give_or_withdraw(desk: AtDesk, person: FromPath[str]) -> Html:
    given, fields = await desk.posted(NewCard), await desk.fields()
    if "withdraw" in fields:
        await desk.write(edits.withdraw_card, person, given.card)
    else:
        await desk.write(edits.give_card, person, given.card, given.since)
    return see(local_path(fields.get("back")), done=1)


@get("/households", right=READ, dependencies=FILTERED)
async def households_page(desk: AtDesk, wanted: Wanted, window: Paged) -> Html:
    page = await desk.read(households.list_households, wanted, window)
    return await _listing(desk, "households", page=page)


@get("/household", right=READ)
async def household_page(desk: AtDesk, number: FromQuery[str]) -> Html:
    household = await desk.read(households.get_household, number)
    cells = cells_of(columns.CONTACT, household)
    return desk.page(
        "roster/household.html", household=household, columns=columns.CONTACT, cells=cells
    )


@post("/household", right=WRITE)
async def change_household(desk: AtDesk, number: FromQuery[str]) -> Html:
    given = await desk.posted(Edit)
    await desk.write(households.change_contact, number, given.version, await desk.fields())
    return see("/household", number=number, done=1)


PAGES = [
    *_people("/children", PersonKind.CHILD),
    *_people("/staff", PersonKind.STAFF),
    *(retire, issue_or_end_pin, cards_page, choose_holder, give_or_withdraw),
    *(households_page, household_page, change_household),
]
