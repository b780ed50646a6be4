"""Many rows in one statement, on SQLite and PostgreSQL alike."""

import sqlite3
from collections.abc import Callable, Iterable, Sequence
from datetime import date
from operator import itemgetter
from typing import Any

import msgspec
from sqlalchemy import (
    ClauseElement,
    ColumnElement,
    Connection,
    Dialect,
    Table,
    Text,
    bindparam,
    cast,
    literal_column,
)
from sqlalchemy.ext.compiler import compiles
from sqlalchemy.sql.compiler import SQLCompiler
from sqlalchemy.sql.functions import FunctionElement
from sqlalchemy.types import TypeEngine

# ForEach hands values straight to the driver; this is how SQLAlchemy itself writes a date.
sqlite3.register_adapter(date, date.isoformat)


class _JsonElements(FunctionElement[Any]):
    name = "json_elements"
    inherit_cache = True


@compiles(_JsonElements, "sqlite")
def _on_sqlite(element: _JsonElements, compiler: SQLCompiler, **options: Any) -> str:
    return f"json_each({compiler.process(element.clauses, **options)})"


@compiles(_JsonElements, "postgresql")
def _on_postgresql(element: _JsonElements, compiler: SQLCompiler, **options: Any) -> str:
    return f"jsonb_array_elements({compiler.process(element.clauses, **options)}::jsonb)"


class Keys:
    """A list of tuples to join against, passed as one JSON value.

    An IN list makes a new statement for each length, has a limit, and with several columns
    makes SQLite scan the table.
    """

    def __init__(self, *types: type[TypeEngine[Any]]) -> None:
        elements = _JsonElements(bindparam("keys", type_=Text))
        self.table = elements.table_valued("value").alias("wanted")
        self._columns = [
            cast(self.table.c.value.op("->>")(literal_column(str(index))), kind)
            for index, kind in enumerate(types)
        ]

    def __getitem__(self, index: int) -> ColumnElement[Any]:
        return self._columns[index]

    @staticmethod
    def of(keys: Iterable[Sequence[Any]]) -> dict[str, str]:
        return {"keys": msgspec.json.encode(list(keys)).decode()}


_Prepared = tuple[str, Callable[[Sequence[Any]], Any] | None]


class ForEach:
    """A statement that runs once per tuple, without SQLAlchemy's work for each row.

    That work costs more than the database's own on the path that every tap takes.
    """

    def __init__(self, statement: ClauseElement, *names: str) -> None:
        self._statement = statement
        self._names = names
        self._prepared: dict[str, _Prepared] = {}

    @classmethod
    def insert(cls, table: Table) -> "ForEach":
        """Takes tuples in the order of the table's columns."""
        return cls(table.insert(), *table.columns.keys())

    def __call__(self, connection: Connection, rows: Sequence[tuple[Any, ...]]) -> None:
        if not rows:
            return
        dialect = connection.dialect
        if dialect.name not in self._prepared:
            self._prepared[dialect.name] = self._prepare(dialect)
        sql, arrange = self._prepared[dialect.name]
        connection.exec_driver_sql(sql, list(map(arrange, rows) if arrange else rows))

    def _prepare(self, dialect: Dialect) -> _Prepared:
        compiled = self._statement.compile(dialect=dialect, column_keys=self._names)
        assert isinstance(compiled, SQLCompiler) and compiled.positiontup
        order = [self._names.index(name) for name in compiled.positiontup]
        return str(compiled), None if order == sorted(set(order)) else itemgetter(*order)
