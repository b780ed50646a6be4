"""The console's month-end: review, issue, one invoice, one-off items and the settings."""

from collections.abc import Callable
from typing import Any

from litestar import get, post
from litestar.params import FromPath, FromQuery

from common.calendar import Month
from common.errors import Fault, Refusal
from server.billing import extras, invoices, months, service, settings
from server.billing.detail import get_invoice
from server.billing.drafting import RunReport
from server.billing.holds import NewOverride
from server.billing.invoices import InvoiceFilter, Look, Status
from server.billing.issuing import cancel_invoice
from server.core.checks import Why
from server.core.facilities import places
from server.core.paging import Window
from server.core.rights import Right
from server.fees.lines import CATEGORIES
from server.web.desk import AtDesk, Desk, Html, Paged, local_path, see

WORDS = {"statuses": invoices.STATUSES, "documents": invoices.DOCUMENTS}


async def typed_yen(desk: Desk, parse: Callable[[str], int]) -> int:
    try:
        return parse((await desk.fields()).get("yen", ""))
    except ValueError as error:
        raise Refusal("bad_values", str(error), [Fault(str(error), field="yen")]) from None


async def _month(desk: Desk, text: str | None) -> Month:
    return Month.parse(text) if text else await desk.read(months.month_in_hand)


async def _month_page(
    desk: Desk, month: Month, wanted: InvoiceFilter, window: Window, report: RunReport | None = None
) -> Html:
    return desk.page(
        "billing/month.html",
        month=month,
        summary=await desk.read(months.summarise, month),
        page=await desk.read(invoices.list_invoices, wanted, window),
        due_on=(await desk.read(settings.load_settings)).due_after(desk.today),
        places=await desk.read(places),
        looks=invoices.LOOKS,
        report=report,
        **WORDS,
    )


@get("/billing", right=Right.BILLING)
async def month_page(
    desk: AtDesk,
    window: Paged,
    month: FromQuery[str | None] = None,
    status: FromQuery[Status | None] = None,
    look: FromQuery[Look | None] = None,
    facility: FromQuery[str | None] = None,
    q: FromQuery[str] = "",
) -> Html:
    chosen = await _month(desk, month)
    wanted = InvoiceFilter(chosen, status, look, facility=facility, search=q)
    return await _month_page(desk, chosen, wanted, window)


@post("/billing", right=Right.BILLING)
async def run(desk: AtDesk, month: FromQuery[str]) -> Html:
    chosen = Month.parse(month)
    report = await service.run_billing(desk.database, desk.tenant, chosen)
    return await _month_page(desk, chosen, InvoiceFilter(chosen), Window(), report)


@post("/billing/discard", right=Right.BILLING)
async def discard(desk: AtDesk, month: FromQuery[str]) -> Html:
    await service.discard_drafts(desk.database, desk.tenant, chosen := Month.parse(month))
    return see("/billing", month=chosen, done=1)


@post("/billing/issue", right=Right.BILLING)
async def issue(desk: AtDesk) -> Html:
    order = await desk.posted(service.IssueOrder)
    report = await service.issue_month(desk.database, desk.tenant, order)
    return see("/billing", month=report.month, done=1)


@post("/billing/override", right=Right.BILLING)
async def override(desk: AtDesk) -> Html:
    new = await desk.posted(NewOverride)
    await service.override_holds(desk.database, desk.tenant, new)
    return await _back(desk, f"/billing?month={Month.parse(new.month)}")


async def _back(desk: Desk, otherwise: str) -> Html:
    return see(local_path((await desk.fields()).get("back") or otherwise), done=1)


@get("/invoices/{invoice:int}", right=Right.BILLING)
async def invoice_page(desk: AtDesk, invoice: FromPath[int]) -> Html:
    detail = await desk.read(get_invoice, invoice)
    return desk.page("billing/invoice.html", detail=detail, categories=CATEGORIES, **WORDS)


@post("/billing/cancel/{number:int}", right=Right.BILLING)
async def cancel(desk: AtDesk, number: FromPath[int]) -> Html:
    second = await desk.write(cancel_invoice, number, (await desk.posted(Why)).reason)
    return see(f"/invoices/{second}", done=1)


async def _extras_page(desk: Desk, month: Month, window: Window, **preview: Any) -> Html:
    page, choices = await desk.read(extras.list_extras, month, window), await desk.read(places)
    context = {"month": month, "page": page, "places": choices, "new": None} | preview
    return desk.page("billing/extras.html", **context)


@get("/billing/extras", right=Right.BILLING)
async def extras_page(desk: AtDesk, window: Paged, month: FromQuery[str | None] = None) -> Html:
    return await _extras_page(desk, await _month(desk, month), window)


async def _redrafted(desk: Desk, month: Month) -> Html:
    summary = await desk.read(months.summarise, month)
    if summary.drafts or summary.held:
        await service.run_billing(desk.database, desk.tenant, month)
    return await _back(desk, f"/billing/extras?month={month}")


@post("/billing/extras", right=Right.BILLING)
async def add_extra(desk: AtDesk) -> Html:
    fields, children = await desk.fields(), await desk.numbers("children")
    yen, dry_run = await typed_yen(desk, extras.YEN), "preview" in fields
    new = await desk.posted(extras.NewExtra, children=children, yen=yen)
    report = await extras.add_extra(desk.database, desk.tenant, new, dry_run=dry_run)
    if dry_run:
        return await _extras_page(desk, Month.parse(new.month), Window(), new=new, report=report)
    return await _redrafted(desk, Month.parse(new.month))


@post("/billing/extras/remove", right=Right.BILLING)
async def remove_extra(desk: AtDesk) -> Html:
    fields = await desk.fields()
    month, child = Month.parse(fields.get("month", "")), fields.get("child")
    chosen = (month, fields.get("item", ""), [child] if child else [])
    await extras.remove_extra(desk.database, desk.tenant, *chosen)
    return await _redrafted(desk, month)


@get("/billing/settings", right=Right.BILLING)
async def settings_page(desk: AtDesk) -> Html:
    now = await desk.read(settings.get_settings)
    return desk.page("billing/settings.html", settings=now, labels=settings.FIELDS)


@post("/billing/settings", right=Right.BILLING)
async def change_settings(desk: AtDesk) -> Html:
    await desk.write(settings.change_settings, await desk.posted(settings.VersionedSettings))
    return see("/billing/settings", done=1)


PAGES = [
    *(month_page, run, discard, issue, override, invoice_page, cancel),
    *(extras_page, add_extra, remove_extra, settings_page, change_settings),
]
