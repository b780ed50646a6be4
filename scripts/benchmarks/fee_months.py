"""An operator with two whole months of stays to bill, by the shipped per-day schedule."""

import random
import secrets
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractAsyncContextManager
from itertools import product
from typing import TypeVar

from common.attendance.stays import Stay
from common.calendar import HOUR_MS, MINUTE_MS, Month
from common.roster import PersonKind
from schema.bulk import InsertMany
from schema.server.attendance import STAY
from scripts.benchmarks import rig
from scripts.benchmarks.rig import Child
from server.accounts.organisations import tenant_named
from server.app import wiring
from server.app.files.service import template
from server.attendance.service import stay_rows
from server.billing.ledger import Kind, Method, Posting, post, unpaid_invoices
from server.bulk.service import chunks
from server.core.database import Database
from server.core.facilities import place_of
from server.core.secrets import ALPHABET
from server.core.settings import Settings
from server.core.tenant import Tenant
from server.core.transaction import Transaction
from server.feed.heads import lock_heads
from tests.support.club import ZONE
from tests.support.commands import Commands

T = TypeVar("T")

CHILDREN_A_CLUB = 100
FIRST, SECOND = (Month.of(rig.TODAY).shifted(-back) for back in (2, 1))
_SURNAMES = ("佐藤", "鈴木", "髙橋", "田中", "山﨑", "森", "伊藤", "渡辺", "中村", "小林")


def connect(commands: Commands) -> AbstractAsyncContextManager[Database]:
    url = commands.env["OKAERI_DATABASE_URL"] or None
    return wiring.connect(Settings(data=commands.folder / "server", database_url=url))


async def write(commands: Commands, service: Callable[[Transaction, Tenant], T]) -> T:
    async with connect(commands) as database:
        return await database.write(service, await database.read_all_tenants(tenant_named, None))


def invent(clubs: int) -> list[Child]:
    codes = ["".join(code) for code in product(ALPHABET, repeat=3)]
    return [
        Child(codes[n // CHILDREN_A_CLUB], f"{n + 1:06}", rig.invent_kana(3), f"012E{n:012X}")
        for n in range(clubs * CHILDREN_A_CLUB)
    ]


def _roster(children: Sequence[Child]) -> Iterator[str]:
    """Every other household has two children, and one in ten has an exemption."""
    yield "施設コード,児童番号,氏名,保護者氏名,世帯番号,学年,入所日,料金プラン,カードID,減免"
    for n, child in enumerate(children):
        family = n * 2 // 3
        surname, exemption = _SURNAMES[family * 7 // 3 % 10], "ひとり親" * (family % 10 == 0)
        names = f"{surname} {child.kana},{surname} {rig.invent_kana(3)}"
        terms = f"H{family},{n % 6 + 1},{FIRST.shifted(-6).first},日額"
        yield f"{child.facility},{child.number},{names},{terms},{child.card},{exemption}"


def _stays(children: Sequence[Child], month: Month) -> Iterator[Stay]:
    """Four in five come each weekday and leave by 19:10. One stay in 200 lacks its departure."""
    for day in (day for day in month.days if day.weekday() < 5):
        noon_ms, run = ZONE.instant(day) + 12 * HOUR_MS, secrets.token_hex(8)
        for n, child in enumerate(children):
            if (luck := random.random()) < 0.8:
                start_ms = noon_ms + 2 * HOUR_MS + random.randrange(90 * MINUTE_MS)
                stay = Stay(f"{PersonKind.CHILD}:{child.number}", day, start_ms, f"{run}-{2 * n}")
                if luck > 0.004:
                    stay.end_ms = noon_ms + random.randrange(270 * MINUTE_MS, 430 * MINUTE_MS)
                    stay.end_id = f"{run}-{2 * n + 1}"
                yield stay


async def fill(commands: Commands, children: Sequence[Child]) -> None:
    """The stays go straight into their table, which is all that billing reads of attendance."""
    token = commands.run("okaeri init --org ABC --name bench").split()[-1]
    (commands.folder / "token").write_text(token)
    clubs = {club[0].facility: club for club in chunks(children, CHILDREN_A_CLUB)}
    commands.load("facilities", "\n".join(["施設コード,施設名", *(f"{c},{c}" for c in clubs)]))
    commands.load("children", "\n".join(_roster(children)))
    commands.load("plan", template("plan", "per-day").decode())

    def attend(tx: Transaction, tenant: Tenant) -> None:
        for month, (code, club) in product((FIRST, SECOND), clubs.items()):
            (head,) = lock_heads(tx, [place_of(tx, tenant, code).id]).values()
            InsertMany(STAY)(tx.connection, list(stay_rows(head, list(_stays(club, month)))))

    await write(commands, attend)


def late_stays(children: Sequence[Child]) -> str:
    """For one child in a hundred, a Saturday of the first month that was entered late."""
    day = next(day for day in FIRST.days if day.weekday() == 5)
    rows = (f"{c.facility},{c.number},{day},9:00,17:00" for c in children[::100])
    return "\n".join(["施設コード,児童番号,日付,入室時刻,退室時刻", *rows])


def pay_most(tx: Transaction, tenant: Tenant) -> int:
    """Nine in ten of the first month's invoices, today."""
    paid = [
        Posting(i.payer, i.name, rig.TODAY, Kind.PAYMENT, -i.unpaid_yen, i.invoice_id, Method.CASH)
        for i in unpaid_invoices(tx, tenant, FIRST)
        if i.number % 10
    ]
    for some in chunks(paid, 1_000):
        post(tx, tenant, some)
    return len(paid)
