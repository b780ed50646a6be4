"""The console's pages of money owed and paid."""

from litestar import get, post
from litestar.params import FromPath, FromQuery

from common.calendar import Month
from server.billing import payers, payments, statements
from server.billing.invoices import InvoiceFilter, list_invoices
from server.billing.ledger import KINDS, METHODS
from server.billing.pages import WORDS, typed_yen
from server.core.checks import Why
from server.core.paging import EVERYTHING
from server.core.rights import Right
from server.web.desk import AtDesk, Html, Paged, see


@get("/ledger", right=Right.BILLING)
async def debts_page(desk: AtDesk, window: Paged, q: FromQuery[str] = "") -> Html:
    return desk.page(
        "billing/debts.html",
        ageing=await desk.read(statements.get_ageing, q, window),
        months=await desk.read(statements.collections, desk.month(None)),
        ages=statements.AGES,
    )


@get("/ledger/household", right=Right.BILLING)
async def ledger_page(desk: AtDesk, number: FromQuery[str]) -> Html:
    ledger = await desk.read(statements.get_ledger, number)
    invoices = await desk.read(list_invoices, InvoiceFilter(household=ledger.household), EVERYTHING)
    context = {"ledger": ledger, "invoices": invoices.items, "kinds": KINDS, "methods": METHODS}
    return desk.page("billing/ledger.html", **context, **WORDS)


def _to_ledger(household: str) -> Html:
    return see("/ledger/household", number=household, done=1)


@post("/ledger/payments", right=Right.BILLING)
async def pay(desk: AtDesk) -> Html:
    new = await desk.posted(payments.NewPayment, yen=await typed_yen(desk, payments.YEN))
    record = payments.record_refund if "refund" in await desk.fields() else payments.record_payment
    return _to_ledger((await desk.write(record, new)).household)


@post("/ledger/transfer", right=Right.BILLING)
async def transfer(desk: AtDesk) -> Html:
    new = await desk.posted(payments.NewTransfer, yen=await typed_yen(desk, payments.YEN))
    return _to_ledger((await desk.write(payments.transfer_credit, new)).household)


@post("/ledger/write-off/{number:int}", right=Right.BILLING)
async def write_off(desk: AtDesk, number: FromPath[int]) -> Html:
    posted = await desk.write(payments.write_off, number, (await desk.posted(Why)).reason)
    return _to_ledger(posted.household)


@post("/ledger/reverse", right=Right.BILLING)
async def reverse(desk: AtDesk) -> Html:
    about = await desk.posted(payments.AboutEntry)
    return _to_ledger(
        (await desk.write(payments.reverse_entry, about.entry, about.reason)).household
    )


@post("/ledger/payers", right=Right.BILLING)
async def change_payer(desk: AtDesk) -> Html:
    payer = await desk.write(payers.change_payer, await desk.posted(payers.NewPayer))
    return _to_ledger(payer.household)


@post("/ledger/payers/remove", right=Right.BILLING)
async def remove_payer(desk: AtDesk) -> Html:
    fields = await desk.fields()
    household = fields.get("household", "")
    await desk.write(payers.remove_payer, household, Month.parse(fields.get("month", "")))
    return _to_ledger(household)


PAGES = [debts_page, ledger_page, pay, transfer, write_off, reverse, change_payer, remove_payer]
