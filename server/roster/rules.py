"""Values with dates: how a change fits into a person's history."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from datetime import date
from itertools import pairwise
from typing import Any

from common.calendar import ONE_DAY, school_year
from common.roster import Holding

Values = dict[str, Any]
History = dict[date, Values]  # each set of values lasts from its date until the next


def value_on(history: History, day: date) -> Values:
    """The first values also stand for the days before them."""
    return history[max((starts for starts in history if starts <= day), default=min(history))]


def with_change(history: History, starts: date, values: Mapping[str, Any]) -> History:
    """Each value that differs applies from `starts` until its own next change."""
    before = value_on(history, starts)
    changes = {name: value for name, value in values.items() if before[name] != value}
    if not changes:
        return history
    starts = max(starts, min(history))
    result: History = {}
    previous = None
    for day, old in sorted((history | {starts: before}).items()):
        if day > starts:
            changes = {name: new for name, new in changes.items() if old[name] == before[name]}
        if (current := old | changes if day >= starts else old) != previous:
            result[day] = previous = current
    return result


def with_enrolment(
    enrolments: Mapping[date, date | None], starts: date, values: Mapping[str, Any]
) -> dict[date, date | None]:
    """Fits a row's first day, and its last if `values` has "ends", into a person's enrolments.

    A first day that is not on record corrects the enrolment that it overlaps. But one in a
    later school year is a renewal (families reapply each April), which must not erase the years
    before it.
    """
    result = dict(enrolments)
    ends = values.get("ends")
    if starts not in result:
        overlapped = [
            first
            for first, last in sorted(result.items())
            if first <= (ends or date.max) and starts <= (last or date.max)
        ]
        corrected = overlapped and school_year(starts) <= school_year(overlapped[0])
        result[starts] = result.pop(overlapped[0]) if corrected else None
    if "ends" in values:
        result[starts] = ends
    for first, following in pairwise(sorted(result)):
        result[first] = min(result[first] or date.max, following - ONE_DAY)
    return result


@dataclass
class Profile:
    """All that the roster knows of one person."""

    key: str
    details: Values  # what has no dates: number, name, birthday
    enrolments: dict[date, date | None] = field(default_factory=dict)
    terms: History = field(default_factory=dict)
    cards: tuple[Holding, ...] = ()

    def spells(self) -> Iterator[tuple[date, date, Values]]:
        """The runs of enrolled days with the same terms: (first, last, terms), in order."""
        changes = sorted(self.terms)[1:]
        for starts, ends in sorted(self.enrolments.items()):
            ends = ends or date.max
            firsts = [starts, *(day for day in changes if starts < day <= ends)]
            lasts = [*(day - ONE_DAY for day in firsts[1:]), ends]
            for first, last in zip(firsts, lasts, strict=True):
                yield first, last, value_on(self.terms, first)
