"""Checks on a time that the office enters: does the child belong there, and were they elsewhere."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from datetime import date

from sqlalchemy import select

from common.attendance.scope import Days
from common.attendance.stays import Stay
from common.words import say
from schema.server.attendance import STAY
from schema.server.roster import VISIT
from server.attendance.guests import hosts_of
from server.attendance.rules import Times, span
from server.attendance.service import read_stays
from server.core.tenant import Tenant
from server.core.transaction import Transaction
from server.roster.rules import Profile


class Belonging:
    """Head office may put a stay at any facility. Others only where the person was due that day."""

    def __init__(self, tx: Transaction, tenant: Tenant) -> None:
        self._tx, self._anywhere = tx, tenant.reach is None
        hosted = select(VISIT).where(VISIT.c.facility_id.in_(tenant.reach or ()))
        self._visits = tx.connection.execute(hosted).all()

    def holds(self, at: int, profile: Profile, day: date) -> bool:
        if self._anywhere:
            return True
        for *_, terms in profile.spells(day, day):
            if terms["facility_id"] == at or any(
                visit.facility_id == at
                and visit.starts <= day <= visit.ends
                and (
                    visit.person == profile.key
                    if visit.person
                    else visit.home_id == terms["facility_id"]
                )
                for visit in self._visits
            ):
                return True
        there = select(STAY.c.number).filter_by(facility_id=at, day=day, person=profile.key)
        return self._tx.connection.scalar(there.limit(1)) is not None


def stays_elsewhere(
    tx: Transaction, tenant: Tenant, days: Days, places: Sequence[tuple[Profile, Collection[int]]]
) -> dict[tuple[str, date], list[tuple[int, Stay]]]:
    """By person and day, for those who have stays at a facility besides the one named for them."""
    hosts = hosts_of(tx, tenant.id, [profile.key for profile, _ in places])
    others: dict[int, list[str]] = defaultdict(list)
    for profile, named in places:
        for at in profile.homes | hosts[profile.key]:
            if set(named) - {at}:
                others[at].append(profile.key)
    found = defaultdict(list)
    for at, people in others.items():
        for _, stay in read_stays(tx, tenant.whole.at(at), None, days, people):
            found[stay.person, stay.day].append((at, stay))
    return found


def overlaps(one: Times, other: Stay) -> bool:
    return span(one)[0] < span(other)[1] and span(other)[0] < span(one)[1]


def at_two_places() -> str:
    return say("同じ時間に、ほかの施設での記録があります。先に、そちらを直してください")
