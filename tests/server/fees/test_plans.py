"""Keeping schedules and trying a new one, by API and in the console."""

import asyncio
import html
import re
from datetime import date

import pytest

from server.app import wiring
from server.core.past import PastChanged
from tests.server.fees.pricing import example
from tests.support.office import rows_of

YOKOHAMA = example("yokohama")
DEARER = YOKOHAMA.replace("2025-04-01", "2026-09-01").replace("yen = 400", "yen = 450")
PATH = "/v1/fee-schedules"


async def test_schedules_are_saved_replaced_and_removed_on_the_record(office, monkeypatch):
    heard = []
    monkeypatch.setitem(wiring.SUBSCRIBERS, PastChanged, [lambda tx, t, fact: heard.append(fact)])
    saved = await office.call("POST", PATH, {"toml": DEARER, "facility": "AB"})
    assert [(each["facility"], each["starts"]) for each in await office.items(PATH)] == [
        ("AB", "2026-09-01"),
        (None, "2025-04-01"),
    ]
    edited = {"toml": DEARER.replace("450", "500"), "facility": "AB"}
    await office.call("POST", PATH, edited, expect="already_exists")
    await office.call("POST", PATH, edited | {"version": "old"}, expect="stale")
    await office.call(
        "POST", PATH, {"toml": DEARER.replace("[[fee]]", "[[fee]] # \0", 1)}, expect="bad_schedule"
    )
    await office.call("POST", PATH, edited | {"version": saved["version"]})
    assert (await office.get(f"{PATH}/{saved['id']}"))["toml"] == edited["toml"]
    await office.call("DELETE", f"{PATH}/{saved['id']}")
    await office.get(f"{PATH}/{saved['id']}", expect="not_found")
    assert heard == [PastChanged(date(2026, 9, 1), date.max)] * 3
    assert [each["action"] for each in await office.log()][:3] == ["plan.changed"] * 3


@pytest.mark.parametrize("engine", [None])
async def test_a_preview_compares_last_month_family_by_family_and_saves_nothing(office, commands):
    office.move_to("13:00", 40)
    stays = "\n".join(f"AA,0001,2026-06-0{day},14:30,17:30" for day in (1, 2))
    await office.load("attendance", f"施設コード,児童番号,日付,入室時刻,退室時刻\n{stays}")
    before = await office.log()

    result = await office.call("POST", f"{PATH}/preview", {"toml": DEARER})
    sums = ("month", "more", "less", "same", "held", "before_yen", "after_yen")
    assert [result[name] for name in sums] == ["2026-06", 1, 0, 1, 0, 7800, 7900]
    assert result["families"]["items"][0] == {
        "household": "H1",
        "children": ["髙木 花", "髙木 空"],
        "held": [],
        "before_yen": 2800,
        "after_yen": 2900,
        "changes": [{"child": "髙木 花", "item": "延長料", "before_yen": 800, "after_yen": 900}],
    }
    renamed = {"toml": DEARER.replace("ほしぞら", "よぞら"), "facility": "AB", "month": "2026-05"}
    (family,) = (await office.call("POST", f"{PATH}/preview", renamed))["families"]["items"]
    assert (family["before_yen"], family["after_yen"]) == (5000, None)
    assert "「ほしぞら」" in family["held"][0]
    (file := commands.folder / "dearer.toml").write_text(DEARER, "cp932")
    printed = await asyncio.to_thread(commands.run, "okaeri billing preview --month 2026-06", file)
    assert [list(row.values()) for row in rows_of(printed.encode())] == [
        ["H1", "髙木 花、髙木 空", "2800", "2900", "100", "髙木 花 延長料 800円 → 900円"],
        ["H2", "𠮷川 澪", "5000", "5000", "0", ""],
    ]
    assert await office.log() == before

    clerk = await office.account("admin")
    editor = (await clerk.get("/fees/edit?example=kasama")).text
    assert html.unescape(re.search(r"required>\n(.*)</textarea>", editor, re.S)[1]) == example(
        "kasama"
    )
    form = clerk.form | {"toml": DEARER.replace("\n", "\r\n"), "version": "", "facility": ""}
    assert "2,800円 → 2,900円" in (await clerk.post("/fees/edit", data=form)).text
    assert len(await office.items(PATH)) == 1
    assert (await clerk.post("/fees/edit", data=form | {"save": "true"})).status_code == 303
    assert (await office.items(PATH))[0]["toml"] == DEARER

    for each in await office.items(PATH):
        await clerk.post(f"/fees/{each['id']}/remove", data=clerk.form)
    first = await office.call("POST", f"{PATH}/preview", {"toml": DEARER})
    assert (first["newly_priced"], first["families"]["items"][0]["after_yen"]) == (2, 2900)
