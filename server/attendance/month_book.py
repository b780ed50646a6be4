"""A club's month, counted once for all of its forms."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import date
from functools import cached_property
from itertools import groupby

from common.attendance.review import review_reasons
from common.attendance.scope import Days
from common.attendance.stays import Stay, clocks
from common.calendar import Month
from common.notes import Notes
from common.roll import RollCall
from common.roster import PersonKind
from server.attendance.notes import notes_at, roll_calls_at
from server.attendance.register import Line, lines_of
from server.calendar.days import KINDS, Day, days_at
from server.core.facilities import facility_codes
from server.core.tenant import Tenant
from server.core.transaction import Transaction
from server.files.kinds import Selection
from server.files.writer import Cell
from server.roster.store import Facility, load_facilities

_GRADES = range(1, 7)
BY_GRADE = [*(f"{grade}年" for grade in _GRADES), "その他"]
COUNTS = ["出席", *BY_GRADE, "他施設から", "要確認", "職員"]
OPENING = ["区分", "開所", "閉所"]


@dataclass
class MonthBook:
    """A facility's month."""

    tx: Transaction
    tenant: Tenant
    facility: Facility
    month: Month
    codes: dict[int, str]
    days: Sequence[Day]
    lines: Sequence[Line]

    @property
    def code(self) -> str:
        return self.codes[self.facility.id]

    @property
    def heading(self) -> str:
        return (
            f"{self.facility.details['name']}　{self.month.first.year}年{self.month.first.month}月"
        )

    @cached_property
    def children(self) -> list[Line]:
        return [line for line in self.lines if line.profile.details["kind"] == PersonKind.CHILD]

    @cached_property
    def _present(self) -> dict[tuple[date, str], list[tuple[Line, list[Stay]]]]:
        present = defaultdict(list)
        for line in self.lines:
            here = (stay for at, stay in line.stays if at == self.facility.id)
            for day, stays in groupby(here, lambda stay: stay.day):
                present[day, line.profile.details["kind"]].append((line, list(stays)))
        return present

    @cached_property
    def notes(self) -> Notes:
        return notes_at(self.tx, self.tenant, self.facility.id, self._days)

    @cached_property
    def roll_calls(self) -> list[RollCall]:
        return roll_calls_at(self.tx, self.tenant, self.facility.id, self._days)

    @property
    def _days(self) -> Days:
        return Days(self.month.first, self.month.last)

    def present(self, day: date, kind: PersonKind) -> list[tuple[Line, list[Stay]]]:
        return self._present.get((day, kind), [])

    def unsure(self, stays: Sequence[Stay]) -> bool:
        return any(review_reasons(stay, self.tx.now_ms, self.tenant.zone) for stay in stays)

    def times(self, stays: Sequence[Stay]) -> str:
        spans = ("〜".join(c or "（なし）" for c in clocks(s, self.tenant.zone)) for s in stays)
        return "、".join(spans) + ("（要確認）" if self.unsure(stays) else "")

    def counts(self, day: date) -> list[int]:
        children = self.present(day, PersonKind.CHILD)
        terms = [line.profile.terms_on(day) for line, _ in children]
        return [
            len(children),
            *by_grade([each["grade"] for each in terms]),
            sum(each["facility_id"] != self.facility.id for each in terms),
            sum(self.unsure(stays) for _, stays in children),
            len(self.present(day, PersonKind.STAFF)),
        ]


def opening(day: Day) -> list[Cell]:
    return [KINDS[day.kind], day.opens, day.closes]


def by_grade(grades: Sequence[int | None]) -> list[int]:
    counts = Counter(grades)
    return [*(counts[g] for g in _GRADES), sum(grade not in _GRADES for grade in grades)]


def month_books(tx: Transaction, tenant: Tenant, selection: Selection) -> Iterator[MonthBook]:
    month, codes = selection.one_month(), facility_codes(tx, tenant.whole)
    for facility in load_facilities(tx, tenant).values():
        if facility.details["kind"] == "club":
            days = days_at(tx, tenant, facility, month.days)
            lines = lines_of(tx, tenant, facility.id, Days(month.first, month.last))
            yield MonthBook(tx, tenant, facility, month, codes, days, lines)
