"""One list of everything that needs a person's judgement."""

from collections.abc import Iterator
from datetime import date
from enum import StrEnum
from heapq import merge
from itertools import islice
from typing import Any

from msgspec import Struct
from sqlalchemy import Table, and_, func, not_, null, or_, select

from common.attendance.review import review_reasons
from common.attendance.stays import LONGEST_SHIFT_MS, clocks
from common.roster import PersonKind
from common.words import say, word
from schema.server.attendance import STAY, STRAY_CARD, UNSETTLED, stay_of_kind
from schema.server.sync import CARD_DISPUTE, REFUSED_EVENT
from server.attendance.service import stay_of
from server.audit.chain import note
from server.core.checks import Name, Reason, filled, not_found, plausible
from server.core.facilities import facility_codes, narrowed, place_of
from server.core.paging import Page, Window
from server.core.rights import Right
from server.core.tenant import Tenant
from server.core.transaction import Transaction
from server.files.shapes import Clock
from server.roster.store import load_names
from server.sync.kiosks import readable


class Kind(StrEnum):
    MISSING_TAP = "missing_tap"
    UNSURE_TIME = "unsure_time"
    UNKNOWN_CARD = "unknown_card"
    CARD_DISPUTE = "card_dispute"
    REFUSED_EVENT = "refused_event"


KINDS = {
    Kind.MISSING_TAP: word("タッチ忘れ"),
    Kind.UNSURE_TIME: word("不確かな時刻"),
    Kind.UNKNOWN_CARD: word("未登録のカード"),
    Kind.CARD_DISPUTE: word("カードなどの食い違い"),
    Kind.REFUSED_EVENT: word("受け付けなかった記録"),
}
# A stay without its events' ids, which the index of unsettled stays does not hold.
_INDEXED = [null() if c.name in ("start_id", "end_id") else c for c in STAY.columns]
_DISMISSIBLE = {
    Kind.UNKNOWN_CARD: (STRAY_CARD, STRAY_CARD.c.card),
    Kind.CARD_DISPUTE: (CARD_DISPUTE, CARD_DISPUTE.c.request),
    Kind.REFUSED_EVENT: (REFUSED_EVENT, REFUSED_EVENT.c.digest),
}


class Item(Struct):
    kind: Kind
    facility: str
    day: date
    key: str  # the id of a person, a card or a kiosk's request, or a refused event's digest
    start: Clock | None
    end: Clock | None = None
    number: str | None = None
    name: str | None = None
    why: str = ""
    reads: int | None = None
    body: str | None = None
    card: str | None = None
    people: str | None = None  # who claim the card


class Review(Struct):
    counts: dict[Kind, int]
    items: Page[Item]


class Dismissal(Struct, forbid_unknown_fields=True):
    """Of anything but a stay, which leaves the list by being corrected."""

    kind: Kind
    facility: Name
    day: date
    key: Name
    reason: Reason


def _stays_to_review(tx: Transaction, tenant: Tenant) -> tuple[list[Any], Any]:
    """`review_reasons` as conditions, and which stays lack a tap. A test holds the two equal."""
    stay, child = STAY.c, stay_of_kind(PersonKind.CHILD)
    shift_over = and_(stay_of_kind(PersonKind.STAFF), stay.start_ms < tx.now_ms - LONGEST_SHIFT_MS)
    too_late = and_(stay.day < tenant.zone.day(tx.now_ms), or_(child, shift_over))
    # An unsettled stay with no doubt is an open one.
    doubted = or_(too_late, stay.start_doubt.is_not(None), stay.end_doubt.is_not(None))
    conditions = [doubted, UNSETTLED, stay.organisation_id == tenant.id, tenant.owns(STAY)]
    if (managed := tenant.rights.get(Right.ROSTER_READ, frozenset())) is not None:
        conditions.append(or_(child, stay.facility_id.in_(managed)))
    never_ended = and_(stay.end_ms.is_(None), or_(too_late, stay.end_doubt.is_not(None)))
    return conditions, or_(stay.start_ms.is_(None), never_ended)


def counts(tx: Transaction, tenant: Tenant) -> dict[Kind, int]:
    conditions, missing = _stays_to_review(tx, tenant)
    stays = select(func.count().filter(missing), func.count()).where(*conditions)
    lacking, either = tx.connection.execute(stays).one()
    found = {Kind.MISSING_TAP: lacking, Kind.UNSURE_TIME: either - lacking}
    return found | _undismissed(tx, tenant)


def total(tx: Transaction, tenant: Tenant) -> int:
    """Quicker than `counts`, for the overview."""
    stays = select(func.count()).where(*_stays_to_review(tx, tenant)[0])
    return tx.connection.execute(stays).scalar_one() + sum(_undismissed(tx, tenant).values())


def _undismissed(tx: Transaction, tenant: Tenant) -> dict[Kind, int]:
    return {
        kind: tx.connection.execute(
            select(func.count()).where(*_listed(tenant, table))
        ).scalar_one()
        for kind, (table, _) in _DISMISSIBLE.items()
    }


def _listed(tenant: Tenant, table: Table) -> list[Any]:
    return [tenant.within(table.c.facility_id), not_(table.c.dismissed)]


def review(
    tx: Transaction, tenant: Tenant, facility: str | None, kind: Kind | None, window: Window
) -> Review:
    """Newest first."""
    tenant, end = narrowed(tx, tenant, facility), window.after + window.limit
    found, codes = counts(tx, tenant), facility_codes(tx, tenant)
    conditions, missing = _stays_to_review(tx, tenant)
    if kind in (Kind.MISSING_TAP, Kind.UNSURE_TIME):
        conditions.append(missing if kind is Kind.MISSING_TAP else not_(missing))
    queries: dict[Kind | None, Any] = {}
    if kind not in _DISMISSIBLE:
        order = (each.desc() for each in STAY.c["day", "facility_id", "person", "number"])
        queries[None] = (
            select(*_INDEXED, missing.label("missing")).where(*conditions).order_by(*order)
        )
    for each, (table, key) in _DISMISSIBLE.items():
        if kind in (None, each):
            query = select(table).where(*_listed(tenant, table))
            queries[each] = query.order_by(table.c.day.desc(), table.c.facility_id, key)
    sources = [
        [(each, row) for row in tx.connection.execute(q.limit(end))] for each, q in queries.items()
    ]
    rows = list(
        islice(merge(*sources, key=lambda pair: pair[1].day, reverse=True), window.after, end)
    )
    listed = found[kind] if kind else sum(found.values())
    return Review(found, window.page(list(_items(tx, tenant, rows, codes)), listed))


def _items(
    tx: Transaction, tenant: Tenant, rows: list[tuple[Kind | None, Any]], codes: dict[int, str]
) -> Iterator[Item]:
    zone, names = (
        tenant.zone,
        load_names(tx, tenant, [row.person for kind, row in rows if not kind]),
    )
    for kind, row in rows:
        where = (codes[row.facility_id], row.day)
        if kind is Kind.UNKNOWN_CARD:
            yield Item(
                kind, *where, row.card, zone.clock(row.last_ms), reads=row.reads, card=row.card
            )
        elif kind is Kind.CARD_DISPUTE:
            at, why = zone.clock(row.at_ms), say(row.reason)
            yield Item(
                kind, *where, row.request, at, why=why, card=row.card or None, people=row.people
            )
        elif kind is Kind.REFUSED_EVENT:
            at = zone.clock(row.received_ms)
            yield Item(kind, *where, row.digest, at, why=row.reason, body=readable(row.body[:500]))
        else:
            stay, (public_id, number, name) = stay_of(row[:-1]), names[row.person]
            kind = Kind.MISSING_TAP if row.missing else Kind.UNSURE_TIME
            why = review_reasons(stay, tx.now_ms, zone)
            yield Item(kind, *where, public_id, *clocks(stay, zone), number, name, why)


def dismiss(tx: Transaction, tenant: Tenant, given: Dismissal) -> None:
    """The record itself stays, in the exports."""
    place, reason = place_of(tx, tenant, given.facility), filled(given.reason, word("理由"))
    if given.kind in _DISMISSIBLE:
        table, key = _DISMISSIBLE[given.kind]
        listed = table.update().filter_by(
            facility_id=place.id, day=plausible(given.day), dismissed=False
        )
        if tx.connection.execute(listed.where(key == given.key).values(dismissed=True)).rowcount:
            about = f"{given.day} {KINDS[given.kind]}"
            return note(
                tx,
                tenant,
                "review.dismissed",
                given.key,
                facility=place.code,
                about=about,
                reason=reason,
            )
    raise not_found(word("要確認"), given.key)
