"""The console's pages of direct debit."""

import re
from datetime import date
from urllib.parse import quote

from litestar import Response, get, post
from litestar.params import FromPath, FromQuery
from msgspec import Struct

from common.calendar import Month
from server.core.checks import Name, Why
from server.core.paging import Window
from server.debits import accounts, banks, collectors, making, requests, results, views, zengin
from server.debits.api import BILLING, download
from server.debits.rules import MANDATES
from server.files.shapes import cells_of
from server.web.desk import AtDesk, Desk, Html, Paged, see

_USUAL_DAY = 27
_HOUSEHOLD = re.compile(r"（[^）]*）|[^\s,、，]+")  # a child without one is billed as （児童 0001）
_FAILURES = {code: words for code, words in zengin.RESULTS.items() if code != zengin.COLLECTED}


class _Payer(Struct):
    household: Name
    since: Name | None = None
    shown_mandate: Name | None = None


def _page(desk: Desk, name: str, **context: object) -> Html:
    return desk.page(f"debits/{name}.html", states=requests.STATES, mandates=MANDATES, **context)


def _usual_day(today: date, latest: list[requests.DebitRequest]) -> date:
    """The next bank day that falls as the last request's did."""
    number, month = latest[0].day.day if latest else _USUAL_DAY, Month.of(today)
    days = (each.days[:number][-1] for each in (month, month.shifted(1)))
    return banks.bank_day_from(next((day for day in days if day > today), today))


@get("/debits", right=BILLING)
async def requests_page(
    desk: AtDesk,
    window: Paged,
    month: FromQuery[str | None] = None,
) -> Html:
    latest = await desk.read(requests.list_requests, Window(limit=1))
    return _page(
        desk,
        "requests",
        page=await desk.read(requests.list_requests, window),
        collectors=await desk.read(collectors.list_collectors),
        month=Month.parse(month) if month else Month.of(desk.today).shifted(-1),
        day=_usual_day(desk.today, latest.items),
    )


@post("/debits", right=BILLING)
async def make_request(desk: AtDesk) -> Html:
    new = await desk.posted(making.NewDebitRequest)
    run = await making.make_request(desk.database, desk.tenant, new)
    if new.dry_run:
        return _page(desk, "preview", run=run)
    return see(f"/debits/requests/{run.request.id}", done=1)


@get("/debits/requests/{debit:int}", right=BILLING)
async def request_page(
    desk: AtDesk,
    debit: FromPath[int],
    window: Paged,
    q: FromQuery[str] = "",
    troubled: FromQuery[bool] = False,
) -> Html:
    request = await desk.read(requests.get_request, debit)
    page, count = await desk.database.study(
        views.list_debits, desk.tenant, debit, q, troubled, window
    )
    return _page(desk, "request", request=request, page=page, troubled=count, failures=_FAILURES)


@get("/debits/requests/{debit:int}/file", right=BILLING)
async def request_file(desk: AtDesk, debit: FromPath[int]) -> Response[bytes]:
    return await download(desk, debit)


@post("/debits/requests/{debit:int}/withdrawal", right=BILLING)
async def withdraw(desk: AtDesk, debit: FromPath[int]) -> Html:
    given = await desk.posted(Why)
    await requests.withdraw(desk.database, desk.tenant, debit, given.reason)
    return see("/debits", done=1)


@post("/debits/requests/{debit:int}/result", right=BILLING)
async def enter_result(desk: AtDesk, debit: FromPath[int]) -> Html:
    fields = await desk.fields()
    failures = {
        household: code
        for code in _FAILURES
        for household in _HOUSEHOLD.findall(fields.get(f"failed{code}", ""))
    }
    typed = await desk.posted(results.TypedResult, failures=failures)
    await results.enter_result(desk.database, desk.tenant, debit, typed)
    return see(f"/debits/requests/{debit}", done=1)


@get("/debits/accounts", right=BILLING)
async def accounts_page(
    desk: AtDesk,
    window: Paged,
    q: FromQuery[str] = "",
    pending: FromQuery[bool] = False,
    household: FromQuery[str] = "",
) -> Html:
    if household := household.strip():
        return see(_address(household))
    page = await desk.read(views.list_accounts, q, pending, window)
    return _page(desk, "accounts", page=page)


def _address(household: str) -> str:
    return f"/debits/households/{quote(household)}"


@get("/debits/households/{household:path}", right=BILLING)
async def household_page(desk: AtDesk, household: FromPath[str]) -> Html:
    shown = await desk.read(views.household_debits, household.removeprefix("/"))
    return _page(
        desk,
        "household",
        shown=shown,
        columns={column.field: column for column in accounts.DETAILS},
        cells=[cells_of(accounts.DETAILS, payer.account) for payer in shown.payers],
        collectors=await desk.read(collectors.list_collectors),
    )


@post("/debits/accounts", right=BILLING)
async def save_account(desk: AtDesk) -> Html:
    payer, cells = await desk.posted(_Payer), await desk.fields()
    if cells.get("mandate") == payer.shown_mandate:
        cells.pop("mandate", None)  # so that another account becomes a changed one by itself
    await desk.write(accounts.save_account, payer.household, cells)
    return see(_address(payer.household), done=1)


@post("/debits/accounts/remove", right=BILLING)
async def remove_account(desk: AtDesk) -> Html:
    payer = await desk.posted(_Payer)
    await desk.write(accounts.remove_account, payer.household, payer.since)
    return see(_address(payer.household), done=1)


@get("/debits/collectors", right=BILLING)
async def collectors_page(desk: AtDesk) -> Html:
    return _page(desk, "collectors", collectors=await desk.read(collectors.list_collectors))


@post("/debits/collectors", right=BILLING)
async def save_collector(desk: AtDesk) -> Html:
    await desk.write(collectors.save_collector, await desk.posted(collectors.NewCollector))
    return see("/debits/collectors", done=1)


@post("/debits/collectors/{bank:str}/remove", right=BILLING)
async def remove_collector(desk: AtDesk, bank: FromPath[str]) -> Html:
    await desk.write(collectors.remove_collector, bank)
    return see("/debits/collectors", done=1)


PAGES = [
    *(requests_page, make_request, request_page, request_file, withdraw, enter_result),
    *(accounts_page, household_page, save_account, remove_account),
    *(collectors_page, save_collector, remove_collector),
]
