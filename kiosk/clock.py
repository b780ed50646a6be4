"""This machine's clocks."""

import ctypes
import time
from pathlib import Path
from typing import Protocol

from common.events import LAST_INSTANT_MS, Stamp

_TIME_ERROR = 5  # adjtimex: NTP has not set the clock, or somebody has set it since
_YEAR_2020_MS = 1_577_836_800_000


class Clock(Protocol):
    def stamp(self) -> Stamp: ...


class SystemClock:
    def __init__(self) -> None:
        self._boot = Path("/proc/sys/kernel/random/boot_id").read_text().strip().replace("-", "")
        self._adjtimex = ctypes.CDLL(None).adjtimex

    def stamp(self) -> Stamp:
        # A zeroed struct timex asks and changes nothing.
        state = self._adjtimex(ctypes.create_string_buffer(512))
        wall_ms = min(max(time.time_ns() // 1_000_000, 0), LAST_INSTANT_MS)
        return Stamp(
            wall_ms=wall_ms,
            boot=self._boot,
            uptime_ms=time.clock_gettime_ns(time.CLOCK_BOOTTIME) // 1_000_000,
            trusted=0 <= state < _TIME_ERROR and wall_ms > _YEAR_2020_MS,
        )
