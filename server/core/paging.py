"""Lists come a page at a time."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from msgspec import Struct
from sqlalchemy import func, select

from server.core.transaction import Transaction

T = TypeVar("T")

MAX_LIMIT = 200


class Page(Struct, Generic[T]):
    items: list[T]
    next: int | None  # the `after` of the following page
    total: int | None


@dataclass(frozen=True)
class Window:
    after: int = 0
    limit: int = 50

    def page(self, items: list[T], total: int) -> Page[T]:
        end = self.after + self.limit
        return Page(items, end if end < total else None, total)

    def cut(self, everything: Sequence[T]) -> Page[T]:
        return self.page(list(everything[self.after : self.after + self.limit]), len(everything))

    def rows(self, tx: Transaction, query: Any) -> tuple[Sequence[Any], int]:
        """This window's rows of an ordered query, and how many there are in all."""
        rows = tx.connection.execute(query.offset(self.after).limit(self.limit)).all()
        if len(rows) < self.limit and (rows or not self.after):
            return rows, self.after + len(rows)
        counting = select(func.count()).select_from(query.order_by(None).subquery())
        return rows, tx.connection.execute(counting).scalar_one()


EVERYTHING = Window(limit=2**31 - 1)
