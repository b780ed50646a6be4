"""The list of cards: who has which, and who had it before."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any

from sqlalchemy import and_, or_, select

from common.events import LAST_INSTANT_MS
from common.japanese import searchable
from common.roster import PersonKind, kind_of
from schema.server.roster import CARD_HOLDING, SPELL
from server.core.facilities import facility_codes
from server.core.paging import Page, Window
from server.core.tenant import Tenant
from server.core.transaction import Transaction
from server.roster.directory import PeopleFilter, Status, spells_wanted, visible_profile
from server.roster.spells import matching
from server.roster.store import load_names


@dataclass(frozen=True)
class Card:
    card: str
    kind: PersonKind
    person: str  # a public id
    number: str
    name: str
    facility: str
    since: datetime | None  # None: since they enrolled
    until: datetime | None
    in_use: bool


def _holdings(tx: Transaction, tenant: Tenant, wanted: PeopleFilter) -> Any:
    held = CARD_HOLDING.c
    same = and_(held.organisation_id == SPELL.c.organisation_id, held.person == SPELL.c.person)
    return (
        select(
            *held["card", "from_ms", "until_ms", "person"],
            *SPELL.c["facility_id", "starts", "ends"],
        )
        .join_from(SPELL, CARD_HOLDING, same)
        .where(*spells_wanted(tx, tenant, wanted))
        .order_by(*SPELL.c["kind", "sort", "person"], held.card, held.from_ms)
    )


def cards_of(tx: Transaction, tenant: Tenant, public_id: str) -> list[Card]:
    key = visible_profile(tx, tenant, public_id).key
    query = _holdings(tx, tenant.whole, PeopleFilter(status=Status.ALL)).where(
        SPELL.c.person == key
    )
    return _shown(tx, tenant, tx.connection.execute(query).all())


def list_cards(tx: Transaction, tenant: Tenant, wanted: PeopleFilter, window: Window) -> Page[Card]:
    """For the enrolled, only the cards that they still have."""
    held, query = CARD_HOLDING.c, _holdings(tx, tenant, replace(wanted, search=""))
    if wanted.search.strip():
        part, by_name = searchable(wanted.search).replace(":", ""), and_(*matching(wanted.search))
        alike = held.card.contains(part, autoescape=True)
        # Said of the person too, so that the others are passed over before their cards are read.
        holders = select(held.person).filter_by(organisation_id=tenant.id).where(alike)
        query = query.where(
            or_(by_name, SPELL.c.person.in_(holders.correlate(None))), or_(by_name, alike)
        )
    if wanted.status is Status.ENROLLED:
        query = query.where(held.until_ms > tx.now_ms)
    # Without a total, which would mean reading every card.
    rows = tx.connection.execute(query.offset(window.after).limit(window.limit + 1)).all()
    following = window.after + window.limit if len(rows) > window.limit else None
    return Page(_shown(tx, tenant, rows[: window.limit]), following, None)


def _shown(tx: Transaction, tenant: Tenant, rows: Sequence[Any]) -> list[Card]:
    zone, today = tenant.zone, tenant.zone.day(tx.now_ms)
    names, codes = (
        load_names(tx, tenant, [row.person for row in rows]),
        facility_codes(tx, tenant.whole),
    )
    return [
        Card(
            row.card,
            kind_of(row.person),
            *names[row.person],
            facility=codes[row.facility_id],
            since=zone.local(row.from_ms) if row.from_ms > 0 else None,
            until=zone.local(row.until_ms) if row.until_ms < LAST_INSTANT_MS else None,
            in_use=row.from_ms <= tx.now_ms < row.until_ms and row.starts <= today <= row.ends,
        )
        for row in rows
    ]
