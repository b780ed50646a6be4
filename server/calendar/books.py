"""The calendar's two lists, periods and arrivals, and what makes two rows of each the same."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date, time
from functools import cached_property
from typing import Any, Literal

from sqlalchemy import Table

from common.opening import WEEK, DayKind
from common.words import word
from schema.server.calendar import ARRIVAL, CALENDAR_PERIOD
from server.calendar.days import KINDS
from server.files import values
from server.files.reader import Column, choice, yes_or_no
from server.files.shapes import shown_shape
from server.roster.columns import GRADE
from server.roster.lookup import FACILITY_CODE

PeriodKind = Literal["school_day", "vacation", "no_school", "special_opening", "closed"]

_SETTABLE = {
    KINDS[kind]: kind.value
    for kind in (
        *(DayKind.VACATION, DayKind.NO_SCHOOL, DayKind.CLOSED),
        *(DayKind.SPECIAL_OPENING, DayKind.SCHOOL_DAY),
    )
}
_DATES = (
    Column(word("開始日"), "starts", values.day, "2026-07-21", required=True, holds=date),
    Column(word("終了日"), "ends", values.day, "2026-08-31", holds=date),
)


@dataclass(frozen=True)
class Book:
    name: str  # of a row, in the API
    title: str
    table: Table
    action: str  # in the audit log
    columns: Sequence[Column]  # without the facility
    defaults: Mapping[str, Any]
    identity: Callable[[Mapping[str, Any]], tuple[Any, ...]]  # beside facility and dates

    @cached_property
    def shown(self) -> Any:
        return shown_shape(self.name, (FACILITY_CODE, *self.columns), id=int)


PERIODS = Book(
    "Period",
    word("カレンダー"),
    CALENDAR_PERIOD,
    "calendar.changed",
    (
        *_DATES,
        replace(choice(word("区分"), "kind", _SETTABLE, PeriodKind), required=True),
        Column(word("理由"), "reason", values.text(200), "夏休み"),
        yes_or_no(word("開所日数に算入"), "counted"),
    ),
    {"reason": None, "counted": False},
    # A closure lies over the day's own kind, which is back if the closure is removed.
    lambda row: (row["kind"] == DayKind.CLOSED,),
)
ARRIVALS = Book(
    "Arrival",
    word("登所予定"),
    ARRIVAL,
    "arrival.changed",
    (
        *_DATES,
        replace(GRADE, required=True),
        Column(word("曜日"), "weekdays", values.weekdays, "月火水木金"),
        Column(word("登所予定"), "arrives", values.daytime, "14:40", required=True, holds=time),
    ),
    {"weekdays": WEEK[:5]},
    lambda row: (row["grade"], row["weekdays"]),
)
BOOKS = {"calendar": PERIODS, "arrivals": ARRIVALS}
