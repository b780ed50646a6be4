"""The real kiosk process on a terminal, with 200 children and 90 days of events."""

import asyncio
import fcntl
import os
import pty
import random
import sqlite3
import struct
import subprocess
import termios
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from importlib.util import find_spec
from itertools import cycle

import psutil

from common.japanese import hiragana
from scripts.benchmarks import rig
from scripts.benchmarks.rig import Bench, Child, show
from server.app.demo.stand_ins import Cable
from tests.support.commands import BIN, Commands
from tests.virtual import pcsc

IDLE_S = 65  # takes in a minute's redraw, a heartbeat and two pulls


class _Terminal:
    def __init__(self, descriptor: int, process: subprocess.Popen[bytes]) -> None:
        self.process, self._descriptor = psutil.Process(process.pid), descriptor
        self._drawn, self._more = bytearray(), asyncio.Event()

    def read(self) -> None:
        self._drawn += os.read(self._descriptor, 1 << 16)
        self._more.set()

    async def shows(self, words: str) -> None:
        async with asyncio.timeout(30):
            while words.encode() not in self._drawn:
                self._more.clear()
                await self._more.wait()

    async def greeting_ms(self, child: Child) -> float:
        """From a keyboard reader's first key to the child's name reaching the terminal."""
        await asyncio.sleep(random.uniform(0.005, 0.04))
        self._drawn.clear()
        start = time.perf_counter()
        os.write(self._descriptor, f"{child.card}\r".encode())
        await self.shows(hiragana(child.kana))
        return (time.perf_counter() - start) * 1000


@contextmanager
def _kiosk(commands: Commands, reader: str, env: dict[str, str]) -> Iterator[_Terminal]:
    ours, theirs = pty.openpty()
    fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("4H", 24, 80, 0, 0))
    sound = {"OKAERI_KIOSK_SOUND": "true", "OKAERI_KIOSK_SOUND_DEVICE": "null"}
    process = subprocess.Popen(
        [BIN / "okaeri-kiosk", "run", "--reader", reader],
        env=commands.env | env | sound | {"TERM": "xterm-256color", "COLORTERM": "truecolor"},
        stdin=theirs, stdout=theirs, stderr=theirs,
    )  # fmt: skip
    terminal = _Terminal(ours, process)
    asyncio.get_running_loop().add_reader(ours, terminal.read)
    try:
        yield terminal
    finally:
        asyncio.get_running_loop().remove_reader(ours)
        process.kill()
        process.wait()
        os.close(ours)
        os.close(theirs)


def _backlog_left(commands: Commands) -> bool:
    with closing(sqlite3.connect(commands.folder / "kiosk/kiosk.db")) as database:
        query = "SELECT 1 FROM event WHERE acknowledged_ms IS NULL LIMIT 1 OFFSET 10"
        return database.execute(query).fetchone() is not None


async def measure(bench: Bench) -> None:
    children = rig.invent_children(1, 200)
    club = await bench.club_with_backlog(None, children, 90)
    queue, draining, memory = cycle(children), [], []
    while len(draining) < 60 * bench.runs:
        with bench.installation(None, club) as commands:
            async with Cable(commands.serve().port, port=club.port) as cable:
                cable.cut()
                with _kiosk(commands, "keyboard", {}) as terminal:
                    await terminal.shows("オフライン")
                    cable.mend()
                    while _backlog_left(commands):
                        draining.append(await terminal.greeting_ms(next(queue)))
                    memory.append(rig.peak_mb(terminal.process.pid))

    with bench.installation(None, club) as commands:
        commands.serve(club.port)
        commands.run("okaeri-kiosk sync")
        with _kiosk(commands, "keyboard", {}) as terminal:
            await terminal.shows("通信: OK")
            calm = [await terminal.greeting_ms(next(queue)) for _ in range(200 * bench.runs)]
            memory.append(rig.peak_mb(terminal.process.pid))
        for name, times in (("", calm), (" while 36,000 taps drain", draining)):
            note = f"median {rig.percentile(times, 50):.1f}, {len(times)} taps"
            show(f"Read to greeting{name}, p99", rig.percentile(times, 99), "ms", note)

        if not (pcsc.DRIVER.exists() and find_spec("smartcard")):
            print("Start-up and idling not measured: they need pcscd, vpcd and pyscard.")
            return
        with closing(pcsc.PcscBay()) as bay:
            bay.do("start")
            ready = []
            for _ in range(bench.runs):
                start = time.perf_counter()
                with _kiosk(commands, "pcsc", bay.env) as terminal:
                    await terminal.shows("リーダー: OK")
                    ready.append(time.perf_counter() - start)
            show("Start to screen drawn and PC/SC reader ready", ready, "s")
            with _kiosk(commands, "pcsc", bay.env) as terminal:
                await asyncio.sleep(5)
                before = rig.cpu_s(terminal.process)
                await asyncio.sleep(IDLE_S)
                used = (rig.cpu_s(terminal.process) - before) / IDLE_S * 100
                driver = sum(rig.peak_mb(child.pid) for child in terminal.process.children())
            show("Idle, with the reader's process", used, "% core")
            show("Kiosk's peak memory, with the reader's process", max(memory) + driver, "MB")
