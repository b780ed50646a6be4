import pytest

from server.app.files.service import template
from tests.support.club import HANA

YOKOHAMA = template("plan", "yokohama").decode()


async def attend(office, child, month, *leaving):
    office.move_to("13:00", 100)
    rows = [f"AA,{child},{month}-{day:02},14:30,{clock}" for day, clock in enumerate(leaving, 1)]
    await office.load(
        "attendance", "\n".join(["施設コード,児童番号,日付,入室時刻,退室時刻", *rows])
    )


async def change(office, heading, value, **options):
    file = f"施設コード,児童番号,氏名,入所日,{heading}\nAA,0001,髙木 花,2026-04-01,{value}"
    await office.load("children", file, **options)


async def fees(office, child="0001", month="2026-06"):
    await office.bill(month)
    rows = await office.export("charges", "児童番号", "項目", "金額", month=month)
    return {item: int(yen) for number, item, yen in rows if number == child}


async def test_the_worked_cases_of_yokohama(office):
    for month in ("2026-06", "2026-08"):
        await attend(office, "0001", month, "17:01", "17:00:59", "18:00", "19:00")
    await attend(office, "0002", "2026-06", "16:01", "16:00", "19:00")
    assert await fees(office) == {"月額利用料": 2000, "延長料": 1200}
    assert sum((await fees(office, month="2026-08")).values()) == 3700
    assert await fees(office, "0002") == {"スポット利用料": 1600}
    assert sum((await fees(office, "0003", "2026-07")).values()) == 5500
    assert await office.export("drafts", "世帯番号", "請求額", month="2026-06") == [
        ("H1", "4800"),
        ("H2", "5000"),
    ]
    explained = (await office.export("charges", "根拠", month="2026-06"))[1][0]
    assert "400円 × 3回（6/1 17:01、6/3 18:00、6/4 19:00）" in explained


async def test_an_extension_is_charged_once_a_day_wherever_the_child_was(office):
    office.move_to("19:00")
    rows = ("AA,0001,2026-06-01,14:30,17:10", "AB,0001,2026-06-01,17:30,18:30")
    await office.load(
        "attendance", "\n".join(["施設コード,児童番号,日付,入室時刻,退室時刻", *rows])
    )
    assert (await fees(office))["延長料"] == 400


async def test_an_unsure_or_missing_departure_is_listed_and_not_charged(office):
    kiosk = await office.kiosk()
    for clock, day in (("15:00", 0), ("18:10", 1), ("18:40", 1), ("17:05", 2), ("17:10", 2)):
        office.tap(kiosk, HANA, clock, day)
    await kiosk.sync()
    assert await fees(office) == {"月額利用料": 2000}
    listed = [remark["message"][:10] for remark in (await office.bill())["to_review"]]
    assert listed == ["2026-06-01", "2026-06-02", "2026-06-03"]


async def test_a_rerun_replaces_the_drafts(office):
    await attend(office, "0001", "2026-06", "17:30")
    assert await office.bill() == await office.bill()
    await attend(office, "0001", "2026-06", "17:00")
    assert await fees(office) == {"月額利用料": 2000}


@pytest.mark.parametrize(
    ("heading", "value", "cause"),
    [
        ("料金プラン", "", "名簿にありません"),
        ("料金プラン", "通年", "通年"),
        ("減免", "非課税", "非課税"),
    ],
)
async def test_a_fee_that_cannot_be_known_holds_the_household_back(office, heading, value, cause):
    await attend(office, "0002", "2026-06", "18:00")
    await change(office, heading, value, from_="2026-06-20")
    report = await office.bill()
    assert cause in report["held"][0]["message"]
    assert (report["invoices"], report["total_yen"]) == (1, 5000)
    assert await office.export("charges", "世帯番号") == [("H2",)]
    assert [total for (total,) in await office.export("drafts", "請求額")] == ["", "5000"]
    assert (await office.bill("2026-05"))["held"] == []


async def test_only_enrolled_months_are_charged(office):
    await change(office, "退所日", "2026-06-01")
    months = [await fees(office, month=f"2026-{month:02}") for month in (3, 4, 6, 7)]
    assert [bool(each) for each in months] == [False, True, True, False]


async def test_a_plan_change_in_mid_month_follows_the_schedule(office):
    await attend(office, "0001", "2026-06", "18:00", "18:00", "18:00")
    await change(office, "料金プラン", "ほしぞら", from_="2026-06-03")
    assert await fees(office) == {"月額利用料": 2000, "延長料": 800}
    await office.load("plan", YOKOHAMA.replace('= "next_month"', '= "same_month"'))
    assert await fees(office) == {"月額利用料": 5000, "延長料": 800}


async def test_schedules_have_dates_and_a_facility_may_have_its_own(office):
    await office.load("plan", YOKOHAMA.replace("2025-04-01", "2026-09-01").replace("5000", "6000"))
    await office.load("plan", YOKOHAMA.replace("2000", "2200"), facility="AA")
    assert [(await fees(office, "0003", m))["月額利用料"] for m in ("2026-08", "2026-09")] == [
        5000,
        6000,
    ]
    assert (await fees(office, month="2026-09"))["月額利用料"] == 2200


async def test_grace_minutes(office):
    await office.load("plan", YOKOHAMA.replace("grace_minutes = 0", "grace_minutes = 5"))
    await attend(office, "0001", "2026-06", "17:05:59", "17:06")
    assert (await fees(office))["延長料"] == 400
