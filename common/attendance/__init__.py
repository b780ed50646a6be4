"""Attendance: one pure function of a set of events, the same on kiosk and server.

Events become marks (`marks`), marks become stays (`stays`), and `scope` says how much of a
log one person's day depends on.
"""

from collections.abc import Collection, Iterable

from common.attendance.marks import marks_by_person
from common.attendance.stays import Stay, pair_up
from common.clock import Placed, Timeline
from common.events import Event
from common.roster import Roster


def attendance(events: Collection[Event], roster: Roster) -> list[Stay]:
    """A facility's stays. The order of the events, and duplicates among them, change nothing."""
    return stays_from(map(Timeline(events).place, events), roster)


def stays_from(placed: Iterable[Placed], roster: Roster) -> list[Stay]:
    """The same, for a log that has already worked out each event's true time."""
    marks = marks_by_person(placed, roster)
    return [stay for person in sorted(marks) for stay in pair_up(person, marks[person], roster)]
