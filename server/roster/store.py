"""Loading people and facilities."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import date
from operator import attrgetter
from typing import Any, NamedTuple

from sqlalchemy import Table, Text, and_, bindparam, select

from common.opening import Hours
from common.roster import Holding
from schema.bulk import Keys
from schema.server.attendance import STAY
from schema.server.roster import (
    CARD_HOLDING,
    ENROLMENT,
    FACILITY,
    FACILITY_HOURS,
    PERSON,
    SPELL,
    TERMS,
)
from server.core.facilities import place_of
from server.core.tenant import Tenant
from server.core.transaction import Transaction
from server.roster.rules import History, Profile, Values, value_on, without_zeros
from server.roster.spells import enrolled_on

DETAILS = [c.name for c in PERSON.columns if not c.primary_key and c.name != "bare_number"]
DATED = [column.name for column in TERMS.columns if not column.primary_key]
HOURS = [name for name in Hours.__struct_fields__ if name != "starts"]

_NAMES = Keys(Text)


def _by_name(table: Table, column: str, *wanted: str) -> Any:
    mine = table.c.organisation_id == bindparam("tenant")
    found = and_(mine, table.c[column] == _NAMES[0])
    # An outer join fixes the order: a planner may think it cheaper to start from the organisation.
    return select(*table.c[wanted]).outerjoin_from(_NAMES.table, table, found)


_PEOPLE = _by_name(PERSON, "key", "key", *DETAILS)
_ENROLMENTS = _by_name(ENROLMENT, "person", "person", "starts", "ends")
_TERMS = _by_name(TERMS, "person", "person", "starts", *DATED)
_CARDS = _by_name(CARD_HOLDING, "person", "person", "card", "from_ms", "until_ms")
_NAMED = _by_name(PERSON, "key", "key", "public_id", "number", "name")
_NUMBERED = _by_name(PERSON, "bare_number", "key")
_HOLDERS = _by_name(CARD_HOLDING, "card", "person")
_HOUSEHOLDS = _by_name(SPELL, "bare_household", "household", "person")
_SPELLS = _by_name(SPELL, "person", "person", "starts", "ends", "facility_id", "household")
_FAMILIES = {
    column: _by_name(SPELL, column, "person", "household")
    .add_columns(*PERSON.c["number", "name", "guardian"])
    .add_columns(*SPELL.c["shown_from", "shown_until", "ends"])
    .outerjoin(
        PERSON,
        and_(PERSON.c.organisation_id == bindparam("tenant"), PERSON.c.key == SPELL.c.person),
    )
    for column in ("bare_household", "person")
}


def _rows(tx: Transaction, tenant: Tenant, query: Any, names: Collection[str]) -> Sequence[Any]:
    wanted = Keys.of(zip(names)) | {"tenant": tenant.id}
    rows = tx.connection.execute(query, wanted).all() if names else ()
    return [row for row in rows if row[0] is not None]


def load_profiles(tx: Transaction, tenant: Tenant, keys: Collection[str]) -> dict[str, Profile]:
    """Those of the people who exist, in the order of their keys."""
    profiles = {
        key: Profile(key, dict(zip(DETAILS, details, strict=True)))
        for key, *details in sorted(_rows(tx, tenant, _PEOPLE, set(keys)), key=lambda row: row[0])
    }
    for person, starts, ends in _rows(tx, tenant, _ENROLMENTS, profiles):
        profiles[person].enrolments[starts] = ends
    for person, starts, *values in _rows(tx, tenant, _TERMS, profiles):
        profiles[person].terms[starts] = dict(zip(DATED, values, strict=True))
    for person, *holding in sorted(_rows(tx, tenant, _CARDS, profiles)):
        profiles[person].cards += (Holding(*holding),)
    return profiles


def load_names(
    tx: Transaction, tenant: Tenant, keys: Collection[str]
) -> dict[str, tuple[str, str, str]]:
    """Each person's public id, number and name."""
    return {row[0]: row[1:] for row in _rows(tx, tenant, _NAMED, set(keys))}


def keys_numbered(tx: Transaction, tenant: Tenant, bare_numbers: Collection[str]) -> set[str]:
    return {key for (key,) in _rows(tx, tenant, _NUMBERED, bare_numbers)}


def keys_holding(tx: Transaction, tenant: Tenant, cards: Collection[str]) -> set[str]:
    """Everyone who has or ever had one of the cards."""
    return {key for (key,) in _rows(tx, tenant, _HOLDERS, cards)}


def households_like(tx: Transaction, tenant: Tenant, bare_numbers: Collection[str]) -> set[str]:
    return {household for household, _ in _rows(tx, tenant, _HOUSEHOLDS, bare_numbers)}


def keys_in_households(tx: Transaction, tenant: Tenant, households: Collection[str]) -> set[str]:
    """Everyone who is or ever was in one of them."""
    rows = _rows(tx, tenant, _HOUSEHOLDS, set(map(without_zeros, households)))
    return {key for household, key in rows if household in households}


class FamilySpell(NamedTuple):
    person: str
    household: str | None
    number: str
    name: str
    guardian: str | None
    shown_from: date
    shown_until: date
    ends: date


def families(
    tx: Transaction, tenant: Tenant, households: Collection[str], keys: Collection[str]
) -> list[FamilySpell]:
    """Of the children who were ever in those households, and of those with the keys. By number."""
    housed = _rows(tx, tenant, _FAMILIES["bare_household"], set(map(without_zeros, households)))
    rows = (*housed, *_rows(tx, tenant, _FAMILIES["person"], keys))
    return sorted(map(FamilySpell._make, rows), key=attrgetter("number"))


def spells_with_siblings(tx: Transaction, tenant: Tenant, keys: Collection[str]) -> Sequence[Any]:
    """(person, starts, ends, facility, household), also of all who ever shared a household."""
    own = _rows(tx, tenant, _SPELLS, keys)
    housed = keys_in_households(tx, tenant, {row[-1] for row in own if row[-1]})
    return [*own, *_rows(tx, tenant, _SPELLS, housed.difference(keys))]


def keys_enrolled(
    tx: Transaction, tenant: Tenant, first: date = date.min, last: date = date.max
) -> set[str]:
    """Everyone at a facility in reach on any of those days."""
    query = select(SPELL.c.person).where(
        tenant.within(SPELL.c.facility_id), SPELL.c.starts <= last, SPELL.c.ends >= first
    )
    return set(tx.connection.scalars(query))


def days_left_out(tx: Transaction, before: Profile, after: Profile) -> int:
    """On how many days that they came a change of enrolment would leave them unenrolled."""
    if before.enrolments == after.enrolments:
        return 0
    # The first day that can differ, so that ending an enrolment next March reads nothing.
    edges = [
        {day for first, last in p.enrolments.items() for day in (first, last) if day}
        for p in (before, after)
    ]
    since = STAY.c.day >= min(edges[0] ^ edges[1], default=date.min)
    # It is the query's only bound on the day: of several, SQLite may seek by the loosest.
    came = select(STAY.c.day).filter_by(person=before.key).distinct()
    days = tx.connection.scalars(came.where(STAY.c.facility_id.in_(before.homes), since)).all()
    return sum(any(before.spells(day, day)) and not any(after.spells(day, day)) for day in days)


def siblings_of(
    tx: Transaction, tenant: Tenant, households: Collection[str], day: date
) -> list[Profile]:
    query = select(SPELL.c.person, SPELL.c.household).filter_by(organisation_id=tenant.id)
    query = query.where(
        SPELL.c.bare_household.in_({without_zeros(each) for each in households}), enrolled_on(day)
    )
    keys = [key for key, household in tx.connection.execute(query) if household in households]
    return list(load_profiles(tx, tenant, keys).values())


@dataclass
class Facility:
    id: int
    details: Values
    hours: History

    def hours_on(self, day: date) -> Hours:
        return Hours(day, **value_on(self.hours, day))


def load_facilities(tx: Transaction, tenant: Tenant) -> dict[str, Facility]:
    """Those in reach, by code and in that order."""
    hours: dict[int, History] = defaultdict(dict)
    dated = select(*FACILITY_HOURS.c[("facility_id", "starts", *HOURS)])
    for at, starts, *values in tx.connection.execute(
        dated.where(tenant.within(FACILITY_HOURS.c.facility_id))
    ).all():
        hours[at][starts] = dict(zip(HOURS, values, strict=True))
    names = [
        column.name for column in FACILITY.columns if column.name not in ("organisation_id", "id")
    ]
    query = select(*FACILITY.c[("id", *names)]).where(tenant.within(FACILITY.c.id))
    return {
        values[0]: Facility(at, dict(zip(names, values, strict=True)), hours[at])
        for at, *values in tx.connection.execute(query.order_by(FACILITY.c.code)).all()
    }


def facility_named(tx: Transaction, tenant: Tenant, code: str) -> Facility:
    (facility,) = load_facilities(tx, tenant.at(place_of(tx, tenant, code).id)).values()
    return facility
