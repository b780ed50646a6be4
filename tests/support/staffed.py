"""The small club with a staff, their PINs, and what a door knows of each child."""

from kiosk.club.clerk import Moment, look, sign_in
from tests.support.club import TEACHER

MANAGER, HELPER, AIDE = "staff:S1", "staff:S2", "staff:S3"
CARDS = {MANAGER: TEACHER, HELPER: "012E4C00000000F2", AIDE: "012E4C00000000F3"}
HANA_KEY, SORA_KEY, REN_KEY = "child:0001", "child:0002", "child:0004"
REN, SPARE = "04000000000480", "04AAAAAAAAAA80"

FILES = {
    "staff": (
        "施設コード,職員番号,氏名,フリガナ,役割,資格,支援の単位,カードID\n"
        f"AA,S1,森 恵,モリ メグミ,施設長,支援員,1,{TEACHER}\n"
        f"AA,S2,林 健,ハヤシ ケン,職員,子育て支援員,1,{CARDS[HELPER]}\n"
        f"AA,S3,岡 光,オカ ヒカリ,補助員,補助員,1,{CARDS[AIDE]}\n"
    ),
    "children": (
        "施設コード,児童番号,氏名,フリガナ,入所日,学年,支援の単位,降所予定,お迎え,緊急連絡先,"
        "アレルギー,引き渡し不可\n"
        "AA,0001,髙木 花,タカギ ハナ,2026-04-01,1,1,18:00,母,090-0000-0001,卵,父（髙木 剛）\n"
        "AA,0002,髙木 空,タカギ ソラ,2026-04-01,3,1,17:00,祖母,,,\n"
        "AA,0004,後藤 蓮,ゴトウ レン,2026-04-01,1,1,19:30,,090-0000-0004,,\n"
    ),
    "arrivals": "施設コード,開始日,終了日,学年,登所予定\nAA,2026-04-01,2027-03-31,1,14:30\n",
}


async def take_on_staff(office):
    """Leaves their PINs in `office.pins`."""
    for kind, text in FILES.items():
        await office.load(kind, text, **({} if kind == "arrivals" else {"from_": "2026-04-01"}))
    await office.load(
        "children", f"施設コード,児童番号,氏名,入所日,カードID\nAA,0004,後藤 蓮,2026-04-01,{REN}"
    )
    office.pins = {key: await new_pin(office, key) for key in CARDS}
    return office


async def new_pin(office, key):
    person = await office.person(key.removeprefix("staff:"))
    return (await office.call("POST", f"/v1/staff/{person['id']}/pin"))["pin"]


async def clerk_at(office, kiosk, key=MANAGER):
    return await sign_in(kiosk, key, office.pins[key])


def states(kiosk):
    return {line.key: line.state for line in look(kiosk, Moment.day).children}
