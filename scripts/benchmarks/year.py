"""An operator with a year of taps, up to a busy afternoon at the end of a month."""

import gc
import random
import secrets
import time
from collections.abc import Iterator, Sequence
from datetime import date, timedelta
from itertools import product
from pathlib import Path

import uvloop

from common.attendance import stays_from
from common.calendar import HOUR_MS, MINUTE_MS, school_year
from common.events import Direction, EventIds, Read, encode_event
from schema.bulk import InsertMany
from schema.server.attendance import STAY
from schema.server.sync import KIOSK
from scripts.benchmarks import rig
from server.accounts.organisations import tenant_named
from server.app import http, wiring
from server.attendance import strays
from server.attendance.service import stay_rows
from server.audit.chain import seal_events
from server.bulk.service import chunks
from server.core.database import system_now_ms
from server.core.facilities import places
from server.core.secrets import ALPHABET
from server.core.settings import Settings
from server.core.tenant import Tenant
from server.core.transaction import Transaction
from server.feed import log
from server.feed.heads import lock_heads, roster_of, save_heads
from server.sync import kiosks
from tests.support.club import ZONE
from tests.support.commands import Commands

CHILDREN, STAFF = 50, 4  # a club
DAY = next(day for day in reversed(rig.past_days(70)) if 22 <= day.day <= 28 and day.weekday() < 5)
NOW_MS = ZONE.instant(DAY) + 17 * HOUR_MS
DAYS = [day for back in range(364, -1, -1) if (day := DAY - timedelta(back)).weekday() < 5]
_NAMES = ("佐藤:サトウ", "鈴木:スズキ", "髙橋:タカハシ", "田中:タナカ", "山﨑:ヤマサキ", "森:モリ")
_INSERT_STAYS = InsertMany(STAY)


def files(clubs: int) -> dict[str, str]:
    codes = ["".join(code) for code in product(ALPHABET, repeat=3)][:clubs]
    year, joined = school_year(DAY), DAYS[0]

    def people(each: int) -> Iterator[tuple[int, str]]:
        for index in range(clubs * each):
            surname, kana = random.choice(_NAMES).split(":")
            given, card = rig.invent_kana(3), f"012E{random.getrandbits(48):012X}"
            yield (
                index,
                f"{codes[index // each]},{index + 1:06},{surname} {given},{kana} {given},{card}",
            )

    tables = {
        "facilities": ["施設コード,施設名", *(f"{code},クラブ{code}" for code in codes)],
        "children": [
            "施設コード,児童番号,氏名,フリガナ,カードID,世帯番号,入所日,料金プラン,学年,支援の単位,"
            "緊急連絡先,減免,減免終了日",
            *(
                f"{row},H{index * 2 // 3},{joined},ゆうやけ,{index % 6 + 1},1,090-0000-0000,"
                + (f"ひとり親,{year + 1}-03-31" if index % 10 == 0 else ",")
                for index, row in people(CHILDREN)
            ),
        ],
        "staff": ["施設コード,職員番号,氏名,フリガナ,カードID", *(row for _, row in people(STAFF))],
        "calendar": [
            "施設コード,開始日,終了日,区分",
            *(f"{code},{year}-07-21,{year}-08-31,長期休暇" for code in codes),
        ],
        "arrivals": [
            "施設コード,開始日,終了日,学年,登所予定",
            *(f"{c},{year}-04-01,{year + 1}-03-31,{g},15:00" for c in codes for g in range(1, 7)),
        ],
    }
    return {kind: "\n".join(rows) for kind, rows in tables.items()}


def _reads(ids: EventIds, boot: str, cards: Sequence[str], days: Sequence[date]) -> list[Read]:
    """Four in five come each day, one in two hundred forgets to tap out, and strangers tap too."""
    taps = []
    for day in days:
        noon_ms = ZONE.instant(day) + 12 * HOUR_MS
        for card in cards:
            if (luck := random.random()) < 0.8:
                taps.append((noon_ms + 2 * HOUR_MS + random.randrange(90 * MINUTE_MS), card, 0))
            if 0.004 < luck < 0.8:
                taps.append((noon_ms + 270 * MINUTE_MS + random.randrange(2 * HOUR_MS), card, 1))
        if random.random() < 0.02:
            taps.append((noon_ms, f"04{random.getrandbits(48):012X}", 0))
    shown, clock = list(Direction), {"boot": boot, "uptime_ms": 0, "trusted": True}
    return [
        Read(id=ids.next(), wall_ms=at_ms, **clock, card=card, repeat_s=180, shown=shown[way])
        for at_ms, card, way in sorted(taps)
        if at_ms < NOW_MS
    ]


def _tap(tx: Transaction, _: Tenant, facility_ids: Sequence[int], days: Sequence[date]) -> None:
    """Leaves what single pushes would, each tap under a seal of its own, but in one commit."""
    heads, batches = lock_heads(tx, facility_ids), []
    for head in heads.values():
        cards = [member.holdings[0].card for member in roster_of(tx, head).members]
        reads = _reads(EventIds(), secrets.token_hex(16), cards, days)
        batches.append(log.Batch(head, [(read, encode_event(read)) for read in reads]))
    rows, changed = log.append(tx, batches)
    for row in sorted(rows, key=lambda row: (row[-2], row[2])):
        seal_events(tx, [row])
    for at, placed in changed.items():
        roster = roster_of(tx, heads[at])
        _INSERT_STAYS(tx.connection, list(stay_rows(heads[at], stays_from(placed, roster))))
        strays.recount(tx, heads[at], roster, strays.among(placed, roster))
    save_heads(tx, heads.values())


def _pair(tx: Transaction, tenant: Tenant) -> None:
    """One kiosk in twenty is silent. The others stay fresh for as long as the run may take."""
    for place in places(tx, tenant):
        kiosks.pair(tx, kiosks.add_kiosk(tx, tenant, place.code).code)
    tx.connection.execute(KIOSK.update().values(seen_ms=NOW_MS + 6 * HOUR_MS))
    tx.connection.execute(KIOSK.update().where(KIOSK.c.id % 20 == 0).values(seen_ms=1))


async def fill(commands: Commands, clubs: int) -> dict[str, float]:
    """Gives the seconds that each import took, by command."""
    token = commands.run("okaeri init --org ABC --name bench").split()[-1]
    times = {}
    for kind, text in files(clubs).items():
        start = time.perf_counter()
        commands.load(kind, text)
        times[kind] = time.perf_counter() - start
    url = commands.env["OKAERI_DATABASE_URL"] or None
    async with wiring.connect(
        Settings(data=commands.folder / "server", database_url=url)
    ) as database:
        tenant = await database.read_all_tenants(tenant_named, None)
        await database.write(_pair, tenant)
        ids = [place.id for place in await database.read(places, tenant)]
        for days, some in product(chunks(DAYS, 20), chunks(ids, 10)):
            await database.write(_tap, tenant, some, days)
    Path(commands.folder, "token").write_text(token)
    return times


async def _serve() -> None:
    """`okaeri serve`, with its clock set back to that afternoon."""
    behind_ms = system_now_ms() - NOW_MS
    async with wiring.connect(Settings(), now_ms=lambda: system_now_ms() - behind_ms) as database:
        await http.serve(database, "127.0.0.1", 0)


if __name__ == "__main__":
    gc.set_threshold(20_000)  # as every command does
    uvloop.run(_serve())
