"""Past days, and each month's totals."""

import asyncio
from datetime import date
from functools import partial

from common.attendance.scope import Days
from common.calendar import Month
from common.notes import MEALS
from common.words import say
from kiosk.club.month import DayTotal, day_totals, months_held
from kiosk.screens.navigator import Navigator, Page
from kiosk.screens.pages.closing import Closing
from kiosk.screens.pages.parts import day_name
from kiosk.screens.view import Key, Text, Tone, View, badge, fit

_DAYS_AT_ONCE = 4


def _meals(totals: list[DayTotal]) -> str:
    return "　".join(
        f"{say(name)} {sum(d.meals[meal] for d in totals)}" for meal, name in MEALS.items()
    )


class PastDays(Page):
    def __init__(self, nav: Navigator) -> None:
        super().__init__(nav)
        self._months = nav.look(lambda now: months_held(now.roster, now.now_ms))
        self._totals: dict[date, DayTotal] = {}
        self._opened: date | None = None
        self._show(self._months[0])

    def view(self) -> View:
        if self._opened:  # it may have been corrected
            self._count([self._opened])
        totals = [self._totals[day] for day in self._days if day in self._totals]
        days = [each for each in totals if each.is_open or each.present]
        summary = say(
            "開所 {days}日　延べ {present}人",
            days=sum(each.is_open for each in days),
            present=sum(each.present for each in days),
        )
        whole = len(totals) == len(self._days)
        tabs = [
            Key(str(each), partial(self._show, each), Tone.CHOSEN if each == self._month else None)
            for each in self._months
        ]
        notes = [f"{summary}　{_meals(days)}" if whole else say("集計しています")]
        rows = [self._row(each) for each in days]
        return View(say("過去の記録"), rows, notes=notes, tabs=tabs, empty=say("該当なし") * whole)

    def _row(self, total: DayTotal) -> Key:
        counts = say(
            "出席 {present}人　欠席 {absent}人", present=total.present, absent=total.absent
        )
        first = [fit(day_name(self.nav, total.day), 12), fit(counts, 28)]
        marks = (
            badge(say("要確認 {count}人", count=total.unsure), Tone.WARN) if total.unsure else []
        )
        marks += badge(say("閉所済み"), Tone.GOOD) if total.closed else []
        lines: list[Text] = [[*first, *marks], " " * 12 + _meals([total])]
        return Key(lines, partial(self._open, total.day), name=total.day)

    def _open(self, day: date) -> None:
        self._opened = day
        self.nav.open(Closing(self.nav, day))

    def _show(self, month: Month) -> None:
        today = self.nav.look(lambda now: now.today)
        self._month, self.sheet, self._totals = month, 0, {}
        self._days = [day for day in reversed(month.days) if day <= today]
        self._count(self._days[: 2 * _DAYS_AT_ONCE])
        self.nav.run(partial(self._count_the_rest, self._days))

    async def _count_the_rest(self, days: list[date]) -> None:
        """A few days at a time: a child at the door must not wait for a month to be counted."""
        for first in range(2 * _DAYS_AT_ONCE, len(days), _DAYS_AT_ONCE):
            await asyncio.sleep(0.002)
            if days is self._days and self in self.nav.pages:
                self._count(days[first : first + _DAYS_AT_ONCE])

    def _count(self, days: list[date]) -> None:
        span = Days(min(days), max(days))
        found = self.nav.look(lambda now: day_totals(now, span))
        self._totals |= {total.day: total for total in found}
