"""What a subject provides to have a kind of file imported or exported."""

import io
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from datetime import date
from typing import Any, Generic, TypeVar

from common.calendar import Month
from common.errors import Refusal, quoted
from server.core.database import Transaction
from server.core.tenant import Tenant
from server.files import values
from server.files.reader import Column, Table, read_table
from server.files.writer import Cell, Format, write_table

Parsed = TypeVar("Parsed")


@dataclass(frozen=True)
class ImportOptions:
    starts: date | None = None
    facility: str | None = None

    @classmethod
    def parse(cls, starts: str | None, facility: str | None) -> "ImportOptions":
        try:
            return cls(values.day(starts) if starts else None, facility)
        except ValueError as error:
            raise Refusal("bad_option", f"適用開始日（from）: {error}") from None


@dataclass
class ImportReport:
    added: int = 0
    changed: int = 0
    unchanged: int = 0
    notices: list[str] = field(default_factory=list)

    def count(self, *, new: bool, changed: bool) -> None:
        if new:
            self.added += 1
        elif changed:
            self.changed += 1
        else:
            self.unchanged += 1


@dataclass(frozen=True)
class Importer(Generic[Parsed]):
    """`parse` runs outside the transaction, and `apply` inside it."""

    parse: Callable[[bytes], Parsed]
    apply: Callable[[Transaction, Tenant, Parsed, ImportOptions], ImportReport]
    template: Callable[[str | None], bytes]


def table_importer(
    columns: Sequence[Column],
    apply: Callable[[Transaction, Tenant, Table, ImportOptions], ImportReport],
) -> Importer[Table]:
    def template(name: str | None) -> bytes:
        if name is not None:
            raise Refusal("not_found", f"この種類のひな形に名前{quoted(name)}は要りません")
        out = io.BytesIO()
        write_table(out, Format.CSV, [c.heading for c in columns], [[c.example for c in columns]])
        return out.getvalue()

    return Importer(lambda data: read_table(data, columns), apply, template)


@dataclass(frozen=True)
class Selection:
    facility_id: int | None = None
    month: Month | None = None


@dataclass(frozen=True)
class Exporter:
    headings: Sequence[str]
    rows: Callable[[Transaction, Tenant, Selection], Iterable[Sequence[Cell]]]


def streamed(tx: Transaction, query: Any) -> Iterable[Any]:
    """A query's rows, a few at a time."""
    rows: Iterable[Any] = tx.connection.execute(query, execution_options={"yield_per": 1_000})
    return rows
