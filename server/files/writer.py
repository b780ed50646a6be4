"""The one table writer: CSV that Japanese Excel opens, and xlsx. Text stays text in both."""

import codecs
import csv
import re
from collections.abc import Iterable, Sequence
from datetime import date, time
from enum import StrEnum
from itertools import chain
from typing import IO

from common.errors import Refusal

Cell = str | int | bool | date | time | None

_XLSX_ROWS = 1_048_576
# A spreadsheet would run these as formulas. An apostrophe of the text's own is guarded too,
# so that taking one off again always gives the text back.
_FORMULA = re.compile(r"'*[=+\-@\t\r]")


class Format(StrEnum):
    CSV = "csv"
    XLSX = "xlsx"
    PDF = "pdf"
    ZIP = "zip"  # of PDFs


def unguarded(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell


def write_table(
    out: IO[bytes], form: Format, headings: Sequence[str], rows: Iterable[Sequence[Cell]]
) -> None:
    table = ([plain(cell) for cell in row] for row in chain([headings], rows))
    if form is Format.XLSX:
        _write_xlsx(out, table)
        return
    # Without the byte-order mark, Japanese Excel reads UTF-8 as Shift_JIS.
    csv.writer(codecs.getwriter("utf-8-sig")(out)).writerows(
        [f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell for cell in row]
        for row in table
    )


def plain(cell: Cell) -> str | int:
    if isinstance(cell, str):
        return cell
    if cell is None or isinstance(cell, bool):
        return "あり" if cell else ""
    if isinstance(cell, time):
        return cell.isoformat("seconds" if cell.second else "minutes")
    return cell.isoformat() if isinstance(cell, date) else cell


def _write_xlsx(out: IO[bytes], table: Iterable[Sequence[str | int]]) -> None:
    import xlsxwriter

    with xlsxwriter.Workbook(out, {"constant_memory": True}) as book:
        sheet = book.add_worksheet()
        as_text = book.add_format({"num_format": "@"})  # or editing 0001 would turn it into 1
        sheet.freeze_panes(1, 0)
        sheet.set_column(0, 30, 18)
        for line, row in enumerate(table):
            if line == _XLSX_ROWS:
                raise Refusal("too_large", "xlsx の行数の上限を超えます。月か施設で絞ってください")
            for place, cell in enumerate(row):
                if isinstance(cell, int):
                    sheet.write_number(line, place, cell)
                else:
                    sheet.write_string(line, place, cell, as_text)
