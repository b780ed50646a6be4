"""Writing to and reading from the event log. Each function serves many facilities at once."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from sqlalchemy import BigInteger, Integer, Text, and_, bindparam, or_, select

from common.clock import Placed, Timeline
from common.events import OFFICE, Event, Tie, decode_event, subject_of, ties_of
from common.protocol import KEEP_MS, Cursor
from schema.bulk import ForEach, Keys
from schema.server.feed import EVENT
from server.core.database import Transaction
from server.feed.heads import Head, new_stamp, save_heads

PAGE_EVENTS = 500


@dataclass(slots=True)
class Batch:
    """Events, each with its JSON, for one facility whose head the caller has locked."""

    head: Head
    events: Sequence[tuple[Event, bytes]]
    kiosk_id: int | None = None
    sender: str = ""


_INSERT = ForEach.insert(EVENT)
_RETIME = ForEach(
    EVENT.update().where(EVENT.c.facility_id == bindparam("at"), EVENT.c.id == bindparam("event")),
    *("at_ms", "known", "at", "event"),
)
_PLACED = (EVENT.c.facility_id, EVENT.c.body, EVENT.c.at_ms, EVENT.c.known)

_NAMES = Keys(Integer, Text)
_SLICES = Keys(Integer, Text, BigInteger, BigInteger)
_CURSORS = Keys(Integer, Integer)
_NAMED = {
    column: select(*columns).join_from(
        _NAMES.table, EVENT, and_(EVENT.c.facility_id == _NAMES[0], EVENT.c[column] == _NAMES[1])
    )
    for column, columns in {
        "id": (EVENT.c.facility_id, EVENT.c.id),
        "subject": _PLACED,
        "boot": _PLACED,
    }.items()
}
_SLICED = select(*_PLACED).join_from(
    _SLICES.table,
    EVENT,
    and_(
        EVENT.c.facility_id == _SLICES[0],
        EVENT.c.subject == _SLICES[1],
        EVENT.c.at_ms >= _SLICES[2],
        EVENT.c.at_ms < _SLICES[3],
    ),
)
_STAMPED = select(EVENT.c.facility_id, EVENT.c.position, EVENT.c.stamp).join_from(
    _CURSORS.table,
    EVENT,
    and_(EVENT.c.facility_id == _CURSORS[0], EVENT.c.position == _CURSORS[1]),
)


def append(tx: Transaction, batches: Sequence[Batch]) -> dict[int, list[Placed]]:
    """Stores the events whose ids are new.

    Returns, by facility, what has appeared or moved: the new events, and the old and new
    places of those that a new tie puts right.
    """
    batches = _without_replays(tx, batches)
    timelines, changed = _timelines(tx, batches)
    stamp, now_ms = new_stamp(), tx.now_ms
    rows = []
    for batch in batches:
        head, sender, kiosk_id = batch.head, batch.sender, batch.kiosk_id
        organisation_id, facility_id, position = (
            head.organisation_id,
            head.facility_id,
            head.position,
        )
        if head.sender != sender:
            head.sender, head.sender_after = sender, position
        place, placed = timelines[facility_id].place, changed[facility_id]
        for event, body in batch.events:
            position += 1
            placed.append(each := place(event))
            rows.append(
                (organisation_id, facility_id, position, stamp, sender, kiosk_id, now_ms,
                 event.id, subject_of(event), event.boot, body, each[1], each[2])
            )  # fmt: skip
        head.position, head.stamp = position, stamp
    _INSERT(tx.connection, rows)
    save_heads(tx, {batch.head.facility_id: batch.head for batch in batches}.values())
    return changed


def _without_replays(tx: Transaction, batches: Sequence[Batch]) -> list[Batch]:
    ids = [(b.head.facility_id, event.id) for b in batches for event, _ in b.events]
    if not ids:
        return []
    seen: dict[int, set[str]] = defaultdict(set)
    for facility_id, event_id in tx.connection.execute(_NAMED["id"], Keys.of(ids)):
        seen[facility_id].add(event_id)
    fresh = []
    for batch in batches:
        known, events = seen[batch.head.facility_id], []
        for each in batch.events:
            if each[0].id not in known:
                known.add(each[0].id)
                events.append(each)
        if events:
            fresh.append(Batch(batch.head, events, batch.kiosk_id, batch.sender))
    return fresh


def _timelines(
    tx: Transaction, batches: Sequence[Batch]
) -> tuple[dict[int, Timeline], dict[int, list[Placed]]]:
    """Each facility's timeline with the new ties in it, and the stored events that they move."""
    boots = {(b.head.facility_id, event.boot) for b in batches for event, _ in b.events}
    stored = _named(tx, "subject", [(at, ties_of(boot)) for at, boot in boots if boot != OFFICE])
    new: dict[int, list[Event]] = defaultdict(list)
    for batch in batches:
        new[batch.head.facility_id] += [e for e, _ in batch.events if isinstance(e, Tie)]
    timelines = {at: Timeline([*(each[0] for each in stored[at]), *new[at]]) for at in new}

    changed: dict[int, list[Placed]] = defaultdict(list)
    rows = []
    tied = {(at, tie.boot) for at, ties in new.items() for tie in ties}
    for at, placed in _named(tx, "boot", tied).items():
        for before, after in timelines[at].moved(placed):
            changed[at] += (before, after)
            rows.append((after[1], after[2], at, after[0].id))
    _RETIME(tx.connection, rows)
    return timelines, changed


def _by_facility(rows: Iterable[Sequence[Any]]) -> dict[int, list[Placed]]:
    placed: dict[int, list[Placed]] = defaultdict(list)
    for facility_id, body, at_ms, known in rows:
        placed[facility_id].append((decode_event(body), at_ms, known))
    return placed


def _named(
    tx: Transaction, column: str, names: Collection[tuple[int, str]]
) -> dict[int, list[Placed]]:
    rows = tx.connection.execute(_NAMED[column], Keys.of(names)).all() if names else ()
    return _by_facility(rows)


def read_subjects(tx: Transaction, names: Collection[tuple[int, str]]) -> dict[int, list[Placed]]:
    """All events under some (facility, subject)."""
    return _named(tx, "subject", names)


def read_slices(
    tx: Transaction, slices: Collection[tuple[int, str, int, int]]
) -> dict[int, list[Placed]]:
    """The events in some (facility, subject, from, before)."""
    return _by_facility(tx.connection.execute(_SLICED, Keys.of(slices)).all() if slices else ())


def unknown_cursors(
    tx: Transaction, cursors: Iterable[tuple[Head, Cursor]]
) -> set[tuple[int, Cursor]]:
    """The (facility, cursor) that are not from this log: it was restored from a backup since."""
    unknown = {(h.facility_id, c) for h, c in cursors if c.position and c != h.cursor}
    if unknown:
        keys = Keys.of((at, cursor.position) for at, cursor in unknown)
        found = tx.connection.execute(_STAMPED, keys)
        unknown -= {(at, Cursor(position, stamp)) for at, position, stamp in found}
    return unknown


_PAGE = (
    select(EVENT.c.position, EVENT.c.stamp, EVENT.c.body)
    .where(
        EVENT.c.facility_id == bindparam("facility"),
        EVENT.c.position > bindparam("after"),
        EVENT.c.sender != bindparam("run"),
        or_(
            EVENT.c.at_ms >= bindparam("since"),
            ~EVENT.c.known,
            EVENT.c.subject.startswith(ties_of("")),
        ),
    )
    .order_by(EVENT.c.position)
    .limit(PAGE_EVENTS)
)


def read_page(tx: Transaction, head: Head, after: Cursor, run: str) -> tuple[list[bytes], Cursor]:
    """The next events for a kiosk, less those it sent itself and those too old to matter."""
    wanted = {"facility": head.facility_id, "after": after.position, "run": run}
    rows = tx.connection.execute(_PAGE, wanted | {"since": tx.now_ms - KEEP_MS}).all()
    full = len(rows) == PAGE_EVENTS
    cursor = Cursor(rows[-1].position, rows[-1].stamp) if full else head.cursor
    return [row.body for row in rows], cursor
