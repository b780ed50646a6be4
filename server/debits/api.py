"""Direct debit over HTTP. A result file goes to /imports/debit-result."""

from typing import Annotated

from litestar import Response, delete, get, post, put
from litestar.params import FromPath, FromQuery, JSONBody, QueryParameter
from msgspec import UNSET, Struct, UnsetType

from server.core.checks import Name, Why
from server.core.paging import Page
from server.core.rights import Right
from server.debits import accounts, collectors, making, requests, results, views
from server.debits.rules import Mandate
from server.files.kinds import ImportReport
from server.files.shapes import cells_of
from server.web.desk import AtDesk, Desk, Paged

BILLING = Right.BILLING


class NewDebitAccount(Struct, forbid_unknown_fields=True):
    """What is left out stays as it is. At ゆうちょ, `branch` is the 記号 and `number` the 番号."""

    bank: Name
    branch: Name
    number: Name
    holder: Name
    kind: Name | UnsetType = UNSET
    customer: Name | UnsetType = UNSET
    mandate: Mandate | UnsetType = UNSET
    collector: Name | UnsetType | None = UNSET
    since: Name | UnsetType = UNSET


@get("/debits/collectors", right=BILLING, summary="The collecting banks")
async def list_collectors(desk: AtDesk) -> list[collectors.CollectorShown]:
    return await desk.read(collectors.list_collectors)


@put("/debits/collectors", right=BILLING, summary="Add a collecting bank, or replace its details")
async def save_collector(
    desk: AtDesk, data: JSONBody[collectors.NewCollector]
) -> list[collectors.CollectorShown]:
    return await desk.write(collectors.save_collector, data)


@delete("/debits/collectors/{bank:str}", right=BILLING, summary="Stop collecting through a bank")
async def remove_collector(desk: AtDesk, bank: FromPath[str]) -> None:
    await desk.write(collectors.remove_collector, bank)


@get("/debits/accounts", right=BILLING, summary="Payers' accounts, with their numbers masked")
async def list_accounts(
    desk: AtDesk, window: Paged, q: FromQuery[str] = "", pending: FromQuery[bool] = False
) -> Page[views.DebitAccount]:
    return await desk.read(views.list_accounts, q, pending, window)


@put("/debits/accounts/{household:path}", right=BILLING, summary="Set a payer's account")
async def save_account(
    desk: AtDesk, household: FromPath[str], data: JSONBody[NewDebitAccount]
) -> views.HouseholdDebits:
    number = household.removeprefix("/")
    await desk.write(accounts.save_account, number, cells_of(accounts.COLUMNS, data))
    return await desk.read(views.household_debits, number)


@delete("/debits/accounts/{household:path}", right=BILLING, summary="Delete a payer's account")
async def remove_account(
    desk: AtDesk,
    household: FromPath[str],
    since: Annotated[str | None, QueryParameter(description="Of a later payer")] = None,
) -> None:
    await desk.write(accounts.remove_account, household.removeprefix("/"), since)


@get("/debits/households/{household:path}", right=BILLING, summary="Its accounts and past debits")
async def household_debits(desk: AtDesk, household: FromPath[str]) -> views.HouseholdDebits:
    return await desk.read(views.household_debits, household.removeprefix("/"))


@get("/debits/requests", right=BILLING, summary="Requests to banks, the newest first")
async def list_requests(desk: AtDesk, window: Paged) -> Page[requests.DebitRequest]:
    return await desk.read(requests.list_requests, window)


@post("/debits/requests", status_code=200, right=BILLING, summary="Make a request; safe to repeat")
async def make_request(desk: AtDesk, data: JSONBody[making.NewDebitRequest]) -> making.DebitRun:
    return await making.make_request(desk.database, desk.tenant, data)


@get("/debits/requests/{debit:int}", right=BILLING, summary="A request and its totals")
async def get_request(desk: AtDesk, debit: FromPath[int]) -> requests.DebitRequest:
    return await desk.read(requests.get_request, debit)


@get("/debits/requests/{debit:int}/rows", right=BILLING, summary="A request's rows and results")
async def list_debits(
    desk: AtDesk,
    debit: FromPath[int],
    window: Paged,
    q: FromQuery[str] = "",
    troubled: Annotated[bool, QueryParameter(description="Failed, or changed while open")] = False,
) -> Page[views.DebitShown]:
    page, _ = await desk.database.study(views.list_debits, desk.tenant, debit, q, troubled, window)
    return page


@get(
    "/debits/requests/{debit:int}/file",
    right=BILLING,
    media_type="application/octet-stream",
    summary="The 全銀 file, the same bytes each time",
)
async def request_file(desk: AtDesk, debit: FromPath[int]) -> Response[bytes]:
    return await download(desk, debit)


async def download(desk: Desk, request_id: int) -> Response[bytes]:
    request, data = await requests.request_file(desk.database, desk.tenant, request_id)
    headers = {
        "Content-Disposition": f'attachment; filename="{request.file_name}"',
        "Cache-Control": "no-store",
    }
    return Response(data, media_type="application/octet-stream", headers=headers)


@post(
    "/debits/requests/{debit:int}/withdrawal",
    status_code=200,
    right=BILLING,
    summary="Withdraw a request that was never sent",
)
async def withdraw(
    desk: AtDesk, debit: FromPath[int], data: JSONBody[Why]
) -> requests.DebitRequest:
    return await requests.withdraw(desk.database, desk.tenant, debit, data.reason)


@put("/debits/requests/{debit:int}/result", right=BILLING, summary="Enter a result given on paper")
async def enter_result(
    desk: AtDesk, debit: FromPath[int], data: JSONBody[results.TypedResult]
) -> ImportReport:
    return await results.enter_result(desk.database, desk.tenant, debit, data)


ROUTES = [
    *(list_collectors, save_collector, remove_collector),
    *(list_accounts, save_account, remove_account, household_debits),
    *(list_requests, make_request, get_request, list_debits, request_file, withdraw, enter_result),
]
