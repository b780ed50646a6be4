"""Reading and writing people, and telling the kiosks and the audit log of each change."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from datetime import date
from itertools import chain, groupby
from typing import Any, TypedDict

import msgspec
from sqlalchemy import Table, and_, bindparam, select

from common.calendar import Zone
from common.events import LAST_INSTANT_MS
from common.roster import Holding, PersonKind
from schema.bulk import ForEach, InsertMany
from schema.server.roster import (
    CARD_HOLDING,
    ENROLMENT,
    PERSON,
    SPELL,
    TERMS,
    UNIT,
    Person,
    Terms,
)
from server.accounts.ids import new_public_ids
from server.accounts.service import close_accounts_of
from server.audit.chain import note
from server.bulk.service import chunks
from server.core.facilities import facility_codes
from server.core.past import PastChanged
from server.core.tenant import Tenant
from server.core.transaction import Transaction
from server.roster.pins import save_pin
from server.roster.publish import publish_members
from server.roster.rules import Profile, Values, dated_values, without_zeros
from server.roster.spells import spell_rows
from server.roster.store import DATED, DETAILS, load_profiles

_PROFILES_A_STEP, _FACILITIES_A_STEP = 150, 3


def _typed(model: Any, fields: Iterable[str]) -> Any:
    kinds = {name: model.model_fields[name].annotation | None for name in fields}
    return TypedDict(model.__name__, kinds)  # type: ignore[operator]


# A Profile with its values' types spelt out, so that it can be read back from a stored step.
_StoredProfile: Any = msgspec.defstruct(
    "StoredProfile",
    [
        ("key", str),
        ("details", _typed(Person, DETAILS)),
        ("enrolments", dict[date, date | None]),
        ("terms", dict[date, _typed(Terms, DATED)]),  # type: ignore[misc]
        ("cards", tuple[Holding, ...]),
    ],
)


class SaveProfiles(msgspec.Struct):
    profiles: list[_StoredProfile]
    reason: str


def in_steps(profiles: Iterable[Profile], reason: str) -> Iterator[SaveProfiles]:
    """A facility's people together, and few facilities, since each one's roster is made anew."""

    def home(profile: Profile) -> int:
        return profile.home_on(date.max)

    facilities = (list(people) for _, people in groupby(sorted(profiles, key=home), home))
    for some in chunks(facilities, _FACILITIES_A_STEP):
        people = list(chain(*some))
        # In a facility far larger than any real one, steps grow, or the time would grow faster.
        size = min(max(_PROFILES_A_STEP, len(people) // 20), 2_000)
        yield from (SaveProfiles(part, reason) for part in chunks(people, size))


def apply_step(tx: Transaction, tenant: Tenant, step: SaveProfiles) -> None:
    profiles = [Profile(*msgspec.structs.astuple(each)) for each in step.profiles]
    save_profiles(tx, tenant, profiles, step.reason)


def _clearing(table: Table) -> Any:
    mine = table.c.organisation_id == bindparam("tenant")
    return ForEach(
        table.delete().where(and_(mine, table.c.person == bindparam("key"))), "tenant", "key"
    )


_CLEAR = [_clearing(table) for table in (ENROLMENT, TERMS, CARD_HOLDING, SPELL)]
_UPDATE = PERSON.update().where(
    PERSON.c.organisation_id == bindparam("tenant"), PERSON.c.key == bindparam("person")
)
_INSERT = {t: InsertMany(t) for t in (PERSON, ENROLMENT, TERMS, CARD_HOLDING, SPELL, UNIT)}


def save_profiles(
    tx: Transaction, tenant: Tenant, profiles: Sequence[Profile], reason: str = ""
) -> None:
    """The one way in for people. The caller has begun an edit, and has checked them."""
    stored = load_profiles(tx, tenant, [profile.key for profile in profiles])
    profiles = [profile for profile in profiles if profile != stored.get(profile.key)]
    facilities = {at for profile in (*profiles, *stored.values()) for at in profile.homes}
    codes, today = facility_codes(tx, tenant.whole.at(*facilities)), tenant.zone.day(tx.now_ms)
    homes = {p.key: codes[p.home_on(today)] for p in profiles}
    added = [profile for profile in profiles if profile.key not in stored]
    letters = ("S" if p.details["kind"] == PersonKind.STAFF else "C" for p in added)
    prefixes = [
        f"{letter}{tenant.code}{homes[p.key]}" for letter, p in zip(letters, added, strict=True)
    ]
    for profile, public_id in zip(added, new_public_ids(tx, prefixes), strict=True):
        profile.details["public_id"] = public_id
    _write(tx, tenant, added, [profile for profile in profiles if profile.key in stored])

    for profile in profiles:
        before = stored.get(profile.key)
        note(
            tx,
            tenant,
            "person.changed" if before else "person.added",
            profile.details["public_id"],
            facility=homes[profile.key],
            about=profile.title,
            reason=reason,
            before=_as_logged(before, codes, tenant.zone) if before else None,
            after=_as_logged(profile, codes, tenant.zone),
        )
    # Before as well as after: taking someone on again must not bring their old tokens back.
    both = [*profiles, *stored.values()]
    left = {p.key for p in both if p.key in stored and p.has_left(today)}
    close_accounts_of(tx, tenant, left)
    publish_members(tx, tenant, facilities, profiles)
    _tell_of_past(tx, tenant, profiles, stored)
    for profile in profiles:
        if profile.key in left and profile.details["kind"] == PersonKind.STAFF:
            save_pin(tx, tenant, profile, None, tx.now_ms)


def _tell_of_past(
    tx: Transaction, tenant: Tenant, profiles: Sequence[Profile], stored: dict[str, Profile]
) -> None:
    children = (p for p in profiles if p.details["kind"] == PersonKind.CHILD)
    since = {p.key: day for p in children if (day := p.differs_from(stored.get(p.key)))}
    both = (p for p in (*profiles, *stored.values()) if p.key in since)
    households = {terms["household"] for p in both for terms in p.terms.values()} - {None}
    if since:
        tx.publish(tenant, PastChanged(min(since.values()), date.max, since, households))


def _write(
    tx: Transaction, tenant: Tenant, added: Collection[Profile], changed: Collection[Profile]
) -> None:
    for clear in _CLEAR:
        clear(tx.connection, [(tenant.id, profile.key) for profile in changed])
    if changed:
        updates = [{"tenant": tenant.id, "person": p.key} | p.details for p in changed]
        tx.connection.execute(_UPDATE, updates)
    both = [*added, *changed]
    rows: dict[Table, list[tuple[Any, ...]]] = {
        PERSON: [
            (p.key, without_zeros(p.details["number"]), *(p.details[name] for name in DETAILS))
            for p in added
        ],
        ENROLMENT: [(p.key, *enrolment) for p in both for enrolment in p.enrolments.items()],
        TERMS: [
            (p.key, starts, *(values[name] for name in DATED))
            for p in both
            for starts, values in p.terms.items()
        ],
        CARD_HOLDING: [(p.key, h.card, h.from_ms, h.until_ms) for p in both for h in p.cards],
        SPELL: [row for profile in both for row in spell_rows(profile)],
        UNIT: _new_units(tx, both),
    }
    for table, values in rows.items():
        _INSERT[table](tx.connection, [(tenant.id, *row) for row in values])


def _new_units(tx: Transaction, profiles: Iterable[Profile]) -> list[tuple[Any, ...]]:
    """A unit exists from when it is first named."""
    named = {(t["facility_id"], t["unit"]) for p in profiles for t in p.terms.values() if t["unit"]}
    known = select(UNIT.c.facility_id, UNIT.c.name)
    known = known.where(UNIT.c.facility_id.in_({at for at, _ in named}))
    return [(*unit, None) for unit in named - {tuple(row) for row in tx.connection.execute(known)}]


def _as_logged(profile: Profile, codes: dict[int, str], zone: Zone) -> Values:
    """Each value under its own name, with its dates, so that a change reads as one line."""

    def moment(at_ms: int) -> str:
        timeless = at_ms in (0, LAST_INSTANT_MS)
        return "" if timeless else f"{zone.local(at_ms):%Y-%m-%d %H:%M}"

    state = {name: value for name, value in profile.details.items() if name != "kind"}
    state |= dated_values(profile.terms)
    state["facility"] = {starts: codes[at] for starts, at in state.pop("facility_id").items()}
    state["enrolments"] = [f"{a}〜{b or ''}" for a, b in sorted(profile.enrolments.items())]
    cards = [f"{h.card} {moment(h.from_ms)}〜{moment(h.until_ms)}" for h in profile.cards]
    return state | {"cards": cards or None}
