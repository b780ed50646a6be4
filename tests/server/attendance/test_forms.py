import io

import pytest
from pypdf import PdfReader

from server.app.wiring import EXPORTERS
from server.files import pdf
from tests.support.club import TEACHER

MARKUP = '#panic("x") *a* $ <b> 山﨑'


@pytest.fixture
def engine():
    return None


@pytest.fixture
async def office(office):
    await office.change("0001", grade=1, unit="1", from_="2026-04-01")
    await office.change("0002", name=MARKUP, grade=3, unit="2", from_="2026-04-01")
    kiosk = await office.kiosk()
    for clock in ("13:00", "19:10"):
        office.tap(kiosk, TEACHER, clock)
    await kiosk.sync()
    office.move_to("13:00", 2)
    await office.load(
        "attendance",
        "施設コード,児童番号,日付,入室時刻,退室時刻\nAA,0001,2026-06-01,14:40,15:30\n"
        "AA,0001,2026-06-01,16:30,19:05\nAA,0002,2026-06-01,15:10,\nAA,0003,2026-06-02,12:00,17:00",
    )
    await office.call(
        "POST",
        "/v1/closures",
        {"facilities": ["AA"], "starts": "2026-06-03", "reason": "台風", "counted": True},
    )
    return office


async def pages(office, kind, **params):
    reply = await office.api.get(
        f"/v1/exports/{kind}", params={"format": "pdf", "month": "2026-06"} | params
    )
    assert reply.headers["content-type"] == "application/pdf", reply.status_code
    return [
        "".join(page.extract_text().split()) for page in PdfReader(io.BytesIO(reply.content)).pages
    ]


async def test_the_register_has_a_sheet_a_unit_with_rare_kanji_and_markup_as_text(office):
    first, second, visitors = await pages(office, "register", facility="AA")
    assert "児童出席簿" in first and "髙木花" in first and "14:4019:05中抜" in first
    assert "".join(MARKUP.split()) in second and "要確認" in second
    assert "𠮷川澪" in visitors


async def test_the_journal_has_a_page_a_day_with_staff_and_meals(office):
    monday, tuesday = await pages(office, "journal", facility="AA")
    assert (
        "6月1日（月）" in monday
        and "森恵" in monday
        and "13:00〜19:10" in monday
        and "記録なし" in tuesday
    )
    rows = await office.export(
        "journal", "出席", "昼食時の在室", "夕食時の在室", facility="AA", month="2026-06"
    )
    assert rows == [("2", "0", "1"), ("1", "1", "0")]


async def test_the_monthly_report_counts_children_once_a_day_and_a_counted_closure(office):
    headings = ("区分", "開所日数に算入", "出席", "1年", "3年", "他施設から", "要確認", "職員")
    assert (await office.export("monthly", *headings, facility="AA", month="2026-06"))[:3] == [
        ("平日", "あり", "2", "1", "1", "0", "1", "1"),
        ("平日", "あり", "1", "0", "0", "1", "0", "0"),
        ("休所", "あり", "0", "0", "0", "0", "0", "0"),
    ]
    (page,) = await pages(office, "monthly", facility="AA")
    assert "1日平均251231.5" in page and "台風（算入）" in page


async def test_every_export_can_be_a_pdf_up_to_a_limit(office, monkeypatch):
    for kind, exporter in EXPORTERS.items():
        when = {"month": ""} if kind == "ageing" else {}  # it is as of today
        assert exporter.papers or exporter.title in (await pages(office, kind, **when))[0], kind
    monkeypatch.setattr(pdf, "_CELLS_A_PART", 22)
    parts = await pages(office, "attendance")
    assert [(page.count("2026-06-0"), page[-1]) for page in parts] == [(2, "1"), (2, "2")]
    monkeypatch.setattr(pdf, "MAX_CELLS", 20)
    await office.get("/v1/exports/children", format="pdf", expect="too_large")
