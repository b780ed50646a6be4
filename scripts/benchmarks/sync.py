"""One kiosk and one server: a backlog, and live taps."""

import asyncio
import statistics
import time
from collections.abc import Sequence
from contextlib import aclosing

from kiosk import log
from kiosk.core import Kiosk
from scripts.benchmarks.peer import TAPS
from scripts.benchmarks.rig import Bench, Child, analyse, invent_children, kiosk_of, peak_mb, show
from server.app.demo.stand_ins import Cable


async def _live_ms(kiosk: Kiosk, children: Sequence[Child]) -> list[float]:
    """From the read, through the kiosk's own commit, to the acknowledgement being stored."""
    exchanged, times = asyncio.Event(), []
    kiosk.link.on_change = exchanged.set
    running = asyncio.create_task(kiosk.keep_in_sync())
    await asyncio.sleep(0.5)
    for child in children:
        await asyncio.sleep(0.02)
        exchanged.clear()
        start = time.perf_counter()
        kiosk.tap(child.card)
        await exchanged.wait()
        times.append((time.perf_counter() - start) * 1000)
        assert not kiosk.store.run(log.any_pending)
    running.cancel()
    await asyncio.wait([running])
    return times


async def measure(bench: Bench) -> None:
    for name, postgres in bench.databases.items():
        children = invent_children(1, 200)
        club = await bench.club_with_backlog(postgres, children, TAPS // 400)
        rates, live, memory = [], [], []
        for _ in range(bench.runs):
            with bench.installation(postgres, club) as commands:
                server = commands.serve(club.port)
                async with aclosing(kiosk_of(commands)) as kiosk:
                    assert kiosk.status().pending >= TAPS
                    start = time.perf_counter()
                    await kiosk.sync()
                    rates.append(TAPS / (time.perf_counter() - start))
                    assert len(commands.export("attendance")) == TAPS // 2
                    analyse(postgres, commands)
                    live.append(statistics.median(await _live_ms(kiosk, children)))
                memory.append(peak_mb(server.process.pid))
        rate, wait = statistics.median(rates), statistics.median(live)
        peer = bench.peer
        ratio = f"{rate / peer['backlog']:.1f} x CouchDB's best" if peer else ""
        show(f"{name}: backlog of {TAPS:,}", rates, "taps/s", ratio)
        ratio = f"{wait / peer['live']:.2f} of CouchDB's best" if peer else ""
        show(f"{name}: live tap to acknowledgement", live, "ms", ratio)
        show(f"{name}: server's peak memory", max(memory), "MB")

        with bench.installation(postgres, club) as commands:
            commands.serve(club.port)
            start = time.perf_counter()
            commands.run("okaeri-kiosk sync")
            show(
                f"{name}: the same backlog by `okaeri-kiosk sync`", time.perf_counter() - start, "s"
            )
        if postgres is None:
            with bench.installation(postgres, club) as commands:
                cable = Cable(commands.serve().port, port=club.port)
                async with cable, aclosing(kiosk_of(commands)) as kiosk:
                    await kiosk.sync()
                    show("Backlog on the wire, both ways", cable.bytes_carried / TAPS, "bytes/tap")
                    before = cable.requests_carried
                    await _live_ms(kiosk, children)
                    requests = (cable.requests_carried - before) / len(children)
                    show("Live taps, the waiting pull included", requests, "req./tap")
