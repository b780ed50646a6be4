"""The one PDF writer. Data reaches Typst as JSON, so no text can become markup."""

import io
import subprocess
import sys
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import IO

import msgspec
from msgspec.structs import replace

from common.errors import Refusal
from common.words import say, word
from server.bulk.service import chunks
from server.core import progress
from server.files.writer import Cell, plain

MAX_CELLS = 400_000
_CELLS_A_PART = 4_000  # Typst holds about 14 kB a cell until a document is done
_TYPESET = Path(__file__).with_name("typeset.py")


class Grid(msgspec.Struct):
    headings: Sequence[str]
    rows: Iterable[Sequence[Cell]]
    caption: str = ""
    # Shares of the page's width. None sizes each column by what it holds.
    widths: Sequence[float] | None = None
    shaded: Sequence[int] = ()  # columns
    centred_from: int = 1_000  # the first of the columns that are centred
    size: float = 9  # of the type, in points
    height: float = 0  # of a row, in millimetres, where it is to be written in


class Sheet(msgspec.Struct):
    """Begins a page."""

    title: str
    subtitle: str
    grids: Sequence[Grid]
    note: str = ""
    landscape: bool = False

    @classmethod
    def of_table(cls, title: str, subtitle: str, grid: Grid) -> "Sheet":
        """Any export: the more columns, the smaller the type."""
        grid.size = min(9, max(4.5, 135 / len(grid.headings)))
        return cls(title, subtitle, [grid], landscape=len(grid.headings) > 9)


def write_pdf(out: IO[bytes], sheets: Iterable[Sheet]) -> None:
    import pypdf

    whole, parts = pypdf.PdfWriter(), _parts(sheets)
    for done, part in enumerate(parts):
        progress.report(word("PDF を作っています"), done, len(parts))
        command = [sys.executable, "-P", str(_TYPESET), str(len(whole.pages))]
        made = subprocess.run(command, input=part, stdout=subprocess.PIPE, check=True)
        whole.append(io.BytesIO(made.stdout))
    whole.write(buffer := io.BytesIO())  # it needs to seek, which a pipe cannot
    out.write(buffer.getbuffer())


def _parts(sheets: Iterable[Sheet]) -> list[bytes]:
    """JSON for a few sheets each. All are made first, so that too much is refused quickly."""
    parts, part, cells, before = [], [], 0, 0
    for sheet in (piece for each in sheets for piece in _pieces(each)):
        part.append(sheet)
        cells += sum(len(row) for grid in sheet.grids for row in grid.rows)
        if cells > MAX_CELLS:
            raise Refusal("too_large", say("PDF には多すぎます。月か施設で絞ってください"))
        if cells - before >= _CELLS_A_PART // 2:
            parts.append(msgspec.json.encode(part))
            part, before = [], cells
    return [*parts, msgspec.json.encode(part)] if part or not parts else parts


def _pieces(sheet: Sheet) -> Iterator[Sheet]:
    """With its cells as text. A long last table goes on in further sheets."""

    def as_text(grid: Grid, rows: Iterable[Sequence[Cell]]) -> Grid:
        return replace(grid, rows=[[str(plain(cell)) for cell in row] for row in rows])

    *above, last = sheet.grids
    runs = chunks(last.rows, _CELLS_A_PART // (len(last.headings) or 1) or 1)
    yield replace(
        sheet, grids=[*(as_text(g, g.rows) for g in above), as_text(last, next(runs, []))]
    )
    yield from (replace(sheet, grids=[as_text(last, rows)]) for rows in runs)
