"""A file's bytes as numbered rows of text: CSV, TSV or xlsx."""

import csv
import io
import zipfile
from collections.abc import Iterator
from datetime import timedelta

import charset_normalizer
from python_calamine import CalamineError, CalamineWorkbook

from common.errors import Fault, Refusal

MAX_BYTES = 100_000_000
MAX_ROWS = 1_000_000

Rows = Iterator[tuple[int, list[str]]]


def refuse_large(size: int) -> None:
    if size > MAX_BYTES:
        raise Refusal("too_large", "ファイルが大きすぎます（100 MB まで）。分けてください")


def text_of(data: bytes) -> str:
    # The threshold is off: a roster's rare kanji and codes look like noise to the library.
    found = charset_normalizer.from_bytes(
        data, cp_isolation=["utf_8", "cp932", "utf_16"], threshold=100, preemptive_behaviour=False
    ).best()
    if found is None:
        raise Refusal(
            "bad_file",
            "文字コードを読めません。UTF-8 か Shift_JIS の CSV、または xlsx で保存してください",
        )
    return str(found)


def readings(data: bytes) -> Iterator[Rows]:
    """Each way in which the file could be a table: its sheets, or its possible separators."""
    refuse_large(len(data))
    if data.startswith(b"PK\x03\x04"):
        yield from _sheets(data)
        return
    text = text_of(data)
    _refuse_long(max(text.count("\n"), text.count("\r")))
    for separator in ",\t;":
        yield _separated(text, separator)


def _refuse_long(rows: int) -> None:
    if rows > MAX_ROWS:
        raise Refusal("too_large", "行が多すぎます（100万行まで）。分けてください")


def _separated(text: str, separator: str) -> Rows:
    lines = io.StringIO(text, newline="")
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    line = 1
    try:
        for cells in reader:
            yield line, cells
            line = reader.line_num + 1
    except csv.Error as error:
        fault = Fault(f'引用符（"）の対応が正しくありません（{error}）', line)
        raise Refusal("bad_rows", "ファイルを表として読めません", [fault]) from None


def _sheets(data: bytes) -> Iterator[Rows]:
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            refuse_large(sum(entry.file_size for entry in archive.infolist()))
        book = CalamineWorkbook.from_filelike(io.BytesIO(data))
        for name in book.sheet_names:
            sheet = book.get_sheet_by_name(name)
            _refuse_long(sheet.height)
            rows = sheet.iter_rows() if sheet.height else ()
            yield ((line, [_typed(cell) for cell in row]) for line, row in enumerate(rows, 1))
    except (zipfile.BadZipFile, CalamineError) as error:
        raise Refusal("bad_file", f"xlsx ファイルを読めません（{error}）") from None


def _typed(cell: object) -> str:
    """A spreadsheet's value as somebody would type it."""
    if isinstance(cell, float) and cell.is_integer():
        # A spreadsheet keeps 15 digits; showing more would pass off a ruined card id as whole.
        return str(int(cell)) if abs(cell) < 1e15 else f"{cell:.14E}"
    if isinstance(cell, timedelta):
        return str(timedelta(seconds=round(cell.total_seconds())))
    return str(cell)
