"""The worked cases of the shipped schedules."""

import pytest

from server.fees.lines import Category
from server.fees.plans import shipped_schedules
from server.fees.reading import parse_schedule
from tests.server.fees.pricing import SCHOOL_DAYS, child, example, items, outcomes, total, totals


def test_the_seven_examples_and_their_plans():
    heads = {name: parse_schedule(text.decode()).head for name, text in shipped_schedules().items()}
    assert {name: head.plans for name, head in heads.items()} == {
        "yokohama": ["わくわく", "ゆうやけ", "ほしぞら"],
        "kasama": ["通年", "一時"],
        "per-day": ["日額"],
    } | {name: ["通年"] for name in ("kunitachi", "aikawa", "shimotsuke", "futtsu")}
    assert {(str(h.starts), h.source[:4], h.bill_ahead) for h in heads.values()} == {
        ("2025-04-01", "http", False)
    }


def test_yokohama():
    text = example("yokohama")
    late = child("ゆうやけ", left={1: "17:01", 2: "17:00", 3: "18:00", 4: "19:00"})
    assert items(text, late) == {"月額利用料": 2000, "延長料": 1200}
    assert total(text, late, month="2026-08") == 3700
    assert total(text, child("わくわく", left={1: "16:01", 2: "16:00", 3: "19:00"})) == 1600
    assert total(text, child("ほしぞら", left={1: "19:00"}), month="2026-07") == 5500
    line = outcomes(text, late)[0].lines[1]
    assert line.explanation == (
        "ゆうやけ 17:00を過ぎた退室 400円 × 3回（6/1 17:01、6/3 18:00、6/4 19:00）。"
        "料金表「横浜市 放課後キッズクラブ（例）」2025-04-01〜"
    )
    assert (line.category, line.days) == (Category.EXTENSION, (1, 3, 4))
    assert line.rule.startswith('[[fee]]\nkind = "extension"\nitem = "延長料"')
    assert line.rule.endswith("yen = 400")


def test_kasama():
    text, august = example("kasama"), {"month": "2026-08"}
    assert total(text, child("一時", came=[1, 2, 3, 4, 6])) == 3000
    assert items(text, child("一時", came=SCHOOL_DAYS[:12])) == {
        "一時利用料": 6000,
        "一時利用の上限": -1000,
    }
    assert total(text, child("一時", came=range(1, 10)), **august) == 8000
    assert total(text, child(exemption="ひとり親"), **august) == 4000
    assert total(text, child("一時", came=SCHOOL_DAYS, exemption="ひとり親")) == 2500
    assert items(text, child(exemption="生活保護")) == {"月額利用料": 5000, "生活保護の減免": -5000}
    assert "減免「非課税」は料金表" in total(text, child(exemption="非課税"))


@pytest.mark.parametrize(("day", "monthly", "casual"), [(15, 2500, 500), (16, 5000, 1000)])
def test_kasama_grants_an_exemption_for_the_month_until_the_15th(day, monthly, casual):
    changes = {f"2026-06-{day}": {"exemption": "ひとり親"}}
    assert total(example("kasama"), child(changes=changes)) == monthly
    assert total(example("kasama"), child("一時", came=[1, 22], changes=changes)) == casual
    assert total(example("kasama"), child(changes=changes), month="2026-07") == 2500


def test_kunitachi():
    text = example("kunitachi")

    def family(band, *grades, **more):
        return totals(text, *(child(income_band=band, grade=grade, **more) for grade in grades))

    assert family("A", 1, 5, 3) == [3000, 6500, 3000]
    assert family("B", 3, 1) == [5000, 2500]
    assert family("C", 3, 1) == [3500, 1500]
    assert family("D", 3, 1) == [2500, 1000]
    assert family("A", None, None, None) == [6500, 3000, 3000]
    assert family(None, 3, 1, exemption="非課税") == [0, 0]
    assert family(None, 1) == ["所得区分が名簿にありません"]
    assert "所得区分「E」は料金表" in family("E", 1)[0]
    assert items(text, child(income_band="D", exemption="非課税")) == {
        "育成料": 2500,
        "非課税の減免": -2500,
    }
    (line,) = outcomes(text, child(exemption="非課税"))[0].lines
    assert line.explanation.startswith("非課税 非課税の減免により0円")


@pytest.mark.parametrize(
    ("first", "last", "yen"),
    [
        *((10, None, 4000), (11, None, 2660), (20, None, 2660), (21, None, 1330), (11, 31, 2660)),
        *((None, 10, 1330), (None, 11, 2660), (None, 20, 2660), (None, 21, 4000)),
        *((8, 17, 1330), (8, 18, 2660), (5, 24, 2660), (5, 25, 4000)),
    ],
)
def test_aikawa_by_thirds(first, last, yen):
    enrolled = [(f"2026-07-{first:02}" if first else "2026-04-01", last and f"2026-07-{last:02}")]
    assert total(example("aikawa"), child(enrolled=enrolled), month="2026-07") == yen


def test_aikawa():
    text = example("aikawa")
    assert total(text, child(arrived={6: "08:29", 13: "08:30", 20: "07:00"})) == 4200
    assert total(text, child(exemption="生活保護")) == 0
    assert total(text, child(exemption="非課税")) == 2000
    (late,) = outcomes(text, child(exemption="非課税", enrolled=[("2026-06-21", None)]))
    assert [(line.yen, line.explanation.split("。")[0]) for line in late.lines] == [
        (1330, "通年 2026年6月分 4,000円 × 1/3（21日〜30日の在籍、10円未満切り捨て）"),
        (-670, "非課税 50%を割引、残りは10円未満切り捨て（育成料 1,330円 → 660円）"),
    ]
    renewed = [("2026-04-01", "2026-06-05"), ("2026-06-06", None)]
    assert total(text, child(enrolled=renewed)) == 4000
    # A whole month's absence that was notified is one more exemption, with its dates.
    away = text.replace('"生活保護"', '"生活保護", "全月欠席"')
    assert total(away, child(exemption="全月欠席")) == 0


def test_per_day():
    text = example("per-day")
    month = {"came": [*SCHOOL_DAYS[:15], 6, 13], "lunch": [6, 13]}
    elder = child("日額", grade=3, **month)
    assert totals(text, elder, child("日額", grade=1, **month)) == [5500, 4800]
    assert total(text, child("日額", exemption="ひとり親", **month)) == 3980
    both = child("日額", grade=1, exemption="ひとり親", **month)
    assert totals(text, elder, both) == [5500, 3980]
    assert "きょうだい割引" not in items(text, elder, both)
    assert total(text, child("日額")) == 1000


@pytest.mark.parametrize(
    ("arrives", "leaves", "yen"),
    [
        *(("08:00", "18:00", 0), ("07:59", "18:00", 50), ("07:30", "18:00", 50)),
        *(("07:29", "18:00", 150), ("08:00", "18:01", 50), ("08:00", "18:30", 50)),
        *(("08:00", "18:31", 150), ("08:00", "19:00", 150), ("07:00", "19:01", 400)),
    ],
)
def test_per_day_bands_add_up(arrives, leaves, yen):
    assert total(example("per-day"), child("日額", arrived={6: arrives}, left={6: leaves})) == (
        1400 + yen
    )


def test_shimotsuke_counts_from_the_youngest():
    text = example("shimotsuke")
    assert totals(text, *(child(grade=grade) for grade in (1, 2, 4))) == [6000, 6000, 0]
    born = (child(born=f"{year}-05-01") for year in (2015, 2019, 2016, 2018))
    assert totals(text, *born) == [0, 6000, 0, 6000]
    gone = child(grade=1, enrolled=[("2026-04-01", "2026-05-31")])
    assert totals(text, gone, child(grade=2), child(grade=4)) == [6000, 6000]


def test_futtsu():
    text = example("futtsu")
    assert [total(text, child(birth_order=n)) for n in (1, 2, 3, 7)] == [7000, 5000, 0, 0]
    discounted = text + '[[discount]]\nitem = "割引"\non = ["保育料"]\nyen = 2000'
    assert items(discounted, child(birth_order=1)) == {
        "保育料": 10000,
        "割引": -2000,
        "市の支援": -3000,
    }
    (second,) = outcomes(discounted.replace("yen = 10000", "yen = 6000", 1), child(birth_order=2))
    assert [(line.category, line.yen) for line in second.lines] == [
        (Category.BASE, 6000),
        (Category.DISCOUNT, -2000),
        (Category.TOWN, -4000),
    ]


def test_futtsu_counts_on_from_the_roster_where_the_birth_order_is_blank_and_says_so():
    text = example("futtsu")
    assert totals(text, child(grade=1), child(grade=3)) == [5000, 7000]
    younger, elder = outcomes(text, child(grade=1), child(grade=3, birth_order=2))
    assert ("第3子と数えました" in younger.remarks[0], elder.remarks) == (True, ())
    left = child(born="2013-05-01", grade=6, enrolled=[("2020-04-01", "2026-03-31")])
    assert totals(text, child(born="2019-05-01"), left) == [5000]
