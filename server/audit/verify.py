"""Walks the chain from its first entry, and the events that it seals."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import msgspec
from sqlalchemy import Integer, and_, func, select

from common.errors import Refusal
from common.words import say, word
from schema.bulk import Keys
from schema.server.audit import AUDIT_ENTRY, EVENTS
from schema.server.feed import EVENT
from schema.server.roster import FACILITY
from server.audit import rules
from server.audit.actions import ACCEPTED, CUT
from server.audit.chain import holds, note
from server.audit.head_file import ChainHead, path_of
from server.core import progress
from server.core.tenant import Tenant
from server.core.transaction import Transaction

_ENTRIES_AT_ONCE = 4_000
_EVENTS_AT_ONCE = 10_000
_RANGES = Keys(Integer, Integer, Integer)
_SEALED = select(*EVENT.c[rules.SEALED_COLUMNS]).join_from(
    _RANGES.table,
    EVENT,
    and_(EVENT.c.facility_id == _RANGES[0], EVENT.c.position.between(_RANGES[1], _RANGES[2])),
)
_decode_seals = msgspec.json.Decoder(list[rules.Seal]).decode


@dataclass(frozen=True)
class Verified:
    entries: int
    events: int
    head: str  # the last link: an auditor can note it down, and find it there again


def tampered(message: str) -> Refusal:
    return Refusal("tampered", message)


def _bad_entry(number: int, what: str) -> Refusal:
    return tampered(say("監査ログ {number} 番: {what}", number=number, what=what))


def verify_chain(tx: Transaction, tenant: Tenant, kept: ChainHead | None) -> Verified:
    """`kept` must be read before the transaction begins, lest it be newer than the snapshot."""
    key, link, count, cut = tx.vault.audit_key, rules.FIRST_LINK, 0, None
    events = _Events(tx)
    try:
        for rows in _entries(tx, tenant):
            for row in rows:
                count += 1
                if row[1] != count:
                    raise _bad_entry(count, say("削除されているか、順番が変えられています"))
                salt, details, digest, stored = row[7:]
                try:
                    link = rules.link_after(key, link, row[:7], digest)
                    intact = link == stored and rules.details_digest(salt, details) == digest
                except (TypeError, ValueError):  # SQLite lets an editor store any type
                    intact = False
                if not intact:
                    raise _bad_entry(count, say("書き換えられているか、順番が変えられています"))
                if row[4] == EVENTS:
                    events.expect(count, _decode_seals(details))
                elif row[4] in (CUT, ACCEPTED):
                    cut = (cut or count) if row[4] == CUT else None
            progress.report(word("監査ログを確かめています"), count)
    finally:
        events.check()  # an altered event before the bad entry is the first thing wrong
    if cut:
        raise _bad_entry(cut, _lost_tail())
    if kept is None:
        file = path_of(tx.vault, tenant.id)
        raise tampered(
            say("末尾の控え {file} がないか壊れているため、末尾の欠落を確かめられません", file=file)
        )
    if not holds(tx, tenant.id, kept):
        raise _bad_entry(min(count + 1, kept.number), _lost_tail())
    events.refuse_unsealed(tenant)
    return Verified(count, sum(events.reached.values()), link.hex())


def _lost_tail() -> str:
    return say(
        "ここにあった記録から後が、切り取られています。"
        "バックアップから復元したのなら、okaeri audit accept で理由を記録してください"
    )


def accept_gap(tx: Transaction, tenant: Tenant, reason: str) -> None:
    """After a restore. The gap and this reason stay in the chain for good."""
    note(tx, tenant, ACCEPTED, reason=reason)


def _entries(tx: Transaction, tenant: Tenant) -> Iterator[Sequence[Any]]:
    query = select(AUDIT_ENTRY).filter_by(organisation_id=tenant.id).order_by("number")
    later = query
    while rows := tx.connection.execute(later.limit(_ENTRIES_AT_ONCE)).all():
        yield rows
        later = query.where(AUDIT_ENTRY.c.number > rows[-1].number)


class _Events:
    """Checks seals many at a time, since most hold one tap."""

    def __init__(self, tx: Transaction) -> None:
        self._tx = tx
        self._waiting: list[tuple[int, rules.Seal]] = []
        self._size = 0
        self.reached: dict[int, int] = defaultdict(int)  # the last sealed position, by facility

    def expect(self, number: int, seals: list[rules.Seal]) -> None:
        for seal in seals:
            self._waiting.append((number, seal))
            self._size += seal[2] - seal[1] + 1
        if self._size >= _EVENTS_AT_ONCE:
            self.check()

    def check(self) -> None:
        waiting, self._waiting, self._size = self._waiting, [], 0
        last = {seal[0]: seal[2] for _, seal in waiting}
        ranges = Keys.of((at, self.reached[at] + 1, until) for at, until in last.items())
        rows = {row[1:3]: row for row in self._tx.connection.execute(_SEALED, ranges).all()}
        for number, (at, first, until, digest) in waiting:
            sealed = [rows.get((at, position), ()) for position in range(first, until + 1)]
            if first != self.reached[at] + 1 or rules.events_digest(sealed) != digest:
                code = self._tx.connection.scalar(select(FACILITY.c.code).filter_by(id=at))
                what = say(
                    "施設 {code} の打刻（{first}〜{last} 番）が、書き換えられたか削除されています",
                    code=code,
                    first=first,
                    last=until,
                )
                raise _bad_entry(number, what)
            self.reached[at] = until

    def refuse_unsealed(self, tenant: Tenant) -> None:
        here = EVENT.c.facility_id == FACILITY.c.id
        ends = (select(end(EVENT.c.position)).where(here) for end in (func.min, func.max))
        query = select(FACILITY.c.id, FACILITY.c.code, *(end.scalar_subquery() for end in ends))
        for at, code, first, last in self._tx.connection.execute(
            query.filter_by(organisation_id=tenant.id)
        ):
            if last is not None and (first, last) != (1, self.reached[at]):
                raise tampered(
                    say("施設 {code} に、監査ログにない打刻が書き足されています", code=code)
                )
