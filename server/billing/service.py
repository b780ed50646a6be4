"""The month's acts: draft, discard, override holds, issue. Each is whole or not at all."""

from dataclasses import dataclass
from datetime import date
from functools import partial
from itertools import chain

from msgspec import Struct
from sqlalchemy import select

from common.calendar import Month
from common.errors import Refusal
from common.words import say
from schema.server.billing import INVOICE
from server.audit.chain import note
from server.billing.drafting import INVOICES_A_STEP, Drafting, Hold, RunReport
from server.billing.drafts import SaveDrafts, next_after
from server.billing.holds import NewOverride, plan_override
from server.billing.issuing import issue_steps
from server.billing.rechecks import unwatch, watch
from server.billing.settings import invoiced_months
from server.bulk.service import Plan, carry_out, chunks
from server.core.checks import Name, plausible
from server.core.database import Database
from server.core.tenant import Tenant
from server.core.transaction import Transaction

_NAMED_AT_MOST = 10


class IssueOrder(Struct, forbid_unknown_fields=True):
    month: Name
    due_on: date | None = None
    total_yen: int | None = None  # of the drafts as they were reviewed; 409 if it is otherwise


@dataclass
class IssueReport:
    month: str
    invoices: int
    total_yen: int
    due_on: date
    issued_before: int
    held: list[Hold]
    first_number: int | None = None
    last_number: int | None = None


async def run_billing(database: Database, tenant: Tenant, month: Month) -> RunReport:
    """Makes the month's drafts what the facts now say. Issued invoices are left alone."""
    return await carry_out(database, tenant, lambda tx, t: _saving(Drafting(tx, t, month), t))


def _saving(drafting: Drafting, tenant: Tenant) -> Plan[RunReport]:
    report, month = drafting.report, drafting.month

    def record(tx: Transaction) -> None:
        after = {"invoices": report.invoices, "total_yen": report.total_yen}
        note(tx, tenant, "billing.run", month, after=after)
        watch(tx, tenant, month)

    return Plan(report, drafting.steps(), record)


async def discard_drafts(database: Database, tenant: Tenant, month: Month) -> int:
    def plan(tx: Transaction, tenant: Tenant) -> Plan[int]:
        if month in invoiced_months(tx, tenant):  # its households would slip past their holds
            message = say("{month} は発行済みの請求があるため、下書きを捨てられません", month=month)
            raise Refusal("in_use", message)
        query = select(INVOICE.c.id).filter_by(organisation_id=tenant.id, month=str(month))
        ids = tx.connection.scalars(query.filter_by(kind="invoice")).all()

        def record(tx: Transaction) -> None:
            note(tx, tenant, "billing.run", month, before={"invoices": len(ids)})
            unwatch(tx, tenant, month)

        steps = [SaveDrafts([], part) for part in chunks(ids, INVOICES_A_STEP)]
        return Plan(len(ids), steps, record)

    return await carry_out(database, tenant, plan)


async def override_holds(database: Database, tenant: Tenant, new: NewOverride) -> RunReport:
    await carry_out(database, tenant, partial(plan_override, new))
    return await run_billing(database, tenant, Month.parse(new.month))


async def issue_month(database: Database, tenant: Tenant, order: IssueOrder) -> IssueReport:
    """Issues the drafts only if they are still right; otherwise renews them, and refuses."""
    outcome = await carry_out(database, tenant, partial(_plan_issue, order))
    if isinstance(outcome, Refusal):
        raise outcome
    return outcome


def _plan_issue(order: IssueOrder, tx: Transaction, tenant: Tenant) -> Plan[IssueReport | Refusal]:
    month, today = Month.parse(order.month), tenant.zone.day(tx.now_ms)
    if today < month.first:
        raise Refusal(
            "bad_month", say("{month} はまだ始まっていないため、発行できません", month=month)
        )
    if order.due_on and plausible(order.due_on) < today:
        raise Refusal("bad_date", say("支払期限は、今日以降の日にしてください"))
    drafting = Drafting(tx, tenant, month)
    run, due_on = drafting.report, order.due_on or drafting.settings.due_after(today)
    if not drafting.stored and not run.issued_before:
        message = say("{month} の下書きがありません。先に下書きを作ってください", month=month)
        raise Refusal("not_found", message)
    if changed := drafting.changed_since_review():
        saving = _saving(drafting, tenant)
        return Plan(_outdated(changed), saving.steps, saving.on_commit)
    if run.invoices and order.total_yen not in (None, run.total_yen):
        raise Refusal("stale", say("下書きが作り直されています。開き直して、確かめてください"))
    first, ready = next_after(tx, tenant, "number"), (d for d in drafting.drafts if not d.held)
    report = IssueReport(
        run.month, run.invoices, run.total_yen, due_on, run.issued_before, run.held
    )
    if run.invoices:
        report.first_number, report.last_number = first, first + run.invoices - 1
    issuing = issue_steps(tx, tenant, ready, due_on)
    return Plan(report, chain(drafting.steps(), issuing, drafting.marks_once_issued()))


def _outdated(households: list[str]) -> Refusal:
    message = say(
        "下書きの後で {count:,}世帯の請求が変わったため、何も発行していません（{households}）。"
        "下書きは作り直しました。確かめてから、もう一度発行してください",
        count=len(households),
        households="、".join(households[:_NAMED_AT_MOST])
        + "…" * (len(households) > _NAMED_AT_MOST),
    )
    return Refusal("stale", message)
