"""Pricing a month. The result never depends on what has been invoiced."""

from collections import defaultdict
from collections.abc import Collection, Iterator

from common.attendance.review import review_reasons
from common.attendance.scope import Days
from common.attendance.stays import Stay
from common.calendar import Month
from common.roster import PersonKind
from server.attendance.service import read_stays
from server.core.tenant import Tenant
from server.core.transaction import Transaction
from server.fees.lines import Priced, household_of
from server.fees.plans import load_schedules
from server.fees.rules import ChildMonth, Held, charges, sure_departure
from server.roster.store import keys_enrolled, load_profiles


def price_month(
    tx: Transaction,
    tenant: Tenant,
    month: Month,
    *,
    first_month: Month,
    yearly_paid: Collection[tuple[str, int, str]] = (),
    people: Collection[str] | None = None,
    ahead_only: bool = False,
) -> Iterator[Priced]:
    """Every child who is enrolled or came in the month, or only these people.

    `yearly_paid` holds (person, school year, item). `ahead_only` gives just the fees that are
    billed a month early.
    """
    schedule_on, zone = load_schedules(tx, tenant), tenant.zone
    stays: dict[str, list[Stay]] = defaultdict(list)
    for _, stay in read_stays(tx, tenant, PersonKind.CHILD, Days(month.first, month.last)):
        stays[stay.person].append(stay)
    keys = {*keys_enrolled(tx, tenant, month.first, month.last), *stays}
    for key, profile in load_profiles(tx, tenant, keys & set(people or keys)).items():
        if profile.details["kind"] != PersonKind.CHILD:
            continue
        number, name = profile.details["number"], profile.details["name"]
        spells = list(profile.spells(month.first, month.last))
        child, remarks = ChildMonth(month, spells, stays[key]), []
        for stay in child.stays:
            enrolled = child.terms_on(stay.day) is not None
            if why := review_reasons(stay, tx.now_ms, zone) if enrolled else "在籍期間の外の利用":
                counted = enrolled and sure_departure(stay) is not None
                effect = "退室時刻は料金の計算に使いました" if counted else "料金はかけていません"
                remarks.append(f"{stay.day} {why}（{effect}）")
        household = household_of(spells[-1][2]["household"] if spells else None, number)
        homes = list(dict.fromkeys(terms["facility_id"] for *_, terms in spells))
        who = (key, number, name, profile.details.get("guardian"), household, homes)
        try:
            lines = charges(child, schedule_on, zone) if spells and not ahead_only else []
            yield Priced(*who, lines, None, remarks, bool(spells))
        except Held as why_held:
            yield Priced(*who, [], str(why_held), remarks)


def bills_ahead(tx: Transaction, tenant: Tenant, month: Month) -> bool:
    """Whether any of this month's fees go on the invoice of the month before."""
    return False


def yearly_items(tx: Transaction, tenant: Tenant) -> set[str]:
    return set()
