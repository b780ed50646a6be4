"""The one table reader: finds the headings, parses each cell, and collects every fault."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date, time
from itertools import chain, islice
from typing import Any, NamedTuple

from common.errors import Fault, Refusal, quoted
from common.japanese import tidy
from common.words import say, word
from server.core import progress
from server.files import values
from server.files.cells import Rows, readings
from server.files.values import squeezed

MAX_FAULTS = 1_000
_HEADINGS_WITHIN_ROWS = 30
_TOTALS = ("合計", "総計", "小計", "TOTAL")
_CONTROL = re.compile("[\x00-\x1f\x7f-\x9f]")
_SPREADSHEET_ERROR = re.compile(r"#(N/A|REF!|VALUE!|DIV/0!|NAME\?|NUM!|NULL!|#+)")


@dataclass(frozen=True)
class Column:
    heading: str
    field: str
    parse: Callable[[str], Any]
    example: str = ""
    required: bool = False
    may_be_blank: bool = False  # of a required column: the heading is needed, a value is not
    holds: Any = str  # its type in the API
    choices: tuple[tuple[str, Any], ...] = ()  # the words for its values, if they are few

    @property
    def input_type(self) -> str:
        return {date: "date", time: "time"}.get(self.holds, "text")


def choice(heading: str, name: str, options: Mapping[str, Any], holds: Any) -> Column:
    first, pairs = next(iter(options)), tuple(options.items())
    return Column(heading, name, values.choice(options), first, holds=holds, choices=pairs)


def yes_or_no(heading: str, name: str, example: str = "") -> Column:
    words = ((word("あり"), True), (word("なし"), False))
    return Column(heading, name, values.yes_or_no, example, holds=bool, choices=words)


class Record(NamedTuple):
    """A column that the file leaves out has no key here; an empty cell is None."""

    line: int
    values: dict[str, Any]


@dataclass
class Table:
    """A file's good rows. The service adds its own faults, so that all are listed at once."""

    columns: Sequence[Column]
    records: list[Record] = field(default_factory=list)
    spoilt: list[Record] = field(default_factory=list)  # the good cells of the other rows
    unknown: list[str] = field(default_factory=list)  # what is said of unknown headings
    faults: list[Fault] = field(default_factory=list)
    notices: list[str] = field(default_factory=list)
    typed: bool = False  # into a form or a request, so that it has no lines

    def take_records(self) -> Iterator[Record]:
        """Gives each record up as it goes, so that a large file is not held twice."""
        self.records.reverse()
        count = len(self.records)
        taken = (self.records.pop() for _ in range(count))
        return progress.counted(taken, word("確かめています"), count)

    def fault(self, line: int, name: str | None, message: str) -> None:
        heading = next((column.heading for column in self.columns if column.field == name), None)
        self.faults.append(Fault(message, None if self.typed else line, heading, name))
        if len(self.faults) >= MAX_FAULTS:
            self.refuse_faults()

    def refuse_faults(self) -> None:
        if self.faults and self.typed:
            raise Refusal(
                "bad_values", say("入力に誤りがあります"), list(dict.fromkeys(self.faults))
            )
        if self.faults:
            count = say(
                word("{count:,}件以上") if len(self.faults) >= MAX_FAULTS else word("{count:,}件"),
                count=len(self.faults),
            )
            faults = sorted(self.faults, key=lambda fault: fault.line or 0)
            message = say("{count}の誤りがあるため、何も取り込んでいません", count=count)
            raise Refusal("bad_rows", say("。").join([message, *self.unknown[:10]]), faults)


def read_table(data: bytes, columns: Sequence[Column]) -> Table:
    table = Table(columns)
    line, headings, rows = _find_headings(data, table)
    known = {squeezed(column.heading): column for column in columns}
    places: dict[Column, int] = {}
    for place, heading in enumerate(headings):
        column = known.get(squeezed(heading))
        if column in places:
            table.fault(line, column.field, say("同じ見出しが2つあります"))
        elif column:
            places[column] = place
        elif heading.strip():
            table.unknown.append(
                say("見出し{heading}の列は取り込みません", heading=quoted(heading))
            )
    for column in columns:
        if column.required and column not in places:
            table.fault(line, column.field, say("この見出しの列が必要です"))
    table.refuse_faults()
    table.notices += table.unknown

    unheaded = [place for place, heading in enumerate(headings) if not heading.strip()]
    # Most cells repeat (a code, a date, a time), so each is parsed once per column.
    readers: list[tuple[Column, int, dict[str, Any]]] = [(c, at, {}) for c, at in places.items()]
    for line, cells in progress.counted(rows, word("読んでいます")):
        if not "".join(cells).strip() or cells == headings:
            continue
        if squeezed(next(filter(str.strip, cells))) in _TOTALS:
            table.notices.append(say("{line}行目は合計の行なので、取り込みません", line=line))
            continue
        cells += [""] * (len(headings) - len(cells))
        faults_before, row = len(table.faults), {}
        if stray := "".join([*(cells[at] for at in unheaded), *cells[len(headings) :]]).strip():
            table.fault(
                line,
                None,
                say("見出しのない列に{stray}があります。列がずれていませんか", stray=quoted(stray)),
            )
        for column, place, parsed in readers:
            cell = cells[place]
            try:
                if cell not in parsed:
                    parsed[cell] = parse_cell(cell, column)
                row[column.field] = parsed[cell]
            except ValueError as error:
                table.fault(line, column.field, str(error))
        (table.records if len(table.faults) == faults_before else table.spoilt).append(
            Record(line, row)
        )
    return table


def parse_cell(cell: str, column: Column) -> Any:
    cell = tidy(cell)
    if not cell:
        if column.required and not column.may_be_blank:
            raise ValueError(say("空欄にはできません"))
        return None
    if _CONTROL.search(cell):
        raise ValueError(say("{cell}に制御文字が入っています", cell=quoted(cell)))
    if _SPREADSHEET_ERROR.fullmatch(cell):
        raise ValueError(say("{cell}は表計算ソフトのエラー表示です", cell=quoted(cell)))
    return column.parse(cell)


def _find_headings(data: bytes, table: Table) -> tuple[int, list[str], Rows]:
    """The row, near the top of any reading of the file, that names the most known columns."""
    known = {squeezed(column.heading) for column in table.columns}
    required = {squeezed(column.heading) for column in table.columns if column.required}
    best: tuple[int, list[str], Rows] | None = None
    best_score, complete = 0, 0
    for rows in readings(data):
        top: list[tuple[int, list[str]]] = []
        try:
            top.extend(islice(rows, _HEADINGS_WITHIN_ROWS))
        except Refusal as unreadable:  # perhaps only under this separator
            if unreadable.code == "too_large":
                raise
            rows = _raising(unreadable)
        names = [{squeezed(cell) for cell in cells if len(cell) < 100} for _, cells in top]
        complete += any(required <= each and len(known & each) > (not required) for each in names)
        for index, (line, cells) in enumerate(top):
            if (score := len(known & names[index])) > best_score:
                best_score, best = score, (line, cells, chain(top[index + 1 :], rows))
    if complete > 1:
        raise Refusal(
            "bad_file", say("同じ見出しのシートが複数あります。1枚ずつ取り込んでください")
        )
    if best is None:
        needed = "、".join(c.heading for c in table.columns if c.required or not required)
        cause = say("見出しの行が見つかりません") if data.strip() else say("ファイルが空です")
        raise Refusal(
            "bad_file", say("{cause}。必要な見出し: {needed}", cause=cause, needed=needed)
        )
    return best


def _raising(error: Exception) -> Rows:
    yield from ()
    raise error
