"""Billing over HTTP."""

from typing import Annotated

from litestar import delete, get, post, put
from litestar.params import FromPath, FromQuery, JSONBody, QueryParameter
from msgspec import Struct

from common.calendar import Month
from server.billing import extras, invoices, payers, payments, service, settings, statements
from server.billing.detail import InvoiceDetail, get_invoice
from server.billing.drafting import RunReport
from server.billing.holds import NewOverride
from server.billing.issuing import cancel_invoice
from server.billing.months import MonthSummary, summarise
from server.core.checks import Name, Why
from server.core.paging import Page
from server.core.rights import Right
from server.files.kinds import ImportReport
from server.web.desk import AtDesk, Paged


class BillingRun(Struct, forbid_unknown_fields=True):
    month: Name


class Discarded(Struct):
    drafts: int


class AboutInvoice(Why):
    invoice: int  # its number


@get(
    "/billing/settings", right=Right.BILLING, summary="The start month, the due day and the issuer"
)
async def get_settings(desk: AtDesk) -> settings.VersionedSettings:
    return await desk.read(settings.get_settings)


@put("/billing/settings", right=Right.BILLING, summary="Replace the settings")
async def put_settings(
    desk: AtDesk, data: JSONBody[settings.VersionedSettings]
) -> settings.VersionedSettings:
    return await desk.write(settings.change_settings, data)


@post(
    "/billing/runs",
    status_code=200,
    right=Right.BILLING,
    summary="Draft a month's invoices; safe to repeat",
)
async def run(desk: AtDesk, data: JSONBody[BillingRun]) -> RunReport:
    return await service.run_billing(desk.database, desk.tenant, Month.parse(data.month))


@delete(
    "/billing/drafts",
    status_code=200,
    right=Right.BILLING,
    summary="Throw away the drafts of a month that was only tried",
)
async def discard(desk: AtDesk, month: FromQuery[str]) -> Discarded:
    return Discarded(await service.discard_drafts(desk.database, desk.tenant, Month.parse(month)))


@post(
    "/billing/overrides",
    status_code=200,
    right=Right.BILLING,
    summary="Bill held households all the same, and draft again",
)
async def override(desk: AtDesk, data: JSONBody[NewOverride]) -> RunReport:
    return await service.override_holds(desk.database, desk.tenant, data)


@post(
    "/billing/issues",
    status_code=200,
    right=Right.BILLING,
    summary="Number and freeze a month's drafts; 409 if outdated",
)
async def issue(desk: AtDesk, data: JSONBody[service.IssueOrder]) -> service.IssueReport:
    return await service.issue_month(desk.database, desk.tenant, data)


@get("/billing/summary", right=Right.BILLING, summary="How far a month has got")
async def summary(desk: AtDesk, month: FromQuery[str | None] = None) -> MonthSummary:
    return await desk.read(summarise, desk.month(month))


@get(
    "/billing/collections",
    right=Right.BILLING,
    summary="Billed against collected, for twelve months",
)
async def collections(
    desk: AtDesk, month: FromQuery[str | None] = None
) -> list[statements.Collected]:
    return await desk.read(statements.collections, desk.month(month))


@get("/billing/ageing", right=Right.BILLING, summary="Who owes how much, and for how long")
async def ageing(desk: AtDesk, window: Paged, q: FromQuery[str] = "") -> statements.Ageing:
    return await desk.read(statements.get_ageing, q, window)


@get("/invoices", right=Right.BILLING, summary="Drafts, invoices and cancellations")
async def list_invoices(
    desk: AtDesk,
    window: Paged,
    month: FromQuery[str | None] = None,
    status: FromQuery[invoices.Status | None] = None,
    look: FromQuery[invoices.Look | None] = None,
    household: FromQuery[str | None] = None,
    number: Annotated[int | None, QueryParameter(ge=1, lt=2**31)] = None,
    facility: FromQuery[str | None] = None,
    q: FromQuery[str] = "",
) -> Page[invoices.Invoice]:
    parsed = Month.parse(month) if month else None
    wanted = invoices.InvoiceFilter(parsed, status, look, household, number, facility, q)
    return await desk.read(invoices.list_invoices, wanted, window)


@get(
    "/invoices/{invoice:int}",
    right=Right.BILLING,
    summary="By its id: each line with its rule and stays",
)
async def show_invoice(desk: AtDesk, invoice: FromPath[int]) -> InvoiceDetail:
    return await desk.read(get_invoice, invoice)


@post(
    "/billing/cancellations", right=Right.BILLING, summary="Cancel an invoice by a second document"
)
async def cancel(desk: AtDesk, data: JSONBody[AboutInvoice]) -> InvoiceDetail:
    return await desk.read(get_invoice, await desk.write(cancel_invoice, data.invoice, data.reason))


@get("/billing/extras", right=Right.BILLING, summary="A month's one-off charges and refunds")
async def list_extras(
    desk: AtDesk, window: Paged, month: FromQuery[str | None] = None
) -> Page[extras.Extra]:
    return await desk.read(extras.list_extras, desk.month(month), window)


@post(
    "/billing/extras",
    status_code=200,
    right=Right.BILLING,
    summary="Charge or refund many children at once",
)
async def add_extra(
    desk: AtDesk, data: JSONBody[extras.NewExtra], dry_run: FromQuery[bool] = False
) -> ImportReport:
    return await extras.add_extra(desk.database, desk.tenant, data, dry_run=dry_run)


@delete(
    "/billing/extras",
    status_code=200,
    right=Right.BILLING,
    summary="Take an item off one child, or off all",
)
async def remove_extra(
    desk: AtDesk, month: FromQuery[str], item: FromQuery[str], child: FromQuery[str | None] = None
) -> ImportReport:
    chosen = (Month.parse(month), item, [child] if child else [])
    return await extras.remove_extra(desk.database, desk.tenant, *chosen)


@get("/ledger", right=Right.BILLING, summary="A household's ledger, payer by payer")
async def ledger(desk: AtDesk, household: FromQuery[str]) -> statements.HouseholdLedger:
    return await desk.read(statements.get_ledger, household)


@post(
    "/ledger/payments", right=Right.BILLING, summary="Record a payment, whole, partial or too large"
)
async def pay(desk: AtDesk, data: JSONBody[payments.NewPayment]) -> payments.Posted:
    return await desk.write(payments.record_payment, data)


@post("/ledger/refunds", right=Right.BILLING, summary="Hand a credit back")
async def refund(desk: AtDesk, data: JSONBody[payments.NewPayment]) -> payments.Posted:
    return await desk.write(payments.record_refund, data)


@post("/ledger/transfers", right=Right.BILLING, summary="Move a credit to another household")
async def transfer(desk: AtDesk, data: JSONBody[payments.NewTransfer]) -> payments.Posted:
    return await desk.write(payments.transfer_credit, data)


@post("/ledger/write-offs", right=Right.BILLING, summary="Give up what is unpaid of an invoice")
async def write_off(desk: AtDesk, data: JSONBody[AboutInvoice]) -> payments.Posted:
    return await desk.write(payments.write_off, data.invoice, data.reason)


@post("/ledger/reversals", right=Right.BILLING, summary="Undo a payment, refund or write-off")
async def reverse(desk: AtDesk, data: JSONBody[payments.AboutEntry]) -> payments.Posted:
    return await desk.write(payments.reverse_entry, data.entry, data.reason)


@post(
    "/ledger/payers",
    status_code=200,
    right=Right.BILLING,
    summary="Someone else pays for a household from a month on",
)
async def change_payer(desk: AtDesk, data: JSONBody[payers.NewPayer]) -> statements.HouseholdLedger:
    payer = await desk.write(payers.change_payer, data)
    return await desk.read(statements.get_ledger, payer.household)


@delete("/ledger/payers", right=Right.BILLING, summary="Take back a change of payer")
async def remove_payer(desk: AtDesk, household: FromQuery[str], month: FromQuery[str]) -> None:
    await desk.write(payers.remove_payer, household, Month.parse(month))


ROUTES = [
    *(get_settings, put_settings, run, discard, override, issue, summary, collections, ageing),
    *(list_invoices, show_invoice, cancel, list_extras, add_extra, remove_extra),
    *(ledger, pay, refund, transfer, write_off, reverse, change_payer, remove_payer),
]
