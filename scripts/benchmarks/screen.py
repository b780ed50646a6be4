"""The real kiosk process on a terminal, with 200 children and 90 days of events."""

import asyncio
import sqlite3
import time
from contextlib import closing
from importlib.util import find_spec
from itertools import cycle

import psutil

from scripts.benchmarks import rig
from scripts.benchmarks.rig import Bench, show
from scripts.benchmarks.terminal import kiosk_on_terminal
from server.app.demo.stand_ins import Cable
from tests.support.commands import Commands
from tests.virtual import pcsc

IDLE_S = 65  # takes in a minute's redraw, a heartbeat and two pulls


def _backlog_left(commands: Commands) -> bool:
    with closing(sqlite3.connect(commands.folder / "kiosk/kiosk.db")) as database:
        query = "SELECT 1 FROM event WHERE acknowledged_ms IS NULL LIMIT 1 OFFSET 10"
        return database.execute(query).fetchone() is not None


def _written(process: psutil.Process, commands: Commands) -> tuple[int, set[tuple[str, int]]]:
    """The kernel's count, which includes mapped pages, and the data folder's time stamps."""
    count = sum(each.io_counters().write_bytes for each in (process, *process.children()))
    return count, {(f.name, f.stat().st_mtime_ns) for f in (commands.folder / "kiosk").iterdir()}


async def measure(bench: Bench) -> None:
    children = rig.invent_children(1, 200)
    club = await bench.club_with_backlog(None, children, 90)
    queue, draining, memory = cycle(children), [], []
    while len(draining) < 60 * bench.runs:
        with bench.installation(None, club) as commands:
            async with Cable(commands.serve().port, port=club.port) as cable:
                cable.cut()
                with kiosk_on_terminal(commands, "keyboard", {}) as terminal:
                    await terminal.shows("オフライン")
                    cable.mend()
                    while _backlog_left(commands):
                        draining.append(await terminal.greeting_ms(next(queue)))
                    memory.append(rig.peak_mb(terminal.process.pid))

    with bench.installation(None, club) as commands:
        commands.serve(club.port)
        commands.run("okaeri-kiosk sync")
        with kiosk_on_terminal(commands, "keyboard", {}) as terminal:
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
                with kiosk_on_terminal(commands, "pcsc", bay.env) as terminal:
                    await terminal.shows("リーダー: OK")
                    ready.append(time.perf_counter() - start)
            show("Start to screen drawn and PC/SC reader ready", ready, "s")
            with kiosk_on_terminal(commands, "pcsc", bay.env) as terminal:
                await asyncio.sleep(5)
                before, written = rig.cpu_s(terminal.process), _written(terminal.process, commands)
                await asyncio.sleep(IDLE_S)
                used = (rig.cpu_s(terminal.process) - before) / IDLE_S * 100
                written_since = _written(terminal.process, commands)
                driver = sum(rig.peak_mb(child.pid) for child in terminal.process.children())
            show("Idle, with the reader's process", used, "% core")
            changed = f"{len(written_since[1] - written[1])} files changed"
            show(
                "Written to disk while idle and in sync",
                written_since[0] - written[0],
                "bytes",
                changed,
            )
            show("Kiosk's peak memory, with the reader's process", max(memory) + driver, "MB")
