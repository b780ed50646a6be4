"""What staff noted at a facility, from the log: meals, absences, the journal and roll calls."""

from collections.abc import Iterator
from datetime import timedelta

from common.attendance.marks import Doubt
from common.attendance.review import DOUBTS
from common.attendance.scope import Days
from common.notes import Notes
from common.roll import FINDINGS, LONGEST_MS, RollCall, roll_calls
from common.subjects import DAY_NOTES, ROLL_CALLS
from common.words import word
from server.core.facilities import places
from server.core.rights import Right
from server.core.tenant import Tenant
from server.core.transaction import Transaction
from server.feed import log
from server.files.kinds import Exporter, Selection
from server.files.writer import Cell
from server.roster.store import load_names


def notes_at(tx: Transaction, tenant: Tenant, at: int, days: Days) -> Notes:
    placed = log.read_slices(tx, [(at, DAY_NOTES, *days.instants(tenant.zone))])
    return Notes(placed[at], tenant.zone)


def roll_calls_at(tx: Transaction, tenant: Tenant, at: int, days: Days) -> list[RollCall]:
    """Those that began on these days."""
    around = days.widened(timedelta(milliseconds=LONGEST_MS)).instants(tenant.zone)
    calls = roll_calls(log.read_slices(tx, [(at, ROLL_CALLS, *around)])[at])
    return [call for call in calls if days.first <= tenant.zone.day(call.started_ms) <= days.last]


def _roll_rows(tx: Transaction, tenant: Tenant, selection: Selection) -> Iterator[list[Cell]]:
    zone = tenant.zone
    for at, code, _ in places(tx, tenant):
        for call in roll_calls_at(tx, tenant, at, selection.days):
            marks = sorted(call.marks.values(), key=lambda each: each[0].person)
            names = load_names(tx, tenant, [key for m, _ in marks for key in (m.person, m.by)])
            began = zone.day(call.started_ms), zone.clock(call.started_ms)
            for mark, at_ms in marks:
                yield [
                    *(code, *began, call.occasion, *names[mark.person][1:]),
                    *(FINDINGS[mark.finding], zone.day(at_ms), zone.clock(at_ms), mark.to),
                    names.get(mark.by, (mark.by,))[-1],
                    None if call.time_known else DOUBTS[Doubt.TIME_UNKNOWN],
                ]


ROLL_CALL_EXPORTER = Exporter(
    word("点呼と引き渡し"),
    Right.ROSTER_READ,
    [
        *("施設コード", "日付", "開始時刻", "種類", "番号", "氏名"),
        *("結果", "確認日", "時刻", "引き渡した相手", "記録した職員", "要確認"),
    ],
    _roll_rows,
)
