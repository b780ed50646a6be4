"""All clubs at a glance."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from datetime import date, datetime, timedelta

from msgspec import Struct
from msgspec.structs import astuple
from sqlalchemy import and_, exists, func, or_, select

from common.attendance.stays import LONGEST_SHIFT_MS
from common.calendar import ONE_DAY, Month
from common.japanese import searchable
from common.roster import PersonKind
from schema.server.attendance import STAY, UNSETTLED, stay_of_kind
from schema.server.calendar import CALENDAR_PERIOD
from schema.server.feed import FEED
from schema.server.roster import SPELL
from server.calendar.days import Day, day_at, overlapping
from server.core.facilities import places
from server.core.paging import Page, Window
from server.core.tenant import Tenant
from server.core.transaction import Transaction
from server.roster.spells import enrolled_on
from server.roster.store import load_facilities
from server.sync.kiosks import KioskStatus, Trouble, paired_kiosks

# A kiosk may be switched off while its club is shut, but not for this long.
_TOO_LONG_SILENT = timedelta(days=7)


class Counts(Struct):
    present: int = 0
    unsure: int = 0
    staff: int = 0  # on duty


class Club(Struct):
    code: str
    name: str
    today: Day
    enrolled: int
    came: int  # children, at any time today
    now: Counts
    kiosks: list[KioskStatus]


class DayTotal(Struct):
    day: date
    children: int


class Overview(Struct):
    at: datetime
    now: Counts
    came: int
    month: list[DayTotal]
    kiosks_in_trouble: list[KioskStatus]
    clubs: Page[Club]


def overview(tx: Transaction, tenant: Tenant, search: str, window: Window) -> Overview:
    """The totals are of every club in reach, whichever page of them is asked for."""
    now, everywhere = tenant.zone.local(tx.now_ms), places(tx, tenant)
    today, wanted = now.date(), searchable(search)
    page = window.cut(
        [p for p in everywhere if not wanted or wanted in searchable(f"{p.code}|{p.name}")]
    )
    listed = [place.id for place in page.items]
    counts, came = _counts_now(tx, tenant), _children_by_day(tx, tenant, today, today)

    kiosks: dict[str, list[KioskStatus]] = defaultdict(list)
    for kiosk in paired_kiosks(tx, tenant):
        kiosks[kiosk.facility].append(kiosk)
    troubled = [p.id for p in everywhere if any(kiosk.troubles for kiosk in kiosks.get(p.code, ()))]
    some = tenant.at(*listed, *troubled)
    periods = overlapping(tx, some, CALENDAR_PERIOD, today, today)
    days = {code: day_at(f, today, periods[f.id]) for code, f in load_facilities(tx, some).items()}
    for code, day in days.items():
        for kiosk in kiosks[code]:
            kiosk.troubles = [
                t for t in kiosk.troubles if t is not Trouble.SILENT or _is_missed(kiosk, day, now)
            ]

    enrolling = select(SPELL.c.facility_id, func.count()).group_by(SPELL.c.facility_id)
    enrolling = enrolling.where(
        SPELL.c.facility_id.in_(listed), enrolled_on(today), SPELL.c.person.startswith("child:")
    )
    enrolled = {row[0]: row[1] for row in tx.connection.execute(enrolling)}
    clubs = [
        Club(
            code,
            name,
            days[code],
            enrolled.get(at, 0),
            came.get((at, today), 0),
            counts[at],
            kiosks[code],
        )
        for at, code, name in page.items
    ]
    totals = _earlier_totals(tx, tenant, today)
    totals[today] = sum(came.values())
    return Overview(
        now,
        Counts(*map(sum, zip(*map(astuple, counts.values()), strict=True))),
        totals[today],
        [DayTotal(day, totals[day]) for day in Month.of(today).days],
        [kiosk for found in kiosks.values() for kiosk in found if kiosk.troubles],
        Page(clubs, page.next, page.total),
    )


def _is_missed(kiosk: KioskStatus, day: Day, now: datetime) -> bool:
    is_open = day.opens and day.closes and day.opens <= f"{now:%H:%M}" <= day.closes
    return bool(is_open or not kiosk.last_seen or now - kiosk.last_seen > _TOO_LONG_SILENT)


def _counts_now(tx: Transaction, tenant: Tenant) -> dict[int, Counts]:
    """`presence`, as queries over the few open or unsure stays. A test holds the two equal."""
    stay, later, today = STAY.c, STAY.alias("later").c, tenant.zone.day(tx.now_ms)
    is_last = ~exists().where(
        later.facility_id == stay.facility_id,
        later.day.in_([stay.day, today]),
        later.person == stay.person,
        or_(later.day > stay.day, later.number > stay.number),
    )
    is_open = and_(stay.end_ms.is_(None), stay.end_doubt.is_(None), stay.start_ms <= tx.now_ms)
    left_unsure = and_(stay.end_doubt.is_not(None), stay.end_ms.is_not(None), is_last)
    overnight = and_(stay.start_ms >= tx.now_ms - LONGEST_SHIFT_MS, is_last)
    sure = and_(stay.start_doubt.is_(None), is_open)
    unsure = or_(and_(stay.start_doubt.is_not(None), is_open), left_unsure)
    query = select(stay.facility_id, func.count()).group_by(stay.facility_id)
    query = query.where(UNSETTLED, tenant.owns(STAY))
    children = query.add_columns(func.count().filter(unsure)).where(
        stay.day == today, stay_of_kind(PersonKind.CHILD), or_(sure, unsure)
    )
    staff = query.where(stay_of_kind(PersonKind.STAFF), stay.day.in_([today - ONE_DAY, today]))
    counts: dict[int, Counts] = defaultdict(Counts)
    for at, either, doubted in tx.connection.execute(children).all():
        counts[at] = Counts(either - doubted, doubted)
    for at, on_duty in tx.connection.execute(
        staff.where(sure, or_(stay.day == today, overnight))
    ).all():
        counts[at].staff = on_duty
    return counts


def _children_by_day(
    tx: Transaction, tenant: Tenant, first: date, last: date
) -> dict[tuple[int, date], int]:
    stay = STAY.c
    query = select(stay.facility_id, stay.day, func.count()).group_by(stay.facility_id, stay.day)
    query = query.where(tenant.within(stay.facility_id), stay.day.between(first, last))
    query = query.where(stay.number == 1, stay_of_kind(PersonKind.CHILD))
    return {(at, day): count for at, day, count in tx.connection.execute(query).all()}


# By facility: the day and stamps at which the month's earlier days were counted, and the counts.
_counted: dict[int, tuple[tuple[date, str, str], Sequence[int]]] = {}


def _earlier_totals(tx: Transaction, tenant: Tenant, today: date) -> Counter[date]:
    """Earlier days seldom change, and a facility's stamps say when they have."""
    days = Month.of(today).days[: today.day - 1]
    heads = select(*FEED.c["facility_id", "past_stamp", "roster_stamp"])
    heads = heads.where(tenant.within(FEED.c.facility_id))
    stamps = {at: (today, past, roster) for at, past, roster in tx.connection.execute(heads).all()}
    known = {at: kept[1] for at in stamps if (kept := _counted.get(at)) and kept[0] == stamps[at]}
    outdated = stamps.keys() - known.keys()
    fresh = _children_by_day(tx, tenant.at(*outdated), today.replace(day=1), today - ONE_DAY)
    for at in outdated:
        known[at] = [fresh.get((at, day), 0) for day in days]
        _counted[at] = stamps[at], known[at]
    return Counter(dict(zip(days, map(sum, zip(*known.values(), strict=True)), strict=False)))
