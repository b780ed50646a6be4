"""Whether each 支援の単位 has the staff that the subsidy asks for, at this moment."""

from dataclasses import dataclass, field

from common.standing import State
from common.words import say
from kiosk.club.day import ClubDay, Line

LEAST_STAFF = 2


@dataclass
class Unit:
    name: str  # empty where the club names no units
    children: int = 0
    staff: list[Line] = field(default_factory=list)  # only those who are surely inside

    @property
    def qualified(self) -> int:
        return sum(line.spell.qualified for line in self.staff)

    @property
    def shortfall(self) -> str:
        lacks = [say("職員が2人未満")] * (len(self.staff) < LEAST_STAFF)
        return say("、").join(lacks + [say("支援員がいない")] * (not self.qualified))


def units_of(day: ClubDay) -> dict[str, Unit]:
    names = {line.spell.unit for line in day.children if line.spell.unit} or {""}
    units = {name: Unit(name) for name in sorted(names)}
    for line in (*day.children, *day.staff):
        if unit := unit_of(day, line, units):
            unit.children += line.is_child and line.may_be_inside
            unit.staff += [line] * (not line.is_child and line.state is State.INSIDE)
    return units


def unit_of(day: ClubDay, line: Line, units: dict[str, Unit]) -> Unit | None:
    """Among several units, somebody who has not been placed in one counts for none."""
    if len(units) == 1:
        return next(iter(units.values()))
    placed = day.notes.placements(day.day).get(line.key)
    return units.get(placed.unit if placed else line.spell.unit or "")


def understaffed(day: ClubDay) -> list[Unit]:
    """While the club is open, or a child is in it."""
    anyone = any(line.may_be_inside for line in day.children)
    running = day.children and day.time_known and (anyone or day.is_open)
    return [unit for unit in units_of(day).values() if unit.shortfall] if running else []
