import pytest

from common.errors import Refusal
from server.fees.plans import schedule_text, shipped_schedule
from server.fees.schedule import parse_schedule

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


@pytest.mark.parametrize("encoding", ["utf-8-sig", "cp932", "utf-16"])
def test_a_schedule_saved_on_windows_reads_the_same(encoding):
    saved = YOKOHAMA.replace("\n", "\r\n").encode(encoding)
    assert parse_schedule(schedule_text(saved)) == parse_schedule(YOKOHAMA)
