"""Reading and writing the roster, and handing each facility's part of it to the feed."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from datetime import date
from typing import Any

from msgspec.structs import asdict
from sqlalchemy import Executable, Table, bindparam, select

from common.errors import Refusal, quoted
from common.japanese import fold
from common.roster import Holding, Hours, Member, Roster
from schema.bulk import ForEach
from schema.server.roster import CARD_HOLDING, ENROLMENT, FACILITY, FACILITY_HOURS, PERSON, TERMS
from server.core.database import Transaction
from server.core.tenant import Tenant
from server.feed.heads import Head, lock_heads, put_roster, roster_of
from server.roster.cards import in_use
from server.roster.rules import History, Profile, Values

DETAILS = [column.name for column in PERSON.columns if not column.primary_key]
DATED = [column.name for column in TERMS.columns if not column.primary_key]


@dataclass(frozen=True)
class RosterChanged:
    head: Head
    before: Roster
    after: Roster


@dataclass
class Facility:
    id: int
    details: Values
    hours: History


def lock_roster(tx: Transaction, tenant: Tenant) -> dict[int, Head]:
    """Makes this the organisation's only writer, even while it has no facility to lock."""
    lock_heads(tx, tenant)
    tenant.lock(tx)
    return lock_heads(tx, tenant)  # again, for a facility added while this one waited


def _rows(tx: Transaction, tenant: Tenant, table: Table) -> Iterable[Any]:
    return tx.connection.execute(select(table).where(table.c.organisation_id == tenant.id)).all()


def load_facilities(tx: Transaction, tenant: Tenant) -> dict[str, Facility]:
    """By code, in that order."""
    hours: dict[int, History] = defaultdict(dict)
    for row in _rows(tx, tenant, FACILITY_HOURS):
        hours[row.facility_id][row.starts] = {
            "closes": row.closes,
            "night_shifts": row.night_shifts,
        }
    return {
        row.code: Facility(row.id, row._asdict(), hours[row.id])
        for row in sorted(_rows(tx, tenant, FACILITY), key=lambda row: row.code)
    }


def facility_codes(tx: Transaction, tenant: Tenant) -> dict[int, str]:
    return {row.id: row.code for row in _rows(tx, tenant, FACILITY)}


def facility_id_of(tx: Transaction, tenant: Tenant, code: str) -> int:
    codes = {known: at for at, known in facility_codes(tx, tenant).items()}
    if fold(code).upper() not in codes:
        raise Refusal("not_found", unknown_facility(code))
    return codes[fold(code).upper()]


def unknown_facility(code: str) -> str:
    return f"施設{quoted(code)}は登録されていません。先に facilities を取り込んでください"


def load_profiles(tx: Transaction, tenant: Tenant) -> dict[str, Profile]:
    """By key, in that order."""
    profiles = {
        key: Profile(key, dict(zip(DETAILS, details, strict=True)))
        for _, key, *details in sorted(_rows(tx, tenant, PERSON), key=lambda row: row.key)
    }
    for _, person, starts, ends in _rows(tx, tenant, ENROLMENT):
        profiles[person].enrolments[starts] = ends
    for _, person, starts, *values in _rows(tx, tenant, TERMS):
        profiles[person].terms[starts] = dict(zip(DATED, values, strict=True))
    for _, person, *holding in sorted(_rows(tx, tenant, CARD_HOLDING)):
        profiles[person].cards += (Holding(*holding),)
    return profiles


_CLEAR = [
    ForEach(
        table.delete().where(
            table.c.organisation_id == bindparam("tenant"), table.c.person == bindparam("key")
        ),
        *("tenant", "key"),
    )
    for table in (ENROLMENT, TERMS, CARD_HOLDING)
]
_UPDATE = PERSON.update().where(
    PERSON.c.organisation_id == bindparam("tenant"), PERSON.c.key == bindparam("person")
)


def save_profiles(
    tx: Transaction, tenant: Tenant, added: Collection[Profile], changed: Collection[Profile]
) -> None:
    for clear in _CLEAR:
        clear(tx.connection, [(tenant.id, profile.key) for profile in changed])
    mine = {"organisation_id": tenant.id}
    both = [*added, *changed]
    writes: list[tuple[Executable, list[Values]]] = [
        (PERSON.insert(), [mine | {"key": p.key} | p.details for p in added]),
        (_UPDATE, [{"tenant": tenant.id, "person": p.key} | p.details for p in changed]),
        (
            ENROLMENT.insert(),
            [
                mine | {"person": p.key, "starts": starts, "ends": ends}
                for p in both
                for starts, ends in p.enrolments.items()
            ],
        ),
        (
            TERMS.insert(),
            [
                mine | {"person": p.key, "starts": starts} | values
                for p in both
                for starts, values in p.terms.items()
            ],
        ),
        (
            CARD_HOLDING.insert(),
            [mine | {"person": p.key} | asdict(held) for p in both for held in p.cards],
        ),
    ]
    for statement, rows in writes:
        if rows:
            tx.connection.execute(statement, rows)


def publish_rosters(
    tx: Transaction, tenant: Tenant, heads: dict[int, Head], profiles: Iterable[Profile]
) -> None:
    """Gives the feed each facility's roster that has changed, and tells the subjects above."""
    members: dict[int, list[Member]] = defaultdict(list)
    for profile in sorted(profiles, key=lambda profile: profile.key):
        last_days: dict[int, date] = {t["facility_id"]: last for _, last, t in profile.spells()}
        name, kana = profile.details["name"], profile.details["kana"] or ""
        for at, last in last_days.items():
            cards = in_use(profile, tenant.zone, at)
            members[at].append(Member(profile.key, name, kana, last, cards))
    for facility in load_facilities(tx, tenant).values():
        head = heads[facility.id]
        hours = tuple(Hours(day, **values) for day, values in sorted(facility.hours.items()))
        after = Roster(
            facility.details["name"], tenant.zone_name, hours, tuple(members[facility.id])
        )
        before = roster_of(tx, head) if head.roster_stamp else None
        if after != before:
            put_roster(tx, head, after)
            if before:
                tx.publish(RosterChanged(head, before, after))
