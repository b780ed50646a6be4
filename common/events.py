"""Events: facts that never change. Everything else is derived from them."""

import itertools
import secrets
from enum import StrEnum
from typing import Annotated, TypedDict

import msgspec
from msgspec import Meta, Struct

from common import cards

LAST_INSTANT_MS = 2**42  # the year 2109
OFFICE = ""  # the boot of an event that was made on the server

EventId = Annotated[str, Meta(pattern=r"^[0-9a-f]{16}-[0-9a-f]{8}\Z")]
Boot = Annotated[str, Meta(pattern=r"^[0-9a-f]{0,32}\Z")]
CardId = Annotated[str, Meta(pattern=cards.PATTERN)]
PersonKey = Annotated[str, Meta(pattern=r"^(child|staff|resident):[^\x00-\x1f]{1,40}\Z")]
Millis = Annotated[int, Meta(ge=0, le=LAST_INSTANT_MS)]
Words = Annotated[str, Meta(min_length=1, max_length=500)]


class Direction(StrEnum):
    ARRIVE = "arrive"
    LEAVE = "leave"


class Purpose(StrEnum):
    """Why a card was read. Only the first is attendance."""

    ATTENDANCE = "attendance"
    SIGN_IN = "sign_in"
    ENROL = "enrol"
    TEST = "test"
    ROLL_CALL = "roll_call"


class TimeSource(StrEnum):
    """Who said what time it is, best first."""

    SERVER = "server"
    SYSTEM = "system"  # the kiosk's own clock, once NTP has set it
    MANAGER = "manager"
    GUESS = "guess"  # keeps taps in order and near their day; their time stays unknown


class Stamp(TypedDict):
    """What a machine's clocks read at one moment."""

    wall_ms: int
    boot: str
    uptime_ms: int
    trusted: bool


class _Event(Struct, frozen=True, kw_only=True, gc=False, omit_defaults=True, tag_field="kind"):
    id: EventId
    wall_ms: Millis
    boot: Boot
    uptime_ms: Millis
    trusted: bool


class Read(_Event, frozen=True, kw_only=True, tag="read"):
    """A card was read: repeats and unknown cards too."""

    card: CardId
    # Stored with the read, so that changing the setting does not rewrite the past.
    repeat_s: Annotated[int, Meta(ge=0, le=3600)]
    shown: Direction | None = None  # None: the kiosk did not know the card
    chosen: bool = False
    purpose: Purpose = Purpose.ATTENDANCE

    def __post_init__(self) -> None:
        if self.chosen and self.shown is None:
            raise ValueError("a chosen read needs its direction")


class Entry(_Event, frozen=True, kw_only=True, tag="entry"):
    """Somebody states that a person came or went."""

    person: PersonKey
    direction: Direction
    at_ms: Millis
    by: Words
    reason: Words


class Correction(_Event, frozen=True, kw_only=True, tag="correction"):
    """Settles a read's or an entry's direction, moves it (`at_ms` too), or voids it (neither)."""

    target: EventId
    person: PersonKey
    by: Words
    reason: Words
    direction: Direction | None = None
    at_ms: Millis | None = None
    replaces: tuple[EventId, ...] = ()  # the earlier corrections that its maker knew of

    def __post_init__(self) -> None:
        if self.at_ms is not None and self.direction is None:
            raise ValueError("a new time needs its direction")


class Lunch(_Event, frozen=True, kw_only=True, tag="lunch"):
    """Whether a child had the club's lunch on the day of `at_ms`. The last word holds."""

    person: PersonKey
    at_ms: Millis
    served: bool
    by: Words


class Tie(_Event, frozen=True, kw_only=True, tag="tie"):
    """At this event's uptime in its boot, the true time was `true_ms`."""

    true_ms: Millis
    source: TimeSource
    by: Words | None = None


Event = Read | Entry | Correction | Lunch | Tie

encode_event = msgspec.json.Encoder().encode
decode_event = msgspec.json.Decoder(Event).decode


class EventIds:
    """A random id for this run of the process, then a counter.

    Nothing comes from the disk, so a cloned SD card cannot repeat an id; and one run's ids
    sort together, which keeps inserts in one corner of the index.
    """

    def __init__(self) -> None:
        self.run = secrets.token_hex(8)
        self._counter = itertools.count(1)

    def next(self) -> str:
        return f"{self.run}-{next(self._counter):08x}"


# A log files each event under one subject, so that one index finds all that a person's day needs.


def corrections_of(person: str) -> str:
    return f"correction/{person}"


def lunches_of(person: str) -> str:
    return f"lunch/{person}"


def ties_of(boot: str) -> str:
    return f"tie/{boot}"


def subject_of(event: Event) -> str:
    if isinstance(event, Read):
        return event.card
    if isinstance(event, Entry):
        return event.person
    if isinstance(event, Correction):
        return corrections_of(event.person)
    if isinstance(event, Lunch):
        return lunches_of(event.person)
    return ties_of(event.boot)
