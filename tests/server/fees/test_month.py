"""The engine on a real roster, calendar and log."""

from common.calendar import Month
from common.english import english
from common.words import translations
from server.fees.month import bills_ahead, price_month, yearly_items
from tests.server.fees.pricing import by_item, example, schedule
from tests.support.club import HANA

STAYS = "施設コード,児童番号,日付,入室時刻,退室時刻,昼食\n"


async def priced(office, month="2026-06", first="2026-04", tenant=None, **options):
    def price(tx, tenant):
        start = Month.parse(first)
        return list(price_month(tx, tenant, Month.parse(month), first_month=start, **options))

    return {
        each.number: each for each in await office.database.study(price, tenant or office.tenant)
    }


async def totals(office, *args, **options):
    found = await priced(office, *args, **options)
    return {n: each.held or sum(line.yen for line in each.lines) for n, each in found.items()}


async def test_siblings_stays_and_meals_count_across_clubs_and_unsure_times_do_not(office):
    await office.load("plan", example("per-day"))
    await office.load(
        "children",
        "施設コード,児童番号,氏名,世帯番号,入所日,退所日,料金プラン,学年\n"
        "AA,0001,髙木 花,H1,2026-04-01,,日額,1\n"
        "AA,0002,髙木 空,H1,2026-04-01,2026-05-31,日額,2\n"
        "AB,0003,𠮷川 澪,H1,2026-04-01,,日額,3\n"
        "AB,0004,森 葵,01,2026-04-01,,,3\n"
        "AB,0005,林 樹,1,2026-04-01,,日額,1",
        from_="2026-04-01",
    )
    kiosk = await office.kiosk()
    # No departure; a first tap at closing; a short stay.
    for clock, day in (("15:00", 0), ("18:40", 1), ("17:55", 2), ("18:05", 2)):
        office.tap(kiosk, HANA, clock, day)
    await kiosk.sync()
    office.move_to("13:00", 40)
    rows = [
        "AA,0001,2026-06-04,14:30,18:10,",
        "AB,0001,2026-06-04,18:20,18:30:59,",
        "AB,0001,2026-06-06,07:59:59,16:00,あり",
        "AA,0002,2026-06-08,14:30,19:10,",
    ]
    await office.load("attendance", STAYS + "\n".join(rows))

    everyone = await priced(office)
    hana, sora = everyone["0001"], everyone["0002"]
    assert by_item(hana.lines) == {
        "月会費": 1000,
        "利用料（放課後）": 600,
        "利用料（1日）": 400,
        "昼食代": 350,
        "早朝料金": 50,
        "延長料金": 50,
        "きょうだい割引": -170,
    }
    assert {line.facility_id for line in hana.lines} == set(hana.facility_ids) == {1}
    assert hana.remarks == [
        "2026-06-01 退室の記録がない（入室は数え、退室時刻には料金をかけていません）",
        "2026-06-02 最初のタッチが閉所間際、退室の記録がない（料金はかけていません）",
        "2026-06-03 入ってすぐのタッチ（入室は数え、退室時刻には料金をかけていません）",
    ]
    assert (sora.enrolled, sora.household, sora.lines) == (False, "H1", ())
    assert sora.remarks == ["2026-06-08 在籍期間の外の利用（料金はかけていません）"]
    assert everyone["0004"].held == "2026-06-01 の料金プランが名簿にありません"

    for number, child in everyone.items():
        assert await priced(office, people=[child.person, "staff:S1"]) == {number: child}
    assert await priced(office, people=[f"child:{n:04}" for n in range(20)]) == everyone
    assert await priced(office, people=[]) == {}
    assert await priced(office, tenant=office.tenant.at(1)) == {"0001": hana}
    assert (await priced(office, "2026-03")) == {}
    token = translations.set(english())
    assert await priced(office) == everyone
    translations.reset(token)


async def test_seasons_span_months_and_schedules_have_dates_and_places(office):
    plans = '["ゆうやけ", "わくわく", "ほしぞら"]'
    daily = 'daily; item = "日額"; yen = 800'
    cap = 'cap; item = "上限"; on = ["日額"]; per = "season"; yen = 2000'
    await office.load("plan", schedule(daily, cap, plans=plans))
    await office.load(
        "calendar",
        "施設コード,開始日,終了日,区分\n"
        "AA,2026-07-21,2026-08-12,長期休暇\nAA,2026-08-17,2026-09-02,長期休暇",
    )
    office.move_to("13:00", 100)
    days = ["07-17", "07-21", "08-01", "08-17", "09-01", "09-03"]
    rows = [f"AA,{child},2026-{day},10:00,16:00," for day in days for child in ("0001", "0002")]
    await office.load("attendance", STAYS + "\n".join(rows))
    months = ("2026-07", "2026-08", "2026-09")
    assert [(await totals(office, month))["0001"] for month in months] == [1600, 1200, 800]
    assert await totals(office, "2026-08", people=["child:0002"]) == {"0002": 1200}
    assert (await totals(office, "2026-08", first="2026-08"))["0001"] == 1600
    await office.change("0002", exemption="不明", exemption_ends="2026-07-31", from_="2026-07-01")
    assert "2026-07 の料金が決まっていません" in (await totals(office, "2026-08"))["0002"]

    monthly, yearly = 'monthly; item = "月額"; yen = 3000', 'yearly; item = "保険料"; yen = 700'
    own = schedule(monthly, yearly, head="bill_ahead = true", plans=plans, starts="2026-10-01")
    await office.load("plan", own, facility="AB")
    await office.load("plan", example("yokohama").replace("2025-04-01", "2026-11-01"))
    assert await totals(office, "2026-10") == {"0001": 0, "0002": 0, "0003": 3700}
    assert await totals(office, "2026-11") == {"0001": 2000, "0002": 0, "0003": 3000}
    assert await totals(office, "2026-10", ahead_only=True) == {"0001": 0, "0002": 0, "0003": 3000}
    ahead = [
        await office.database.read(bills_ahead, office.tenant, Month.parse(month))
        for month in ("2026-09", "2026-10")
    ]
    assert ahead == [False, True]
    assert await office.database.read(yearly_items, office.tenant) == {"保険料"}
