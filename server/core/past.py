"""The fact by which billing learns that a month which it has invoiced may now cost otherwise."""

from collections.abc import Collection
from datetime import date
from typing import NamedTuple


class PastChanged(NamedTuple):
    first: date
    last: date
    people: Collection[str] | None = None  # None: anyone
    households: Collection[str] = ()  # whose other children's fees may have changed too
