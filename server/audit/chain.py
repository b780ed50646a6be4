"""Writing to the chain, in the transaction of what is recorded."""

import os
from collections import defaultdict
from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

import msgspec
from sqlalchemy import bindparam, func, select

from schema.bulk import InsertMany
from schema.server.audit import AUDIT_ENTRY, EVENTS
from server.audit import rules
from server.audit.actions import ACTIONS, CUT, FOUNDED, HEAD_MISSING
from server.audit.head_file import ChainHead, read_head, write_head
from server.core.tenant import Tenant
from server.core.transaction import Transaction

SERVER = "server"  # the actor of what no person did

_CHAIN_LOCKS = 0x0CAE82
_INSERT = InsertMany(AUDIT_ENTRY)
_MINE = AUDIT_ENTRY.c.organisation_id == bindparam("tenant")
_LOCK = select(func.pg_advisory_xact_lock(_CHAIN_LOCKS, bindparam("tenant")))
_LAST = (
    select(AUDIT_ENTRY.c.number, AUDIT_ENTRY.c.link)
    .where(_MINE)
    .order_by(AUDIT_ENTRY.c.number.desc())
    .limit(1)
)
_LINK = select(AUDIT_ENTRY.c.link).where(_MINE, AUDIT_ENTRY.c.number == bindparam("number"))


class Details(msgspec.Struct, omit_defaults=True):
    """The personal part of an entry. It never holds a password, a token or a code."""

    about: str = ""
    reason: str = ""
    before: dict[str, Any] | None = None
    after: dict[str, Any] | None = None


class _Note(NamedTuple):
    organisation_id: int
    actor: str
    action: str
    facility: str
    target: str
    details: bytes


def note(
    tx: Transaction,
    tenant: Tenant,
    action: str,
    target: object = "",
    *,
    facility: str = "",
    about: str = "",
    reason: str = "",
    before: dict[str, Any] | None = None,
    after: dict[str, Any] | None = None,
) -> None:
    """Records something that the tenant's actor did. Of the two states, what differs is kept."""
    assert action in ACTIONS
    details = msgspec.json.encode(Details(about, reason, *rules.differences(before, after)))
    tx.defer(_append, _Note(tenant.id, tenant.actor, action, facility, str(target), details))


def seal_events(tx: Transaction, rows: Sequence[Sequence[Any]]) -> None:
    """One entry per organisation for the rows that were just added to the event log."""
    by_facility: dict[tuple[int, int], list[Sequence[Any]]] = defaultdict(list)
    for row in rows:
        by_facility[row[0], row[1]].append(row)
    seals: dict[int, list[rules.Seal]] = defaultdict(list)
    for (organisation_id, facility_id), events in by_facility.items():
        positions = (events[0][2], events[-1][2])
        seals[organisation_id].append((facility_id, *positions, rules.events_digest(events)))
    for organisation_id, sealed in seals.items():
        tx.defer(
            _append, _Note(organisation_id, SERVER, EVENTS, "", "", msgspec.json.encode(sealed))
        )


def _append(tx: Transaction, notes: list[_Note]) -> None:
    """The chain is locked last and in id order, so writers neither fork it nor deadlock."""
    key, rows = tx.vault.audit_key, []
    for organisation_id in sorted({each.organisation_id for each in notes}):
        if tx.connection.dialect.name == "postgresql":  # SQLite has one writer anyway
            tx.connection.execute(_LOCK, {"tenant": organisation_id})
        last = tx.connection.execute(_LAST, {"tenant": organisation_id}).first()
        number, link = head = ChainHead(*last or (0, rules.FIRST_LINK))
        own = [each for each in notes if each.organisation_id == organisation_id]
        # A new organisation owes nothing to a head that an earlier database left in the folder.
        gap = [] if own[0].action == FOUNDED else _gap(tx, organisation_id, head)
        afresh = bool(gap) or not number
        for each in (*gap, *own):
            number += 1
            salt = os.urandom(rules.SALT_BYTES)
            fields = (organisation_id, number, tx.now_ms, *each[1:5])
            digest = rules.details_digest(salt, each.details)
            link = rules.link_after(key, link, fields, digest)
            rows.append((*fields, salt, each.details, digest, link))
        tx.after_commit.append(
            partial(write_head, tx.vault, organisation_id, ChainHead(number, link), afresh=afresh)
        )
    _INSERT(tx.connection, rows)


def _gap(tx: Transaction, organisation_id: int, head: ChainHead) -> list[_Note]:
    """Writes a lost tail into the chain itself, before new entries can take its numbers."""
    kept = read_head(tx.vault, organisation_id)
    if kept == head or (kept is None and not head.number):
        return []
    if kept is None:
        return [_Note(organisation_id, SERVER, HEAD_MISSING, "", "", b"{}")]
    if holds(tx, organisation_id, kept):
        return []
    lost = Details(before={"entries": kept.number}, after={"entries": head.number})
    return [_Note(organisation_id, SERVER, CUT, "", "", msgspec.json.encode(lost))]


def holds(tx: Transaction, organisation_id: int, head: ChainHead) -> bool:
    wanted = {"tenant": organisation_id, "number": head.number}
    return bool(tx.connection.scalar(_LINK, wanted) == head.link)
