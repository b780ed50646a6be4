"""Rule shapes beyond the shipped examples, and what must hold for any schedule."""

import re
from collections import Counter
from datetime import date
from itertools import product

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from server.fees.lines import Category
from server.fees.plans import shipped_schedules
from server.fees.reading import parse_schedule
from tests.server.fees.pricing import (
    SCHOOL_DAYS,
    child,
    example,
    items,
    outcomes,
    schedule,
    total,
    totals,
)

MONTHLY = 'monthly; item = "月額"; yen = 6000'


def stay(first, last=None):
    return child(enrolled=[(f"2026-{first}", last and f"2026-{last}")])


def test_a_backdated_exemption_changes_the_earlier_months():
    text = schedule(
        MONTHLY,
        'discount; item = "減額"; on = ["月額"]; exemptions = ["非課税"]; price = 2000',
        'discount; item = "2人目"; on = ["月額"]; exemptions = ["非課税"]; '
        "from_child = 2; price = 1000",
        head='exemptions = ["非課税"]',
    )
    decided = {"2026-04-01": {"exemption": "非課税", "exemption_ends": date(2026, 6, 30)}}
    family = [child(grade=grade, changes=decided) for grade in (3, 1)]
    assert totals(text, child(grade=3), child(grade=1), month="2026-04") == [6000, 6000]
    assert totals(text, *family, month="2026-04") == [2000, 1000]
    assert totals(text, *family, month="2026-07") == [6000, 6000]


def test_half_months():
    text = schedule(f'{MONTHLY}; part_month = "halves"')
    spans = [("04-01", "06-15"), ("04-01", "06-16"), ("06-15",), ("06-16",), ("06-10", "06-20")]
    assert [total(text, stay(*span)) for span in spans] == [3000, 6000, 6000, 3000, 6000]


@pytest.mark.parametrize(("rounding", "yen"), [("down", 3060), ("nearest", 3060), ("up", 3070)])
def test_by_open_days(rounding, yen):
    fee = 'monthly; item = "月額"; yen = 5890; part_month = "days"'
    head = f'round_to = 10; rounding = "{rounding}"'
    text = schedule(f"{fee}; month_days = 25", head=head)
    assert total(text, stay("06-16")) == yen  # 13 open days: 3,062.8
    assert total(text, stay("06-02")) == 5890  # 25 of June's 26
    assert total(text, stay("04-01"), month="2026-05") == 5890  # a whole month of 23 open days
    own_days = total(schedule(fee, head=head), stay("06-16"))  # 13/26: 2,945
    assert own_days == (2940 if rounding == "down" else 2950)


def test_month_rates_snack_and_extension_by_the_unit():
    regular = 'monthly; item = "月額"; plans = ["通年"]'
    text = schedule(
        f"{regular}; except_months = [1, 3, 4, 7, 8, 12]; yen = 13000",
        f"{regular}; months = [1, 3, 4, 7, 12]; yen = 17000",
        f"{regular}; months = [8]; yen = 28000",
        'monthly; item = "おやつ"; plans = ["通年"]; category = "おやつ代"; yen = 2000',
        'meal; item = "おやつ"; plans = ["一時"]; meal = "おやつ"; yen = 150; tax_percent = 8',
        'extension; item = "延長"; after = "18:00"; unit_minutes = 15; yen = 150',
        plans='["通年", "一時"]',
    )
    assert [total(text, child(), month=f"2026-0{m}") for m in (6, 7, 8)] == [15000, 19000, 30000]
    left = {1: "18:00", 2: "18:01", 3: "18:15", 4: "18:16"}
    (spot,) = outcomes(text, child("一時", left=left, snack=[1, 2]))
    assert [(line.category, line.yen, line.tax_percent) for line in spot.lines] == [
        (Category.SNACK, 300, 8),
        (Category.EXTENSION, 600, 0),
    ]
    assert "15分ごとに 150円 × 4回（6/2 18:01 ×1、6/3 18:15 ×1、6/4 18:16 ×2）" in (
        spot.lines[1].explanation
    )
    assert outcomes(text, child())[0].lines[1].category is Category.SNACK


def test_grace_and_caps_by_the_day_and_the_month():
    text = schedule(
        'extension; item = "延長"; after = "18:00"; grace_minutes = 5; '
        "unit_minutes = 10; yen = 100",
        'cap; item = "月の上限"; on = ["延長"]; yen = 700',
        'cap; item = "日の上限"; on = ["延長"]; per = "day"; yen = 300',
    )
    assert total(text, child(left={1: "18:05", 2: "18:06", 3: "18:11"})) == 300
    late = child(left=dict.fromkeys((1, 2, 3), "19:00"))
    assert items(text, late) == {"延長": 1800, "日の上限": -900, "月の上限": -200}


def test_bands_that_do_not_add_up():
    text = schedule(
        'extension; item = "延長"; after = "18:00"; until = "18:30"; yen = 50',
        'extension; item = "延長"; after = "18:30"; yen = 120',
        'early; item = "早朝"; since = "7:30"; before = "8:00"; yen = 30',
        'early; item = "早朝"; before = "7:30"; yen = 70',
    )
    both = child(left={1: "18:30", 2: "18:31"}, arrived={6: "07:30", 13: "07:29"})
    assert items(text, both) == {"延長": 170, "早朝": 100}


def test_stacking_add_ons_by_registration_or_by_use():
    season = 'daily; item = "休みの加算"; once_a = "season"'
    base = (
        'monthly; item = "月額"; yen = 3000',
        f'{season}; seasons = ["夏休み"]; yen = 2000',
        f'{season}; seasons = ["冬休み", "春休み"]; yen = 1000',
    )
    text = schedule(*base, 'monthly; item = "土曜"; weekdays = "土"; yen = 1000')
    assert total(text, child(weekdays="月火")) == 3000
    assert total(text, child()) == "利用曜日が名簿にありません"
    (july,) = outcomes(text, child(weekdays="月土", came=[17, 21, 22]), month="2026-07")
    assert [(line.yen, line.days) for line in july.lines] == [(3000, ()), (1000, ()), (2000, (21,))]
    again = child(weekdays="月土", came=[25])
    assert total(text, again, month="2026-08", carried=july.season) == 4000
    assert total(text, again, month="2026-12") == 5000
    by_use = schedule(*base, 'daily; item = "土曜"; days = ["土曜"]; once_a = "month"; yen = 1000')
    assert [total(by_use, child(came=days)) for days in ([1], [6, 13])] == [3000, 4000]


def test_a_cap_per_season():
    text = schedule(
        'daily; item = "日額"; yen = 800',
        'cap; item = "夏の上限"; on = ["日額"]; per = "season"; seasons = ["夏休み"]; yen = 13000',
    )
    assert total(text, child(came=[3, 4]), month="2026-08") == 1600
    assert total(text, child(came=range(1, 21)), month="2026-08") == 13000
    (july,) = outcomes(text, child(came=[17, *range(21, 31)]), month="2026-07")
    (august,) = outcomes(text, child(came=range(1, 11)), month="2026-08", carried=july.season)
    assert [line.yen for line in (*july.lines, *august.lines)] == [8800, 8000, -3000]
    assert "前の月までに 8,000円" in august.lines[1].explanation
    assert total(text, child(came=range(1, 21)), month="2026-09", carried=august.season) == 16000


def test_discounts_stack_up_to_their_limits_and_a_siblings_price_comes_before_the_cap():
    text = schedule(
        'daily; item = "日額"; yen = 500',
        'discount; item = "減免"; on = ["日額"]; exemptions = ["非課税"]; percent = 80; yen = 2500',
        'discount; item = "2人目"; on = ["日額"]; from_child = 2; price = 400',
        'discount; item = "低学年"; on = ["日額"]; grades = [1]; exemptions = ["なし"]; '
        "percent = 10",
        'cap; item = "上限"; on = ["日額"]; yen = 5000',
        head='exemptions = ["非課税"]',
    )
    elder, days = child(grade=4), SCHOOL_DAYS[:12]
    assert totals(text, elder, child(grade=2, came=days)) == [0, 4800]
    assert totals(text, elder, child(grade=1, came=days)) == [0, 4320]
    assert totals(text, elder, child(grade=1, came=days, exemption="非課税")) == [0, 2300]
    assert (total(text, child()), total(text, child(came=[1]))) == (0, "学年が名簿にありません")


def test_a_plan_change_never_charges_both_the_month_and_its_days():
    text, days = example("kasama"), [1, 2, 22]
    joins = child("一時", came=days, changes={"2026-06-10": {"plan": "通年"}})
    assert items(text, joins) == {"一時利用料": 1500}
    same_month = text.replace("exemption_by", 'plan_change = "same_month"\nexemption_by')
    assert items(same_month, joins) == {"月額利用料": 5000}
    left = dict.fromkeys(days, "18:00")
    longer = child("ゆうやけ", left=left, changes={"2026-06-10": {"plan": "ほしぞら"}})
    assert items(example("yokohama"), longer) == {"月額利用料": 2000, "延長料": 1200}


def test_a_new_schedule_in_mid_month_prices_its_own_days_under_one_cap():
    old = example("kasama")
    texts = [old, old.replace("2025-04-01", "2026-06-15").replace("yen = 500\n", "yen = 600\n")]
    assert total(texts, child("一時", came=[12, 15])) == 1100
    assert total(texts, child("一時", came=SCHOOL_DAYS)) == 5000
    assert total(texts[1:], child()) == "2026-06-01 に使える料金表がありません"
    assert total(texts[1:], stay("06-15")) == 5000


YEARLY = schedule(
    'yearly; item = "保険料"; yen = 700',
    'yearly; item = "教材費"; plans = ["通年"]; month = 6; yen = 1000',
    plans='["通年", "一時"]',
)


def yearly_months(one, months=range(4, 17), **options):
    names = [f"{2026 + (month > 12)}-{(month - 1) % 12 + 1:02}" for month in months]
    return [
        (name, line.item)
        for name in names
        for outcome in outcomes(YEARLY, one, month=name, **options)
        for line in outcome.lines
        if line.yen
    ]


def test_a_yearly_fee_falls_once_in_each_school_year():
    april = ("2027-04", "保険料")
    assert yearly_months(child()) == [("2026-04", "保険料"), ("2026-06", "教材費"), april]
    back = child(enrolled=[("2026-05-20", "2026-05-31"), ("2027-02-01", None)])
    assert yearly_months(back) == [("2026-05", "保険料"), ("2027-02", "教材費"), april]
    moved = child("一時", changes={"2026-09-10": {"plan": "通年"}})
    assert yearly_months(moved) == [("2026-04", "保険料"), ("2026-10", "教材費"), april]


def test_a_yearly_fee_from_before_the_start_falls_on_the_first_month_unless_it_was_paid():
    start = {"first_month": "2026-09", "yearly_paid": {("child:1", 2026, "保険料")}}
    assert yearly_months(child(), range(9, 17), **start) == [
        ("2026-09", "教材費"),
        ("2027-04", "保険料"),
    ]
    paid, unpaid = outcomes(YEARLY, child(), month="2026-09", **start)[0].lines
    assert "支払い済み。" in paid.explanation and "最初の月に請求" in unpaid.explanation


def test_only_monthly_fees_and_what_reduces_them_are_billed_ahead():
    blocks = (
        'early; item = "早朝"; before = "8:30"; yen = 100',
        MONTHLY,
        'yearly; item = "保険料"; month = 6; yen = 700',
        'town; item = "支援"; on = ["早朝", "月額"]; yen = 6050',
    )
    text, early = schedule(*blocks, head="bill_ahead = true"), child(arrived={6: "08:00"})
    assert items(text, early, ahead_only=True) == {"月額": 6000, "支援": -6000}
    assert items(text, early) == {"月額": 6000, "保険料": 700, "早朝": 100, "支援": -6050}
    assert totals(schedule(*blocks), early, child(None), ahead_only=True) == [0, 0]


def test_the_order_of_siblings_is_needed_only_where_it_changes_the_households_sum():
    text = example("per-day")

    def pair(one, other):
        return totals(text, child("日額", came=[1, 2], **one), child("日額", came=[1], **other))

    first_is_elder, second_is_elder, twin = [1400, 1160], [1320, 1200], {"born": "2018-05-01"}
    assert pair(twin, twin) == first_is_elder
    assert pair(twin | {"birth_order": 2}, twin | {"birth_order": 1}) == second_is_elder
    assert pair(twin, {"grade": 3}) == second_is_elder
    assert pair({"born": "2018-04-01"}, {"grade": 2}) == first_is_elder
    assert pair({"birth_order": 3}, {"birth_order": 1}) == second_is_elder
    for unknown in (pair({}, {}), pair({"grade": 2}, twin)):
        assert all("生年月日" in held for held in unknown)
    assert totals(text, child("日額", came=[1]), child("日額", came=[2])) == [1200, 1160]
    crowd = [child(grade=grade) for grade in range(7, 0, -1)]
    assert totals(example("shimotsuke"), *crowd) == [0] * 5 + [6000] * 2
    assert "生年月日" in totals(example("shimotsuke"), *[child()] * 40)[0]


EVERYTHING = schedule(
    'monthly; item = "月額"; plans = ["通年"]; part_month = "days"; yen = 5555',
    'daily; item = "日額"; plans = ["一時"]; yen = 333',
    'yearly; item = "年額"; yen = 777',
    'extension; item = "延長"; after = "17:00"; unit_minutes = 20; tax_percent = 10; yen = 55',
    'cap; item = "上限"; on = ["月額", "日額", "延長"]; yen = 4999',
    'discount; item = "2人目"; on = ["月額", "日額"]; from_child = 2; price = 301',
    'discount; item = "半額"; on = ["月額", "日額", "延長"]; exemptions = ["ひとり親"]; '
    "percent = 50",
    'discount; item = "定額"; on = ["月額", "日額", "年額"]; exemptions = ["非課税"]; yen = 3000',
    'town; item = "支援"; on = ["月額", "日額", "延長"]; percent = 33; yen = 900',
    head='exemptions = ["ひとり親", "非課税"]; round_to = 100; rounding = "up"',
    plans='["通年", "一時"]',
)
DAYS = st.integers(1, 30)


@pytest.mark.parametrize("name", [*shipped_schedules(), "everything"])
@settings(max_examples=20)
@given(
    month=st.sampled_from(["2026-04", "2026-06", "2026-08"]),
    span=st.lists(DAYS, min_size=2, max_size=2).map(sorted) | st.just([1, 30]),
    arrived=st.dictionaries(DAYS, st.sampled_from(["07:10", "08:15", "14:00"])),
    left=st.dictionaries(DAYS, st.sampled_from(["16:00", "17:01", "19:20"])),
)
def test_each_plan_with_each_discount(name, month, span, arrived, left):
    text = EVERYTHING if name == "everything" else example(name)
    head = parse_schedule(text).head
    facts = {"arrived": arrived, "left": left, "lunch": list(left)}
    facts["enrolled"] = [tuple(f"{month}-{day:02}" for day in span)]
    for plan, band in product(head.plans, head.income_bands or [None]):
        alone = outcomes(text, child(plan, income_band=band, **facts), month=month)[0].lines
        gross = sum(line.yen for line in alone if line.yen > 0)
        for exemption in (None, *(head.exemptions or ())):
            terms = facts | {"income_band": band, "exemption": exemption}
            family = [child(plan, grade=grade, **terms) for grade in (5, 3, 1)]
            for priced in outcomes(text, *family, month=month):
                assert priced.held is None
                by_tax = Counter()
                for line in priced.lines:
                    assert type(line.yen) is int and line.explanation and line.rule in text
                    by_tax[line.tax_percent] += line.yen
                assert min(by_tax.values(), default=0) >= 0
                # Siblings and exemptions only ever take off, from the same fees.
                assert sum(line.yen for line in priced.lines if line.yen > 0) == gross
                assert by_tax.total() <= sum(line.yen for line in alone)
                assert by_tax.total() == gross - taken_by_their_words(priced.lines)


def taken_by_their_words(lines):
    """What the explanations say was taken off: each step is 「item 1,000円 → 400円」."""
    steps = [
        (int(before.replace(",", "")), int(after.replace(",", "")))
        for line in lines
        for before, after in re.findall(r"([-\d,]+)円 → ([-\d,]+)円", line.explanation)
    ]
    assert all(before > after >= 0 for before, after in steps)
    return sum(before - after for before, after in steps)
