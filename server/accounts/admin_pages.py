"""An admin's pages of accounts."""

from litestar import get, post
from litestar.params import FromPath, FromQuery

from server.accounts import service
from server.accounts.roles import ROLES, Role
from server.core.facilities import places
from server.core.rights import Right
from server.web.desk import AtDesk, Html, Paged, see


@get("/accounts", right=Right.ORGANISATION)
async def accounts_page(
    desk: AtDesk, window: Paged, q: FromQuery[str] = "", role: FromQuery[Role | None] = None
) -> Html:
    page = await desk.read(service.list_accounts, q, role, window)
    return desk.page(
        "accounts/accounts.html", page=page, roles=ROLES, places=await desk.read(places)
    )


@post("/accounts", right=Right.ORGANISATION)
async def add_account(desk: AtDesk) -> Html:
    fields = await desk.fields()
    postings = [
        {"facility": code, "role": fields.get("role")} for code in [fields.get("posted_at")] if code
    ]
    new = await desk.posted(service.NewAccount, postings=postings)
    added = await service.add_account(desk.database, desk.tenant, new)
    return desk.page("accounts/added.html", added=added, address=desk.address("/login"))


@get("/accounts/{login:str}", right=Right.ORGANISATION)
async def account_page(desk: AtDesk, login: FromPath[str]) -> Html:
    account, facilities = await desk.read(service.get_account, login), await desk.read(places)
    return desk.page("accounts/account.html", account=account, roles=ROLES, places=facilities)


@post("/accounts/{login:str}", right=Right.ORGANISATION)
async def change_account(desk: AtDesk, login: FromPath[str]) -> Html:
    form = await desk.request.form()
    pairs = zip(form.getall("posted_at", []), form.getall("posted_as", []), strict=False)
    postings = [{"facility": code, "role": role} for code, role in pairs if code and role]
    change = await desk.posted(service.AccountChange, postings=postings)
    account = await desk.write(service.change_account, login, change)
    return see(f"/accounts/{account.login}", done=1)


@post("/accounts/{login:str}/reset", right=Right.ORGANISATION)
async def reset_account(desk: AtDesk, login: FromPath[str]) -> Html:
    link = await desk.write(service.reset_account, login)
    return desk.page("accounts/link.html", link=link, address=desk.address(link.path), login=login)


PAGES = [accounts_page, add_account, account_page, change_account, reset_account]
