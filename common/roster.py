"""What a door needs to know of its facility: the hours, and whose card is whose, with dates."""

from datetime import date
from enum import StrEnum
from functools import cached_property

from msgspec import Struct

from common.calendar import Zone, zone_named
from common.opening import Hours, Period, kind_of_day


class PersonKind(StrEnum):
    CHILD = "child"
    STAFF = "staff"
    RESIDENT = "resident"


_KINDS = {kind.value: kind for kind in PersonKind}


def person_key(kind: PersonKind, number: str) -> str:
    """How events name a person. Unlike a row id, it means the same after a restore."""
    return f"{kind}:{number}"


def kind_of(person: str) -> PersonKind:
    return _KINDS[person.partition(":")[0]]


class Holding(Struct, frozen=True, order=True, gc=False):
    card: str
    from_ms: int
    until_ms: int


class Member(Struct, frozen=True, gc=False):
    key: str
    name: str
    kana: str
    last: date  # their last day at this facility
    holdings: tuple[Holding, ...]


class Roster(Struct, frozen=True, dict=True):
    name: str
    zone_name: str
    hours: tuple[Hours, ...]  # by start date; the first also covers all earlier days
    members: tuple[Member, ...]
    periods: tuple[Period, ...] = ()  # without closures, which change no closing time

    @cached_property
    def zone(self) -> Zone:
        return zone_named(self.zone_name)

    @cached_property
    def by_key(self) -> dict[str, Member]:
        return {member.key: member for member in self.members}

    @cached_property
    def _owners(self) -> dict[str, list[tuple[int, int, str]]]:
        owners: dict[str, list[tuple[int, int, str]]] = {}
        for member in self.members:
            for held in member.holdings:
                owners.setdefault(held.card, []).append((held.from_ms, held.until_ms, member.key))
        return owners

    def owner(self, card: str, at_ms: int) -> str | None:
        for from_ms, until_ms, person in self._owners.get(card, ()):
            if from_ms <= at_ms < until_ms:
                return person
        return None

    def cards_of(self, person: str) -> set[str]:
        member = self.by_key.get(person)
        return {held.card for held in member.holdings} if member else set()

    def hours_on(self, day: date) -> Hours:
        for hours in reversed(self.hours):
            if hours.starts <= day:
                return hours
        return self.hours[0]

    @cached_property
    def _closings(self) -> dict[date, int]:
        return {}

    def closing_ms(self, day: date) -> int:
        if day not in self._closings:
            hours = self.hours_on(day)
            _, closes = hours.of(kind_of_day(day, hours, self.periods))
            self._closings[day] = self.zone.instant(day, closes)
        return self._closings[day]
