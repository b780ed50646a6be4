"""The staff pages with 200 children and 90 days of events; a rush at the door; a long life."""

import asyncio
import sqlite3
import sys
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import closing
from unittest.mock import patch

from common.calendar import HOUR_MS, MINUTE_MS
from common.japanese import hiragana
from kiosk import cli
from kiosk.core import Kiosk
from kiosk.screens.board import SETTLE_S
from scripts.benchmarks import rig
from scripts.benchmarks.rig import Bench, Child, show
from scripts.benchmarks.terminal import Terminal, kiosk_on_terminal
from server.app.demo.stand_ins import MovableClock, PiClock
from tests.support.club import TEACHER, ZONE
from tests.support.commands import Commands
from tests.virtual.udp import UdpField

CHILDREN, RUSH, RUSH_GAP_S, LONG_LIFE = 200, 40, 0.2, 50_000
F1 = "\x1bOP"
_STAFF = f"施設コード,職員番号,氏名,役割,資格,カードID\nAA,S1,森 恵,施設長,支援員,{TEACHER}"
_FOOT = "戻る"  # the last words to be drawn on any page but the menu


def _touch(x: int, y: int) -> str:
    return f"\x1b[<0;{x + 1};{y + 1}M\x1b[<0;{x + 1};{y + 1}m"


def _menu(index: int) -> str:
    return _touch(index % 3 * 27 + 10, index // 3 * 4 + 4)


BACK = _touch(3, 22)
# From the menu: each page's name, the touch that opens it, and words that only it has.
_TOURS = (
    [("today", _menu(0), "今日の児童　"), ("a child", _touch(5, 5), "緊急連絡先")],
    [("staffing", _menu(1), "単位ごとに")],
    [("names", _menu(3), "だれの記録")],
    [
        ("group", _menu(4), "まとめて入力"),
        ("its groups", _touch(5, 9), "ひとりずつ"),
        ("its children", _touch(5, 4), "[x]"),
    ],
    [("meals", _menu(5), "印は、")],
    [("cards", _menu(6), "全員に、カード")],
    [("closing", _menu(7), "確かめる児童"), ("journal", _touch(75, 4), "（未記入）")],
    [
        ("this month", _menu(8), "過去の記録 "),
        ("a whole month", _touch(40, 4), "出席"),
        ("that month again, with its totals", _touch(40, 4), "延べ"),
        ("a past day", _touch(5, 6), "残っている"),
    ],
    [("device", _menu(9), "バージョン")],
)


async def _sign_in(terminal: Terminal, pin: str) -> dict[str, float]:
    return {
        "the way in": await terminal.answer_ms(F1, "職員のカード", _FOOT),
        "the PIN pad": await terminal.answer_ms(f"{TEACHER}\r", "暗証番号", _FOOT),
        "the menu, with the PIN's check": await _enter_pin(terminal, pin),
    }


async def _enter_pin(terminal: Terminal, pin: str) -> float:
    await terminal.answer_ms(pin, "*" * len(pin))
    await asyncio.sleep(SETTLE_S)
    taken = await terminal.answer_ms("\r", "点呼を始める", "閉じる")
    await asyncio.sleep(SETTLE_S)
    return taken


async def _tour(terminal: Terminal, pin: str, children: Sequence[Child]) -> dict[str, float]:
    times = await _sign_in(terminal, pin)
    for steps in _TOURS:
        for name, keys, words in steps:
            await asyncio.sleep(SETTLE_S)
            times[name] = await terminal.answer_ms(keys, words, _FOOT)
        while "閉じる" not in terminal.drawn:
            await asyncio.sleep(SETTLE_S)
            await terminal.answer_ms(BACK, "▀")
            await asyncio.sleep(0.1)
    await asyncio.sleep(SETTLE_S)
    times["a roll call"] = await terminal.answer_ms(_menu(2), f"未確認 {CHILDREN}", _FOOT)
    ticked = f"未確認 {CHILDREN - 1}"
    times["a tick in it"] = await terminal.answer_ms(f"{children[0].card}\r", ticked, _FOOT)
    for keys, words in (
        (_touch(50, 22), "未確認のまま"),
        (_touch(9, 6), "何の"),
        (_touch(9, 4), "閉じる"),
    ):
        await asyncio.sleep(SETTLE_S)
        await terminal.answer_ms(keys, words)
    return times


def _count_reads(commands: Commands, cards: Sequence[str]) -> int:
    with closing(sqlite3.connect(commands.folder / "kiosk/kiosk.db")) as database:
        query = f"SELECT count(*) FROM event WHERE subject IN ({','.join('?' * len(cards))})"
        return database.execute(query, cards).fetchone()[0]


async def _rush(commands: Commands, pin: str, children: Sequence[Child]) -> None:
    """With today's list open, which is drawn again as they come."""
    cards = [child.card for child in children[:RUSH]]
    with closing(UdpField()) as field:
        for name, reader in (("a keyboard reader", "keyboard"), ("nfcpy", field.reader)):
            field.insert(other := children[-1].card)  # an empty field stalls its udp driver
            field.transit_idm = field.card
            with kiosk_on_terminal(commands, reader, {}) as terminal:
                await terminal.shows("通信: OK")
                await asyncio.sleep(1)
                await _sign_in(terminal, pin)
                await terminal.answer_ms(_menu(0), "今日の児童　")
                before = _count_reads(commands, cards)
                for card in (*cards, other):
                    if reader == "keyboard":
                        terminal.type(f"{card}\r")
                    field.insert(card)
                    field.transit_idm = field.card
                    await asyncio.sleep(RUSH_GAP_S)
                stored = _count_reads(commands, cards) - before
            show(f"{RUSH} children at 5 a second, by {name}: lost", RUSH - stored, "reads")


async def _long_life(commands: Commands, pin: str, children: Sequence[Child]) -> None:
    """Offline, so that the queue grows too. The staff pages are opened every tenth day."""
    program, memory = [sys.executable, "-m", __name__], {}
    with kiosk_on_terminal(commands, "keyboard", {}, program) as terminal:
        await terminal.shows("オフライン")
        for count in range(LONG_LIFE):
            child = children[count % CHILDREN]
            await terminal.answer_ms(f"{child.card}\r", hiragana(child.kana))
            if count % (20 * CHILDREN) == CHILDREN - 1:
                await _sign_in(terminal, pin)
                await terminal.answer_ms(_menu(0), "今日の児童　", _FOOT)
                for words in ("閉じる", "Staff"):
                    await asyncio.sleep(SETTLE_S)
                    await terminal.answer_ms(BACK, words)
            if (count + 1) % (LONG_LIFE // 10) == 0:
                memory[count + 1] = terminal.process.memory_info().rss / 2**20
    for count in (LONG_LIFE // 10, LONG_LIFE // 2, LONG_LIFE):
        show(f"Memory after {count:,} taps", memory[count], "MB")


async def measure(bench: Bench) -> None:
    children = rig.invent_children(1, CHILDREN)
    club, times = await bench.club_with_backlog(None, children, 90), defaultdict(list)
    with bench.installation(None, club) as commands:
        server = commands.serve(club.port)
        commands.load("staff", _STAFF)
        pin = commands.run("okaeri kiosk pin --staff S1").strip()
        arrivals = "".join(f"{child.card}\n" for child in children)
        commands.run("okaeri-kiosk sync")
        commands.run("okaeri-kiosk run --headless --reader keyboard", typed=arrivals)
        for _ in range(2 * bench.runs):  # a new process each time, so that nothing is warm
            with kiosk_on_terminal(commands, "keyboard", {}) as terminal:
                await terminal.shows("通信: OK")
                await asyncio.sleep(1)
                for name, taken in (await _tour(terminal, pin, children)).items():
                    times[name].append(taken)
                peak = rig.peak_mb(terminal.process.pid)
        for name, taken in times.items():
            show(f"Touch to drawn: {name}", taken, "ms", "MISSED" * (max(taken) > 100))
        show("Peak memory after opening them all", peak, "MB")
        await _rush(commands, pin, children)
        server.kill()
        await _long_life(commands, pin, children)


def _school_days() -> Iterator[int]:
    for day in range(1, LONG_LIFE):
        for hour in (14, 17):
            start_ms = ZONE.instant(rig.TODAY) + (24 * day + hour) * HOUR_MS
            yield from range(start_ms, start_ms + CHILDREN * MINUTE_MS // 4, MINUTE_MS // 4)


if __name__ == "__main__":
    # The real command, with a stand-in clock that each child's tap moves on through the term.
    true, instants, tap = MovableClock(rig.system_now_ms()), _school_days(), Kiosk.tap

    def tap_later(kiosk: Kiosk, card: str, *args: object, **options: object) -> object:
        if card != TEACHER:
            true.move_to(next(instants))
        return tap(kiosk, card, *args, **options)

    with (
        patch.object(cli, "SystemClock", lambda: PiClock(true, trusted=True)),
        patch.object(Kiosk, "tap", tap_later),
    ):
        cli.main()
