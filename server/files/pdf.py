"""The one PDF writer. Data reaches Typst as JSON, so no text can become markup."""

from collections.abc import Iterable, Sequence
from functools import cache
from importlib.resources import files
from typing import IO, Any

import msgspec

from common.errors import Refusal
from common.words import say
from server.files.writer import Cell, plain

# Typst lays the whole document out in memory.
MAX_CELLS = 60_000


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
        grid.size = min(9, max(4.5, 120 / len(grid.headings)))
        return cls(title, subtitle, [grid], landscape=len(grid.headings) > 7)


def write_pdf(out: IO[bytes], sheets: Iterable[Sheet]) -> None:
    import typst

    document, cells = [], 0
    for sheet in sheets:
        for grid in sheet.grids:
            rows = []
            for row in grid.rows:
                rows.append([str(plain(cell)) for cell in row])
                if (cells := cells + len(row)) > MAX_CELLS:
                    raise Refusal("too_large", say("PDF には多すぎます。月か施設で絞ってください"))
            grid.rows = rows
        document.append(sheet)
    source = files("server.files").joinpath("templates/sheets.typ").read_bytes()
    data = {"sheets": msgspec.json.encode(document).decode()}
    compiler = typst.Compiler(source, font_paths=_fonts(), sys_inputs=data)
    pdf = compiler.compile(pdf_tags=False)
    assert isinstance(pdf, bytes)
    out.write(pdf)


@cache
def _fonts() -> Any:
    import typst

    folder = str(files("noto_cjk_sans_jp_regular"))
    return typst.Fonts(include_system_fonts=False, font_paths=[folder])
