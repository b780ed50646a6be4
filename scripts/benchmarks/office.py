"""Every page and API call, a year's export and the audit, for 100 clubs and for 1,000."""

import asyncio
import os
import random
import re
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta

import httpx

from common.calendar import Month, school_year
from scripts.benchmarks import rig, year
from scripts.benchmarks.rig import Bench, show
from tests.support.commands import BIN, Commands, Running

CALLS = 40
LIMIT_MS = 100
_PASSWORD = "measured by a bench"
MONTH, YEAR = Month.of(year.DAY), school_year(year.DAY) + 1

# {club}, {child}, {member} and the rest are drawn afresh for each call.
_SHARED = (
    "/overview",
    "/review",
    "/review?facility={club}",
    "/children",
    "/children?q={kana}",
    "/children?q=高橋&grade=3",
    "/children?facility={club}",
    "/children?after={deep}",
    "/children/{child}",
    "/staff",
    "/staff/{member}",
    "/households",
    "/households?q={kana}",
    "/cards",
    "/cards?q={hex}",
    "/facilities",
    "/facilities/{club}",
    "/visits",
    "/kiosks",
    "/accounts",
    "/accounts/{login}",
    "/audit",
    "/audit?target={child}",
    "/audit?facility={club}&action=person.added",
    "/me",
)
PAGES = (
    *_SHARED,
    "/today?facility={club}",
    "/today/emergency?facility={club}",
    "/attendance?facility={club}",
    "/attendance/{club}/{day}/{child}",
    "/calendar?facility={club}",
    "/calendar/close",
    "/children/new",
    "/household?number={household}",
    "/cards/give?card=04000000000000&facility={club}",
    "/school-year",
    "/exemptions",
    "/import",
    "/export",
)
API = (
    *_SHARED,
    "/facilities/{club}/today",
    f"/facilities/{{club}}/attendance?month={MONTH}",
    "/facilities/{club}/attendance/{day}/{child}",
    f"/facilities/{{club}}/days?month={MONTH}",
    "/facilities/{club}/units",
    "/calendar",
    "/arrivals",
    "/people/{child}/history",
    "/households/{household}",
    f"/school-years/{YEAR}/promotion",
    "/expiring-exemptions",
    "/tokens",
)

Drawn = dict[str, str]


def _draw(api: httpx.Client, clubs: list[str], login: str) -> Drawn:
    club = random.choice(clubs)
    child, member = (
        random.choice(api.get(f"/v1/{kind}", params={"facility": club}).json()["items"])
        for kind in ("children", "staff")
    )
    return {
        "club": club,
        "other": random.choice([each for each in clubs if each != club]),
        "child": child["id"],
        "number": child["number"],
        "household": child["household"],
        "member": member["id"],
        "kana": rig.invent_kana(2),
        "hex": f"{random.getrandbits(16):04X}",
        "deep": str(random.randrange(len(clubs) * year.CHILDREN)),
        "day": str(random.choice(year.DAYS[:-1])),
        "login": login,
    }


def _writes(api: httpx.Client) -> dict[str, Callable[[Drawn], httpx.Request]]:
    def edit(path: str, drawn: Drawn, method: str = "PATCH", **values: object) -> httpx.Request:
        version = api.get(path := path.format(**drawn)).json()["version"]
        return api.build_request(method, path, json={"version": version, **values})

    def post(path: str, **values: object) -> httpx.Request:
        return api.build_request("POST", path, json=values)

    def later() -> str:
        return str(year.DAY + timedelta(random.randrange(1, 700)))

    stays = [{"start": "15:01", "end": "17:02"}]
    return {
        "change a child": lambda d: edit("/v1/children/{child}", d, plan=d["kana"]),
        "add a child": lambda d: post(
            "/v1/children",
            facility=d["club"],
            number=os.urandom(6).hex(),
            name="新 人",
            starts=later(),
        ),
        "give a card": lambda d: post(f"/v1/people/{d['child']}/cards", card=os.urandom(8).hex()),
        "correct a day": lambda d: edit(
            "/v1/facilities/{club}/attendance/{day}/{child}", d, "PUT", reason="確認", stays=stays
        ),
        "change a facility": lambda d: edit(
            "/v1/facilities/{club}", d, closes="19:30", name=d["kana"]
        ),
        "close a club": lambda d: post(
            "/v1/closures", facilities=[d["club"]], starts=later(), reason="台風"
        ),
        "add a school holiday": lambda d: post(
            "/v1/calendar", facilities=[d["club"]], starts=later(), kind="no_school"
        ),
        "add a visit": lambda d: post(
            "/v1/visits", host=d["other"], children=[d["number"]], starts=later(), reason="行事"
        ),
        "add a kiosk": lambda d: post("/v1/kiosks", facility=d["club"]),
    }


@contextmanager
def signed_in(commands: Commands) -> Iterator[tuple[httpx.Client, str, Running]]:
    """A client with both an admin's token and their session."""
    server = Running([sys.executable, "-m", "scripts.benchmarks.year"], commands.env)
    commands.callback(server.kill)
    url = server.says(r"http://127.0.0.1:\d+")[0]
    headers = {"Authorization": f"Bearer {(commands.folder / 'token').read_text()}"}
    with httpx.Client(base_url=url, headers=headers, trust_env=False, timeout=600) as client:
        added = client.post("/v1/accounts", json={"role": "admin", "name": "bench"}).json()
        login, password = added["account"]["login"], _PASSWORD
        changing = {"login": login, "password": added["password"], "new_password": password}
        client.post("/v1/tokens", json=changing).raise_for_status()
        token = re.findall(r'name="_csrf" value="(\w+)"', client.get("/login").text)[0]
        client.post("/login", data={"_csrf": token, "login": login, "password": password})
        yield client, login, server


def time_calls(commands: Commands, only: str = "") -> dict[str, float]:
    """The 95th percentile of each, in milliseconds. The first call of each is among them."""
    with signed_in(commands) as (client, login, server):
        clubs = re.findall(r'name="facilities" value="(\w+)"', client.get("/calendar/close").text)
        drawn = [_draw(client, clubs, login) for _ in range(CALLS)]
        reads = {
            path: lambda d, path=path: client.build_request("GET", path.format(**d))
            for path in (*PAGES, *(f"/v1{path}" for path in API))
        }
        found, slowest = {}, 0.0
        for name, request_for in (reads | _writes(client)).items():
            times = []
            for request in map(request_for, drawn if re.search(only, name) else ()):
                start = time.perf_counter()
                reply = client.send(request)
                times.append((time.perf_counter() - start) * 1000)
                assert reply.is_success, (name, reply.status_code, reply.text)
            if times:
                found[name], slowest = rig.percentile(times, 95), max(slowest, *times)
        show("  slowest single call, first ones included", slowest, "ms")
        show("  server's peak memory", rig.peak_mb(server.process.pid), "MB")
        if not only:
            _time_bulk_work(client, clubs, login)
    return found


def _time_bulk_work(client: httpx.Client, clubs: list[str], login: str) -> None:
    closure = {
        "facilities": clubs,
        "starts": str(year.DAY - timedelta(random.randrange(300))),
        "reason": "台風",
    }
    register = f"/v1/exports/register?format=pdf&month={MONTH}&facility={clubs[0]}"
    for name, method, path, body in (
        ("sign in", "POST", "/v1/tokens", {"login": login, "password": _PASSWORD}),
        ("close every club", "POST", "/v1/closures", closure),
        ("promote every child", "POST", f"/v1/school-years/{YEAR}/promotion", {}),
        ("undo that", "DELETE", f"/v1/school-years/{YEAR}/promotion", None),
        ("a club's 出席簿 as PDF", "GET", register, None),
    ):
        start = time.perf_counter()
        client.request(method, path, json=body).raise_for_status()
        show(f"  {name}, once", time.perf_counter() - start, "s")


def _run(commands: Commands, line: str) -> tuple[float, float, str]:
    """Seconds, peak megabytes and output."""
    start, quiet = time.perf_counter(), subprocess.DEVNULL
    name, *args = line.split()
    with subprocess.Popen(
        [BIN / name, *args], env=commands.env, stdout=subprocess.PIPE, stderr=quiet
    ) as process:
        peak = 0.0
        while process.poll() is None:
            peak = rig.peak_mb(process.pid) or peak
            time.sleep(0.05)
        assert process.returncode == 0, line
        return time.perf_counter() - start, peak, process.communicate()[0].decode()


def time_long_runs(commands: Commands) -> dict[str, float]:
    file, seconds = commands.folder / "export.csv", {}
    for name, period in (("a month's", f"--month {MONTH}"), ("a year's", "")):
        taken, peak, _ = _run(commands, f"okaeri export attendance {period} --output {file}")
        with file.open("rb") as lines:
            rows = sum(1 for _ in lines) - 1
        show(f"  export {name} attendance, {rows:,} rows", taken, "s", f"{peak:.0f} MB")
        seconds[f"export {name} attendance"] = taken
    for name, option in (("the chain", "--chain-only"), ("the chain and the stays", "")):
        taken, peak, said = _run(commands, f"okaeri audit verify {option}")
        entries = int(re.findall(r"監査ログ ([\d,]+)件", said)[0].replace(",", ""))
        note = f"{entries:,} entries in {taken:.0f} s, {peak:.0f} MB"
        show(f"  verify {name}", entries / taken, "a second", note)
        seconds[f"verify {name}"] = taken
    return seconds


def show_calls(found: dict[str, float]) -> None:
    show(
        f"  the median of {len(found)} pages' and calls' p95",
        sorted(found.values())[len(found) // 2],
        "ms",
    )
    for place, name in enumerate(sorted(found, key=found.__getitem__, reverse=True)):
        if place < 5 or found[name] > LIMIT_MS:
            show(f"  p95 of {name}", found[name], "ms", "MISSED" * (found[name] > LIMIT_MS))


async def measure(bench: Bench) -> None:
    for name, postgres in bench.databases.items():
        costs = []
        for clubs in bench.clubs:
            print(f"{name}, {clubs:,} clubs, {clubs * year.CHILDREN:,} children, a year of taps")
            with bench.installation(postgres) as commands:
                imported = (await year.fill(commands, clubs))["children"]
                show("  import the children, by command", imported, "s")
                rig.analyse(postgres, commands)
                calls = await asyncio.to_thread(time_calls, commands)
                show_calls(calls)
                costs.append(calls | time_long_runs(commands) | {"import children": imported})
            rig.discard(postgres, commands)
        if len(costs) > 1:
            worst = max(costs[0], key=lambda what: costs[-1][what] / costs[0][what])
            show(
                f"{name}: the largest growth in time",
                costs[-1][worst] / costs[0][worst],
                "times",
                worst,
            )
