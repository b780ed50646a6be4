"""The events that the office makes: the same ones that a kiosk would write."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence

from common.attendance.scope import ALL_DAYS, Days
from common.attendance.stays import Stay, clocks
from common.calendar import Zone
from common.events import (
    OFFICE,
    Correction,
    Direction,
    Entry,
    Event,
    EventIds,
    Meal,
    MealKind,
    Stamp,
    Verdict,
    encode_event,
)
from common.subjects import corrections_of
from server.attendance import guests
from server.attendance.rules import Times
from server.attendance.service import record
from server.core.tenant import Tenant
from server.core.transaction import Transaction
from server.feed import log
from server.feed.heads import Head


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
    guests.follow_entries(tx, head, events)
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

    def serve(
        self, person: str, meal: MealKind, at_ms: int, replaces: tuple[str, ...], served: bool
    ) -> None:
        self.events.append(
            Meal(
                id=self._ids.next(), **self._stamp, by=self._by,
                person=person, meal=meal, at_ms=at_ms, replaces=replaces, served=served,
            )
        )  # fmt: skip

    def judge(self, request: str, problem: str | None) -> None:
        self.events.append(
            Verdict(id=self._ids.next(), **self._stamp, request=request, problem=problem)
        )
