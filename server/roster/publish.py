"""Hands each facility's part of the roster to the feed, for its kiosks."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from datetime import date
from operator import attrgetter
from typing import Any

from msgspec.structs import replace
from sqlalchemy import or_, select

from common.calendar import ONE_DAY, Zone
from common.opening import DayKind, Hours, Period
from common.roster import Holding, Member, Roster
from schema.server.calendar import CALENDAR_PERIOD
from schema.server.roster import VISIT
from server.core.tenant import Tenant
from server.core.transaction import Transaction
from server.feed.heads import Head, lock_heads, put_rosters, roster_of
from server.roster.cards import in_use, joined
from server.roster.rules import Profile
from server.roster.store import load_facilities


@dataclass(frozen=True)
class RosterChanged:
    head: Head
    before: Roster
    after: Roster


def publish_members(
    tx: Transaction, tenant: Tenant, facility_ids: Collection[int], people: Collection[Profile]
) -> None:
    """Renews these people's entries at these facilities, and wherever they belong or visit."""
    profiles = {profile.key: profile for profile in people}
    homes = {terms["facility_id"] for profile in people for terms in profile.terms.values()}
    merged = VISIT.c.person.is_(None) & VISIT.c.home_id.in_({*homes, *facility_ids})
    theirs = select(VISIT).filter_by(organisation_id=tenant.id)
    visits = tx.connection.execute(theirs.where(or_(merged, VISIT.c.person.in_(profiles)))).all()
    heads = lock_heads(tx, {*facility_ids, *homes, *(visit.facility_id for visit in visits)})

    places: dict[int, dict[str, list[tuple[date, tuple[Holding, ...]]]]] = defaultdict(dict)
    for at, profile, last, cards in _places(profiles, visits, tenant.zone):
        places[at].setdefault(profile.key, []).append((last, cards))
    rosters = []
    for at, head in heads.items():
        roster = roster_of(tx, head)
        members = [member for member in roster.members if member.key not in profiles]
        members += (
            Member(
                key,
                profiles[key].details["name"],
                profiles[key].details["kana"] or "",
                max(last for last, _ in found),
                joined(card for _, cards in found for card in cards),
            )
            for key, found in places[at].items()
        )
        rosters.append(
            (head, replace(roster, members=tuple(sorted(members, key=attrgetter("key")))))
        )
    _publish(tx, tenant, rosters)


def _places(
    profiles: dict[str, Profile], visits: Iterable[Any], zone: Zone
) -> Iterator[tuple[int, Profile, date, tuple[Holding, ...]]]:
    """(facility, person, their last day there, their cards there), at home and as a visitor."""
    at_home: dict[int, list[Profile]] = defaultdict(list)
    for profile in profiles.values():
        for at, last in {t["facility_id"]: last for _, last, t in profile.spells()}.items():
            at_home[at].append(profile)
            yield at, profile, last, in_use(profile, zone, at)
    for visit in visits:
        home = None if visit.person else visit.home_id
        from_ms, until_ms = zone.instant(visit.starts), zone.instant(visit.ends + ONE_DAY)
        for profile in [profiles[visit.person]] if visit.person else at_home[visit.home_id]:
            if any(
                home in (None, t["facility_id"])
                for *_, t in profile.spells(visit.starts, visit.ends)
            ):
                cards = tuple(
                    Holding(held.card, max(held.from_ms, from_ms), min(held.until_ms, until_ms))
                    for held in in_use(profile, zone, home)
                )
                yield visit.facility_id, profile, visit.ends, cards


def publish_settings(tx: Transaction, tenant: Tenant, facility_ids: Collection[int]) -> None:
    """A facility's name, hours and calendar."""
    heads, period = lock_heads(tx, facility_ids), CALENDAR_PERIOD.c
    periods: dict[int, list[Period]] = defaultdict(list)
    query = select(period.facility_id, period.starts, period.ends, period.kind).where(
        period.facility_id.in_(heads), period.kind != DayKind.CLOSED.value
    )
    for at, starts, ends, kind in sorted(tx.connection.execute(query).all()):
        periods[at].append(Period(starts, ends, DayKind(kind)))
    rosters = []
    for facility in load_facilities(tx, tenant.whole.at(*heads)).values():
        head, name = heads[facility.id], facility.details["name"]
        hours = tuple(Hours(day, **values) for day, values in sorted(facility.hours.items()))
        members = roster_of(tx, head).members if head.roster_stamp else ()
        rosters.append(
            (head, Roster(name, tenant.zone_name, hours, members, tuple(periods[facility.id])))
        )
    _publish(tx, tenant, rosters)


def _publish(tx: Transaction, tenant: Tenant, rosters: list[tuple[Head, Roster]]) -> None:
    old = {head.facility_id: roster_of(tx, head) for head, _ in rosters if head.roster_stamp}
    changed = [(head, roster) for head, roster in rosters if roster != old.get(head.facility_id)]
    put_rosters(tx, changed)
    for head, roster in changed:
        if head.facility_id in old:
            tx.publish(tenant, RosterChanged(head, old[head.facility_id], roster))
