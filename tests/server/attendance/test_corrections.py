import random

import pytest

from tests.support.club import HANA, SORA, TEACHER


async def day_of(office, number, day="2026-06-01"):
    return f"/v1/facilities/AA/attendance/{day}/{(await office.person(number))['id']}"


async def correct(office, path, *stays, expect=None, by=None, **more):
    given = [dict(zip(("start", "end"), stay, strict=True)) for stay in stays]
    change = {
        "version": (await office.get(path))["version"],
        "reason": "保護者に確認",
        "stays": given,
    }
    day = await office.call("PUT", path, change | more, expect=expect, by=by)
    return expect or [(stay["start"], stay["end"], stay["review"]) for stay in day["stays"]]


async def tapped(office, card, *clocks):
    kiosk = await office.kiosk()
    for clock in clocks:
        office.tap(kiosk, card, clock)
    await kiosk.sync()
    office.move_to("09:00", 1)
    return kiosk


async def test_a_missing_tap_is_entered_with_who_and_why_and_the_read_stays(office):
    await tapped(office, HANA, "15:00:40")
    path = await day_of(office, "0001")
    await correct(office, path, ("15:00", "17:30"), reason=" ", expect="bad_request")
    assert await correct(office, path, ("15:00", "17:30")) == [("15:00", "17:30", "")]
    facts = (await office.get(path))["facts"]
    assert [(f["kind"], f["counts"], f["by"], f["reason"]) for f in facts] == [
        ("read", True, None, None),
        ("entry", True, office.admin.login, "保護者に確認"),
    ]
    (entry,) = await office.log(action="attendance.corrected")
    assert (entry["before"], entry["after"]) == (
        {"2026-06-01": ["15:00〜"]},
        {"2026-06-01": ["15:00〜17:30"]},
    )
    assert await correct(office, path) == [] and len(await office.export("punches")) == 1


async def test_a_tap_that_arrives_meanwhile_makes_the_edit_stale(office):
    kiosk, path = await office.kiosk(), await day_of(office, "0001")
    seen = (await office.get(path))["version"]
    office.tap(kiosk, HANA, "15:00")
    await kiosk.sync()
    await correct(office, path, ("14:00", None), version=seen, expect="stale")


async def test_impossible_times_are_refused(office):
    office.move_to("18:00")
    path = await day_of(office, "0001")
    for stays in (
        [("17:00", "15:00")],
        [("15:00", "18:01")],
        [("15:00", "17:00"), ("16:00", None)],
        [("25:00", None)],
        [("02:40", "17:00")],
    ):
        await correct(office, path, *stays, expect="bad_time")


async def test_a_stay_at_another_club_is_in_the_way_however_it_came_to_be_there(office):
    times = "施設コード,児童番号,日付,入室時刻,退室時刻\n{},{},2026-06-01,{},17:00"
    visit = {"host": "AB", "starts": "2026-06-01", "children": ["0002"], "reason": "行事"}
    await office.call("POST", "/v1/visits", visit)
    host = await office.kiosk("AB")
    office.tap(host, SORA, "15:00")
    office.tap(host, SORA, "17:00")
    await host.sync()
    await office.load("attendance", times.format("AB", "0001", "15:00"))  # where she never was
    await office.load("attendance", times.format("AB", "0003", "15:00"))
    await office.change("0003", facility="AA", from_="2026-04-01")  # as if she had never been
    for number in ("0001", "0002", "0003"):
        path = await day_of(office, number)
        await correct(office, path, ("14:00", "15:30"), expect="bad_time")
        ((*_, fault),) = await office.faults("attendance", times.format("AA", number, "16:00"))
        assert "ほかの施設での記録" in fault
        assert await correct(office, path, ("14:00", "14:30")) == [("14:00", "14:30", "")]


async def test_a_shift_may_end_after_midnight_but_only_a_manager_sees_it(office):
    await tapped(office, TEACHER, "17:00")
    path = await day_of(office, "S1")
    colleague = await office.account("staff", staff_number="S1")
    await office.get(path, by=colleague, expect="forbidden")
    await correct(office, path, ("17:00", "23:00"), by=colleague, expect="forbidden")
    assert await correct(office, path, ("17:00", "23:30"), ("00:30", "06:00")) == [
        ("17:00", "23:30", ""),
        ("00:30", "06:00", ""),
    ]


@pytest.mark.parametrize("engine", [None], ids=["sqlite"])
@pytest.mark.parametrize("seed", range(8))
async def test_whatever_was_tapped_the_day_becomes_exactly_what_was_given(office, seed):
    chance = random.Random(seed)

    def clocks(count):
        return [
            f"{15 + m // 60}:{m % 60:02}" for m in sorted(chance.sample(range(0, 150, 5), count))
        ]

    kiosk, path = (
        await tapped(office, HANA, *clocks(chance.randint(1, 6))),
        await day_of(office, "0001"),
    )
    for _ in range(4):
        times = clocks(2 * chance.randint(0, 3))
        stays = list(zip(times[::2], times[1::2], strict=True))
        assert await correct(office, path, *stays) == [(*stay, "") for stay in stays]
    await kiosk.sync()
    await office.call("POST", "/v1/audit/verification")
