"""Reads of cards that were nobody's, counted by day for the review list."""

from collections.abc import Iterable, Iterator, Mapping
from datetime import date

from sqlalchemy import select, tuple_

from common.attendance.scope import Days
from common.clock import Placed
from common.events import Purpose, Read
from common.roster import Roster
from schema.bulk import InsertMany
from schema.server.attendance import STRAY_CARD
from server.core.transaction import Transaction
from server.feed import log
from server.feed.heads import Head

_INSERT = InsertMany(STRAY_CARD)


def _ownerless(placed: Iterable[Placed], roster: Roster) -> Iterator[tuple[str, date, int]]:
    for event, at_ms, _ in placed:
        if (
            isinstance(event, Read)
            and not roster.owner(event.card, at_ms)
            and event.purpose is Purpose.ATTENDANCE
        ):
            yield event.card, roster.zone.day(at_ms), at_ms


def among(placed: Iterable[Placed], roster: Roster) -> dict[str, Days]:
    cards: dict[str, Days] = {}
    for card, day, _ in _ownerless(placed, roster):
        first, last = cards.get(card, (day, day))
        cards[card] = Days(min(first, day), max(last, day))
    return cards


def recount(tx: Transaction, head: Head, roster: Roster, cards: Mapping[str, Days]) -> None:
    """A day that was dismissed comes back only if the card is read again on it."""
    if not cards:
        return
    at, stray = head.facility_id, STRAY_CARD.c
    slices = [(at, card, *days.instants(roster.zone)) for card, days in cards.items()]
    reads: dict[tuple[str, date], list[int]] = {}
    for card, day, at_ms in _ownerless(log.read_slices(tx, slices)[at], roster):
        reads.setdefault((card, day), []).append(at_ms)
    query = select(*stray["card", "day", "reads", "last_ms"]).filter_by(facility_id=at)
    stored = {
        (card, day, *counted)
        for card, day, *counted in tx.connection.execute(query.where(stray.card.in_(cards)))
        if cards[card].first <= day <= cards[card].last
    }
    found = {(*key, len(times), max(times)) for key, times in reads.items()}
    if gone := [row[:2] for row in stored - found]:
        outdated = STRAY_CARD.delete().filter_by(facility_id=at)
        tx.connection.execute(outdated.where(tuple_(stray.card, stray.day).in_(gone)))
    _INSERT(tx.connection, [(head.organisation_id, at, *row, False) for row in found - stored])
