"""A staff member who has signed in. What they do is checked against their rank, and recorded."""

import asyncio
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from datetime import date
from typing import TypeVar

from sqlalchemy import Connection

from common import hashes, pins
from common.errors import Refusal, forbidden
from common.events import Event, PinChange, SignIn, Stamp
from common.roster import Member, Rank, Roster
from common.subjects import sign_ins_of
from common.throttle import refuse_too_soon
from common.words import say
from kiosk import log
from kiosk.club.day import ClubDay
from kiosk.core import NOT_PAIRED, Kiosk
from kiosk.store import StorageFailure

T = TypeVar("T")


class Made(Stamp):
    id: str
    by: str


@dataclass(frozen=True)
class Moment:
    """One transaction's view of the club."""

    connection: Connection
    roster: Roster
    now_ms: int
    time_known: bool

    @property
    def today(self) -> date:
        return self.roster.zone.day(self.now_ms)

    def day(self, day: date | None = None) -> ClubDay:
        return ClubDay(
            self.connection, self.roster, day or self.today, self.now_ms, self.time_known
        )

    def rank_of(self, person: str) -> Rank | None:
        """None for anyone who may not sign in today."""
        member = self.roster.by_key.get(person)
        spell = member.spell_on(self.today) if member and member.pin else None
        return spell.rank if spell else None

    def refuse_visitor(self, person: str) -> None:
        spell = self.roster.by_key[person].spell_on(self.today)
        if spell is None or spell.visitor:
            raise Refusal("visitor", say("ほかの施設の人の分は、ここでは変えられません"))


@dataclass(frozen=True)
class Pen(Moment):
    made: Callable[[], Made]  # the fields that every event has

    def need_the_time(self) -> None:
        """For whatever names a day, which a guessed clock could get wrong for good."""
        if not self.time_known:
            raise Refusal("time_unknown", say("先に、今の日時を確かめてください"))


def look(kiosk: Kiosk, read: Callable[[Moment], T]) -> T:
    def work(connection: Connection) -> T:
        if (roster := kiosk.store.roster(connection)) is None:
            raise NOT_PAIRED
        return read(Moment(connection, roster, *kiosk.recorder.now(connection)))

    return kiosk.store.run(work)


def write(kiosk: Kiosk, by: str, make: Callable[[Pen], Iterable[Event]]) -> None:
    recorder = kiosk.recorder

    def work(moment: Moment) -> None:
        stamp = recorder.clock.stamp()
        now_ms, known = recorder.timeline(moment.connection, stamp).time(**stamp)

        def made() -> Made:
            return Made(**stamp, id=recorder.ids.next(), by=by)

        pen = Pen(moment.connection, moment.roster, now_ms, known, made)
        recorder.add(moment.connection, *make(pen))

    look(kiosk, work)
    kiosk.send_soon()


@dataclass(frozen=True)
class Clerk:
    kiosk: Kiosk
    key: str

    def write(self, least: Rank, make: Callable[[Pen], Iterable[Event]]) -> None:
        """All of the events or none. The rank is today's roster's, not the one at signing in."""

        def checked(pen: Pen) -> Iterable[Event]:
            if (pen.rank_of(self.key) or 0) < least:
                raise forbidden()
            return make(pen)

        write(self.kiosk, self.key, checked)

    async def set_pin(self, person: str, pin: str) -> None:
        def make(pen: Pen) -> Iterable[Event]:
            pen.refuse_visitor(person)
            under = pins.label(pen.roster.by_key[self.key].pin or "")
            yield PinChange(**pen.made(), person=person, pin=hashed, under=under)

        pins.refuse_weak(pin)
        hashed = await asyncio.to_thread(pins.hashed, pin)
        self.write(Rank.ASSISTANT if person == self.key else Rank.MANAGER, make)


def who_may_sign_in(moment: Moment, *, reader_works: bool) -> list[Member]:
    """By name, that is: a card is asked for wherever it can be."""
    carded = moment.roster.nfc and reader_works
    return [
        member
        for member in moment.roster.members
        if moment.rank_of(member.key) and not (carded and member.cards_at(moment.now_ms))
    ]


async def sign_in(kiosk: Kiosk, person: str, pin: str) -> Clerk:
    """Attempts are events, so neither a restart nor the club's other kiosk gives more guesses."""

    def stored_pin(moment: Moment) -> str:
        stored = moment.roster.by_key[person].pin if moment.rank_of(person) else None
        if stored is None:
            raise no_pin()
        failures: list[int] = []
        attempts = log.read_placed(moment.connection, sign_ins_of(person)) + kiosk.unstored_sign_ins
        for attempt, at_ms, _ in attempts:  # as they were stored, since a clock may have been wrong
            if isinstance(attempt, SignIn) and attempt.pin == pins.label(stored):
                failures = [] if attempt.right else [*failures, at_ms]
        refuse_too_soon(len(failures), failures[-1] if failures else 0, moment.now_ms)
        return stored

    stored = look(kiosk, stored_pin)
    right = await asyncio.to_thread(hashes.matches, stored, pin)
    made = kiosk.recorder.clock.stamp()
    attempt = SignIn(
        id=kiosk.recorder.ids.next(), **made, person=person, right=right, pin=pins.label(stored)
    )
    try:
        write(kiosk, person, lambda _: [attempt])
    except StorageFailure:  # with the disk full, staff need the phone numbers all the more
        kiosk.unstored_sign_ins.append((attempt, *kiosk.store.run(kiosk.recorder.now)))
    if not right:
        raise Refusal("wrong_pin", say("暗証番号が違います"))
    return Clerk(kiosk, person)


def no_pin() -> Refusal:
    return Refusal("no_pin", say("暗証番号がありません。施設長か本部に発行してもらってください"))
