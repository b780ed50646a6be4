"""Who belongs to a facility on some days, with their stays: the grid, today's list, the forms."""

from collections import defaultdict
from dataclasses import dataclass, field
from datetime import date

from msgspec import Struct
from sqlalchemy import or_, select

from common.attendance.review import review_reasons
from common.attendance.scope import Days
from common.attendance.stays import Stay, clocks
from common.calendar import Month
from common.errors import forbidden
from common.japanese import searchable
from common.roster import PersonKind, kind_of
from schema.server.roster import VISIT
from server.attendance.service import read_stays
from server.calendar.days import PlannedDay, days_at
from server.core.facilities import facility_codes
from server.core.paging import Page, Window
from server.core.rights import Right
from server.core.tenant import Tenant
from server.core.transaction import Transaction
from server.files.shapes import Clock
from server.roster.rules import Profile, Values
from server.roster.store import facility_named, keys_enrolled, load_profiles


@dataclass
class Line:
    """One person."""

    profile: Profile
    terms: Values  # as on the last of the days on which they were here
    own: bool  # enrolled here, and not a visitor
    due: bool  # enrolled here or invited
    away_to: int | None = None  # a facility that hosts them on these days
    stays: list[tuple[int, Stay]] = field(default_factory=list)  # each with its facility


def lines_of(
    tx: Transaction, tenant: Tenant, at: int, days: Days, kind: PersonKind | None = None
) -> list[Line]:
    """By unit, grade and reading, visitors last. The caller has checked that `at` is in reach.

    Its own people come with their stays at hosts too. Visitors come with those at home only
    when a single day is asked for: a host needs to know where they are, but not their month.
    """
    tenant = tenant.whole
    visits = select(*VISIT.c["facility_id", "home_id", "person", "starts", "ends"]).where(
        or_(VISIT.c.facility_id == at, VISIT.c.home_id == at),
        VISIT.c.starts <= days.last,
        VISIT.c.ends >= days.first,
    )
    own, invited = keys_enrolled(tx, tenant.at(at), *days), set[str]()
    hosts: dict[str | None, int] = {}
    merged = set()
    found = tx.connection.execute(visits).all()
    for host, home, person, *_ in found:
        if host != at:
            hosts[person] = host
        elif person:
            invited.add(person)
        else:
            merged.add(home)
    invited |= keys_enrolled(tx, tenant.at(*merged), *days)
    stays = defaultdict(list)
    followed = own | invited if days.first == days.last else own
    linked = tenant.at(at, *(each for row in found for each in (row.facility_id, row.home_id)))
    for where, stay in read_stays(tx, linked, kind, days):
        if where == at or stay.person in followed:
            stays[stay.person].append((where, stay))
    keys = [key for key in {*own, *invited, *stays} if kind in (None, kind_of(key))]
    lines = []
    for key, profile in load_profiles(tx, tenant, keys).items():
        spells = [terms for *_, terms in profile.spells(*days)]
        here = [terms for terms in spells if terms["facility_id"] == at]
        terms = (here or spells or [profile.terms_on(days.last)])[-1]
        due = key in own or (key in invited and bool(spells))
        away_to = hosts.get(key, hosts.get(None)) if key in own else None
        if due or stays[key]:
            stays[key].sort(key=lambda each: each[1].start_ms or each[1].end_ms or 0)
            lines.append(Line(profile, terms, key in own, due, away_to, stays[key]))
    return sorted(lines, key=_place_in_list)


def _place_in_list(line: Line) -> tuple[bool, str, int, str]:
    details, terms = line.profile.details, line.terms
    reading = searchable(details["kana"] or details["name"])
    return not line.own, terms["unit"] or "" if line.own else "", terms["grade"] or 0, reading


def refuse_staff_times(tenant: Tenant, kind: PersonKind, at: int, right: Right) -> None:
    """Colleagues' hours are a manager's business."""
    if kind is not PersonKind.CHILD and not tenant.may(right, at):
        raise forbidden()


class StayShown(Struct):
    day: date
    facility: str  # a host's, during a visit
    start: Clock | None
    end: Clock | None
    review: str  # why it needs a look; empty if it is sure


class GridRow(Struct):
    id: str
    number: str
    name: str
    unit: str | None
    grade: int | None
    home: str
    days_present: int
    stays: list[StayShown]


class Grid(Struct):
    facility: str
    month: str
    days: list[PlannedDay]
    present: list[int]  # at this facility, on each of the days
    people: Page[GridRow]


def shown_stay(tx: Transaction, tenant: Tenant, code: str, stay: Stay) -> StayShown:
    review = review_reasons(stay, tx.now_ms, tenant.zone)
    return StayShown(stay.day, code, *clocks(stay, tenant.zone), review)


def month_grid(
    tx: Transaction, tenant: Tenant, code: str, month: Month, kind: PersonKind, window: Window
) -> Grid:
    facility, codes = facility_named(tx, tenant, code), facility_codes(tx, tenant.whole)
    refuse_staff_times(tenant, kind, facility.id, Right.ROSTER_READ)
    lines = lines_of(tx, tenant, facility.id, Days(month.first, month.last), kind)
    present: dict[date, set[str]] = defaultdict(set)
    for where, stay in (each for line in lines for each in line.stays):
        if where == facility.id:
            present[stay.day].add(stay.person)
    rows = [
        GridRow(
            **line.profile.picked("number", "name"),
            unit=line.terms["unit"],
            grade=line.terms["grade"],
            home=codes[line.terms["facility_id"]],
            days_present=len({stay.day for _, stay in line.stays}),
            stays=[shown_stay(tx, tenant, codes[where], stay) for where, stay in line.stays],
        )
        for line in window.cut(lines).items
    ]
    return Grid(
        facility.details["code"],
        str(month),
        days_at(tx, tenant, facility, month.days),
        [len(present[day]) for day in month.days],
        window.page(rows, len(lines)),
    )
