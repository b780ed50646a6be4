"""Whatever changes after invoicing, the invoices come to what the facts now cost."""

import random
from collections import Counter

import pytest

from common.calendar import Month
from common.events import MealKind
from kiosk.club import notes
from kiosk.club.clerk import sign_in
from server.fees.month import price_month
from tests.server.billing.books import AUGUST, JULY, JUNE, Books
from tests.support.club import MONDAY

SCHEDULE = """
name = "見本"
source = "規程"
starts = 2026-04-01
plans = ["ゆうやけ", "わくわく", "ほしぞら"]
exemptions = ["非課税"]
bill_ahead = true
[[fee]]
kind = "monthly"
item = "月額"
yen = 3000
part_month = "days"
[[fee]]
kind = "yearly"
item = "保険料"
yen = 700
[[fee]]
kind = "daily"
item = "休みの日"
yen = 800
days = ["長期休暇"]
[[fee]]
kind = "extension"
item = "延長"
yen = 400
after = "17:00"
plans = ["ゆうやけ"]
[[fee]]
kind = "meal"
item = "おやつ"
yen = 100
meal = "おやつ"
[[cap]]
item = "上限"
on = ["休みの日"]
yen = 2000
per = "season"
[[discount]]
item = "きょうだい"
on = ["月額"]
from_child = 2
percent = 50
[[town]]
item = "市の負担"
on = ["月額"]
exemptions = ["非課税"]
yen = 1000
"""


@pytest.fixture
def engine():
    return None


async def test_fees_ahead_yearly_fees_paid_before_and_the_towns_share(office, books):
    await office.load("plan", SCHEDULE)
    paid = "児童番号,支払済みの年額料金\n0001,保険料\n0002,保険料"
    assert "開始月" in (await office.try_import("balances", paid)).text
    settings = await office.get("/v1/billing/settings") | {"first_month": JUNE}
    await office.call("PUT", "/v1/billing/settings", settings)
    assert (await office.load("balances", paid))["added"] == 2
    await books.close()
    assert await books.lines("H2", JUNE) == [
        *((JUNE, "月額", 3000), (JUNE, "保険料", 700), (JULY, "月額", 3000))
    ]
    assert (await books.totals(JUNE))["H1"] == 9000

    await office.change("0003", exemption="非課税", from_="2026-06-01")
    await office.change("0001", ends="2026-06-30")
    await books.attend("0003", JULY, "18:00", facility="AB")
    await books.close(JULY)
    assert sorted(await books.lines("H2", JULY)) == [
        *((JUNE, "市の負担", -1000), (JULY, "市の負担", -1000)),
        *((AUGUST, "市の負担", -1000), (AUGUST, "月額", 3000)),
    ]
    assert (await books.totals(JULY))["H1"] == 3000 - 1500
    assert await office.export("town-share", "項目", "自治体の負担額", month=JUNE) == [
        *(("市の負担", "1000"), ("合計", "1000"))
    ]
    journal = await office.export("bookkeeping", "借方勘定科目", "金額")
    assert ("未収入金", "3000") in journal


async def test_fees_billed_ahead_follow_their_month_and_survive_a_cancellation(office, books):
    await office.load("plan", SCHEDULE)
    await books.close()
    await books.post("ledger/payers", household="H2", month=JULY, name="母")
    await books.close(JULY)
    await office.change("0003", exemption="非課税", from_="2026-07-01")
    await books.post("billing/cancellations", invoice=1, reason="宛名")
    assert (await books.close())["H1"] == 2 * (4500 + 700)
    await books.close(AUGUST)
    payers = (await office.get("/v1/ledger", household="H2"))["payers"]
    assert [payer["balance_yen"] for payer in payers] == [3700, 3 * 2000]
    await books.post("billing/cancellations", invoice=2, reason="宛名")
    await books.close()
    assert (await office.get("/v1/ledger", household="H2"))["payers"][0]["balance_yen"] == 3700


async def test_a_change_of_payer_that_is_taken_back_loses_no_fee(office):
    await office.load("plan", SCHEDULE)
    office.move_to("13:00", 40)
    await (await office.kiosk("AB")).sync()
    await (books := Books(office)).close()
    await books.post("ledger/payers", household="H2", month=JULY, name="母")
    assert (await books.close(JULY))["H2"] == -3000
    await office.call("DELETE", "/v1/ledger/payers", household="H2", month=JULY)
    await office.call("DELETE", "/v1/kiosks/1")
    await office.bill(JULY)
    await books.close(AUGUST)
    assert (JULY, "月額", 3000) in await books.lines("H2", AUGUST)


async def test_a_move_or_a_return_leaves_the_invoiced_months_alone(office, books):
    heading = "施設コード,児童番号,氏名,入所日,退所日\n"
    await office.change("0001", ends="2026-06-30")
    for month in (JUNE, JULY):
        await books.close(month)
    move = heading + "AA,0003,𠮷川 澪,2026-08-16,"
    assert "適用開始日を 2026-08-16" in (await office.faults("children", move))[0][2]
    back = heading + "AA,0001,髙木 花,2026-04-01,"
    assert "戻ってきた" in (await office.faults("children", back, from_="2026-10-01"))[0][2]
    (notice,) = (await office.load("children", back, dry_run=True))["notices"]
    assert notice.endswith("在籍は 2026-07-01 にさかのぼって変わり、料金も精算します")
    heading = heading.strip() + ",料金プラン\nAA,0001,髙木 花,"
    await office.load("children", heading + "2026-08-01,,ほしぞら")
    old_row = await office.load("children", heading + "2026-04-01,2026-06-30,ゆうやけ")
    assert old_row["unchanged"] == 1
    assert await books.close(AUGUST) == {"H1": 5500, "H2": 5500}


async def test_a_change_reaches_siblings_the_calendars_days_and_the_rest_of_a_season(office, books):
    async def adjustments():
        await office.bill("2026-09")
        rows = await office.export("charges", "児童番号", "利用月", "項目", "精算", "状態")
        return {row[:3] for row in rows if row[3:] == ("あり", "下書き")}

    await office.load("plan", SCHEDULE)
    holiday = "施設コード,開始日,終了日,区分\nAB,2026-07-01,2026-08-31,長期休暇"
    await office.load("calendar", holiday)
    await books.attend("0003", AUGUST, *["16:00"] * 3, facility="AB")
    await books.attend("0001", JULY, "16:00")
    for month in (JULY, AUGUST):
        await books.close(month)
    assert await adjustments() == set()

    await books.attend("0003", JULY, *["16:00"] * 3, facility="AB")
    assert ("0003", AUGUST, "上限") in await adjustments()
    await office.load("calendar", holiday.replace("AB", "AA"))
    assert ("0001", JULY, "休みの日") in await adjustments()
    await office.change("0001", household="H7", from_="2026-08-01")
    assert ("0002", AUGUST, "きょうだい") in await adjustments()


async def test_a_meal_noted_at_a_kiosk_that_syncs_late(office):
    await office.load("plan", SCHEDULE)
    pin = await office.call("POST", f"/v1/staff/{(await office.person('S1'))['id']}/pin")
    kiosk = await office.kiosk()
    clerk = await sign_in(kiosk, "staff:S1", pin["pin"])
    notes.serve(clerk, MONDAY, MealKind.SNACK, {"child:0001": True})
    books = Books(office)
    await office.bill()
    await books.post("billing/overrides", month=JUNE, reason="故障")
    await books.issue()
    assert (await office.bill(JULY))["adjustments"] == 0
    await kiosk.sync()
    await books.close(JULY)
    assert (JUNE, "おやつ", 100) in await books.lines("H1", JULY)


@pytest.mark.parametrize("seed", range(2))
async def test_any_order_of_changes_runs_and_cancellations(office, books, seed):
    chance, months = random.Random(seed), [JUNE, JULY, AUGUST]
    await office.load("plan", SCHEDULE)
    await books.close()

    async def cancel():
        if standing := await books.invoices(status="invoiced"):
            await books.post(
                "billing/cancellations", invoice=chance.choice(standing)["number"], reason="誤"
            )

    for step in range(14):
        child, month = chance.choice(["0001", "0002", "0003"]), chance.choice(months)
        start, leaving = f"{month}-{chance.choice(['01', '16'])}", chance.choice(["16:00", "18:00"])
        calendar = f"施設コード,開始日,終了日,区分\nAA,{month}-01,{month}-{step + 10},長期休暇"
        extra = f"児童番号,利用月,項目,金額\n{child},{month},教材,{step % 3 * 100}"
        for change in chance.sample(
            [
                (books.attend, (child, month, *[leaving] * 3), {}),
                (office.change, (child,), {"exemption": "非課税", "from_": start}),
                (office.change, (child,), {"household": f"H{step % 3 + 1}", "from_": start}),
                (office.change, (child,), {"birth_order": step % 3 + 1, "from_": start}),
                (office.load, ("calendar", calendar), {}),
                (office.load, ("extras", extra), {}),
                (office.load, ("plan", SCHEDULE.replace("400", str(400 + step))), {}),
                (office.bill, (month,), {}),
                (books.close, (month,), {}),
                (cancel, (), {}),
            ],
            2,
        ):
            await change[0](*change[1], **change[2])
    for month in (*months, "2026-09"):
        await books.close(month)

    def right(tx, tenant):
        sums, first = Counter(), Month.parse(JUNE)
        for month in map(Month.parse, months):
            for child in price_month(tx, tenant, month, first_month=first):
                sums[child.person, str(month)] += sum(line.yen for line in child.lines)
        return sums

    due = await office.database.study(right, office.tenant)
    due.update(
        {(p, m): yen for p, m, yen in await office.sql("SELECT person, month, yen FROM extra")}
    )
    billed = await office.sql(
        "SELECT person, charge.month, sum(yen) FROM charge JOIN invoice ON id = invoice_id "
        "WHERE number IS NOT NULL AND charge.month < '2026-09' GROUP BY 1, 2"
    )
    assert {(person, month): yen for person, month, yen in billed} == due
    await books.unpaid()
