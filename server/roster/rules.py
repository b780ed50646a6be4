"""Values with dates: how a change fits into a person's history."""

from bisect import insort
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from datetime import date
from itertools import pairwise, zip_longest
from typing import Any

from common.calendar import ONE_DAY, school_year
from common.roster import Care, Holding

Values = dict[str, Any]
History = dict[date, Values]  # each set of values lasts from its date until the next

# Stands for a first day that nobody gave: it has always been so.
ALWAYS = date(1900, 1, 1)
_EXEMPTION = ("exemption", "exemption_ends")  # one value: an end belongs to its own exemption


def without_zeros(number: str) -> str:
    return number.lstrip("0") if number.isdigit() else number


def value_on(history: History, day: date) -> Values:
    """The first values also stand for the days before them."""
    if len(history) == 1:
        return next(iter(history.values()))
    return history[max((starts for starts in history if starts <= day), default=min(history))]


def with_change(history: History, starts: date, values: Mapping[str, Any]) -> History:
    """Each value that differs applies from `starts` until its own next change."""
    before = value_on(history, starts)
    changes = {name: value for name, value in values.items() if before[name] != value}
    if not changes:
        return history

    def lasts(name: str, later: Values) -> bool:
        return all(
            later[each] == before[each] for each in (_EXEMPTION if name in _EXEMPTION else [name])
        )

    starts = max(starts, min(history))
    result: History = {}
    previous = None
    for day, old in sorted((history | {starts: before}).items()):
        if day > starts:
            changes = {name: new for name, new in changes.items() if lasts(name, old)}
        if (current := old | changes if day >= starts else old) != previous:
            result[day] = previous = current
    return result


def dated_values(history: History) -> Values:
    """Each value by itself, with the dates on which it changed."""
    dated: dict[str, dict[date, Any]] = {}
    last: Values = {}
    for starts, values in sorted(history.items()):
        for name, value in values.items():
            if value != last.get(name):
                dated.setdefault(name, {})[starts] = value
        last = values
    return dict(dated)


def with_enrolment(
    enrolments: Mapping[date, date | None],
    starts: date,
    values: Mapping[str, Any],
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

    @property
    def title(self) -> str:
        return f"{self.details['number']} {self.details['name']}"

    @property
    def care(self) -> Care:
        return Care(*(self.details[name] for name in Care.__struct_fields__))

    def picked(self, *names: str) -> Values:
        """Some of the details, with the public id as `id`, to build a reply from."""
        return {"id": self.details["public_id"]} | {name: self.details[name] for name in names}

    def spells(
        self, since: date = date.min, until: date = date.max
    ) -> Iterator[tuple[date, date, Values]]:
        """The runs of enrolled days with the same terms: (first, last, terms), in order."""
        changes = sorted(self.terms)[1:]
        for terms in self.terms.values():
            ends = terms["exemption_ends"]
            if ends and value_on(self.terms, ends + ONE_DAY) is terms:
                insort(changes, ends + ONE_DAY)
        for first, ends in sorted(self.enrolments.items()):
            first, last = max(first, since), min(ends or date.max, until)
            for day in changes:
                if first < day <= last:
                    yield first, day - ONE_DAY, self.terms_on(first)
                    first = day
            if first <= last:
                yield first, last, self.terms_on(first)

    def differs_from(self, other: "Profile | None") -> date | None:
        """The first day on which the two are not enrolled alike, or not equally old."""
        if other is None or other.details["born"] != self.details["born"]:
            return min([*self.enrolments, *(other.enrolments if other else ())], default=None)
        never = (date.max, date.max, None)
        for mine, theirs in zip_longest(self.spells(), other.spells(), fillvalue=never):
            if (mine[0], mine[2]) != (theirs[0], theirs[2]):
                return min(mine[0], theirs[0])
            if mine[1] != theirs[1]:
                return min(mine[1], theirs[1]) + ONE_DAY
        return None

    def terms_on(self, day: date) -> Values:
        """An exemption that has run out is gone from these."""
        terms = value_on(self.terms, day)
        lapsed = day > (terms["exemption_ends"] or day)
        return terms | {"exemption": None, "exemption_ends": None} if lapsed else terms

    def home_on(self, day: date) -> int:
        at: int = value_on(self.terms, day)["facility_id"]
        return at

    def enrolment_on(self, day: date) -> date:
        """The first day of the latest enrolment that has begun, or else of the first."""
        return max(
            (first for first in self.enrolments if first <= day), default=min(self.enrolments)
        )

    @property
    def homes(self) -> set[int]:
        """Every facility that their terms name, on any day."""
        return {terms["facility_id"] for terms in self.terms.values()}

    def has_left(self, today: date) -> bool:
        return all((last or today) < today for last in self.enrolments.values())

    def grade_since(self, day: date) -> date:
        history = sorted(self.terms.items())
        changes = [
            b
            for (_, old), (b, new) in pairwise(history)
            if b <= day and old["grade"] != new["grade"]
        ]
        return changes[-1] if changes else history[0][0]
