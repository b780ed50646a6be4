"""Stays and card reads as tables, a facility at a time so that memory does not grow with them."""

from collections.abc import Iterator
from functools import partial

from sqlalchemy import select

from common.attendance.marks import Doubt
from common.attendance.review import DOUBTS, review_reasons
from common.attendance.stays import clocks
from common.events import Direction, Purpose, Read, decode_event
from common.notes import MEALS
from common.roster import PersonKind, is_name
from common.words import word
from schema.server.attendance import STAY
from schema.server.feed import EVENT
from server.attendance.notes import notes_at
from server.attendance.service import read_stays
from server.core.database import streamed
from server.core.facilities import places
from server.core.rights import Right
from server.core.tenant import Tenant
from server.core.transaction import Transaction
from server.feed.heads import read_heads, stored_roster
from server.files.kinds import Exporter, Selection
from server.files.writer import Cell
from server.roster.store import load_names

_SHOWN = {Direction.ARRIVE: "入室", Direction.LEAVE: "退室", None: "未登録"}


def stay_rows(
    kind: PersonKind, tx: Transaction, tenant: Tenant, selection: Selection
) -> Iterator[list[Cell]]:
    zone, days = tenant.zone, selection.days
    for at, code, _ in places(tx, tenant):
        present = select(STAY.c.person).filter_by(facility_id=at).where(STAY.c.day.between(*days))
        names = load_names(tx, tenant, tx.connection.scalars(present.distinct()).all())
        notes, last = notes_at(tx, tenant, at, days), None
        for _, stay in read_stays(tx, tenant.at(at), kind, days):
            row: list[Cell] = [code, *names[stay.person][1:], stay.day, *clocks(stay, zone)]
            if kind is PersonKind.CHILD:
                this = stay.day, stay.person
                had, last = () if this == last else notes.meals_of(*this), this  # on its first stay
                row += [meal in had for meal in MEALS]
            row.append(review_reasons(stay, tx.now_ms, zone))
            yield [*row, None] if kind is PersonKind.CHILD else row  # 取消, to be filled in


def punch_rows(tx: Transaction, tenant: Tenant, selection: Selection) -> Iterator[list[Cell]]:
    zone, (from_ms, before_ms) = tenant.zone, selection.days.instants(tenant.zone)
    for at, code, _ in places(tx, tenant):
        roster = stored_roster(tx, read_heads(tx, [at])[0])
        query = (
            select(EVENT.c.body, EVENT.c.at_ms, EVENT.c.known, EVENT.c.kiosk_id)
            .where(EVENT.c.facility_id == at, EVENT.c.at_ms >= from_ms, EVENT.c.at_ms < before_ms)
            .order_by(EVENT.c.at_ms, EVENT.c.id)
        )
        for body, at_ms, known, kiosk_id in streamed(tx, query):
            if isinstance(read := decode_event(body), Read):
                owner, day = roster.owner(read.card, at_ms), zone.day(at_ms)
                who: tuple[Cell, Cell] = (
                    (owner.partition(":")[2], roster.name_of(owner)) if owner else (None, None)
                )
                card = None if is_name(read.card) else read.card
                remarks = {DOUBTS[Doubt.TIME_UNKNOWN]: not known, "持ち主のないカード": not owner}
                yield [
                    *(code, read.id, day, zone.clock(at_ms), card, *who, kiosk_id),
                    _SHOWN[read.shown] if read.purpose is Purpose.ATTENDANCE else "入退室以外",
                    "、".join(remark for remark, applies in remarks.items() if applies),
                ]


EXPORTERS = {
    "attendance": Exporter(
        word("出席"),
        Right.ATTENDANCE_READ,
        (
            "施設コード",
            "児童番号",
            "氏名",
            "日付",
            "入室時刻",
            "退室時刻",
            *MEALS.values(),
            "要確認",
            "取消",
        ),
        partial(stay_rows, PersonKind.CHILD),
    ),
    "shifts": Exporter(
        word("職員の勤務"),
        Right.ROSTER_READ,
        ["施設コード", "職員番号", "氏名", "日付", "出勤時刻", "退勤時刻", "要確認"],
        partial(stay_rows, PersonKind.STAFF),
    ),
    "punches": Exporter(
        word("打刻"),
        Right.ROSTER_READ,
        ["施設コード", "ID", "日付", "時刻", "カードID", "番号", "氏名", "端末", "表示", "要確認"],
        punch_rows,
    ),
}
