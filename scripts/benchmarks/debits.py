"""Direct debit by command, for many payers, while a kiosk sends taps to the running server."""

import asyncio
import random
import time

from scripts.benchmarks import rig
from scripts.benchmarks.busy import waits_during
from scripts.benchmarks.crowd import StandInKiosk
from scripts.benchmarks.files import MONTH
from scripts.benchmarks.rig import Bench, show
from server.app.demo.bank import answer
from server.app.files.service import template
from server.debits.banks import bank_day_from
from tests.support.commands import Commands
from tests.support.postgres import Postgres

PAYERS_A_CLUB = 100
_FAILING_ONE_IN = 50


def _files(payers: int) -> tuple[str, str]:
    children = ["施設コード,児童番号,氏名,世帯番号,入所日,料金プラン"]
    accounts = ["世帯番号,銀行コード,支店コード,口座番号,口座名義,顧客番号"]
    for n in range(1, payers + 1):
        name, bank = rig.invent_kana(7), random.choice(("0001", "0005"))
        children.append(f"ZZ,P{n},{name},P{n},{MONTH.first},ゆうやけ")
        accounts.append(f"P{n},{bank},001,{random.randrange(1, 10**7)},{name},{n}")
    return "\n".join(children), "\n".join(accounts)


async def _measure(name: str, postgres: Postgres | None, commands: Commands, payers: int) -> None:
    tapping, (children, accounts) = rig.invent_children(1, 50), _files(payers)
    kiosk, server = StandInKiosk(tapping, days=60), commands.open_club(rig.roster_files(tapping))
    commands.load("facilities", "施設コード,施設名\nZZ,本館")
    commands.load("children", children)
    commands.load("plan", template("plan", "yokohama").decode())
    for verb in ("run", "issue"):
        commands.run(f"okaeri billing {verb} --month {MONTH}")
    commands.run("okaeri billing collector --code 1 --name ミホン --bank 1 --branch 1 --account 1")
    await kiosk.pair(server.port, commands.run("okaeri kiosk add --facility AA").split()[-1])

    async def timed(what: str, line: str) -> None:
        rig.analyse(postgres, commands)
        start = time.perf_counter()
        waits = await waits_during(kiosk, asyncio.to_thread(commands.run, f"okaeri {line}"))
        note = f"a tap's p95 {rig.percentile(waits, 95):.0f} ms, longest {max(waits):.0f}"
        show(f"{name}, {payers:,} payers: {what}", time.perf_counter() - start, "s", note)

    table, request, result = (commands.folder / each for each in ("accounts", "request", "result"))
    table.write_text(accounts, "utf-8")
    await timed("import accounts", f"import accounts {table}")
    day = bank_day_from(rig.TODAY)
    await timed("request", f"billing debit-file --month {MONTH} --date {day} --output {request}")
    failing = dict.fromkeys(map(str, range(1, payers, _FAILING_ONE_IN)), "1")
    result.write_bytes(answer(request.read_bytes(), failing))
    await timed("result", f"import debit-result {result}")
    outcomes = [row["結果コード"] for row in commands.export("debits")]
    assert (len(outcomes), outcomes.count("1")) == (payers, len(failing))


async def measure(bench: Bench) -> None:
    for name, postgres in bench.databases.items():
        for clubs in bench.clubs:
            with bench.installation(postgres) as commands:
                await _measure(name, postgres, commands, clubs * PAYERS_A_CLUB)
