import io
import re
import unicodedata
import zipfile
from datetime import date, time

import pytest
import xlsxwriter
from python_calamine import CalamineWorkbook

from common.errors import Refusal
from server.files import values
from server.files.reader import read_table
from server.files.writer import Format, write_table
from server.roster.columns import CHILDREN

CLEAN = (
    "施設コード,児童番号,氏名,フリガナ,入所日,カードID\n"
    + "AA,0001,髙﨑 花,タカザキ ハナ,2026-04-01,51E69621\n"
)


def read(data):
    table = read_table(data if isinstance(data, bytes) else data.encode(), CHILDREN)
    table.refuse_faults()
    return [record.values for record in table.records]


def workbook(*sheets):
    out = io.BytesIO()
    with xlsxwriter.Workbook(out, {"default_date_format": "yyyy/m/d"}) as book:
        for rows in sheets:
            sheet = book.add_worksheet()
            for line, row in enumerate(rows, 2):
                sheet.write_row(line, 1, row)
    return out.getvalue()


def with_stray_cell(place, result):
    out = io.BytesIO()
    with xlsxwriter.Workbook(out) as book:
        sheet = book.add_worksheet()
        sheet.write_row("B3", HEADINGS)
        sheet.write_row("B4", CLEAN.splitlines()[1].split(","))
        sheet.write_formula(place, "=A1", None, result)
    return out.getvalue()


HEADINGS = CLEAN.splitlines()[0].split(",")
ROW = ["AA", "0001", "髙﨑 花", "タカザキ ハナ", date(2026, 4, 1), "51E69621"]
SAVED = {
    "bom": CLEAN.encode("utf-8-sig"),
    "cp932": CLEAN.replace("\n", "\r\n").encode("cp932"),
    "utf-16 tabs": CLEAN.replace(",", "\t").encode("utf-16"),
    "semicolons": CLEAN.replace(",", ";"),
    "old line ends": CLEAN.replace("\n", "\r"),
    "title": f"令和8年度 名簿\n\n{CLEAN}\n,,,\n",
    "totals": f"{CLEAN},合 計,1人\n",
    "split accents": unicodedata.normalize("NFD", CLEAN),
    "widths": CLEAN.replace("AA,0001", "ａａ,０００１").replace("タカザキ ハナ", "ﾀｶｻﾞｷ ﾊﾅ"),
    "spaces": CLEAN.replace(",", " , ")
    .replace("﨑 花", "﨑\u3000花")
    .replace("カードID", "カードｉｄ"),
    "hiragana": CLEAN.replace("タカザキ ハナ", "たかざき はな"),
    "xlsx": workbook([["表紙"]], [["名簿"], HEADINGS, ROW]),
}


@pytest.mark.parametrize("how", SAVED)
def test_a_file_as_people_save_it_reads_as_the_clean_one(how):
    assert read(SAVED[how]) == read(CLEAN)
    assert read(CLEAN)[0]["name"] == "髙﨑 花"


def test_an_old_form_of_a_kanji_is_not_modernised():
    assert read(CLEAN.replace("髙﨑", "\ufa19田"))[0]["name"] == "\ufa19田 花"


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "空です"),
        ("a,b\n1,2\n", "見出しの行が見つかりません"),
        (CLEAN.replace("入所日", "入会日"), "1行目「入所日」"),
        (CLEAN.replace("フリガナ", "氏名"), "同じ見出し"),
        (CLEAN.replace("髙﨑", '"髙﨑'), "2行目: 引用符"),
        (CLEAN.replace("髙﨑", "\x1b[31m"), r"\\x1b.*制御文字"),
        (CLEAN.replace("髙﨑 花", "#N/A"), "エラー表示"),
        (CLEAN.replace("51E69621", "4112233445566"), "先頭の 0"),
        (workbook([HEADINGS, [*ROW[:5], 1234567890123456]]), "4行目「カードID」.*指数表記"),
        (with_stray_cell("D4", "#N/A"), "4行目「氏名」.*エラー表示"),
        (with_stray_cell("XFD900000", "x"), "広すぎます"),
        (CLEAN + "," * 1_000, "広すぎます"),
        (workbook([HEADINGS, ROW], [HEADINGS, ROW]), "シートが複数"),
        (workbook([HEADINGS, ROW])[:500], "xlsx"),
        (b"\xff\xd8\xff\xe0\x81" * 9, "文字コード|見出し"),
        ("\n" * 1_000_001, "100万行"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 30 else "",
)
def test_what_cannot_be_read_is_refused_with_its_cause(data, cause):
    with pytest.raises(Refusal) as refused:
        read(data)
    assert re.search(cause, str(refused.value))


def test_a_small_xlsx_that_unpacks_past_the_limit_is_refused():
    out = io.BytesIO()
    with zipfile.ZipFile(out, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr("xl/worksheets/sheet1.xml", bytes(100_000_001))
    with pytest.raises(Refusal, match="100 MB"):
        read(out.getvalue())


@pytest.mark.parametrize(
    "typed",
    ["2026/4/1", "2026年4月1日", "令和8年4月1日", "R8.4.1", "２０２６／０４／０１", "20260401",
     "2026/4/1(水)", "2026/4/1 0:00"],
)  # fmt: skip
def test_dates(typed):
    assert values.day(typed) == date(2026, 4, 1)


@pytest.mark.parametrize("typed", ["4/1", "01/04/2026", "26/4/1", "46113", "9999-01-01"])
def test_a_date_that_could_mean_several_days_is_refused(typed):
    with pytest.raises(ValueError, match="日付"):
        values.day(typed)


@pytest.mark.parametrize(
    "typed", ["14:40", "14:40:00", "14時40分", "１４：４０", "2:40 PM", "午後2時40分"]
)
def test_times(typed):
    assert values.clock(typed) == time(14, 40)


def test_amounts_and_weekdays():
    assert values.whole(0, 9999, "円")("１,２００円") == 1200
    with pytest.raises(ValueError, match="整数"):
        values.whole(0, 9999)("1.000")
    assert values.weekdays("金・月曜") == "月金"
    assert values.weekdays("月～金") == "月火水木金"


@pytest.mark.parametrize("form", [Format.CSV, Format.XLSX])
@pytest.mark.parametrize("name", ["=1+1", "'=1+1", "+81", "@A1", '𠮷田, "花"'])
def test_text_stays_text_and_comes_back_unchanged(form, name):
    out = io.BytesIO()
    write_table(out, form, HEADINGS, [[*ROW[:2], name, *ROW[3:]]])
    assert read(out.getvalue())[0]["name"] == name
    if form is Format.CSV:
        assert out.getvalue().startswith(b"\xef\xbb\xbf")
        assert out.getvalue().decode().splitlines()[1].split(",")[2][0] not in "=+@"
    else:
        book = CalamineWorkbook.from_filelike(io.BytesIO(out.getvalue()))
        cells = book.get_sheet_by_index(0, load_merged_cells=False)
        assert cells.to_python()[1][2] == name
