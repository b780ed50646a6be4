"""The events that the office makes: the same ones that a kiosk would write."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence

from common.attendance.marks import Doubt
from common.attendance.scope import ALL_DAYS, Days
from common.attendance.stays import Stay, overdue
from common.calendar import Zone
from common.events import (
    OFFICE,
    Correction,
    Direction,
    Entry,
    Event,
    EventIds,
    Lunch,
    Stamp,
    corrections_of,
    encode_event,
)
from common.words import say, word
from server.attendance.rules import Times
from server.attendance.service import record
from server.core.tenant import Tenant
from server.core.transaction import Transaction
from server.feed import log
from server.feed.heads import Head

DOUBTS = {
    Doubt.TIME_UNKNOWN: word("端末の時計が未確認"),
    Doubt.CONFLICT: word("修正が食い違っている"),
    Doubt.DIFFERS: word("端末の表示と入退の向きが違う"),
    Doubt.NEAR_CLOSING: word("最初のタッチが閉所間際"),
    Doubt.OVERNIGHT: word("前日の勤務が終わっていない"),
    Doubt.SHORT_STAY: word("入ってすぐのタッチ"),
    Doubt.QUICK_RETURN: word("出てすぐのタッチ"),
    Doubt.AFTER_DOUBT: word("前のタッチが未確認"),
}


def review_reasons(stay: Stay, now_ms: int, zone: Zone) -> str:
    """Why somebody should look at a stay; empty if it is sure."""
    if stay.end_ms is not None and not (stay.start_doubt or stay.end_doubt):
        return ""
    reasons = [say(DOUBTS[d]) for d in (stay.start_doubt, stay.end_doubt) if d and d in DOUBTS]
    if stay.start_ms is None:
        reasons.append(say("入室の記録がない"))
    if stay.end_doubt is Doubt.MISSING or overdue(stay, now_ms, zone):
        reasons.append(say("退室の記録がない"))
    return say("、").join(dict.fromkeys(reasons))


def clocks(stay: Stay | Times, zone: Zone) -> tuple[str | None, str | None]:
    start, end = stay.start_ms, stay.end_ms
    return None if start is None else zone.clock(start), None if end is None else zone.clock(end)


def as_logged(stays: Iterable[Stay | Times], zone: Zone) -> list[str]:
    """For the audit log. A question mark follows what was unsure."""
    return [
        "〜".join(clock or "" for clock in clocks(stay, zone))
        + ("?" if isinstance(stay, Stay) and (stay.start_doubt or stay.end_doubt) else "")
        for stay in stays
    ]


def record_office(
    tx: Transaction, head: Head, events: Sequence[Event], corrected: Days = ALL_DAYS
) -> None:
    record(tx, [log.Batch(head, [(event, encode_event(event)) for event in events])], corrected)


class Office:
    """Makes one facility's events, on behalf of one actor and for one reason."""

    def __init__(
        self, tx: Transaction, tenant: Tenant, at: int, people: Collection[str], reason: str
    ) -> None:
        self.events: list[Event] = []
        self._by, self._reason, self._ids = tenant.actor, reason, EventIds()
        self._stamp = Stamp(wall_ms=tx.now_ms, boot=OFFICE, uptime_ms=0, trusted=True)
        self._voided: set[str] = set()
        self._corrections: dict[str, list[str]] = defaultdict(list)
        for event, *_ in log.read_subjects(tx, [(at, corrections_of(p)) for p in people])[at]:
            if isinstance(event, Correction):
                self._corrections[event.target].append(event.id)

    def take(self) -> list[Event]:
        events, self.events = self.events, []
        return events

    def void(self, person: str, targets: Iterable[str]) -> None:
        for target in targets:
            if target not in self._voided:
                self._voided.add(target)
                self.events.append(
                    Correction(
                        id=self._ids.next(), **self._stamp, by=self._by, reason=self._reason,
                        person=person, target=target, replaces=tuple(self._corrections[target]),
                    )
                )  # fmt: skip

    def enter(self, person: str, direction: Direction, at_ms: int) -> None:
        self.events.append(
            Entry(
                id=self._ids.next(), **self._stamp, by=self._by, reason=self._reason,
                person=person, direction=direction, at_ms=at_ms,
            )
        )  # fmt: skip

    def lunch(self, person: str, at_ms: int, *, served: bool) -> None:
        self.events.append(
            Lunch(
                id=self._ids.next(), **self._stamp, by=self._by,
                person=person, at_ms=at_ms, served=served,
            )
        )  # fmt: skip
