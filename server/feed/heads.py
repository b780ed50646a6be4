"""A facility's counter, and the roster that goes with it."""

import secrets
from collections.abc import Collection

import msgspec
from sqlalchemy import Integer, Text, bindparam, select

from common.protocol import Cursor
from common.roster import Roster
from schema.bulk import ForEach, InsertMany, Keys
from schema.server.feed import FEED, FEED_ROSTER
from server.core.tenant import Tenant
from server.core.transaction import Transaction


class Head(msgspec.Struct, gc=False):
    """A row of the feed table."""

    organisation_id: int
    facility_id: int
    position: int
    stamp: str
    sender: str
    sender_after: int
    roster_stamp: str
    past_stamp: str

    @property
    def cursor(self) -> Cursor:
        return Cursor(self.position, self.stamp)

    def has_news(self, sender: str, cursor: Cursor, roster_stamp: str) -> bool:
        """Whether there is anything that a kiosk at this cursor did not send itself."""
        all_its_own = self.sender == sender and self.sender_after <= cursor.position < self.position
        return roster_stamp != self.roster_stamp or not (cursor == self.cursor or all_its_own)


def new_stamp() -> str:
    return secrets.token_hex(8)


def open_feed(tx: Transaction, tenant: Tenant, facility_id: int) -> None:
    head = Head(tenant.id, facility_id, 0, "", "", 0, "", "")
    tx.connection.execute(FEED.insert().values(msgspec.structs.asdict(head)))


_FACILITIES = Keys(Integer)
_HEADS = select(FEED).join_from(_FACILITIES.table, FEED, FEED.c.facility_id == _FACILITIES[0])
_LOCKED = _HEADS.order_by(FEED.c.facility_id).with_for_update(of=FEED)


def lock_heads(tx: Transaction, facility_ids: Collection[int]) -> dict[int, Head]:
    """All that a transaction needs at once, in id order, so that writers cannot deadlock."""
    rows = tx.connection.execute(_LOCKED, Keys.of(zip(facility_ids)))
    return {row.facility_id: Head(*row) for row in rows}


def read_heads(tx: Transaction, facility_ids: Collection[int]) -> list[Head]:
    return [Head(*row) for row in tx.connection.execute(_HEADS, Keys.of(zip(facility_ids)))]


_MOVED = Keys(Integer, Integer, Text, Text, Integer, Text)
_ADVANCE = (
    FEED.update()
    .where(FEED.c.facility_id == _MOVED[0])
    .values(
        position=_MOVED[1],
        stamp=_MOVED[2],
        sender=_MOVED[3],
        sender_after=_MOVED[4],
        past_stamp=_MOVED[5],
    )
)


def save_heads(tx: Transaction, heads: Collection[Head]) -> None:
    rows = [
        (h.facility_id, h.position, h.stamp, h.sender, h.sender_after, h.past_stamp) for h in heads
    ]
    if rows:
        tx.connection.execute(_ADVANCE, Keys.of(rows))


# A stamp is random and never reused, so an entry cannot go stale, whichever process wrote it.
_rosters: dict[int, tuple[str, Roster]] = {}
_ROSTER = select(FEED_ROSTER.c.body).where(FEED_ROSTER.c.facility_id == bindparam("facility"))


def stored_roster(tx: Transaction, head: Head) -> Roster:
    """For a walk over every facility, which must not keep them all in memory."""
    body = tx.connection.execute(_ROSTER, {"facility": head.facility_id}).scalar_one()
    return msgspec.json.decode(body, type=Roster)


def roster_of(tx: Transaction, head: Head) -> Roster:
    stamp, roster = _rosters.get(head.facility_id, (None, None))
    if roster is None or stamp != head.roster_stamp:
        roster = stored_roster(tx, head)
        _rosters[head.facility_id] = head.roster_stamp, roster
    return roster


_DROP_ROSTER = ForEach(FEED_ROSTER.delete().filter_by(facility_id=bindparam("at")), "at")
_INSERT_ROSTERS = InsertMany(FEED_ROSTER)
_RESTAMP = ForEach(FEED.update().filter_by(facility_id=bindparam("at")), "roster_stamp", "at")


def put_rosters(tx: Transaction, rosters: Collection[tuple[Head, Roster]]) -> None:
    for head, roster in rosters:
        head.roster_stamp = new_stamp()
        _rosters[head.facility_id] = head.roster_stamp, roster
    _DROP_ROSTER(tx.connection, [(head.facility_id,) for head, _ in rosters])
    _INSERT_ROSTERS(
        tx.connection,
        [(h.organisation_id, h.facility_id, msgspec.json.encode(roster)) for h, roster in rosters],
    )
    _RESTAMP(tx.connection, [(head.roster_stamp, head.facility_id) for head, _ in rosters])
