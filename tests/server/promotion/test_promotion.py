import pytest

from tests.support.club import HANA, SORA

YEAR = "/v1/school-years/2027/promotion"
FEBRUARY, APRIL = 254, 304  # days from the harness's Monday to 10 February and 1 April


@pytest.fixture
async def office(office):
    rows = (
        "AA,0001,髙木 花,2026-04-01,6\nAA,0002,髙木 空,2026-04-01,2\nAB,0004,準備 済,2026-04-01,3"
    )
    await office.load(
        "children", f"施設コード,児童番号,氏名,入所日,学年\n{rows}", from_="2026-04-01"
    )
    office.move_to("13:00", FEBRUARY)
    await office.change("0004", grade=4, from_="2027-04-01")
    await office.load(
        "children", "施設コード,児童番号,氏名,入所日,学年\nAA,0005,新 一,2027-04-01,1"
    )
    return office


async def grades(office, day):
    return {
        child["number"]: child["grade"] for child in await office.items("/v1/children", day=day)
    }


async def test_april_is_prepared_in_february_and_nothing_before_it_changes(office):
    before = await grades(office, "2027-03-31")
    preview = await office.get(YEAR)
    assert [preview[name] for name in ("promoted", "leaving", "without_grade", "done")] == [
        1,
        1,
        1,
        0,
    ]
    moves = {move["number"]: move["next_grade"] for move in preview["moves"]["items"]}
    assert moves == {"0001": None, "0002": 3, "0003": None}
    assert await office.call("POST", YEAR, {}) == {"promoted": 1, "leaving": 1, "left_alone": 0}
    assert await office.call("POST", YEAR, {}) == {"promoted": 0, "leaving": 0, "left_alone": 0}
    assert await grades(office, "2027-03-31") == before
    assert await grades(office, "2027-04-01") == {"0002": 3, "0003": None, "0004": 4, "0005": 1}
    await office.get("/v1/school-years/2026/promotion", expect="bad_year")


async def test_a_leaver_is_billed_and_reported_in_april_while_a_newcomer_has_their_card(office):
    await office.call("POST", YEAR, {})
    await office.change("0005", cards=[HANA], plan="ゆうやけ")
    kiosk = await office.kiosk()
    for day in (APRIL - 1, APRIL):
        office.tap(kiosk, HANA, "15:00", day)
        office.tap(kiosk, HANA, "17:30", day)
    await kiosk.sync()
    assert await office.export("attendance", "児童番号", "日付") == [
        ("0001", "2027-03-31"),
        ("0005", "2027-04-01"),
    ]
    await office.bill("2027-03")
    assert ("0001", "延長料") in await office.export("charges", "児童番号", "項目", month="2027-03")
    assert ("0001", "6", "1") in await office.export(
        "register", "児童番号", "学年", "出席日数", month="2027-03"
    )
    assert [child["number"] for child in await office.items("/v1/children", status="left")] == [
        "0001"
    ]


async def test_an_undo_takes_back_the_promotion_and_nothing_entered_since(office):
    before = await office.export("children", month="2027-04")
    await office.call("POST", YEAR, {})
    await office.call("DELETE", YEAR)
    assert await office.export("children", month="2027-04") == before

    await office.call("POST", YEAR, {})
    await office.change("0002", plan="ほしぞら", from_="2027-04-01")
    await office.change("0005", cards=[HANA])
    assert await office.call("DELETE", YEAR) == {"promoted": 1, "leaving": 1, "left_alone": 0}
    april = await office.export(
        "children", "児童番号", "学年", "料金プラン", "カードID", month="2027-04"
    )
    assert april[:2] == [("0001", "6", "ゆうやけ", ""), ("0002", "2", "ほしぞら", SORA)]
    assert (await office.person("0001"))["cards"] == [HANA]

    await office.call("POST", YEAR, {})
    await office.change("0002", grade=5, from_="2027-04-01")
    assert (await office.call("DELETE", YEAR))["left_alone"] == 1
    assert (await grades(office, "2027-04-01"))["0002"] == 5


async def test_one_club_at_a_time_with_its_own_last_grade(office):
    assert (await office.call("POST", YEAR, {"facility": "AB", "last_grade": 2}))["leaving"] == 0
    assert (await office.call("POST", YEAR, {"facility": "AA", "last_grade": 2}))["leaving"] == 2


async def test_an_exemption_ends_on_its_day_and_is_listed_until_it_is_renewed(office):
    async def expiring():
        return [
            (each["number"], each["ends"]) for each in await office.items("/v1/expiring-exemptions")
        ]

    for number in ("0001", "0002"):
        await office.change(number, exemption="ひとり親", exemption_ends="2027-03-31")
    assert await expiring() == [("0001", "2027-03-31"), ("0002", "2027-03-31")]
    assert [each["message"][:4] for each in (await office.bill("2027-03"))["held"]][:2] == [
        "0001",
        "0002",
    ]
    assert not {"0001", "0002"} & {
        each["message"][:4] for each in (await office.bill("2027-04"))["held"]
    }
    await office.call("POST", YEAR, {})
    assert await expiring() == [("0002", "2027-03-31")]  # the other leaves anyway
    renewed = await office.change("0002", exemption="非課税", from_="2027-04-01")
    assert (renewed["exemption_ends"], await expiring()) == (None, [])
    await office.change("0003", exemption_ends="2027-03-31", expect="bad_values")


async def test_an_undo_never_lowers_a_grade_that_was_corrected_meanwhile(office):
    await office.call("POST", YEAR, {})
    await office.change("0002", grade=3)
    assert (await office.call("DELETE", YEAR))["left_alone"] == 1
    assert (await grades(office, "2027-04-01"))["0002"] == 3


async def test_a_late_promotion_does_not_end_a_child_who_has_come_since(office):
    kiosk = await office.kiosk()
    office.tap(kiosk, HANA, "15:00", APRIL + 1)
    await kiosk.sync()
    assert await office.call("POST", YEAR, {}) == {"promoted": 1, "leaving": 0, "left_alone": 1}
    assert len(await office.stays()) == 1
    office.move_to("09:00", APRIL + 30)
    await office.get(YEAR, expect="bad_year")


async def test_ending_one_exemption_leaves_the_next_alone_and_a_lapsed_one_stays_listed(office):
    await office.change("0002", exemption="非課税")
    await office.change("0002", exemption="生活保護", from_="2027-04-01")
    await office.change("0002", exemption_ends="2027-02-28")
    history = await office.items(f"/v1/people/{(await office.person('0002'))['id']}/history")
    assert [each["values"].get("exemption") for each in history] == [
        None,
        "非課税",
        None,
        "生活保護",
    ]
    await office.change("0003", exemption="非課税", exemption_ends="2027-02-28")
    office.move_to("09:00", APRIL)
    assert [each["number"] for each in await office.items("/v1/expiring-exemptions")] == ["0003"]
