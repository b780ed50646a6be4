"""Pricing siblings together, since each one's price may turn on the others."""

from collections.abc import Mapping, Sequence
from functools import cache
from typing import NamedTuple

from common.calendar import school_year
from server.fees.lines import Category, Line
from server.fees.reductions import Tally
from server.fees.rules import Child, Pricer
from server.fees.siblings import Place, Sibling, places_in, possible_orders
from server.fees.tariff import Held

_NO_ORDER = (
    "きょうだいの順番が決まらず、料金が変わります。きょうだい全員の生年月日を名簿に入れてください"
)


class Outcome(NamedTuple):
    lines: Sequence[Line] = ()
    held: str | None = None
    remarks: Sequence[str] = ()
    season: Mapping[tuple[str, ...], int] = {}  # the limits that are used up, for the next month


# By person: what earlier months used of the season's limits, or why nobody can tell.
Carried = Mapping[str, Mapping[tuple[str, ...], int] | str]


def price_household(
    pricer: Pricer, children: Sequence[Child], carried: Carried
) -> dict[str, Outcome]:
    """Those of them who are enrolled. The others count only towards the order of birth."""
    enrolled = {child.profile.key: child for child in children if child.spells}

    def price(person: str, place: Place) -> Outcome:
        before = carried.get(person, {})
        tally = Tally({}, before) if isinstance(before, str) else Tally(before)
        try:
            lines = pricer.lines(enrolled[person], place, tally)
        except Held as why:
            return Outcome(held=str(why))
        if tally.earlier:
            tally.season.update(tally.earlier)
        return Outcome(lines, season=tally.season)

    ways = {
        person: {s.head.sibling_order for s in pricer.schedules_of(child) if s.counts_siblings}
        for person, child in enrolled.items()
    }
    if not any(ways.values()):
        return {person: price(person, Place()) for person in enrolled}

    by_birth = any("birth_order" in each for each in ways.values())
    siblings = [_sibling(pricer, child) for child in children if child.spells or by_birth]
    orders = possible_orders(siblings, school_year(pricer.month.first))
    price = cache(price) if len(orders) != 1 else price
    choices = [places_in(order) for order in orders or [siblings]]
    outcomes = {person: price(person, choices[0][person]) for person in enrolled}
    # The invoice is the household's, so an unknown order matters only if it changes the sum.
    if len(orders) != 1:
        sums = {_sums([price(*each) for each in places.items()]) for places in choices}
        if len(sums) > 1 or not orders:
            for person in filter(ways.get, enrolled):
                outcomes[person] = Outcome(held=outcomes[person].held or _NO_ORDER)
    for each in siblings:
        if not each.birth_order and "birth_order" in ways.get(each.person, ()):
            order = choices[0][each.person].birth_order
            remark = f"出生順が空欄のため、名簿のきょうだいから第{order}子と数えました"
            outcomes[each.person] = outcomes[each.person]._replace(remarks=[remark])
    return outcomes


def _sibling(pricer: Pricer, child: Child) -> Sibling:
    profile = child.profile
    terms = child.spells[-1][2] if child.spells else profile.terms_on(pricer.month.first)
    born = profile.details["born"]
    return Sibling(profile.key, born, terms["grade"], terms["birth_order"], bool(child.spells))


def _sums(outcomes: Sequence[Outcome]) -> tuple[int, int]:
    """What the family pays, and what the town does."""
    lines = [line for outcome in outcomes for line in outcome.lines]
    town = sum(line.yen for line in lines if line.category is Category.TOWN)
    return sum(line.yen for line in lines), town
