"""Makes this kiosk's events, and keeps its boot tied to true time."""

from msgspec import ValidationError
from sqlalchemy import Connection

from common.calendar import DAY_MS
from common.clock import TOLERANCE_MS, Timeline
from common.errors import Refusal
from common.events import (
    Event,
    EventIds,
    Request,
    Stamp,
    Tie,
    TimeSource,
    decode_event,
    encode_event,
)
from common.words import say
from kiosk import log
from kiosk.clock import Clock
from kiosk.store import Store

# An untrusted clock further than this past the last known time is taken to be wrong.
_PLAUSIBLE_MS = 400 * DAY_MS
_SLOWEST_TRIP_MS = 5_000


class Recorder:
    def __init__(self, store: Store, clock: Clock) -> None:
        self.store, self.clock, self.ids = store, clock, EventIds()

    def add(self, connection: Connection, *events: Event) -> None:
        bodies = [encode_event(event) for event in events]
        try:
            checked = [(decode_event(body), body) for body in bodies]
        except ValidationError as error:  # stored, it would pass for damage when next read
            raise Refusal("bad_values", say("できませんでした（{cause}）", cause=error)) from None
        log.append(connection, checked)
        if requests := [event.id for event in events if isinstance(event, Request)]:
            log.save_waiting(connection, log.read_state(connection).waiting + requests)

    def now(self, connection: Connection) -> tuple[int, bool]:
        """The best idea of the time, and whether it is known. Writes nothing."""
        stamp = self.clock.stamp()
        timeline = log.timeline_of(connection, stamp["boot"])
        if timeline.source(stamp["boot"]) is None and not stamp["trusted"]:
            return self._guess(connection, stamp), False
        return timeline.time(**stamp)

    def timeline(self, connection: Connection, stamp: Stamp) -> Timeline:
        """The boot's timeline, tied first to the machine's own clock if nothing is better."""
        timeline = log.timeline_of(connection, stamp["boot"])
        source = timeline.source(stamp["boot"])
        if stamp["trusted"] and source not in (TimeSource.SERVER, TimeSource.SYSTEM):
            self._tie(connection, stamp, stamp["wall_ms"], TimeSource.SYSTEM)
        elif source is None:
            self._tie(connection, stamp, self._guess(connection, stamp), TimeSource.GUESS)
        else:
            return timeline
        return log.timeline_of(connection, stamp["boot"])

    def heard_server(self, connection: Connection, stamp: Stamp, now_ms: int, trip_ms: int) -> None:
        """The server read `now_ms` at most `trip_ms` before `stamp`."""
        if trip_ms > _SLOWEST_TRIP_MS:
            return  # its error would be in every tap of the boot; the next heartbeat will do
        timeline = log.timeline_of(connection, stamp["boot"])
        tied_ms, _ = timeline.time(stamp["wall_ms"], stamp["boot"], stamp["uptime_ms"], False)
        agrees = abs(tied_ms - now_ms) <= 2 * TOLERANCE_MS + trip_ms
        if not agrees or timeline.source(stamp["boot"]) is not TimeSource.SERVER:
            self._tie(connection, stamp, now_ms, TimeSource.SERVER)

    def confirm_time(self, connection: Connection, true_ms: int, by: str) -> None:
        """A manager's word. It puts right this boot's earlier taps too."""
        self._tie(connection, self.clock.stamp(), true_ms, TimeSource.MANAGER, by)

    def _guess(self, connection: Connection, stamp: Stamp) -> int:
        latest, wall_ms = log.latest_time(connection), stamp["wall_ms"]
        return wall_ms if latest is None or 0 < wall_ms - latest < _PLAUSIBLE_MS else latest + 1

    def _tie(
        self,
        connection: Connection,
        stamp: Stamp,
        true_ms: int,
        source: TimeSource,
        by: str | None = None,
    ) -> None:
        self.add(
            connection, Tie(id=self.ids.next(), **stamp, true_ms=true_ms, source=source, by=by)
        )
