"""People as each facility's kiosks know them: at home, and as visitors."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from datetime import date
from typing import Any

from msgspec.structs import replace
from sqlalchemy import select

from common.attendance.scope import Days
from common.calendar import Zone
from common.holdings import joined
from common.roster import Holding, Member, PersonKind, Rank, Spell, kind_of
from schema.server.accounts import ACCOUNT, POSTING
from schema.server.roster import KIOSK_PIN
from server.accounts.roles import ROLES, Role
from server.core.tenant import Tenant
from server.core.transaction import Transaction
from server.roster.cards import in_use
from server.roster.rules import Profile, Values

_RANKS = {
    Role.ADMIN: Rank.MANAGER,
    Role.MANAGER: Rank.MANAGER,
    Role.STAFF: Rank.STAFF,
    Role.ASSISTANT: Rank.ASSISTANT,
}
_RANKS_BY_TITLE = {ROLES[role]: _RANKS[role] for role in (Role.MANAGER, Role.ASSISTANT)}
_SHARED_TERMS = ("grade", "household", "weekdays", "leaves_at", "collected_by")


class _Access:
    """An account's role says what somebody may do; without an account, their 役割 does."""

    def __init__(self, tx: Transaction, tenant: Tenant, people: Iterable[str]) -> None:
        self.pins: dict[str, str | None] = {}
        self._roles: dict[tuple[str, int | None], Rank] = {}
        if not (staff := [key for key in people if kind_of(key) is PersonKind.STAFF]):
            return
        pins = select(*KIOSK_PIN.c["person", "hash"]).filter_by(organisation_id=tenant.id)
        for person, pin in tx.connection.execute(pins.where(KIOSK_PIN.c.person.in_(staff))):
            self.pins[person] = pin
        accounts = select(*ACCOUNT.c["person", "active", "role"], *POSTING.c["facility_id", "role"])
        accounts = accounts.outerjoin_from(ACCOUNT, POSTING).where(
            ACCOUNT.c.organisation_id == tenant.id, ACCOUNT.c.person.in_(staff)
        )
        for person, active, role, at, posted in tx.connection.execute(accounts):
            self._roles[person, None] = _RANKS[role]
            if at:
                self._roles[person, at] = _RANKS[posted]
            if not active:
                self.pins[person] = None

    def rank(self, key: str, terms: Values, at: int) -> Rank:
        own = self._roles.get((key, None)) or _RANKS_BY_TITLE.get(terms["role"], Rank.STAFF)
        own = own if terms["facility_id"] == at else min(own, Rank.STAFF)
        return max(own, self._roles.get((key, at), own))


def members_by_facility(
    tx: Transaction, tenant: Tenant, profiles: dict[str, Profile], visits: Sequence[Any]
) -> dict[int, list[Member]]:
    access, found = _Access(tx, tenant, profiles), defaultdict(list)
    visits_of = defaultdict(list)
    for visit in visits:
        visits_of[visit.person or visit.home_id].append(visit)
    for key, profile in profiles.items():
        own = [visit for whose in (key, *profile.homes) for visit in visits_of.get(whose, ())]
        details, members = profile.details, dict[int, Member]()
        for at, last, cards, spells in _places(profile, own, tenant.zone):
            member = members.get(at) or Member(
                key, details["name"], details["kana"] or "", last, (), (), (), profile.care,
                access.pins.get(key),
            )  # fmt: skip
            members[at] = replace(
                member,
                last=max(last, member.last),
                holdings=joined([*member.holdings, *cards]),
                spells=(*member.spells, *(_spell(access, key, at, *each) for each in spells)),
            )
        for at, member in members.items():
            hosted = (v for v in own if v.facility_id != at and (v.person or v.home_id == at))
            away = tuple(sorted((visit.starts, visit.ends) for visit in hosted))
            found[at].append(replace(member, away=away) if away else member)
    return found


def _spell(access: _Access, key: str, at: int, first: date, last: date, terms: Values) -> Spell:
    visitor = terms["facility_id"] != at
    unit = None if visitor else terms["unit"]
    if kind_of(key) is not PersonKind.STAFF:
        return Spell(first, last, visitor, unit, *(terms[name] for name in _SHARED_TERMS))
    rank, qualified = access.rank(key, terms, at), is_qualified(terms["qualification"])
    return Spell(first, last, visitor, unit, rank=rank, qualified=qualified)


def is_qualified(qualification: str | None) -> bool:
    """A 支援員, alone or in a list; not a 子育て支援員, who counts as a 補助員."""
    return bool(
        re.search(r"(^|放課後児童|みなし|[\s,、・/])支援員($|[\s,、・/])", qualification or "")
    )


def _places(
    profile: Profile, visits: Iterable[Any], zone: Zone
) -> Iterator[tuple[int, date, Sequence[Holding], list[tuple[date, date, Values]]]]:
    """(facility, their last day there, their cards there, their spells there)."""
    at_home = defaultdict(list)
    for spell in profile.spells():
        at_home[spell[2]["facility_id"]].append(spell)
    for at, spells in at_home.items():
        yield at, spells[-1][1], in_use(profile, zone, at), spells
    for visit in visits:
        home = None if visit.person else visit.home_id
        from_ms, until_ms = Days(visit.starts, visit.ends).instants(zone)
        spells = list(profile.spells(visit.starts, visit.ends))
        if spells := [spell for spell in spells if home in (None, spell[2]["facility_id"])]:
            cards = [
                Holding(held.card, max(held.from_ms, from_ms), min(held.until_ms, until_ms))
                for held in in_use(profile, zone, home)
            ]
            yield visit.facility_id, visit.ends, cards, spells
