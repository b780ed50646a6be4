"""Days and months in a facility's zone. Instants are milliseconds since 1970, UTC."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta
from functools import cache, lru_cache
from zoneinfo import ZoneInfo

from common.errors import Refusal, quoted
from common.japanese import fold
from common.words import say

MINUTE_MS = 60_000
HOUR_MS = 60 * MINUTE_MS
DAY_MS = 24 * HOUR_MS
ONE_DAY = timedelta(days=1)
DEFAULT_ZONE = "Asia/Tokyo"

# Every zone's midnight falls on a quarter of an hour, so one look-up serves the whole quarter.
_QUARTER_MS = 15 * MINUTE_MS


class Zone:
    def __init__(self, name: str) -> None:
        self._zone = ZoneInfo(name)
        self._day_of_quarter: Callable[[int], date] = lru_cache(maxsize=8192)(
            lambda quarter: self.local(quarter * _QUARTER_MS).date()
        )
        self._clock_of_minute: Callable[[int], str] = lru_cache(maxsize=8192)(
            lambda minute: self.local(minute * MINUTE_MS).time().isoformat("minutes")
        )
        self.instant = lru_cache(maxsize=8192)(self._instant)

    def local(self, at_ms: int) -> datetime:
        return datetime.fromtimestamp(at_ms // 1000, self._zone)

    def day(self, at_ms: int) -> date:
        return self._day_of_quarter(at_ms // _QUARTER_MS)

    def clock(self, at_ms: int) -> str:
        """17:05. Seconds are dropped, never rounded up."""
        return self._clock_of_minute(at_ms // MINUTE_MS)

    def _instant(self, day: date, clock: time = time.min) -> int:
        return round(datetime.combine(day, clock, self._zone).timestamp() * 1000)


@cache
def zone_named(name: str) -> Zone:
    return Zone(name)


@dataclass(frozen=True, order=True)
class Month:
    first: date

    @classmethod
    def parse(cls, text: str) -> "Month":
        found = re.fullmatch(r"(20[0-9]{2})[-/年](0?[1-9]|1[0-2])月?", fold(text))
        if not found:
            raise Refusal(
                "bad_month", say("月は 2026-06 の形で指定してください: {text}", text=quoted(text))
            )
        return cls(date(int(found[1]), int(found[2]), 1))

    @classmethod
    def of(cls, day: date) -> "Month":
        return cls(day.replace(day=1))

    @property
    def last(self) -> date:
        return self.shifted(1).first - ONE_DAY

    def shifted(self, months: int) -> "Month":
        year, month = divmod(self.first.year * 12 + self.first.month - 1 + months, 12)
        return Month(date(year, month + 1, 1))

    @property
    def days(self) -> list[date]:
        return [self.first.replace(day=number + 1) for number in range(self.last.day)]

    def __str__(self) -> str:
        return f"{self.first:%Y-%m}"


def school_year(day: date) -> int:
    """年度: April to March."""
    return day.year - (day.month < 4)


def first_day_of(year: int) -> date:
    """Of a school year."""
    return date(year, 4, 1)
