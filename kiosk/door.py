"""A card is read: decide what it means, commit it, and only then say so."""

from dataclasses import dataclass
from datetime import date

from msgspec.structs import replace
from sqlalchemy import Connection

from common.attendance.marks import Doubt, Mark, marks_by_person
from common.attendance.scope import Days, needed
from common.attendance.stays import Stay, pair_up
from common.clock import Placed
from common.events import Correction, Direction, Purpose, Read, encode_event
from common.roster import Member, Roster
from common.subjects import corrections_of
from kiosk import log
from kiosk.recorder import Recorder


@dataclass(frozen=True)
class Greeting:
    read: Read
    member: Member | None = None  # None: an unknown card
    tap_id: str = ""  # the read that counts: this one, or the one that it repeats
    doubt: Doubt | None = None

    @property
    def repeat(self) -> bool:
        return self.member is not None and self.tap_id != self.read.id


class Door:
    def __init__(self, recorder: Recorder, repeat_s: int) -> None:
        self._recorder, self._store, self._repeat_s = recorder, recorder.store, repeat_s

    def tap(self, card: str, chosen: Direction | None, purpose: Purpose) -> Greeting:
        """Raises StorageFailure unless the read is on disk."""
        stamp = self._recorder.clock.stamp()

        def record(connection: Connection) -> Greeting:
            timeline = self._recorder.timeline(connection, stamp)
            read = Read(
                id=self._recorder.ids.next(),
                **stamp,
                card=card,
                repeat_s=self._repeat_s,
                shown=chosen,
                chosen=chosen is not None,
                purpose=purpose,
            )
            placed, greeting = timeline.place(read), Greeting(read)
            roster = self._store.roster(connection)
            if (
                roster
                and purpose is Purpose.ATTENDANCE
                and (person := roster.owner(card, placed[1]))
            ):
                mark = _mark_of(connection, placed, person, roster)
                read = read if chosen else replace(read, shown=mark.direction)
                greeting = Greeting(read, roster.by_key[person], mark.id, mark.doubt)
            log.store(connection, [((read, *placed[1:]), encode_event(read))])
            return greeting

        return self._store.run(record)

    def answer(self, greeting: Greeting, direction: Direction) -> None:
        """The reply to "coming or going?"."""
        assert greeting.member
        person, stamp = greeting.member.key, self._recorder.clock.stamp()

        def record(connection: Connection) -> None:
            correction = Correction(
                id=self._recorder.ids.next(),
                **stamp,
                target=greeting.tap_id,
                person=person,
                direction=direction,
                replaces=corrections_to(connection, person, greeting.tap_id),
                by=person,
                reason="端末で回答",
            )
            self._recorder.add(connection, correction)

        self._store.run(record)


def corrections_to(connection: Connection, person: str, target: str) -> tuple[str, ...]:
    known = log.read_subject(connection, corrections_of(person))
    return tuple(e.id for e in known if isinstance(e, Correction) and e.target == target)


def marks_and_stays(
    connection: Connection, roster: Roster, person: str, day: date, undecided: Placed | None = None
) -> tuple[list[Mark], list[Stay]]:
    """A person's, around a day."""
    known = log.read_slices(connection, needed(person, Days(day, day), roster))
    known += [undecided] if undecided else []
    marks = marks_by_person(known, roster, undecided[0].id if undecided else None).get(person, [])
    return marks, pair_up(person, marks, roster)


def _mark_of(connection: Connection, placed: Placed, person: str, roster: Roster) -> Mark:
    """What the attendance function makes of a read, together with all that the kiosk knows."""
    read, day = placed[0], roster.zone.day(placed[1])
    marks, _ = marks_and_stays(connection, roster, person, day, placed)
    found = (mark for mark in marks if mark.id == read.id or read.id in mark.repeats)
    # No mark: it repeats a tap voided by a machine whose clock is ahead, and so counts for nothing.
    return next(found, Mark(placed[1], read.id, day, doubt=Doubt.CONFLICT))
