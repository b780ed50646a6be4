"""Money as a pure function of attendance and dated rules: whole yen, each with its reason."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from datetime import date

from common.attendance.stays import Stay
from common.calendar import MINUTE_MS, Month, Zone
from common.errors import quoted
from server.fees.lines import Category, Line
from server.fees.schedule import Extension, Monthly, Schedule
from server.roster.rules import Values

ScheduleOn = Callable[[int, date], Schedule | None]  # by facility and day
Spell = tuple[date, date, Values]


class Held(Exception):
    """The fee cannot be known. It is never taken to be zero."""


@dataclass(frozen=True)
class ChildMonth:
    month: Month
    spells: Sequence[Spell]  # the enrolled days of the month, in order; at least one
    stays: Sequence[Stay]

    def terms_on(self, day: date) -> Values | None:
        return next((terms for first, last, terms in self.spells if first <= day <= last), None)


def charges(child: ChildMonth, schedule_on: ScheduleOn, zone: Zone) -> list[Line]:
    for first, _, terms in child.spells:
        _schedule_for(terms, first, schedule_on)  # every part of the month must have a price
    return [*_monthly(child, schedule_on), *_extensions(child, schedule_on, zone)]


def _schedule_for(terms: Values, day: date, schedule_on: ScheduleOn) -> Schedule:
    schedule = schedule_on(terms["facility_id"], day)
    if schedule is None:
        raise Held(f"{day} に使える料金表がありません")
    if terms["plan"] is None:
        raise Held(f"{day} の料金プランが名簿にありません")
    if terms["plan"] not in schedule.plans:
        raise Held(f"料金プラン{quoted(terms['plan'])}は料金表{quoted(schedule.name)}にありません")
    if terms["exemption"]:
        raise Held(f"減免{quoted(terms['exemption'])}は料金表{quoted(schedule.name)}にありません")
    return schedule


def _source(schedule: Schedule) -> str:
    return f"料金表「{schedule.name}」{schedule.starts}〜"


def _monthly(child: ChildMonth, schedule_on: ScheduleOn) -> Iterator[Line]:
    day, _, terms = child.spells[0]
    schedule, note = _schedule_for(terms, day, schedule_on), ""
    if len({each["plan"] for *_, each in child.spells}) > 1:
        note = "（月の途中のプラン変更は翌月から）"
        if schedule.plan_change == "same_month":
            day, _, terms = child.spells[-1]
            schedule = _schedule_for(terms, day, schedule_on)
            note = "（月の途中のプラン変更は当月から）"
    month = child.month.first
    for fee in schedule.fee:
        if isinstance(fee, Monthly) and fee.applies(terms["plan"], month.month):
            rate = f"{terms['plan']} {month.year}年{month.month}月分 {fee.yen:,}円"
            why = f"{rate}{note}。{_source(schedule)}"
            yield Line(terms["facility_id"], Category.BASE, fee.item, fee.yen, why)


def sure_departure(stay: Stay) -> int | None:
    return None if stay.end_doubt else stay.end_ms


def _extensions(child: ChildMonth, schedule_on: ScheduleOn, zone: Zone) -> Iterator[Line]:
    # Only a departure that is sure counts, and only the last of each day.
    left: dict[date, int] = {}
    for stay in child.stays:
        if (left_ms := sure_departure(stay)) is not None:
            left[stay.day] = max(left_ms, left.get(stay.day, 0))

    uses: dict[tuple[int, str, int, str, str], list[str]] = defaultdict(list)
    for day, left_ms in sorted(left.items()):
        if (terms := child.terms_on(day)) is None:
            continue
        schedule = _schedule_for(terms, day, schedule_on)
        for fee in schedule.fee:
            if isinstance(fee, Extension) and fee.applies(terms["plan"], day.month):
                late_minutes = (left_ms - zone.instant(day, fee.after)) // MINUTE_MS
                if late_minutes > fee.grace_minutes:
                    grace = f"（猶予{fee.grace_minutes}分）" if fee.grace_minutes else ""
                    rule = f"{terms['plan']} {fee.after:%H:%M}{grace}を過ぎた退室"
                    key = (terms["facility_id"], fee.item, fee.yen, rule, _source(schedule))
                    uses[key].append(f"{day.month}/{day.day} {zone.clock(left_ms)}")
    for (facility_id, item, yen, rule, source), days in uses.items():
        explanation = f"{rule} {yen:,}円 × {len(days)}回（{'、'.join(days)}）。{source}"
        yield Line(facility_id, Category.EXTENSION, item, yen * len(days), explanation)
