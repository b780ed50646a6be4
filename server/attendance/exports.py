"""Stays and card reads as tables."""

from collections.abc import Iterator
from functools import partial

from sqlalchemy import select

from common.attendance.marks import Doubt
from common.attendance.scope import ALL_DAYS, Days
from common.attendance.stays import Stay, overdue
from common.calendar import ONE_DAY, Zone
from common.events import Direction, Purpose, Read, decode_event
from common.roster import PersonKind
from schema.server.feed import EVENT
from server.attendance.lunches import lunch_days
from server.attendance.service import read_stays
from server.core.database import Transaction
from server.core.tenant import Tenant
from server.feed.heads import read_heads, roster_of
from server.files.kinds import Exporter, Selection, streamed
from server.files.writer import Cell
from server.roster.service import facility_codes, load_profiles

_DOUBTS = {
    Doubt.TIME_UNKNOWN: "端末の時計が未確認",
    Doubt.CONFLICT: "修正が食い違っている",
    Doubt.DIFFERS: "端末の表示と入退の向きが違う",
    Doubt.NEAR_CLOSING: "最初のタッチが閉所間際",
    Doubt.OVERNIGHT: "前日の勤務が終わっていない",
    Doubt.SHORT_STAY: "入ってすぐのタッチ",
    Doubt.QUICK_RETURN: "出てすぐのタッチ",
    Doubt.AFTER_DOUBT: "前のタッチが未確認",
}
_SHOWN = {Direction.ARRIVE: "入室", Direction.LEAVE: "退室", None: "未登録"}


def review_reasons(stay: Stay, now_ms: int, zone: Zone) -> str:
    """Why somebody should look at a stay; empty if it is sure."""
    reasons = [_DOUBTS[d] for d in (stay.start_doubt, stay.end_doubt) if d and d in _DOUBTS]
    if stay.start_ms is None:
        reasons.append("入室の記録がない")
    if stay.end_doubt is Doubt.MISSING or overdue(stay, now_ms, zone):
        reasons.append("退室の記録がない")
    return "、".join(dict.fromkeys(reasons))


def _days(selection: Selection) -> Days:
    return Days(selection.month.first, selection.month.last) if selection.month else ALL_DAYS


def stay_rows(
    kind: PersonKind, tx: Transaction, tenant: Tenant, selection: Selection
) -> Iterator[list[Cell]]:
    zone, days = tenant.zone, _days(selection)
    codes, profiles = facility_codes(tx, tenant), load_profiles(tx, tenant)
    lunches = lunch_days(tx, tenant, days) if kind is PersonKind.CHILD else None
    for at, stay in read_stays(tx, tenant, kind, days, selection.facility_id):
        details = profiles[stay.person].details
        times = (None if ms is None else zone.clock(ms) for ms in (stay.start_ms, stay.end_ms))
        row: list[Cell] = [codes[at], details["number"], details["name"], stay.day, *times]
        if lunches is not None:
            row.append((at, stay.person, stay.day) in lunches)
            lunches.discard((at, stay.person, stay.day))  # once a day, on its first stay
        row.append(review_reasons(stay, tx.now_ms, zone))
        yield [*row, None] if kind is PersonKind.CHILD else row  # 取消, to be filled in


def punch_rows(tx: Transaction, tenant: Tenant, selection: Selection) -> Iterator[list[Cell]]:
    zone, days = tenant.zone, _days(selection)
    codes, profiles = facility_codes(tx, tenant), load_profiles(tx, tenant)
    heads = read_heads(tx, [selection.facility_id] if selection.facility_id else codes)
    for head in sorted(heads, key=lambda head: codes[head.facility_id]):
        roster = roster_of(tx, head)
        query = (
            select(EVENT.c.body, EVENT.c.at_ms, EVENT.c.known, EVENT.c.kiosk_id)
            .where(
                EVENT.c.facility_id == head.facility_id,
                EVENT.c.at_ms >= zone.instant(days.first),
                EVENT.c.at_ms < zone.instant(days.last + ONE_DAY),
            )
            .order_by(EVENT.c.at_ms, EVENT.c.id)
        )
        for body, at_ms, known, kiosk_id in streamed(tx, query):
            if isinstance(read := decode_event(body), Read):
                owner, day = roster.owner(read.card, at_ms), zone.day(at_ms)
                details = profiles[owner].details if owner else {}
                remarks = {_DOUBTS[Doubt.TIME_UNKNOWN]: not known, "持ち主のないカード": not owner}
                yield [
                    *(codes[head.facility_id], read.id, day, zone.clock(at_ms), read.card),
                    *(details.get("number"), details.get("name"), kiosk_id),
                    _SHOWN[read.shown] if read.purpose is Purpose.ATTENDANCE else "入退室以外",
                    "、".join(remark for remark, applies in remarks.items() if applies),
                ]


EXPORTERS = {
    "attendance": Exporter(
        (
            "施設コード",
            "児童番号",
            "氏名",
            "日付",
            "入室時刻",
            "退室時刻",
            "昼食",
            "要確認",
            "取消",
        ),
        partial(stay_rows, PersonKind.CHILD),
    ),
    "shifts": Exporter(
        ("施設コード", "職員番号", "氏名", "日付", "出勤時刻", "退勤時刻", "要確認"),
        partial(stay_rows, PersonKind.STAFF),
    ),
    "punches": Exporter(
        ("施設コード", "ID", "日付", "時刻", "カードID", "番号", "氏名", "端末", "表示", "要確認"),
        punch_rows,
    ),
}
