"""The one PDF writer. Data reaches Typst as JSON, so no text can become markup."""

import re
import subprocess
import sys
import zipfile
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import IO, ClassVar, NamedTuple, TypeVar

import msgspec
from msgspec.structs import replace

from common.errors import Refusal
from common.words import say, word
from server.bulk.service import chunks
from server.core import progress
from server.files.writer import Cell, plain

T = TypeVar("T", bound="Sheet | Paper")

MAX_CELLS = 400_000
MAX_PAPERS = 100_000
_AT_ONCE = 2
_CELLS_A_PART = 4_000  # Typst holds about 14 kB a cell until a document is done
_CELLS_OF_PAPERS = 4_500
_TYPESET = Path(__file__).with_name("typeset.py")
_SHEETS = Path(__file__).with_name("templates") / "sheets.typ"
_MAKING = word("PDF を作っています")
_NOT_IN_A_NAME = re.compile(r"[^\w（）-]")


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

    def cells(self) -> int:
        return sum(len(row) for grid in self.grids for row in grid.rows)


class Paper(msgspec.Struct, kw_only=True):
    """A document that is handed to somebody. A subclass holds what its template lays out."""

    template: ClassVar[Path]
    whose: str  # as the audit log knows them
    filename: str  # without its ending

    @property
    def saved_as(self) -> str:
        return f"{_NOT_IN_A_NAME.sub('_', self.filename)}.pdf"

    def cells(self) -> int:
        """About how many pieces of text it has."""
        raise NotImplementedError


class Papers(NamedTuple):
    total: int
    each: Iterable[Paper]


def write_pdf(out: IO[bytes], sheets: Iterable[Sheet]) -> None:
    """Pages are numbered through, so each part waits for the one before it."""
    from server.files.joining import joining  # pypdf would slow every command's start

    parts = list(_parts(_limited(sheets), _CELLS_A_PART // 2)) or [[]]
    with joining(out) as whole:
        for done, part in enumerate(parts):
            progress.report(_MAKING, done, len(parts))
            whole.add(*_typeset(_SHEETS, [part], whole.pages))


def write_papers(out: IO[bytes], papers: Papers) -> None:
    """All in one PDF."""
    from server.files.joining import joining

    with joining(out) as whole:
        for _, (pdf,) in _made(papers, lambda part: [part]):
            whole.add(pdf)


def zip_papers(out: IO[bytes], papers: Papers) -> None:
    """A PDF each. They are not cut from one, whose font would hold the letters of others' names."""
    with zipfile.ZipFile(out, "w") as archive:
        for part, pdfs in _made(papers, lambda part: [[paper] for paper in part]):
            for paper, pdf in zip(part, pdfs, strict=True):
                archive.writestr(paper.saved_as, pdf)


def _made(
    papers: Papers, into_files: Callable[[list[Paper]], Sequence[object]]
) -> Iterator[tuple[list[Paper], list[bytes]]]:
    """Part by part and in order, while the next ones are being set."""
    if papers.total > MAX_PAPERS:
        message = say("一度に作れるのは {most:,}通までです。施設で絞ってください", most=MAX_PAPERS)
        raise Refusal("too_large", message)

    def make(part: list[Paper]) -> tuple[list[Paper], list[bytes]]:
        return part, _typeset(part[0].template, into_files(part))

    with ThreadPoolExecutor(_AT_ONCE) as threads:
        begun, done = deque[Future[tuple[list[Paper], list[bytes]]]](), 0
        for part in _parts(papers.each, _CELLS_OF_PAPERS):
            begun.append(threads.submit(make, part))
            if len(begun) > _AT_ONCE:
                yield (made := begun.popleft().result())
                progress.report(_MAKING, done := done + len(made[0]), papers.total)
        yield from (each.result() for each in begun)


def _typeset(template: Path, files: Sequence[object], pages_before: int = 0) -> list[bytes]:
    command = [sys.executable, "-P", str(_TYPESET), str(template), str(pages_before)]
    lines = msgspec.json.Encoder().encode_lines(files)
    made = subprocess.run(command, input=lines, stdout=subprocess.PIPE, check=True)
    return msgspec.msgpack.decode(made.stdout, type=list[bytes])


def _parts(items: Iterable[T], cells: int) -> Iterator[list[T]]:
    part, held = [], 0
    for item in items:
        part.append(item)
        if (held := held + item.cells()) >= cells:
            yield part
            part, held = [], 0
    if part:
        yield part


def _limited(sheets: Iterable[Sheet]) -> Iterator[Sheet]:
    cells = 0
    for sheet in (piece for each in sheets for piece in _pieces(each)):
        if (cells := cells + sheet.cells()) > MAX_CELLS:
            raise Refusal("too_large", say("PDF には多すぎます。月か施設で絞ってください"))
        yield sheet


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
