"""A file's bytes as numbered rows of text: CSV, TSV or xlsx."""

import csv
import io
import re
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from datetime import timedelta
from functools import reduce
from typing import cast

import charset_normalizer
from python_calamine import CalamineError, CalamineWorkbook, CellError

from common.errors import Fault, Refusal
from common.words import say
from server.files.writer import unguarded

MAX_BYTES = 100_000_000
MAX_ROWS = 1_000_000
MAX_COLUMNS = 1_000
_MAX_SHEET_CELLS = 10_000_000
_FILLED_CELL = re.compile(rb"""\sr=["']([A-Z]{1,7})([0-9]{1,10})["'][^<>/]*>""")

Rows = Iterator[tuple[int, list[str]]]


def refuse_large(size: int) -> None:
    if size > MAX_BYTES:
        raise Refusal("too_large", say("ファイルが大きすぎます（100 MB まで）。分けてください"))


def text_of(data: bytes) -> str:
    # The threshold is off: a roster's rare kanji and codes look like noise to the library.
    found = charset_normalizer.from_bytes(
        data, cp_isolation=["utf_8", "cp932", "utf_16"], threshold=100, preemptive_behaviour=False
    ).best()
    if found is None:
        raise Refusal(
            "bad_file",
            say(
                "文字コードを読めません。UTF-8 か Shift_JIS の CSV、または xlsx で保存してください"
            ),
        )
    return str(found)


def readings(data: bytes) -> Iterator[Rows]:
    """Each way in which the file could be a table: its sheets, or its possible separators."""
    refuse_large(len(data))
    if data.startswith(b"PK\x03\x04"):
        yield from _sheets(data)
        return
    utf8 = text_of(data).encode()  # a StringIO would take four bytes a character
    _refuse_long(max(utf8.count(b"\n"), utf8.count(b"\r")))
    for separator in ",\t;":
        yield _separated(utf8, separator)


def _refuse_long(rows: int) -> None:
    if rows > MAX_ROWS:
        raise Refusal("too_large", say("行が多すぎます（100万行まで）。分けてください"))


def _refuse_wide(too_wide: bool) -> None:
    if too_wide:
        raise Refusal(
            "too_large", say("表が広すぎます。表から遠く離れたセルに値が残っていませんか")
        )


def _separated(utf8: bytes, separator: str) -> Rows:
    def lines() -> Iterator[str]:
        for each in io.TextIOWrapper(io.BytesIO(utf8), "utf-8", newline=""):
            _refuse_wide(each.count(separator) >= MAX_COLUMNS)
            yield each

    reader = csv.reader(lines(), delimiter=separator, skipinitialspace=True, strict=True)
    line = 1
    try:
        for cells in reader:
            yield line, [unguarded(cell) for cell in cells] if "'" in "".join(cells) else cells
            line = reader.line_num + 1
    except csv.Error as error:
        fault = Fault(say('引用符（"）の対応が正しくありません（{error}）', error=error), line)
        raise Refusal("bad_rows", say("ファイルを表として読めません"), [fault]) from None


def _sheets(data: bytes) -> Iterator[Rows]:
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            refuse_large(sum(entry.file_size for entry in archive.infolist()))
            for entry in archive.infolist():
                _refuse_sparse(archive.read(entry))
        book = CalamineWorkbook.from_filelike(io.BytesIO(data))
        for name in book.sheet_names:
            sheet = book.get_sheet_by_name(name, load_merged_cells=False)
            # By default #N/A would read as an empty cell, and so erase a stored value.
            rows = cast(
                Iterable[list[object]],
                sheet.iter_rows(preserve_errors=True) if sheet.height else (),
            )
            yield ((line, [_typed(cell) for cell in row]) for line, row in enumerate(rows, 1))
    except (zipfile.BadZipFile, zlib.error, RuntimeError, CalamineError) as error:
        raise Refusal(
            "bad_file", say("xlsx ファイルを読めません（{error}）", error=error)
        ) from None


def _refuse_sparse(xml: bytes) -> None:
    """The library lays a sheet out in full, so one value in a far corner would exhaust memory."""
    height, columns = 0, set()
    for cell in _FILLED_CELL.finditer(xml):
        height = max(height, int(cell[2]))
        columns.add(cell[1])
    _refuse_long(height)
    widths = (reduce(lambda n, letter: n * 26 + letter - 64, each, 0) for each in columns)
    width = max(widths, default=0)
    _refuse_wide(width > MAX_COLUMNS or width * height > _MAX_SHEET_CELLS)


def _typed(cell: object) -> str:
    """A spreadsheet's value as somebody would type it."""
    if isinstance(cell, float) and cell.is_integer():
        # A spreadsheet keeps 15 digits; showing more would pass off a ruined card id as whole.
        return str(int(cell)) if abs(cell) < 1e15 else f"{cell:.14E}"
    if isinstance(cell, timedelta):
        return str(timedelta(seconds=round(cell.total_seconds())))
    return cell.value if isinstance(cell, CellError) else str(cell)
