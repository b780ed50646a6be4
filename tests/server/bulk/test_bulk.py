import asyncio
import itertools

import pytest

from common.calendar import HOUR_MS
from server.app.files.service import import_file
from server.bulk import service as bulk
from server.core import progress
from server.files.kinds import ImportOptions
from tests.support.club import HANA
from tests.support.office import until

CHILDREN = "\n".join(
    ["施設コード,児童番号,氏名,入所日", *(f"AA,N{n},名 前,2026-04-01" for n in range(450))]
)
STAYS = "\n".join(
    ["施設コード,児童番号,日付,入室時刻,退室時刻"]
    + [f"AA,N{n},2026-05-{day},15:00,17:00" for n in range(450) for day in (11, 12)]
)


async def enrolled(office):
    return (await office.get("/v1/children"))["total"]


async def die_in(office, monkeypatch, name, after):
    """Runs an import whose process dies at that step of the work."""
    real, calls = getattr(bulk, name), iter(range(after))

    def failing(*args):
        if next(calls, None) is None:
            raise ConnectionAbortedError
        return real(*args)

    with monkeypatch.context() as patch, pytest.raises(ConnectionAbortedError):
        patch.setattr(bulk, name, failing)
        await import_file(
            office.database, office.tenant, "children", CHILDREN.encode(), ImportOptions()
        )


async def test_an_import_that_dies_before_its_commit_leaves_nothing(office, monkeypatch):
    await die_in(office, monkeypatch, "_commit", after=0)
    await office.change("0001", allergies="卵")
    office.clock.move_to(office.clock.now_ms() + 2 * HOUR_MS)
    await bulk.adopt_abandoned(office.database)
    assert (await enrolled(office), await office.sql("SELECT * FROM batch_step")) == (3, [])


@pytest.mark.parametrize("finisher", ["server", "export", "billing"])
async def test_one_that_dies_after_it_is_finished_and_never_seen_in_part(
    office, monkeypatch, finisher
):
    await die_in(office, monkeypatch, "_take_step", after=1)
    assert (await office.get("/v1/imports"))["writing"] == {"steps": 2, "done": 1}
    await office.change("0001", allergies="卵", expect="busy")
    if finisher == "server":
        office.move_to("13:01")
        await bulk.adopt_abandoned(office.database)
    elif finisher == "billing":
        assert len((await office.bill())["held"]) == 450
    else:
        assert len(await office.export("children")) == 453
    assert await enrolled(office) == 453
    assert (await office.log(action="person.added"))[0]["actor"] == "command line"


async def test_taps_get_through_between_an_imports_steps(office, monkeypatch):
    monkeypatch.setattr(bulk, "_PAUSE_S", 1)  # so that the test does not depend on the machine
    kiosk = await office.kiosk()
    importing = asyncio.create_task(office.load("children", CHILDREN))
    while not (await office.get("/v1/imports"))["writing"]:
        assert not importing.done()
    office.tap(kiosk, HANA, "13:00")
    await kiosk.link.push()
    assert kiosk.status().pending == 0 and (await office.get("/v1/imports"))["writing"]
    monkeypatch.undo()
    await importing


async def test_a_file_sent_twice_at_once_goes_in_once(office):
    for kind, text, rows in (("children", CHILDREN, 450), ("attendance", STAYS, 900)):
        reports = await asyncio.gather(office.load(kind, text), office.load(kind, text))
        assert sorted(report["added"] for report in reports) == [0, rows]
    assert len(await office.stays()) == 900
    await office.call("POST", "/v1/audit/verification")


async def test_cards_swapped_across_steps_end_with_the_right_taps(office):
    def roster(first, last):
        cards = {0: first, 449: last}
        rows = (f"AA,N{n},名 前,2026-04-01,{first},{cards.get(n, '')}" for n in range(450))
        return "\n".join(["施設コード,児童番号,氏名,入所日,アレルギー,カードID", *rows])

    await office.load("children", roster("0A000001", "0B000002"))
    kiosk = await office.kiosk()
    office.tap(kiosk, "0A000001", "15:00")
    office.tap(kiosk, "0B000002", "16:00")
    await kiosk.sync()
    await office.load("children", roster("0B000002", "0A000001"), from_="2026-06-01")
    assert await office.export("attendance", "児童番号", "入室時刻") == [
        ("N0", "16:00"),
        ("N449", "15:00"),
    ]
    assert not any((await office.get("/v1/review"))["counts"].values())


async def test_a_long_run_reports_its_progress_and_stops_when_its_caller_gives_up(office):
    heard = []
    progress.listener.set(lambda *state: heard.append(state))
    await import_file(
        office.database, office.tenant, "children", CHILDREN.encode(), ImportOptions()
    )
    assert heard == [("書き込んでいます", 0, 2), ("書き込んでいます", 1, 2)]

    def endless(*_):
        try:
            for _ in progress.counted(itertools.count(), "x"):
                pass
        finally:
            heard.append("stopped")

    running = asyncio.create_task(office.database.study(endless, office.tenant))
    await until(lambda: len(heard) > 2)
    running.cancel()
    await until(lambda: heard[-1] == "stopped")
