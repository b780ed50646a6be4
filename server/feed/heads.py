"""A facility's counter, and the roster that goes with it."""

import secrets
from collections.abc import Collection

import msgspec
from sqlalchemy import Integer, Text, bindparam, select

from common.protocol import Cursor
from common.roster import Roster
from schema.bulk import Keys
from schema.server.feed import FEED, FEED_ROSTER
from server.core.database import Transaction
from server.core.tenant import Tenant


class Head(msgspec.Struct, gc=False):
    """A row of the feed table."""

    organisation_id: int
    facility_id: int
    position: int
    stamp: str
    sender: str
    sender_after: int
    roster_stamp: str

    @property
    def cursor(self) -> Cursor:
        return Cursor(self.position, self.stamp)

    def has_news(self, run: str, cursor: Cursor, roster_stamp: str) -> bool:
        """Whether there is anything that a kiosk at this cursor did not send itself."""
        all_its_own = self.sender == run and self.sender_after <= cursor.position < self.position
        return roster_stamp != self.roster_stamp or not (cursor == self.cursor or all_its_own)


def new_stamp() -> str:
    return secrets.token_hex(8)


def open_feed(tx: Transaction, tenant: Tenant, facility_id: int) -> None:
    head = Head(tenant.id, facility_id, 0, "", "", 0, "")
    tx.connection.execute(FEED.insert().values(msgspec.structs.asdict(head)))


def lock_heads(tx: Transaction, tenant: Tenant) -> dict[int, Head]:
    """Locks come first, and always in id order, so that writers cannot deadlock."""
    query = select(FEED).where(FEED.c.organisation_id == tenant.id).order_by(FEED.c.facility_id)
    return {row.facility_id: Head(*row) for row in tx.connection.execute(query.with_for_update())}


_FACILITIES = Keys(Integer)
_HEADS = select(FEED).join_from(_FACILITIES.table, FEED, FEED.c.facility_id == _FACILITIES[0])


def read_heads(tx: Transaction, facility_ids: Collection[int]) -> list[Head]:
    rows = tx.connection.execute(_HEADS, Keys.of((each,) for each in facility_ids))
    return [Head(*row) for row in rows]


_MOVED = Keys(Integer, Integer, Text, Text, Integer)
_ADVANCE = (
    FEED.update()
    .where(FEED.c.facility_id == _MOVED[0])
    .values(position=_MOVED[1], stamp=_MOVED[2], sender=_MOVED[3], sender_after=_MOVED[4])
)


def save_heads(tx: Transaction, heads: Collection[Head]) -> None:
    rows = [(h.facility_id, h.position, h.stamp, h.sender, h.sender_after) for h in heads]
    if rows:
        tx.connection.execute(_ADVANCE, Keys.of(rows))


# A stamp is random and never reused, so an entry cannot go stale, whichever process wrote it.
_rosters: dict[str, Roster] = {}  # the most recently used last
_ROSTERS_KEPT = 1_000
_ROSTER = select(FEED_ROSTER.c.body).where(FEED_ROSTER.c.facility_id == bindparam("facility"))


def roster_of(tx: Transaction, head: Head) -> Roster:
    roster = _rosters.pop(head.roster_stamp, None)
    if roster is None:
        body = tx.connection.execute(_ROSTER, {"facility": head.facility_id}).scalar_one()
        roster = msgspec.json.decode(body, type=Roster)
    _rosters[head.roster_stamp] = roster
    if len(_rosters) > _ROSTERS_KEPT:
        _rosters.pop(next(iter(_rosters)), None)
    return roster


def put_roster(tx: Transaction, head: Head, roster: Roster) -> None:
    head.roster_stamp = new_stamp()
    at = head.facility_id
    tx.connection.execute(FEED_ROSTER.delete().where(FEED_ROSTER.c.facility_id == at))
    tx.connection.execute(
        FEED_ROSTER.insert().values(
            organisation_id=head.organisation_id, facility_id=at, body=msgspec.json.encode(roster)
        )
    )
    tx.connection.execute(
        FEED.update().where(FEED.c.facility_id == at).values(roster_stamp=head.roster_stamp)
    )
