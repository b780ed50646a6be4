"""Two month-ends by command, their PDFs and lists, taps meanwhile, and a crash in mid-issue."""

import asyncio
import os
import random
import subprocess
import time
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

import httpx
import psutil
from sqlalchemy import Table, func, select

from common.calendar import Month
from schema.server.billing import CHARGE, INVOICE, LEDGER_ENTRY
from scripts.benchmarks import fee_months, rig, tryton
from scripts.benchmarks.busy import waits_during
from scripts.benchmarks.crowd import StandInKiosk
from scripts.benchmarks.fee_months import CHILDREN_A_CLUB, FIRST, SECOND
from scripts.benchmarks.rig import Bench, Child, show
from server.core.transaction import Transaction
from tests.support.commands import BIN, Commands
from tests.support.postgres import Postgres

CALLS = 40
FULLY_UP_TO = 100  # clubs; for more, only the months and the lists are measured
_LISTS = (
    "/invoices",
    "/invoices?month={month}",
    "/invoices?month={month}&after={deep}",
    "/invoices?month={month}&look=changed",
    "/invoices?month={month}&look=adjusted",
    "/invoices?month={month}&q={kana}",
    "/invoices?month={month}&facility={club}",
    "/invoices?status=invoiced",
    "/invoices/{invoice}",
    "/billing/summary?month={month}",
    "/billing/ageing",
    "/billing/collections",
    "/ledger?household={household}",
)


class Cost(NamedTuple):
    seconds: float
    cpu_s: float  # without PostgreSQL's
    peak_mb: float  # of the command and the processes that it starts, together


def cost_of(commands: Commands, line: str) -> Cost:
    before, start, peak = os.times(), time.perf_counter(), 0.0
    with (said := commands.folder / "said").open("wb") as log:
        process = subprocess.Popen(
            [BIN / "okaeri", *line.split()], env=commands.env, stdout=log, stderr=log
        )
        main = psutil.Process(process.pid)
        while process.poll() is None:
            with suppress(subprocess.TimeoutExpired, psutil.NoSuchProcess, OSError):
                # Until it has become its own program, a child is a second view of its parent.
                own = (c for c in main.children() if c.cmdline() != main.cmdline())
                peak = max(peak, sum(rig.peak_mb(each.pid) for each in (process, *own)))
                process.wait(0.05)
    seconds, after = time.perf_counter() - start, os.times()
    assert process.returncode == 0, said.read_text("utf-8")[-2_000:]
    return Cost(seconds, sum(after[2:4]) - sum(before[2:4]), peak)


def show_cost(what: str, costs: Sequence[Cost]) -> float:
    cpu_s, peak = sorted(c.cpu_s for c in costs)[len(costs) // 2], max(c.peak_mb for c in costs)
    note = f"CPU {cpu_s:.1f} s, {peak:.0f} MB, load {os.getloadavg()[0]:.1f}"
    return show(f"  {what}", [cost.seconds for cost in costs], "s", note)


def close_month(commands: Commands, month: Month) -> tuple[Cost, Cost, Cost]:
    run, issue = (cost_of(commands, f"billing {verb} --month {month}") for verb in ("run", "issue"))
    both = run.seconds + issue.seconds, run.cpu_s + issue.cpu_s, max(run.peak_mb, issue.peak_mb)
    return run, issue, Cost(*both)


def issued(tx: Transaction) -> tuple[int, int]:
    """How many invoices and lines. Each invoice must be whole, and their numbers without a gap."""

    def sums(table: Table) -> dict[int, Sequence[int]]:
        query = select(table.c.invoice_id, func.sum(table.c.yen), func.count())
        return {row[0]: row[1:] for row in tx.connection.execute(query.group_by("invoice_id"))}

    query = select(*INVOICE.c["number", "id", "total_yen"]).where(INVOICE.c.number.is_not(None))
    invoices, lines = sorted(tx.connection.execute(query)), sums(CHARGE)
    assert [row.number for row in invoices] == list(range(1, len(invoices) + 1))
    assert sums(LEDGER_ENTRY) == {row.id: (row.total_yen, 1) for row in invoices}
    assert all(lines[row.id][0] == row.total_yen for row in invoices)
    return len(invoices), sum(lines[row.id][1] for row in invoices)


async def crash(commands: Commands, invoices: int) -> None:
    commands.run(f"okaeri billing run --month {FIRST}")
    last = select(func.max(INVOICE.c.number))
    async with fee_months.connect(commands) as database:
        victim = commands.start(line := f"okaeri billing issue --month {FIRST}")
        while (await database.read_all_tenants(lambda tx: tx.connection.scalar(last) or 0)) < (
            invoices // 3
        ):
            assert victim.process.poll() is None
            await asyncio.sleep(0.01)
        victim.kill()
        done, _ = await database.read_all_tenants(issued)
        assert 0 < done < invoices
        commands.run(line)
        assert (await database.read_all_tenants(issued))[0] == invoices
    commands.run("okaeri audit verify --chain-only")
    show("  kill -9 in mid-issue left, whole and in order", done, "invoices", "the rest followed")


def client(commands: Commands, url: str) -> httpx.AsyncClient:
    headers = {"Authorization": f"Bearer {(commands.folder / 'token').read_text()}"}
    return httpx.AsyncClient(base_url=f"{url}/v1", headers=headers, trust_env=False, timeout=3_600)


async def taps(commands: Commands, club: Sequence[Child], *, by_api: bool) -> None:
    server, kiosk = commands.serve(), StandInKiosk(club, days=28)
    code = commands.run(f"okaeri kiosk add --facility {club[0].facility}").split()[-1]
    await kiosk.pair(server.port, code)
    await kiosk.send_tap()

    async def month_end() -> None:
        if not by_api:
            await asyncio.to_thread(close_month, commands, FIRST)
            return
        for path in ("runs", "issues"):
            reply = await api.post(f"/billing/{path}", json={"month": str(FIRST)})
            assert not reply.raise_for_status().json()["held"]

    async def pdfs() -> None:
        (await api.get(f"/exports/invoices?month={FIRST}&format=pdf")).raise_for_status()

    works = {f"run and issue by {'API' if by_api else 'command'}": month_end}
    async with client(commands, server.url) as api:
        for what, work in (works | {"the PDFs by API": pdfs} if by_api else works).items():
            start, waits = time.perf_counter(), await waits_during(kiosk, work())
            taken, peak = time.perf_counter() - start, rig.peak_mb(server.process.pid)
            note = f"p95 {rig.percentile(waits, 95):.0f}, in {taken:.1f} s; server {peak:.0f} MB"
            show(f"  the longest tap during {what}", max(waits), "ms", note)


async def lists(commands: Commands, children: Sequence[Child], invoices: int) -> None:
    async with client(commands, commands.serve().url) as api:
        for path in (*_LISTS, "/invoices/{invoice}/pdf"):
            times = []
            for n in (random.randrange(invoices) for _ in range(CALLS)):
                drawn = {"month": SECOND, "deep": n, "invoice": invoices + n + 1}
                drawn |= {"household": f"H{n}", "club": children[n].facility}
                start = time.perf_counter()
                (await api.get(path.format(**drawn, kana=children[n].kana))).raise_for_status()
                times.append((time.perf_counter() - start) * 1000)
            show(f"  p95 of {path}", rig.percentile(times, 95), "ms")


def exports(commands: Commands, invoices: int, receipts: int) -> None:
    for kind, month, ending, count in (
        *((kind, SECOND, "csv", 0) for kind in ("charges", "invoices")),
        ("bookkeeping", Month.of(rig.TODAY), "csv", 0),
        *(("invoices", SECOND, ending, invoices) for ending in ("pdf", "zip")),
        ("receipts", Month.of(rig.TODAY), "pdf", receipts),
    ):
        file = commands.folder / f"export.{ending}"
        cost = cost_of(commands, f"export {kind} --month {month} --output {file}")
        show_cost(f"export {kind} as {ending}, {file.stat().st_size / 1e6:.1f} MB", [cost])
        if count:
            show(f"    {count:,} documents", count / cost.seconds, "a second")
        file.unlink()


async def _measure(bench: Bench, postgres: Postgres | None, base: Commands, clubs: int) -> float:
    """Gives the first month's invoices a second."""
    children, runs = fee_months.invent(clubs), bench.runs if clubs <= FULLY_UP_TO else 1
    await fee_months.fill(base, children)
    rig.analyse(postgres, base)
    firsts, seconds = [], []
    for _ in range(runs):
        commands = bench.installation(postgres, base)
        firsts.append(close_month(commands, FIRST))
        async with fee_months.connect(commands) as database:
            invoices, lines = await database.read_all_tenants(issued)
        commands.load("attendance", fee_months.late_stays(children))
        receipts = await fee_months.write(commands, fee_months.pay_most)
        seconds.append(close_month(commands, SECOND))
    print(f"  {invoices:,} invoices of {lines:,} lines")
    taken = [
        show_cost(f"{month}: {what}", costs)
        for month, rounds in (("first month", firsts), ("next month", seconds))
        for what, costs in zip(("run", "issue", "both"), zip(*rounds, strict=True), strict=True)
    ]
    rig.analyse(postgres, commands)
    with commands:
        await lists(commands, children, invoices)
    if clubs <= FULLY_UP_TO:
        exports(commands, invoices, receipts)
    if 10 <= clubs <= FULLY_UP_TO:  # fewer are over before a kill can land
        for by_api in (False, True):
            with bench.installation(postgres, base) as commands:
                await taps(commands, children[:CHILDREN_A_CLUB], by_api=by_api)
        with bench.installation(postgres, base) as commands:
            await crash(commands, invoices)
    return invoices / taken[2]


async def measure(bench: Bench) -> None:
    peer = tryton.invoices_a_second(bench)
    for clubs in sorted({1, *bench.clubs}):
        for name, postgres in bench.databases.items():
            print(f"{name}, {clubs * CHILDREN_A_CLUB:,} children", flush=True)
            with bench.installation(postgres) as base:
                rate = await _measure(bench, postgres, base, clubs)
            note = f"{rate / peer:.0f} times Tryton's" if peer else ""
            show("  invoices drafted and issued", rate, "a second", note)
