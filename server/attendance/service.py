"""Keeps the stay table equal to what the attendance function makes of the log."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from sqlalchemy import ColumnElement, Text, bindparam, select

from common.attendance import stays_from
from common.attendance.marks import Doubt
from common.attendance.scope import ALL_DAYS, Days, needed, touched
from common.attendance.stays import Stay
from common.roster import PersonKind, person_key
from schema.bulk import ForEach, InsertMany, Keys
from schema.server.attendance import STAY
from schema.server.roster import FACILITY
from server.core.database import Transaction
from server.core.tenant import Tenant
from server.feed import log
from server.feed.heads import Head, roster_of
from server.files.kinds import streamed
from server.roster.service import RosterChanged

_INSERT = InsertMany(STAY)
_PEOPLE = Keys(Text)
_CLEAR = ForEach(
    STAY.delete().where(
        STAY.c.facility_id == bindparam("at"),
        STAY.c.day.between(bindparam("first"), bindparam("last")),
        STAY.c.person.in_(select(_PEOPLE[0]).select_from(_PEOPLE.table)),
    ),
    *("at", "first", "last", "keys"),
)


def record(tx: Transaction, batches: Sequence[log.Batch]) -> None:
    """The one way in for events, from kiosks and from the office alike."""
    heads = {batch.head.facility_id: batch.head for batch in batches}
    changed = log.append(tx, batches)
    _recompute(tx, [(heads[at], touched(p, roster_of(tx, heads[at]))) for at, p in changed.items()])


def follow_roster(tx: Transaction, change: RosterChanged) -> None:
    """A card's reads go to whoever held it on their day, even if that is learned later."""
    before, after = ({m.key: m.holdings for m in r.members} for r in (change.before, change.after))
    people = {key for key in before | after if before.get(key, ()) != after.get(key, ())}
    if change.before.hours != change.after.hours:
        here = select(STAY.c.person).where(STAY.c.facility_id == change.head.facility_id)
        people.update(tx.connection.scalars(here.distinct()))
    _recompute(tx, [(change.head, dict.fromkeys(people, ALL_DAYS))])


def _recompute(tx: Transaction, work: Sequence[tuple[Head, Mapping[str, Days]]]) -> None:
    jobs = [(head, people, roster_of(tx, head)) for head, people in work if people]
    placed = log.read_slices(
        tx,
        [
            (head.facility_id, *each)
            for head, people, roster in jobs
            for person, days in people.items()
            for each in needed(person, days, roster)
        ],
    )
    cleared: list[tuple[Any, ...]] = []
    rows = []
    for head, people, roster in jobs:
        tenant_id, at = head.organisation_id, head.facility_id
        alike: dict[Days, list[tuple[str]]] = {}
        for person, days in people.items():
            alike.setdefault(days, []).append((person,))
        cleared += [(at, *days, Keys.of(persons)["keys"]) for days, persons in alike.items()]
        last, number = None, 0
        for stay in stays_from(placed[at], roster):
            person, day = this = stay.person, stay.day
            # Outside those days the slices are incomplete, and what is stored is still right.
            if person in people and people[person].first <= day <= people[person].last:
                last, number = this, number + 1 if this == last else 1
                rows.append(
                    (tenant_id, at, day, person, number,
                     stay.start_ms, stay.start_id, stay.start_doubt,
                     stay.end_ms, stay.end_id, stay.end_doubt)
                )  # fmt: skip
    _CLEAR(tx.connection, cleared)
    _INSERT(tx.connection, rows)


def _of(tenant: Tenant) -> ColumnElement[bool]:
    return STAY.c.facility_id.in_(select(FACILITY.c.id).filter_by(organisation_id=tenant.id))


def read_stays(
    tx: Transaction,
    tenant: Tenant,
    kind: PersonKind,
    days: Days | None = None,
    facility_id: int | None = None,
) -> Iterator[tuple[int, Stay]]:
    """(facility, stay), by facility, day and person."""
    query = (
        select(STAY)
        .where(_of(tenant), STAY.c.person.startswith(person_key(kind, "")))
        .order_by(*STAY.primary_key)
    )
    if days:
        query = query.where(STAY.c.day.between(*days))
    if facility_id:
        query = query.where(STAY.c.facility_id == facility_id)
    for row in streamed(tx, query):
        _, at, day, person, _, start_ms, start_id, start_doubt, end_ms, end_id, end_doubt = row
        start = (start_ms, start_id, start_doubt and Doubt(start_doubt))
        yield at, Stay(person, day, *start, end_ms, end_id, end_doubt and Doubt(end_doubt))


def people_with_stays(tx: Transaction, tenant: Tenant, days: Days) -> list[tuple[int, str]]:
    """(facility, person)."""
    query = select(STAY.c.facility_id, STAY.c.person).distinct()
    query = query.where(_of(tenant), STAY.c.day.between(*days))
    return [(at, person) for at, person in tx.connection.execute(query)]
