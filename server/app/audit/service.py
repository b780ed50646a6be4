"""The whole verification, and the log as a file."""

from collections.abc import Iterator
from dataclasses import dataclass

import msgspec

from common.words import word
from schema.server.audit import AUDIT_ENTRY
from server.attendance.verify import verify_stays
from server.audit import entries
from server.audit.actions import ACTIONS
from server.audit.head_file import read_head
from server.audit.verify import verify_chain
from server.core.database import Database, streamed
from server.core.facilities import facility_codes
from server.core.rights import Right
from server.core.tenant import Tenant
from server.core.transaction import Transaction
from server.files.kinds import Exporter, Selection
from server.files.writer import Cell


@dataclass(frozen=True)
class Verification:
    entries: int
    events: int
    stays: int | None  # None: only the chain was asked for
    head: str  # the last link, which an auditor can note down


async def verify(database: Database, tenant: Tenant, *, chain_only: bool = False) -> Verification:
    """Raises Refusal, naming the first thing that was tampered with."""
    chain = await database.study(verify_chain, tenant, read_head(database.vault, tenant.id))
    stays = None if chain_only else await database.study(verify_stays, tenant)
    return Verification(chain.entries, chain.events, stays, chain.head)


def _rows(tx: Transaction, tenant: Tenant, selection: Selection) -> Iterator[list[Cell]]:
    since, until = (None, None) if selection == Selection() else selection.days
    query = entries.entries_query(tenant, entries.EntryFilter(since=since, until=until))
    if tenant.reach is not None:
        query = query.where(AUDIT_ENTRY.c.facility.in_(facility_codes(tx, tenant).values()))
    for row in streamed(tx, query.order_by(AUDIT_ENTRY.c.at_ms, AUDIT_ENTRY.c.number)):
        entry = entries.entry_of(tenant, row)
        states = (s and msgspec.json.encode(s).decode() for s in (entry.before, entry.after))
        yield [
            *(entry.number, entry.at.date(), entry.at.time(), entry.actor, entry.actor_name),
            *(ACTIONS.get(entry.action, entry.action), entry.facility, entry.target, entry.about),
            *(entry.reason, *(state or None for state in states)),
        ]


EXPORTER = Exporter(
    word("監査ログ"),
    Right.AUDIT,
    (
        "番号",
        "日付",
        "時刻",
        "ログインID",
        "氏名",
        "操作",
        "施設コード",
        "対象ID",
        "対象",
        "理由",
        "変更前",
        "変更後",
    ),
    _rows,
)
