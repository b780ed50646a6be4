"""Drafting a month: one invoice per household."""

from collections import defaultdict
from dataclasses import dataclass, field

from sqlalchemy import func, select

from common.attendance.review import review_reasons
from common.attendance.scope import Days
from common.attendance.stays import Stay
from common.calendar import Month
from common.roster import PersonKind
from schema.bulk import InsertMany
from schema.server.billing import CHARGE, INVOICE
from server.attendance.service import read_stays
from server.audit.chain import note
from server.bulk.service import finish, lock_organisation, refuse_halfway
from server.core.database import Database
from server.core.tenant import Tenant
from server.core.transaction import Transaction
from server.fees.plans import load_schedules
from server.fees.rules import ChildMonth, Held, Line, charges, sure_departure
from server.roster.store import keys_enrolled, load_profiles


@dataclass(frozen=True)
class Remark:
    child: str
    name: str
    message: str


@dataclass
class BillingReport:
    month: str
    invoices: int = 0
    total_yen: int = 0
    held: list[Remark] = field(default_factory=list)
    to_review: list[Remark] = field(default_factory=list)


@dataclass
class _Draft:
    lines: list[tuple[str, Line]] = field(default_factory=list)
    held: list[str] = field(default_factory=list)


async def run_billing(database: Database, tenant: Tenant, month: Month) -> BillingReport:
    """Replaces the month's drafts. The sums are done outside the lock, so taps do not wait."""
    await finish(database, tenant)
    report, drafts = await database.study(_draft, tenant, month)
    await database.write(_save, tenant, month, drafts, report)
    return report


def _draft(
    tx: Transaction, tenant: Tenant, month: Month
) -> tuple[BillingReport, dict[str, _Draft]]:
    refuse_halfway(tx, tenant)
    schedule_on, zone = load_schedules(tx, tenant), tenant.zone
    stays: dict[str, list[Stay]] = defaultdict(list)
    for _, stay in read_stays(tx, tenant, PersonKind.CHILD, Days(month.first, month.last)):
        stays[stay.person].append(stay)

    report, drafts = BillingReport(str(month)), defaultdict[str, _Draft](_Draft)
    enrolled_then = keys_enrolled(tx, tenant, month.first, month.last)
    for key, profile in load_profiles(tx, tenant, {*enrolled_then, *stays}).items():
        if profile.details["kind"] != PersonKind.CHILD:
            continue
        number, name = profile.details["number"], profile.details["name"]
        spells = list(profile.spells(month.first, month.last))
        child = ChildMonth(month, spells, stays[key])
        for stay in child.stays:
            enrolled = child.terms_on(stay.day) is not None
            if why := review_reasons(stay, tx.now_ms, zone) if enrolled else "在籍期間の外の利用":
                counted = enrolled and sure_departure(stay) is not None
                effect = "退室時刻は料金の計算に使いました" if counted else "料金はかけていません"
                report.to_review.append(Remark(number, name, f"{stay.day} {why}（{effect}）"))
        if not spells:
            continue
        draft = drafts[spells[-1][2]["household"] or f"（児童 {number}）"]
        try:
            draft.lines += [(key, line) for line in charges(child, schedule_on, zone)]
        except Held as why_held:
            draft.held.append(f"{number} {name}: {why_held}")
            report.held.append(Remark(number, name, str(why_held)))
    ready = [draft for draft in drafts.values() if not draft.held]
    report.invoices = len(ready)
    report.total_yen = sum(line.yen for draft in ready for _, line in draft.lines)
    return report, drafts


_INSERT_INVOICES = InsertMany(INVOICE)
_INSERT_CHARGES = InsertMany(CHARGE)


def _save(
    tx: Transaction, tenant: Tenant, month: Month, drafts: dict[str, _Draft], report: BillingReport
) -> None:
    lock_organisation(tx, tenant)
    totals = select(func.count(INVOICE.c.total_yen), func.sum(INVOICE.c.total_yen))
    count, yen = tx.connection.execute(
        totals.filter_by(organisation_id=tenant.id, month=str(month))
    ).one()
    note(
        tx,
        tenant,
        "billing.run",
        month,
        before={"invoices": count, "total_yen": yen} if count else None,
        after={"invoices": report.invoices, "total_yen": report.total_yen},
    )
    for table in (CHARGE, INVOICE):
        tx.connection.execute(table.delete().filter_by(organisation_id=tenant.id, month=str(month)))
    invoices: list[tuple[object, ...]] = []
    lines = []
    for household, draft in drafts.items():
        key = (tenant.id, str(month), household)
        if draft.held:
            invoices.append((*key, None, "。".join(draft.held)))
            continue
        invoices.append((*key, sum(line.yen for _, line in draft.lines), None))
        for number, (person, line) in enumerate(draft.lines, 1):
            what = (line.facility_id, line.item, line.yen, line.explanation)
            lines.append((*key, number, person, *what))
    _INSERT_INVOICES(tx.connection, invoices)
    _INSERT_CHARGES(tx.connection, lines)
