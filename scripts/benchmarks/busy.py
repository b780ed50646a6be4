"""How long a tap waits for its acknowledgement while the office is hard at work."""

import asyncio
import secrets
import time
from collections.abc import Awaitable

import httpx

from scripts.benchmarks import files, rig
from scripts.benchmarks.crowd import StandInKiosk
from scripts.benchmarks.rig import Bench, show
from tests.support.commands import Commands

CLUBS, CHILDREN, SIGNING_IN = 100, 50, 100
_APART_S = 0.02


async def waits_during(kiosk: StandInKiosk, work: Awaitable[object]) -> list[float]:
    task, waits = asyncio.ensure_future(work), []
    while not task.done():
        waits.append(await kiosk.send_tap())
        await asyncio.sleep(_APART_S)
    await task
    return waits


async def _storm(url: str, seconds: float) -> None:
    """Always a hundred at once, each with a login that has not been throttled yet."""
    until = time.monotonic() + seconds

    async def guess() -> None:
        async with httpx.AsyncClient(
            base_url=url, trust_env=False, timeout=60, verify=False
        ) as client:
            while time.monotonic() < until:
                proof = {"login": secrets.token_hex(5), "password": "a wrong guess"}
                reply = await client.post("/v1/tokens", json=proof)
                assert reply.status_code in (401, 429)
                await asyncio.sleep(0.5)

    await asyncio.gather(*(guess() for _ in range(SIGNING_IN)))


async def _measure(name: str, commands: Commands) -> None:
    children = rig.invent_children(CLUBS + 1, CHILDREN)
    tapping, others = children[:CHILDREN], files.invent_files(children[CHILDREN:])
    kiosk, server = StandInKiosk(tapping, days=60), commands.open_club(rig.roster_files(tapping))
    commands.load("facilities", others["facilities"])
    await kiosk.pair(server.port, commands.run("okaeri kiosk add --facility AA").split()[-1])
    headers, moved = {"Authorization": f"Bearer {commands.token}"}, others["attendance"][:200_000]
    moved = moved.rpartition("\n")[0].replace(":0", ":1")
    async with httpx.AsyncClient(
        base_url=server.url, headers=headers, trust_env=False, timeout=600
    ) as api:

        async def call(method: str, path: str, text: str = "") -> None:
            (await api.request(method, path, content=text)).raise_for_status()

        for what, work in {
            "nothing": lambda: asyncio.sleep(2),
            "an import of 5,000 children": lambda: call(
                "POST", "/v1/imports/children", others["children"]
            ),
            "an import of 100,000 stays": lambda: call(
                "POST", "/v1/imports/attendance", others["attendance"]
            ),
            "corrections imported by command": lambda: asyncio.to_thread(
                commands.load, "attendance", moved
            ),
            "an export": lambda: call("GET", "/v1/exports/attendance"),
            "a login storm": lambda: _storm(server.url, 8),
        }.items():
            waits = await waits_during(kiosk, work())
            note = (
                f"median {rig.percentile(waits, 50):.0f}, longest {max(waits):.0f}, of {len(waits)}"
            )
            show(f"{name}: a tap during {what}, p95", rig.percentile(waits, 95), "ms", note)


async def measure(bench: Bench) -> None:
    for name, postgres in bench.databases.items():
        with bench.installation(postgres) as commands:
            await _measure(name, commands)
