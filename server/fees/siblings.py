"""Who is the elder in a household, as far as the roster says."""

from collections.abc import Sequence
from datetime import date
from itertools import combinations, permutations
from typing import NamedTuple

from common.calendar import ONE_DAY, school_year

MOST_TO_GUESS = 6  # children of unknown ages; their orders are tried one by one


class Sibling(NamedTuple):
    person: str
    born: date | None
    grade: int | None
    birth_order: int | None
    enrolled: bool = True  # in the month


class Place(NamedTuple):
    """A child's number by each way of counting, named as in `sibling_order`."""

    oldest: int = 1
    youngest: int = 1
    birth_order: int = 1


def possible_orders(siblings: Sequence[Sibling], year: int) -> list[Sequence[Sibling]]:
    """Every order from the oldest that fits the roster; none if that cannot be worked out.

    Twins go by 出生順, and then by their numbers.
    """
    siblings = sorted(siblings, key=lambda each: (len(each.person), each.person))
    if len(siblings) == 1 or all(each.born for each in siblings):
        return [sorted(siblings, key=lambda each: (each.born, each.birth_order or 99))]
    known = {
        (one.person, other.person) if gap > 0 else (other.person, one.person)
        for one, other in combinations(siblings[: MOST_TO_GUESS * 3], 2)
        if (gap := _older_by(one, other, year))
    }
    if len(siblings) <= MOST_TO_GUESS:
        orders: list[Sequence[Sibling]] = list(permutations(siblings))
    elif len(known) == len(siblings) * (len(siblings) - 1) // 2:
        orders = [sorted(siblings, key=lambda each: sum(b == each.person for _, b in known))]
    else:
        return []
    return [
        order
        for order in orders
        if not any((later.person, first.person) in known for first, later in combinations(order, 2))
    ]


def _older_by(one: Sibling, other: Sibling, year: int) -> int:
    """Positive if `one` is the elder, and zero if nobody can tell."""
    if one.born and other.born and one.born != other.born:
        return (other.born - one.born).days
    if one.birth_order and other.birth_order and one.birth_order != other.birth_order:
        return other.birth_order - one.birth_order
    if one.born and other.born:
        return 1
    grades = [_grade(each, year) for each in (one, other)]
    return 0 if grades[0] is None or grades[1] is None else grades[0] - grades[1]


def _grade(child: Sibling, year: int) -> int | None:
    if child.grade is None or not child.enrolled:  # a leaver's grade stands still
        # Those born on 1 April start school with the year before.
        return year - school_year(child.born - ONE_DAY) - 6 if child.born else None
    return child.grade


def places_in(order: Sequence[Sibling]) -> dict[str, Place]:
    """A child without a 出生順 follows the next older one, who may have left the club."""
    enrolled = sum(each.enrolled for each in order)
    places: dict[str, Place] = {}
    birth_order = 0
    for each in order:
        birth_order = each.birth_order or birth_order + 1
        if each.enrolled:
            places[each.person] = Place(len(places) + 1, enrolled - len(places), birth_order)
    return places
