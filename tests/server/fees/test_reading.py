import pytest

from common.errors import Refusal
from server.fees.plans import schedule_text, shipped_schedule
from server.fees.reading import parse_schedule
from tests.server.fees.pricing import example, schedule

YOKOHAMA = shipped_schedule("yokohama").decode()


@pytest.mark.parametrize(
    ("good", "bad", "cause"),
    [
        ("yen = 5000", "yen = 5000.5", "整数"),
        ("yen = 5000", "yen = -1", "0 以上"),
        ("yen = 5000", "yen = 5,000", "TOML"),
        ("months = [7, 8]", "month = [7, 8]", "つづり"),
        ("months = [7, 8]", "months = [7, 13]", "12 以下"),
        ('after = "17:00"', 'after = "17時ごろ"', "時刻"),
        ('plans = ["ほしぞら"]', 'plans = ["ほしそら"]', "ほしそら"),
        ('item = "7・8月の割増"', 'item = "月額利用料"', "二重"),
        ('\nkind = "extension"', '\nkind = "late"', "kind は"),
        ('plan_change = "next_month"', 'plan_change = "翌月"', '"next_month"、"same_month"'),
        ("starts = 2025-04-01", "starts = 2025", "日付"),
    ],
)
def test_a_faulty_schedule_is_refused_with_its_line_and_cause(good, bad, cause):
    text = YOKOHAMA.replace(good, bad, 1)
    with pytest.raises(Refusal) as refused:
        parse_schedule(text)
    fault = refused.value.faults[0]
    assert cause in fault.message
    assert text.splitlines()[fault.line - 1].startswith(bad.strip())


def faults_of(text):
    with pytest.raises(Refusal) as refused:
        parse_schedule(text)
    return [(text.splitlines()[fault.line - 1], fault.message) for fault in refused.value.faults]


FEE = 'monthly; item = "月額"; yen = 6000'
OFF = 'discount; item = "割引"; on = ["月額"]'


@pytest.mark.parametrize(
    ("block", "line", "cause"),
    [
        (OFF, "[[discount]]", "percent、yen、price"),
        (f"{OFF}; percent = 120", "percent", "100 以下"),
        (f"{OFF}; price = 7000", "price", "元の額より高く"),
        (f"{OFF}; price = 100; percent = 5", "price", "一緒には"),
        (f'{OFF}; yen = 1; exemptions = ["非課税"]', "exemptions", "先頭の exemptions"),
        (f"{OFF}; yen = 1; from_child = 3; to_child = 2", "to_child", "当てはまる"),
        (f"{OFF}; yen = 1; round_to = 10", "round_to", "より前に"),
        (f"{OFF}; yen = 1; yen = 2", "yen = 2", "2回"),
        ('town; item = "支援"; on = ["月学"]; yen = 1', "on", "「月学」"),
        ('town; item = "月額"; on = ["月額"]; yen = 1', 'item = "月額"', "別の名前"),
        ('cap; item = "上限"; on = ["月額"]; per = "day"; yen = 1', "per", "日ごと"),
        ('daily; item = "日額"; days = ["休日"]; yen = 1', "days", "学校休業日"),
        ('daily; item = "日額"; days = ["平日"; yen = 1', "days", "TOML"),
        ('daily; item = "月額"; yen = 1', 'item = "月額"', "二重"),
        ('yearly; item = "保険"; months = [4]; yen = 1', "months", "month = 4"),
        ('extension; item = "延長"; after = 05:30:00; yen = 1', "after", "17:30"),
        (
            'extension; item = "延長"; after = "18:00"; until = "17:00"; yen = 1',
            "until",
            "後の時刻",
        ),
        ('meal; item = "食事"; yen = 1', "[[fee]]", "必要"),
        (f"{OFF}; yen = 1; [[discounts]]; yen = 1", "[[discounts]]", "見出し"),
    ],
)
def test_a_block_that_would_charge_wrongly_is_refused(block, line, cause):
    ((shown, message),) = faults_of(schedule(FEE, block))
    assert shown.startswith(line) and cause in message


def test_a_pasted_discount_and_a_forgotten_band_are_refused():
    ((_, doubled),) = faults_of(schedule(FEE, f"{OFF}; yen = 1", f"{OFF}; from_child = 2; yen = 1"))
    ((_, lacking),) = faults_of(example("kunitachi").replace('"C", "D"]', '"C", "D", "E"]'))
    assert "二重" in doubled and "所得区分E" in lacking


def test_all_faults_come_at_once():
    bad = ["yen = 2,000", 'plans = ["ほしそら"]', "months = [13]", "yen = 800円", "aftr = 17:00:00"]
    good = ["yen = 2000", 'plans = ["ほしぞら"]', "months = [7, 8]", "yen = 800", 'after = "17:00"']
    text = YOKOHAMA
    for each in zip(good, bad, strict=True):
        text = text.replace(*each)
    assert [line for line, _ in faults_of(text)] == [*bad[:4], "[[fee]]", bad[4]]


def meaning(text):
    read = parse_schedule(text)
    return read.head, [rule.model_dump(exclude={"as_written"}) for rule in read.rules]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "cp932", "utf-16"])
def test_a_schedule_saved_on_windows_reads_the_same(encoding):
    saved = YOKOHAMA.replace("\n", "\r\n").encode(encoding)
    assert meaning(schedule_text(saved)) == meaning(YOKOHAMA)


def test_a_schedule_typed_on_a_japanese_keyboard_reads_the_same():
    typed = YOKOHAMA.replace("yen = 5000", "\u3000yen\u3000＝\u3000５０００\u3000＃ 改定")
    typed = typed.replace("[7, 8]", "［７、８］").replace('"17:00"', "”１７：００”")
    typed = typed.replace("yen = 2000", 'yen = "2,000円"').replace('"monthly"', '"Ｍonthly"')
    typed = typed.replace('= "next_month"', '= "NEXT_MONTH"')
    assert meaning(typed.replace("[[fee]]", "［［fee］］")) == meaning(YOKOHAMA)


@pytest.mark.parametrize(
    ("blocks", "cause"),
    [
        (("monthly; except_months = [7, 8]", "monthly; months = [8]"), "（7月）"),
        (('daily; days = ["平日"]', 'daily; days = ["長期休暇", "学校休業日"]'), "（土曜、日祝）"),
        (('extension; after = "18:00"; until = "19:00"',), "19:00 より後"),
        (('early; before = "8:00"; since = "7:30"',), "07:30 より前"),
        (('extension; after = "6:00"',), "18:00"),
    ],
)
def test_a_gap_that_would_be_free_by_accident_is_refused(blocks, cause):
    ((_, message),) = faults_of(schedule(FEE, *(f'{b}; item = "x"; yen = 1' for b in blocks)))
    assert cause in message
