import random
from collections import Counter

import pytest

from common.calendar import HOUR_MS, MINUTE_MS
from common.events import Direction
from kiosk.readers.report import ReaderState
from server.app.demo.stand_ins import PiClock
from tests.server.sync.test_protocol import push_of, send
from tests.support.club import HANA, MIO, SORA, STRAY, TEACHER


async def troubles(office):
    found = (await office.get("/v1/overview"))["kiosks_in_trouble"]
    return {kiosk["id"]: kiosk["troubles"] for kiosk in found}


@pytest.mark.parametrize("seed", range(2))
async def test_the_overview_and_the_review_list_agree_with_the_attendance_function(office, seed):
    chance, kiosk, seen = random.Random(seed), await office.kiosk(), Counter()
    for _ in range(45):
        office.clock.move_to(office.clock.now_ms() + chance.choice([4, 10, 50, 400]) * MINUTE_MS)
        kiosk.tap(
            chance.choice([HANA, SORA, TEACHER]), chance.choice([None, None, None, *Direction])
        )
        await kiosk.sync()
        overview, today = (
            await office.get("/v1/overview"),
            await office.get("/v1/facilities/AA/today"),
        )
        states = Counter(child["state"] for child in today["children"])
        on_duty = sum(member["sure"] for member in today["staff"])
        assert overview["now"] == {
            "present": states["inside"],
            "unsure": states["unsure"],
            "staff": on_duty,
        }
        seen.update(overview["now"])

        stays = await office.export("attendance", "日付", "児童番号", "要確認")
        flagged = [
            (d, n, why)
            for d, n, why in stays + await office.export("shifts", "日付", "職員番号", "要確認")
            if why
        ]
        items = (await office.get("/v1/review", limit=200))["items"]["items"]
        assert sorted((i["day"], i["number"], i["why"]) for i in items) == sorted(flagged)
        assert all((i["kind"] == "missing_tap") == ("記録がない" in i["why"]) for i in items)
        chart = {each["day"]: each["children"] for each in overview["month"] if each["children"]}
        assert chart == Counter(day for day, _ in {stay[:2] for stay in stays})
    assert min(seen.values()) > 0


async def test_the_chart_follows_a_change_to_an_earlier_day(office):
    office.move_to("13:00", 3)
    for count, number in enumerate(("0001", "0002"), 1):
        await office.load(
            "attendance",
            f"施設コード,児童番号,日付,入室時刻,退室時刻\nAA,{number},2026-06-02,15:00,16:00",
        )
        assert (await office.get("/v1/overview"))["month"][1]["children"] == count


async def test_kiosks_that_are_silent_behind_wrong_in_time_or_without_a_reader(office):
    silent, behind, readerless = [await office.kiosk() for _ in range(3)]
    wrong = await office.boot(clock=PiClock(office.clock, error_ms=-HOUR_MS))
    await wrong.pair(office.cable.url, await office.code("AB"))
    office.move_to("13:06")
    readerless.reader_changed(ReaderState.MISSING)
    await send(office, behind, "push", push_of(pending=500))
    for kiosk in (readerless, wrong):
        await kiosk.sync()
    assert await troubles(office) == {1: ["silent"], 2: ["behind"], 3: ["reader"], 4: ["clock"]}
    today = await office.get("/v1/facilities/AA/today")
    assert (today["complete"], today["synced"]) == (False, "2026-06-01T13:00:00+09:00")

    await office.load("facilities", "施設コード,施設名,NFC\nAA,あおぞらクラブ,なし")
    office.move_to("22:00")  # shut, so that silence is no trouble
    assert await troubles(office) == {2: ["behind"], 4: ["clock"]}
    assert silent.status().pending == 0


async def test_todays_list_says_who_is_expected_overdue_inside_and_gone(office):
    async def states():
        return [
            (c["number"], c["state"])
            for c in (await office.get("/v1/facilities/AA/today"))["children"]
        ]

    await office.change("0001", grade=1, allergies="卵")
    await office.change("0002", weekdays="火木")
    await office.load("arrivals", "施設コード,開始日,学年,登所予定\nAA,2026-06-01,1,14:30")
    kiosk = await office.kiosk()
    assert await states() == [("0001", "expected"), ("0002", "not_expected")]
    office.move_to("14:39")
    assert (await states())[0] == ("0001", "expected")
    office.move_to("14:40")
    assert (await states())[0] == ("0001", "late")
    for clock, state in (("14:40", "inside"), ("16:00", "left"), ("16:05", "unsure")):
        office.tap(kiosk, HANA, clock)
        await kiosk.sync()
        assert (await states())[0] == ("0001", state)


async def test_unknown_cards_and_refused_events_leave_the_list_when_dealt_with(office):
    async def listed():
        return [(i["kind"], i["reads"]) for i in (await office.get("/v1/review"))["items"]["items"]]

    kiosk = await office.kiosk()
    for card, clock in ((STRAY, "15:00"), (STRAY, "17:00"), (MIO, "17:01")):
        office.tap(kiosk, card, clock)
    await kiosk.sync()
    await send(office, kiosk, "push", push_of(b'{"kind": "new"}'))
    assert await listed() == [("unknown_card", 2), ("unknown_card", 1), ("refused_event", None)]
    await office.call(
        "POST", f"/v1/people/{(await office.person('0001'))['id']}/cards", {"card": STRAY}
    )
    for item in (await office.get("/v1/review"))["items"]["items"]:
        dismissal = {name: item[name] for name in ("kind", "facility", "day", "key")}
        await office.call("POST", "/v1/review/dismissals", dismissal | {"reason": "見学"})
    assert await listed() == [] and await office.stays() == [("0001", "15:00", "17:00", "")]
    office.tap(kiosk, MIO, "18:00")
    await kiosk.sync()
    assert await listed() == [("unknown_card", 2)]
