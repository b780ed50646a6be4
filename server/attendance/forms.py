"""The printable forms: 出席簿, 業務日誌 and 月報."""

from collections.abc import Callable, Iterator, Sequence
from datetime import date
from itertools import groupby

from common.attendance.stays import clocks
from common.events import Outlook
from common.opening import WEEK
from common.words import word
from server.attendance import journal
from server.attendance.month_book import (
    BY_GRADE,
    COUNTS,
    OPENING,
    MonthBook,
    by_grade,
    month_books,
    opening,
)
from server.attendance.register import Line
from server.core.rights import Right
from server.files.kinds import Exporter
from server.files.pdf import Grid, Sheet
from server.files.writer import Cell

_ABSENT = "欠席"


def _register_cells(book: MonthBook, line: Line, between: str) -> list[Cell]:
    """The first arrival and last departure of each day of the month, and the days present."""
    cells: dict[date, str] = {}
    for day, found in groupby(line.stays, lambda each: each[1].day):
        places, stays = zip(*found, strict=True)
        first, last = clocks(stays[0], book.tenant.zone)[0], clocks(stays[-1], book.tenant.zone)[1]
        marks = [book.codes[at] for at in dict.fromkeys(places) if at != book.facility.id]
        marks += ["中抜"] * (len(stays) > 1) + ["要確認"] * book.unsure(stays)
        cells[day] = between.join([first or "－", last or "－", *marks])
    notes = ((day.day, book.notes.expectations(day.day).get(line.profile.key)) for day in book.days)
    absences = {day: _ABSENT for day, note in notes if note and note.outlook is Outlook.ABSENT}
    return [*(cells.get(day.day) or absences.get(day.day) for day in book.days), len(cells)]


def _register_rows(book: MonthBook) -> Iterator[list[Cell]]:
    for line in book.children:
        details, (*days, total) = line.profile.details, _register_cells(book, line, " ")
        who = (line.terms["unit"], details["number"], details["name"], line.terms["grade"])
        yield [book.code, str(book.month), *who, *days, *[None] * (31 - len(days)), total]


def _register_sheets(book: MonthBook) -> Iterator[Sheet]:
    def group_of(line: Line) -> str:
        unit = f"支援の単位 {line.terms['unit']}" if line.terms["unit"] else ""
        return unit if line.own else "ほかの施設の児童"

    groups = [(name, list(lines)) for name, lines in groupby(book.children, group_of)]
    for name, lines in groups or [("", [])]:
        rows = [
            [line.profile.details["name"], line.terms["grade"], *_register_cells(book, line, "\n")]
            for line in lines
        ]
        totals = [
            sum(row[2 + n] not in (None, _ABSENT) for row in rows) for n in range(len(book.days))
        ]
        grid = Grid(
            ["氏名", "学年", *(f"{d.day.day}\n{WEEK[d.day.weekday()]}" for d in book.days), "日数"],
            [*rows, ["出席人数", None, *(total or None for total in totals), sum(totals)]],
            widths=[3.2, 0.8, *[1] * len(book.days), 0.9],
            shaded=[2 + n for n, day in enumerate(book.days) if not day.is_open],
            centred_from=1,
            size=6.2,
        )
        legend = "上段は入室、下段は退室。－ は記録なし。英字は利用した施設のコード。灰色は休所日。"
        yield Sheet("児童出席簿", f"{book.heading}　{name}", [grid], legend, landscape=True)


def _monthly_rows(book: MonthBook) -> Iterator[list[Cell]]:
    for day in book.days:
        yield [book.code, day.day, *opening(day), day.counted, *book.counts(day.day), day.note]


def _monthly_sheets(book: MonthBook) -> Iterator[Sheet]:
    counts = [book.counts(day.day) for day in book.days]
    totals = [sum(column) for column in zip(*counts, strict=True)]
    own = [line.terms["grade"] for line in book.children if line.own]
    used = sum(bool(each[0]) for each in counts)
    summary: list[Cell] = [
        sum(day.is_open for day in book.days),
        sum(day.counted and not day.is_open for day in book.days),
        *(used, totals[0], f"{totals[0] / used:.1f}" if used else None),
    ]
    rows: list[list[Cell]] = [
        [
            f"{d.day.day}（{WEEK[d.day.weekday()]}）",
            *opening(d),
            *(n or None for n in each),
            f"{d.note or ''}{'（算入）' * (d.counted and not d.is_open)}",
        ]
        for d, each in zip(book.days, counts, strict=True)
    ]
    grids = [
        Grid(
            ["開所日数", "開所扱いの休所", "出席のあった日", "延べ出席人数", "1日平均"],
            [summary],
            widths=[1] * 5,
            centred_from=0,
        ),
        Grid(["在籍児童", *BY_GRADE], [[len(own), *by_grade(own)]], widths=[1] * 8, centred_from=0),
        Grid(
            ["日", *OPENING, *COUNTS, "備考"],
            [*rows, ["計", None, None, None, *totals, None]],
            widths=[1.7, 2.1, 1.3, 1.3, 1.1, *[0.95] * 6, 1.4, 1.4, 1.4, 1.1, 4],
            centred_from=0,
            size=7.5,
        ),
    ]
    yield Sheet(
        "月報",
        book.heading,
        grids,
        "在籍児童は、この月に1日でも在籍した児童。開所日数は、カレンダーによる。",
    )


def _form(
    title: str,
    right: Right,
    headings: Sequence[str],
    rows: Callable[[MonthBook], Iterator[list[Cell]]],
    sheets: Callable[[MonthBook], Iterator[Sheet]],
) -> Exporter:
    return Exporter(
        *(title, right, headings),
        rows=lambda *wanted: (row for book in month_books(*wanted) for row in rows(book)),
        sheets=lambda *wanted: (sheet for book in month_books(*wanted) for sheet in sheets(book)),
    )


EXPORTERS = {
    "register": _form(
        word("出席簿"),
        Right.ATTENDANCE_READ,
        [
            "施設コード",
            "月",
            "支援の単位",
            "児童番号",
            "氏名",
            "学年",
            *(f"{n + 1}日" for n in range(31)),
            "出席日数",
        ],
        _register_rows,
        _register_sheets,
    ),
    "journal": _form(
        word("業務日誌"),
        Right.ROSTER_READ,
        journal.HEADINGS,
        journal.journal_rows,
        journal.journal_sheets,
    ),
    "monthly": _form(
        word("月報"),
        Right.ATTENDANCE_READ,
        ["施設コード", "日付", *OPENING, "開所日数に算入", *COUNTS, "備考"],
        _monthly_rows,
        _monthly_sheets,
    ),
}
