"""Imports, billing and exports, by command and by API, for one club and for a hundred."""

import time
from datetime import timedelta

import httpx

from common.calendar import Month
from scripts.benchmarks import rig
from scripts.benchmarks.rig import Bench, Child, show
from server.app.files.service import template
from tests.support.club import ZONE
from tests.support.commands import Commands

MONTH = Month.of(Month.of(rig.TODAY).first - timedelta(days=1))


def invent_files(children: list[Child]) -> dict[str, str]:
    came, rows = {}, ["施設コード,児童番号,日付,入室時刻,退室時刻"]
    for at_ms, child in rig.afternoons(children, [MONTH.first + timedelta(n) for n in range(20)]):
        if child in came:
            times = f"{ZONE.clock(came.pop(child))},{ZONE.clock(at_ms)}"
            rows.append(f"{child.facility},{child.number},{ZONE.day(at_ms)},{times}")
        else:
            came[child] = at_ms
    plan = template("plan", "yokohama").decode()
    return rig.roster_files(children) | {"plan": plan, "attendance": "\n".join(rows)}


def _times(commands: Commands, files: dict[str, str], *, by_api: bool) -> dict[str, float]:
    token = commands.run("okaeri init --org ABC --name bench").split()[-1]
    server = commands.serve()
    headers = {"Authorization": f"Bearer {token}"}
    steps = [("import", kind) for kind in files] + [("billing", "run")]
    steps += [("export", kind) for kind in ("attendance", "charges")]
    times = {}
    with httpx.Client(base_url=server.url, headers=headers, trust_env=False, timeout=600) as api:
        for verb, kind in steps:
            start = time.perf_counter()
            if not by_api and verb == "import":
                commands.load(kind, files[kind])
            elif not by_api:
                commands.run(f"okaeri {verb} {kind} --month {MONTH}")
            elif verb == "import":
                api.post(f"/v1/imports/{kind}", content=files[kind]).raise_for_status()
            elif verb == "export":
                api.get(f"/v1/exports/{kind}?month={MONTH}").raise_for_status()
            else:
                api.post("/v1/billing/runs", json={"month": str(MONTH)}).raise_for_status()
            times[f"{verb} {kind}"] = time.perf_counter() - start
    return times | {"memory": rig.peak_mb(server.process.pid)}


async def measure(bench: Bench) -> None:
    for name, postgres in bench.databases.items():
        for clubs in (1, 100):
            children = rig.invent_children(clubs, 50)
            files, results = invent_files(children), []
            for by_api in (True, False):
                with bench.installation(postgres) as commands:
                    results.append(_times(commands, files, by_api=by_api))
            api, command = results
            size = f"{name}, {len(children):,} children, {len(children) * 20:,} stays"
            show(f"{size}: server's peak memory", api.pop("memory"), "MB")
            for step in api:
                show(f"  {step}, by API", api[step], "s", f"by command {command[step]:.2f} s")
