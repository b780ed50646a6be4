"""A small invented club, and times on its ordinary Monday."""

from datetime import date, time, timedelta

from common.calendar import zone_named

ZONE = zone_named("Asia/Tokyo")
MONDAY = date(2026, 6, 1)

HANA, SORA, MIO = "012E4C0000000001", "04000000000280", "A1000003"
TEACHER, STRAY = "012E4C00000000F1", "04EEEEEEEEEE80"

FILES = {
    "facilities": "施設コード,施設名\nAA,あおぞらクラブ\nAB,みどりクラブ\n",
    "children": (
        "施設コード,児童番号,氏名,フリガナ,世帯番号,入所日,料金プラン,カードID\n"
        f"AA,0001,髙木 花,タカギ ハナ,H1,2026-04-01,ゆうやけ,{HANA}\n"
        f"AA,0002,髙木 空,タカギ ソラ,H1,2026-04-01,わくわく,{SORA}\n"
        f"AB,0003,𠮷川 澪,ヨシカワ ミオ,H2,2026-04-01,ほしぞら,{MIO}\n"
    ),
    "staff": f"施設コード,職員番号,氏名,フリガナ,カードID\nAA,S1,森 恵,モリ メグミ,{TEACHER}\n",
}


def at(clock, day=0):
    """`day` counts from the Monday."""
    return ZONE.instant(MONDAY + timedelta(days=day), time.fromisoformat(clock))
