"""A file's columns as the fields of the API and of forms, so that one set of checks serves all."""

from collections.abc import Iterable, Mapping, Sequence
from datetime import date, time
from typing import Annotated, Any

import msgspec
from msgspec import UNSET, Meta, Struct, UnsetType

from common.errors import Refusal
from common.words import say
from server.core.checks import Name
from server.files.reader import Column, Record, Table, parse_cell
from server.files.writer import plain

Clock = Annotated[str, Meta(pattern="^[0-9]{2}:[0-9]{2}(:[0-9]{2})?$", description="As 17:05")]


class Edit(Struct, kw_only=True, forbid_unknown_fields=True):
    version: Annotated[Name, Meta(description="As it was read; 409 if it has changed since")]


class DatedEdit(Edit, kw_only=True):
    since: date | None = msgspec.field(default=None, name="from")


def _type_of(column: Column) -> Any:
    return Clock if column.holds is time else column.holds


def shown_shape(name: str, columns: Iterable[Column], **more: Any) -> Any:
    """What the API gives."""
    fields = [(c.field, _type_of(c) if c.required else _type_of(c) | None) for c in columns]
    return msgspec.defstruct(name, [*more.items(), *fields], kw_only=True)


def given_shape(
    name: str, columns: Iterable[Column], base: type[Struct] = Struct, **more: Any
) -> Any:
    """What the API takes. Without a base it makes something new, and needs what a file needs."""
    fields: list[Any] = [*more.items()]
    for column in columns:
        kind = _type_of(column) if column.required else _type_of(column) | None
        needed = column.required and base is Struct
        fields.append((column.field, kind) if needed else (column.field, kind | UnsetType, UNSET))
    return msgspec.defstruct(name, fields, bases=(base,), kw_only=True, forbid_unknown_fields=True)


def shown(shape: Any, row: Mapping[str, Any]) -> Any:
    values = {name: row[name] for name in shape.__struct_fields__}
    return shape(**{name: plain(v) if isinstance(v, time) else v for name, v in values.items()})


def cell_of(column: Column, value: Any) -> str:
    """A value as somebody would type it into its column."""
    if value is None:
        return ""
    if column.choices:
        return next((word for word, meant in column.choices if meant == value), str(value))
    return ";".join(value) if isinstance(value, list) else str(plain(value))


def cells_of(columns: Iterable[Column], given: object) -> dict[str, str]:
    """Of the fields that a request has set."""
    values = ((column, getattr(given, column.field, UNSET)) for column in columns)
    return {c.field: cell_of(c, value) for c, value in values if value is not UNSET}


def changed_cells(
    columns: Iterable[Column], was: object, typed: Mapping[str, str], *, redated: bool
) -> dict[str, str]:
    """A form sends every field. Those left as shown must not undo what is set for a later date."""
    before = cells_of(columns, was)
    cells = {name: typed[name] for name in before if typed.get(name, before[name]) != before[name]}
    if redated and not cells:
        raise Refusal(
            "bad_values",
            say(
                "どの項目も変わっていません。日付を直すには、その日の内容を開いてから変更してください"
            ),
        )
    return cells


def typed_table(columns: Sequence[Column], *rows: Mapping[str, str]) -> Table:
    """Cells by field, as a table with no file behind it. A field left out changes nothing."""
    table = Table(columns, typed=True)
    for line, cells in enumerate(rows, 1):
        values = {}
        for column in columns:
            if column.field in cells or column.required:
                try:
                    values[column.field] = parse_cell(cells.get(column.field, ""), column)
                except ValueError as error:
                    table.fault(line, column.field, str(error))
        table.refuse_faults()
        table.records.append(Record(line, values))
    return table
