"""What pricing gives: for each child, lines of whole yen that carry their reasons."""

from collections.abc import Sequence
from enum import StrEnum
from typing import NamedTuple

from common.words import word


class Category(StrEnum):
    """An invoice's subtotals."""

    BASE = "base"
    EXTENSION = "extension"
    SNACK = "snack"
    MEAL = "meal"
    OTHER = "other"
    DISCOUNT = "discount"
    TOWN = "town"  # the share that the town pays in the family's stead


CATEGORIES = {
    Category.BASE: word("基本料金"),
    Category.EXTENSION: word("延長料金"),
    Category.SNACK: word("おやつ代"),
    Category.MEAL: word("食事代"),
    Category.OTHER: word("その他"),
    Category.DISCOUNT: word("割引・減免"),
    Category.TOWN: word("自治体の負担"),
}


class Line(NamedTuple):
    facility_id: int
    category: Category
    item: str  # never varies with the amount or the days: adjustments are matched by it
    yen: int  # tax included
    explanation: str
    rule: str = ""  # the schedule's own block
    days: tuple[int, ...] = ()  # of the month, whose stays it came from
    tax_percent: int = 0


class Priced(NamedTuple):
    person: str
    number: str
    name: str
    household: str
    facility_ids: Sequence[int]  # the home clubs of the month, the latest last
    lines: Sequence[Line]
    held: str | None = None  # why the fee cannot be known; it is never taken to be zero
    remarks: Sequence[str] = ()  # times that charged nothing, and the like
    enrolled: bool = True


def household_of(household: str | None, child_number: str) -> str:
    return household or f"（児童 {child_number}）"
