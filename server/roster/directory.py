"""People as the console and the API list and show them."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from enum import StrEnum
from typing import Any

from sqlalchemy import exists, select

from common.japanese import fold
from common.roster import PersonKind
from common.words import word
from schema.server.roster import PERSON, SPELL
from server.core.checks import not_found, plausible, version_of
from server.core.facilities import facility_codes, narrowed
from server.core.paging import Page, Window
from server.core.tenant import Tenant
from server.core.transaction import Transaction
from server.files.shapes import shown, shown_shape
from server.roster import columns
from server.roster.merge import as_row
from server.roster.objections import is_visible
from server.roster.rules import Profile
from server.roster.spells import enrolled_on, matching, shown_on
from server.roster.store import load_profiles


class Status(StrEnum):
    ENROLLED = "enrolled"
    UPCOMING = "upcoming"
    LEFT = "left"
    ALL = "all"


Child: Any = shown_shape("Child", columns.CHILDREN, id=str, version=str, status=Status)
StaffMember: Any = shown_shape("StaffMember", columns.STAFF, id=str, version=str, status=Status)
_SHAPES = {PersonKind.CHILD: Child, PersonKind.STAFF: StaffMember}


@dataclass(frozen=True)
class PeopleFilter:
    search: str = ""
    facility: str | None = None
    status: Status = Status.ENROLLED
    day: date | None = None
    grade: int | None = None
    unit: str | None = None


@dataclass(frozen=True)
class SpellShown:
    """A run of days with the same values."""

    starts: date
    ends: date | None
    values: dict[str, Any]


def day_asked(tx: Transaction, tenant: Tenant, day: date | None) -> date:
    return plausible(day) if day else tenant.zone.day(tx.now_ms)


def spells_wanted(tx: Transaction, tenant: Tenant, wanted: PeopleFilter) -> list[Any]:
    """Conditions that leave one row of the spell table for each person who is wanted."""
    asking, today = tenant, tenant.zone.day(tx.now_ms)
    day, tenant = day_asked(tx, tenant, wanted.day), narrowed(tx, tenant, wanted.facility)
    conditions = [tenant.owns(SPELL), shown_on(day), *matching(wanted.search)]
    if asking.reach is not None and day < today:  # as `is_visible`: not those who have moved on
        since = SPELL.alias("since").c
        same = (since.organisation_id == tenant.id, since.person == SPELL.c.person)
        conditions.append(
            exists().where(*same, since.shown_until >= today, asking.within(since.facility_id))
        )
    if wanted.grade is not None:
        conditions.append(SPELL.c.grade == wanted.grade)
    if wanted.unit:
        conditions.append(SPELL.c.unit == fold(wanted.unit))
    return conditions + {
        Status.ENROLLED: [enrolled_on(day)],
        Status.UPCOMING: [SPELL.c.starts > day],
        Status.LEFT: [SPELL.c.ends < day],
    }.get(wanted.status, [])


def list_people(
    tx: Transaction, tenant: Tenant, kind: PersonKind, wanted: PeopleFilter, window: Window
) -> Page[Any]:
    """In the order of their readings."""
    query = select(SPELL.c.person).filter_by(kind=kind.value)
    query = query.where(*spells_wanted(tx, tenant, wanted)).order_by(SPELL.c.sort, SPELL.c.person)
    rows, total = window.rows(tx, query)
    return window.page(people_shown(tx, tenant, [key for (key,) in rows], wanted.day), total)


def people_shown(
    tx: Transaction, tenant: Tenant, keys: Sequence[str], day: date | None = None
) -> list[Any]:
    profiles, codes = load_profiles(tx, tenant, keys), facility_codes(tx, tenant.whole)
    return [_shown(tx, tenant, profiles[key], day, codes) for key in keys]


def _shown(
    tx: Transaction, tenant: Tenant, profile: Profile, asked: date | None, codes: dict[int, str]
) -> Any:
    day = day_asked(tx, tenant, asked)
    starts = profile.enrolment_on(day)
    status = Status.ENROLLED if day <= (profile.enrolments[starts] or day) else Status.LEFT
    status = Status.UPCOMING if day < starts else status
    at_ms = max(tenant.zone.instant(day), tx.now_ms if day >= tenant.zone.day(tx.now_ms) else 0)
    row = as_row(profile, starts, day, max(at_ms, tenant.zone.instant(starts)), codes)
    more = {"id": profile.details["public_id"], "version": version_of(profile), "status": status}
    return shown(_SHAPES[profile.details["kind"]], row | more)


def profile_of(
    tx: Transaction, tenant: Tenant, public_id: str, kind: PersonKind | None = None
) -> Profile:
    """Whoever has the id, in reach or not."""
    query = select(PERSON.c.key).filter_by(organisation_id=tenant.id, public_id=public_id)
    key = tx.connection.scalar(query)
    if key is None or not key.startswith(kind or ""):
        raise no_such_person(public_id)
    return load_profiles(tx, tenant, [key])[key]


def no_such_person(public_id: str) -> Exception:
    return not_found(word("ID"), public_id)


def visible_profile(
    tx: Transaction, tenant: Tenant, public_id: str, kind: PersonKind | None = None
) -> Profile:
    profile = profile_of(tx, tenant, public_id, kind)
    if not is_visible(tenant, profile, tenant.zone.day(tx.now_ms)):
        raise no_such_person(public_id)
    return profile


def get_person(
    tx: Transaction, tenant: Tenant, kind: PersonKind, public_id: str, day: date | None = None
) -> Any:
    profile = visible_profile(tx, tenant, public_id, kind)
    return _shown(tx, tenant, profile, day, facility_codes(tx, tenant.whole))


def history_of(tx: Transaction, tenant: Tenant, public_id: str) -> list[SpellShown]:
    profile, codes = visible_profile(tx, tenant, public_id), facility_codes(tx, tenant.whole)
    fields = [column.field for column in columns.OF_KIND[profile.details["kind"]]]
    return [
        SpellShown(
            first,
            None if last == date.max else last,
            {"facility": codes[terms["facility_id"]]}
            | {name: terms[name] for name in fields if terms.get(name) is not None},
        )
        for first, last, terms in profile.spells()
    ]
