"""Reading the log, newest first."""

from dataclasses import dataclass
from datetime import date, datetime
from typing import Any

import msgspec
from sqlalchemy import select, tuple_

from common.calendar import ONE_DAY
from common.japanese import fold
from schema.server.accounts import ACCOUNT
from schema.server.audit import AUDIT_ENTRY, BY_PEOPLE
from server.audit.chain import Details
from server.core.checks import plausible
from server.core.paging import Page, Window
from server.core.tenant import Tenant
from server.core.transaction import Transaction


class Entry(msgspec.Struct):
    number: int
    at: datetime
    actor: str
    actor_name: str | None
    action: str
    facility: str
    target: str
    about: str
    reason: str
    before: dict[str, Any] | None
    after: dict[str, Any] | None


@dataclass(frozen=True)
class EntryFilter:
    actor: str = ""
    action: str = ""
    facility: str = ""
    target: str = ""
    since: date | None = None
    until: date | None = None


def entries_query(tenant: Tenant, wanted: EntryFilter) -> Any:
    """The seals of events are left out: they say nothing to a reader."""
    entry, zone = AUDIT_ENTRY.c, tenant.zone
    query = select(AUDIT_ENTRY, ACCOUNT.c.name).outerjoin(ACCOUNT, ACCOUNT.c.login == entry.actor)
    query = query.where(entry.organisation_id == tenant.id, BY_PEOPLE)
    for name in ("actor", "action", "facility", "target"):
        if value := fold(getattr(wanted, name)):
            query = query.where(entry[name] == value)
    if wanted.since:
        query = query.where(entry.at_ms >= zone.instant(plausible(wanted.since)))
    if wanted.until:
        query = query.where(entry.at_ms < zone.instant(plausible(wanted.until) + ONE_DAY))
    return query


def entry_of(tenant: Tenant, row: Any) -> Entry:
    try:
        details = msgspec.json.decode(row.details, type=Details)
    except (msgspec.DecodeError, TypeError):  # tampered with; the rest must still be readable
        details = Details(about="?")
    who = (row.actor, row.name, row.action, row.facility, row.target)
    return Entry(row.number, tenant.zone.local(row.at_ms), *who, *msgspec.structs.astuple(details))


def list_entries(
    tx: Transaction, tenant: Tenant, wanted: EntryFilter, window: Window
) -> Page[Entry]:
    """`after` is an entry's number here, so pages stay put while the log grows."""
    entry, query = AUDIT_ENTRY.c, entries_query(tenant, wanted)
    if window.after:
        last = select(entry.at_ms).filter_by(organisation_id=tenant.id, number=window.after)
        place = (tx.connection.scalar(last) or 0, window.after)
        query = query.where(tuple_(entry.at_ms, entry.number) < place)
    query = query.order_by(entry.at_ms.desc(), entry.number.desc()).limit(window.limit + 1)
    rows = tx.connection.execute(query).all()
    items = [entry_of(tenant, row) for row in rows[: window.limit]]
    return Page(items, items[-1].number if len(rows) > window.limit else None, None)
