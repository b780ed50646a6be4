"""The list of cards: who has which, and who had it before."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any

from sqlalchemy import and_, exists, or_, select

from common.events import LAST_INSTANT_MS
from common.japanese import searchable
from common.roster import Holding, PersonKind, kind_of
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


def _cards(tx: Transaction, tenant: Tenant, spells: Sequence[Any], *conditions: Any) -> list[Card]:
    query = select(*CARD_HOLDING.c["person", "card", "from_ms", "until_ms"]).where(
        CARD_HOLDING.c.organisation_id == tenant.id,
        CARD_HOLDING.c.person.in_(keys := [spell.person for spell in spells]),
        *conditions,
    )
    held = defaultdict(list)
    for person, *holding in sorted(tx.connection.execute(query).all()):
        held[person].append(Holding(*holding))
    zone, today = tenant.zone, tenant.zone.day(tx.now_ms)
    names, codes = load_names(tx, tenant, keys), facility_codes(tx, tenant.whole)
    return [
        Card(
            each.card,
            kind_of(person),
            *names[person],
            facility=codes[at],
            since=zone.local(each.from_ms) if each.from_ms > 0 else None,
            until=zone.local(each.until_ms) if each.until_ms < LAST_INSTANT_MS else None,
            in_use=each.from_ms <= tx.now_ms < each.until_ms and starts <= today <= ends,
        )
        for person, at, starts, ends in spells
        for each in held[person]
    ]


def _holders(tx: Transaction, tenant: Tenant, wanted: PeopleFilter) -> Any:
    query = select(*SPELL.c["person", "facility_id", "starts", "ends"])
    return query.where(*spells_wanted(tx, tenant, wanted))


def cards_of(tx: Transaction, tenant: Tenant, public_id: str) -> list[Card]:
    key = visible_profile(tx, tenant, public_id).key
    query = _holders(tx, tenant.whole, PeopleFilter(status=Status.ALL)).filter_by(person=key)
    return _cards(tx, tenant, tx.connection.execute(query).all())


def list_cards(tx: Transaction, tenant: Tenant, wanted: PeopleFilter, window: Window) -> Page[Card]:
    """A page of holders, with all their cards; for the enrolled, those that they still have."""
    held, query = CARD_HOLDING.c, _holders(tx, tenant, replace(wanted, search=""))
    kept = [held.until_ms > tx.now_ms] if wanted.status is Status.ENROLLED else []
    if wanted.search.strip():
        by_id = held.card.contains(searchable(wanted.search).replace(":", ""), autoescape=True)
        holders = (
            select(held.person).filter_by(organisation_id=tenant.id).where(by_id).correlate(None)
        )
        query = query.where(or_(and_(*matching(wanted.search)), SPELL.c.person.in_(holders)))
    same = (held.organisation_id == SPELL.c.organisation_id, held.person == SPELL.c.person)
    query = query.where(exists().where(*same, *kept)).order_by(*SPELL.c["kind", "sort", "person"])
    # Without a total, which would mean reading every card.
    rows = tx.connection.execute(query.offset(window.after).limit(window.limit + 1)).all()
    following = window.after + window.limit if len(rows) > window.limit else None
    return Page(_cards(tx, tenant, rows[: window.limit], *kept), following, None)
