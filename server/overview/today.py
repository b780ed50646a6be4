"""One club's day, for a phone and for the emergency sheet."""

from datetime import date, datetime
from enum import StrEnum

from msgspec import Struct

from common.attendance.scope import Days
from common.attendance.stays import Presence, presence
from common.calendar import ONE_DAY
from common.opening import WEEK
from common.roster import PersonKind
from common.words import word
from server.attendance.office import clocks
from server.attendance.register import Line, lines_of
from server.calendar.days import PlannedDay, days_at
from server.core.facilities import facility_codes
from server.core.tenant import Tenant
from server.core.transaction import Transaction
from server.files.shapes import Clock
from server.files.writer import plain
from server.roster.store import facility_named
from server.sync.kiosks import Trouble, paired_kiosks


class State(StrEnum):
    """In the order of the list: what needs someone's attention comes first."""

    UNSURE = "unsure"
    LATE = "late"
    INSIDE = "inside"
    EXPECTED = "expected"
    LEFT = "left"
    ELSEWHERE = "elsewhere"
    NOT_EXPECTED = "not_expected"


STATES = {
    State.UNSURE: word("在室か不明"),
    State.LATE: word("予定を過ぎて未登所"),
    State.INSIDE: word("在室"),
    State.EXPECTED: word("登所予定"),
    State.LEFT: word("退室済み"),
    State.ELSEWHERE: word("ほかの施設"),
    State.NOT_EXPECTED: word("利用予定なし"),
}


class ChildToday(Struct):
    id: str
    number: str
    name: str
    kana: str | None
    unit: str | None
    grade: int | None
    allergies: str | None
    guardian: str | None
    emergency_phone: str | None
    collected_by: str | None
    state: State
    expected: Clock | None
    leaves_at: Clock | None
    arrived: Clock | None
    left: Clock | None
    home: str | None  # of a visitor
    host: str | None  # while they visit another facility


class OnDuty(Struct):
    name: str
    role: str | None
    sure: bool


class Today(Struct):
    facility: str
    name: str
    phone: str | None
    at: datetime
    day: PlannedDay
    synced: datetime | None  # when the kiosk that has been quiet the longest was last heard
    complete: bool  # False: taps may be missing, because a kiosk is silent, behind or cannot read
    children: list[ChildToday]
    staff: list[OnDuty]


def today_at(tx: Transaction, tenant: Tenant, code: str) -> Today:
    facility, now = facility_named(tx, tenant, code), tenant.zone.local(tx.now_ms)
    at, today, here = facility.id, now.date(), tenant.at(facility.id)
    (day,) = days_at(tx, tenant, facility, [today])
    codes, kiosks = facility_codes(tx, tenant.whole), paired_kiosks(tx, here)
    children = [
        _child(tx, tenant, line, at, day, codes)
        for line in lines_of(tx, tenant, at, Days(today, today), PersonKind.CHILD)
    ]
    order = list(State)
    children.sort(key=lambda child: order.index(child.state))
    staff = [
        OnDuty(line.profile.details["name"], line.terms["role"], where is Presence.INSIDE)
        for line in lines_of(tx, tenant, at, Days(today - ONE_DAY, today), PersonKind.STAFF)
        if (where := _presence(tx, tenant, line, at)) is not Presence.OUTSIDE
    ]
    heard = [kiosk.last_seen for kiosk in kiosks]
    gaps = {Trouble.SILENT, Trouble.BEHIND, Trouble.READER}
    return Today(
        facility=facility.details["code"],
        name=facility.details["name"],
        phone=facility.details["phone"],
        at=now,
        day=day,
        synced=min(filter(None, heard)) if heard and all(heard) else None,
        complete=bool(kiosks) and not any(gaps & set(kiosk.troubles) for kiosk in kiosks),
        children=children,
        staff=staff,
    )


def _presence(tx: Transaction, tenant: Tenant, line: Line, at: int) -> Presence:
    stays = [stay for where, stay in line.stays if where == at]
    return presence(line.profile.key, stays, tx.now_ms, tenant.zone)


def _is_due(line: Line, day: date) -> bool:
    """With no weekdays on record a child is expected daily, so that nobody goes unmissed."""
    return line.due and WEEK[day.weekday()] in (line.terms["weekdays"] or WEEK)


def _child(
    tx: Transaction,
    tenant: Tenant,
    line: Line,
    at: int,
    day: PlannedDay,
    codes: dict[int, str],
) -> ChildToday:
    terms, zone = line.terms, tenant.zone
    expected = day.arrivals.get(terms["grade"])
    here = [stay for where, stay in line.stays if where == at]
    host = next((where for where, _ in reversed(line.stays) if where != at), line.away_to)
    where = _presence(tx, tenant, line, at)
    if where is not Presence.OUTSIDE:
        state = State.INSIDE if where is Presence.INSIDE else State.UNSURE
    elif here and line.stays[-1][0] == at:
        state = State.LEFT
    elif host:
        state = State.ELSEWHERE
    elif day.is_open and _is_due(line, day.day):
        state = State.LATE if expected and expected < zone.clock(tx.now_ms) else State.EXPECTED
    else:
        state = State.NOT_EXPECTED
    return ChildToday(
        **line.profile.picked("number", "name", "kana", "allergies", "guardian", "emergency_phone"),
        unit=terms["unit"],
        grade=terms["grade"],
        collected_by=terms["collected_by"],
        state=state,
        expected=expected,
        leaves_at=terms["leaves_at"] and str(plain(terms["leaves_at"])),
        arrived=clocks(here[0], zone)[0] if here else None,
        left=clocks(here[-1], zone)[1] if here else None,
        home=None if line.own else codes[terms["facility_id"]],
        host=codes[host] if host else None,
    )
