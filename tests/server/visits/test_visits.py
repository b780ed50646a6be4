from tests.support.club import HANA, MIO, SORA, TEACHER


async def arrange(office, host, starts, *, expect=None, **more):
    visit = {"host": host, "starts": starts, "reason": "行事"} | more
    return await office.call("POST", "/v1/visits", visit, expect=expect)


async def states(office, facility):
    children = (await office.get(f"/v1/facilities/{facility}/today"))["children"]
    return {c["number"]: (c["state"], c["home"], c["host"]) for c in children}


async def test_a_visitor_is_known_at_the_host_on_those_days_only_and_pays_at_home(office):
    own_fees = (await office.api.get("/v1/templates/plan?name=yokohama")).text.replace("400", "999")
    await office.load("plan", own_fees, facility="AB")
    await arrange(office, "AB", "2026-06-02", children=["1"], staff=["S1"])
    host = await office.kiosk("AB")
    assert office.tap(host, HANA, "15:00").member is None
    assert office.tap(host, HANA, "15:00", 1).member.name == "髙木 花"
    assert (
        office.tap(host, TEACHER, "15:01", 1).member
        and not office.tap(host, SORA, "15:02", 1).member
    )
    await host.sync()
    assert (await states(office, "AB"))["0001"] == ("inside", "AA", None)
    assert (await states(office, "AA"))["0001"] == ("elsewhere", None, "AB")
    office.tap(host, HANA, "17:30", 1)
    assert office.tap(host, HANA, "15:00", 2).member is None
    await host.sync()

    await office.bill()
    charges = await office.export("charges", "施設コード", "児童番号", "項目", "金額")
    assert [row for row in charges if row[2] == "延長料"] == [("AA", "0001", "延長料", "400")]
    for facility in ("AA", "AB"):
        grid = await office.get(f"/v1/facilities/{facility}/attendance", month="2026-06")
        row = next(row for row in grid["people"]["items"] if row["number"] == "0001")
        assert ([s["facility"] for s in row["stays"]], sum(grid["present"])) == (
            ["AB"],
            facility == "AB",
        )


async def test_a_merger_covers_whoever_is_at_the_club_then_even_if_arranged_afterwards(office):
    host = await office.kiosk()
    assert office.tap(host, MIO, "15:00").member is None
    await host.sync()
    await arrange(office, "AA", "2026-06-01", ends="2026-06-06", clubs=["AB"])
    assert await office.export("attendance", "施設コード", "児童番号") == [("AA", "0003")]
    assert not (await office.get("/v1/review"))["counts"]["unknown_card"]
    new = {
        "facility": "AB",
        "number": "9",
        "name": "新 人",
        "starts": "2026-06-01",
        "cards": ["0A0B0C0D"],
    }
    await office.call("POST", "/v1/children", new)
    await host.sync()
    assert office.tap(host, "0A0B0C0D", "15:10").member.name == "新 人"


async def test_ending_a_visit_keeps_the_days_that_were_used(office):
    (begun,) = await arrange(office, "AA", "2026-06-01", ends="2026-06-30", children=["0003"])
    (unused,) = await arrange(office, "AB", "2026-06-01", clubs=["AA"])
    host = await office.kiosk()
    office.tap(host, MIO, "15:00")
    await host.sync()
    for visit in (begun, unused):
        await office.call("DELETE", f"/v1/visits/{visit['id']}")
    await host.sync()
    assert [visit["ends"] for visit in await office.items("/v1/visits")] == ["2026-06-01"]
    assert len(await office.stays()) == 1 and office.tap(host, MIO, "15:00", 1).member is None


async def test_a_visit_that_makes_no_sense_is_refused(office):
    await arrange(office, "AA", "2026-06-01", expect="bad_request")
    await arrange(office, "AA", "2026-06-01", clubs=["AA"], expect="bad_request")
    await arrange(office, "AA", "2026-06-01", children=["0001"], expect="not_found")
    await arrange(office, "AA", "2026-06-02", ends="2026-06-01", clubs=["AB"], expect="bad_date")


async def test_the_home_club_says_elsewhere_only_of_a_child_who_is_surely_there(office):
    async def both():
        for kiosk in (home, host):
            await kiosk.sync()
        return [(await states(office, code))["0001"][0] for code in ("AA", "AB")]

    await arrange(office, "AB", "2026-06-01", ends="2026-06-02", clubs=["AA"])
    home, host = await office.kiosk(), await office.kiosk("AB")
    assert await both() == ["away", "expected"]
    for kiosk, clock, day, expected in (
        (host, "15:00", 0, ["elsewhere", "inside"]),
        (host, "15:05", 0, ["unsure", "unsure"]),
        (home, "14:00", 1, ["inside", "elsewhere"]),
        (host, "15:00", 1, ["unsure", "unsure"]),
    ):
        office.tap(kiosk, HANA, clock, day)
        assert await both() == expected
    office.move_to("16:10", 1)
    await home.sync()
    assert not (await office.get("/v1/facilities/AA/today"))["complete"]  # the host's is silent


async def test_a_host_enters_times_only_for_the_visits_days_and_never_over_the_home_clubs(office):
    await arrange(office, "AB", "2026-06-01", children=["0001"])
    office.move_to("19:00", 1)
    host = await office.account("manager", postings=[{"facility": "AB", "role": "manager"}])
    rows = "施設コード,児童番号,日付,入室時刻,退室時刻\n{},0001,2026-06-0{},{},17:00"
    path = f"/v1/facilities/AB/attendance/2026-06-0{{}}/{(await office.person('0001'))['id']}"
    await office.get(path.format(2), by=host, expect="not_found")
    assert (
        await host.post("/v1/imports/attendance", content=rows.format("AB", 2, "15:00"))
    ).is_error
    await office.load("attendance", rows.format("AA", 1, "15:00"))
    assert (
        "ほかの施設での記録"
        in (await office.faults("attendance", rows.format("AB", 1, "16:00")))[0][2]
    )
    change = {"version": (await office.get(path.format(1), by=host))["version"], "reason": "確認"}
    for start, code in (("16:30", "bad_time"), ("17:10", None)):
        stays = {"stays": [{"start": start, "end": "18:00"}]}
        await office.call("PUT", path.format(1), change | stays, by=host, expect=code)
