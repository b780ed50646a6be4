"""The columns of the children and staff files."""

import re

from common.cards import card_from_text
from common.japanese import fold
from server.files import values
from server.files.reader import Column
from server.roster.lookup import FACILITY_CODE


def _cards(cell: str) -> frozenset[str]:
    values.refuse_exponent(cell)
    cards = set()
    for part in filter(str.strip, re.split("[;,、/]", fold(cell))):
        try:
            cards.add(card_from_text(part))
        except ValueError as error:
            hint = "。表計算ソフトで先頭の 0 が消えていませんか" if part.isdigit() else ""
            raise ValueError(f"{error}{hint}") from None
    return frozenset(cards)


def _exemption(cell: str) -> str | None:
    return None if fold(cell) in ("なし", "無", "無し", "-") else values.label(cell)


CHILD_NUMBER = Column("児童番号", "number", values.label, "0001", required=True)
CANCEL = Column("取消", "cancel", values.yes_or_no)
_UNIT = Column("支援の単位", "unit", values.label, "1")

CHILDREN = (
    FACILITY_CODE,
    CHILD_NUMBER,
    Column("氏名", "name", values.text(), "見本 さくら", required=True),
    Column("フリガナ", "kana", values.kana, "ミホン サクラ"),
    Column("生年月日", "born", values.day, "2019-05-12"),
    Column("学年", "grade", values.whole(0, 12, "年生", "年", "小学", "小"), "1"),
    _UNIT,
    Column("世帯番号", "household", values.label, "H001"),
    Column("保護者氏名", "guardian", values.text(), "見本 花子"),
    Column("保護者メール", "guardian_mail", values.mail, "hanako@example.com"),
    Column("緊急連絡先", "emergency_phone", values.phone, "090-0000-0001"),
    Column("入所日", "starts", values.day, "2026-04-01", required=True),
    Column("退所日", "ends", values.day),
    Column("利用曜日", "weekdays", values.weekdays, "月火水木金"),
    Column("料金プラン", "plan", values.label, "ゆうやけ"),
    Column("減免", "exemption", _exemption),
    Column("所得区分", "income_band", values.label),
    Column("カードID", "cards", _cards, "012E4C00000000A1"),
    Column("アレルギー", "allergies", values.text(500), "卵"),
    Column("支援区分", "support_class", values.label),
    Column("出生順", "birth_order", values.whole(1, 20, "第", "子")),
    Column("降所予定", "leaves_at", values.daytime, "17:00"),
    Column("お迎え", "collected_by", values.text(200), "母"),
    CANCEL,
)

STAFF = (
    FACILITY_CODE,
    Column("職員番号", "number", values.label, "S01", required=True),
    Column("氏名", "name", values.text(), "見本 太郎", required=True),
    Column("フリガナ", "kana", values.kana, "ミホン タロウ"),
    Column("役割", "role", values.label, "施設長"),
    Column("資格", "qualification", values.label, "支援員"),
    _UNIT,
    Column("時給", "hourly_yen", values.whole(0, 100_000, "円", "¥", "\\"), "1500"),
    Column("入職日", "starts", values.day, "2026-04-01"),
    Column("退職日", "ends", values.day),
    Column("カードID", "cards", _cards, "012E4C00000000B1"),
    CANCEL,
)
