"""Caps, discounts and the town's share. Each takes only from what is left of a fee."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from server.fees.charges import Charge, rounding_words
from server.fees.lines import Category, Line
from server.fees.schedule import Cap, Discount, Head, Share
from server.fees.tariff import Applied, Held

Counted = Counter[tuple[str, ...]]


@dataclass(slots=True)
class Tally:
    """How much of each limit is used up. Limits go by name, and so outlast a new schedule."""

    earlier: Mapping[tuple[str, ...], int]  # of this season, in the months before
    unknown: str | None = None  # why those months could not be priced
    month: Counted = field(default_factory=Counter)
    season: Counted = field(default_factory=Counter)

    def so_far(self, name: tuple[str, ...]) -> int:
        """In the season."""
        if self.unknown:
            raise Held(self.unknown)
        return self.earlier.get(name, 0) + self.season[name]


class Cut(NamedTuple):
    applied: Applied
    charge: Charge
    before: int
    after: int


def reduce(charge: Charge, in_season: Collection[int], tally: Tally) -> Iterator[Cut]:
    left = sum(charge.owed.values())
    for applied in charge.offer.reductions:
        rule, before = applied.rule, left
        if isinstance(rule, Cap):
            left -= _cap(rule, charge.owed, in_season, tally)
        elif isinstance(rule, Discount) and rule.price is not None:
            lower = charge.at_price(rule.price)
            charge.owed = {day: min(yen, lower[day]) for day, yen in charge.owed.items()}
            left = sum(charge.owed.values())
        else:
            assert isinstance(rule, Share)
            left -= _share(rule, left, charge.offer.schedule.head, tally)
        if left != before:
            if applied.lacking:
                raise Held(applied.lacking)
            yield Cut(applied, charge, before, left)


def _cap(rule: Cap, owed: dict[int, int], in_season: Collection[int], tally: Tally) -> int:
    name, taken = (rule.item, rule.per, *rule.on), 0
    for day, yen in owed.items():
        if rule.per != "season":
            key = (*name, str(day)) if rule.per == "day" else name
            owed[day] = min(yen, max(rule.yen - tally.month[key], 0))
            tally.month[key] += owed[day]
        elif day in in_season:
            owed[day] = min(yen, max(rule.yen - tally.so_far(name), 0))
            tally.season[name] += owed[day]
        taken += yen - owed[day]
    return taken


def _share(rule: Share, left: int, head: Head, tally: Tally) -> int:
    """It is what the family pays that is rounded."""
    taken = left - head.rounded(left, 100 - rule.percent, 100) if rule.percent else left
    if rule.yen is not None:
        name = (rule.item, *rule.on)
        taken = min(taken, max(rule.yen - tally.month[name], 0))
        tally.month[name] += taken
    return taken


def lines_of(cuts: Iterable[Cut], tally: Tally) -> Iterator[Line]:
    """One line for each rule, as far as club, subtotal and tax allow."""
    alike: dict[tuple[int, Category, int, int, str], list[Cut]] = {}
    for cut in cuts:
        rule, fee = cut.applied.rule, cut.charge.offer.fee
        category = Category.DISCOUNT if isinstance(rule, Discount) else Category.TOWN
        if isinstance(rule, Cap):
            category = fee.subtotal
        key = (cut.charge.facility_id, category, fee.tax_percent, id(rule), cut.applied.who)
        alike.setdefault(key, []).append(cut)
    for (facility_id, category, tax_percent, _, who), some in alike.items():
        rule, schedule = some[0].applied.rule, some[0].charge.offer.schedule
        steps = [f"{c.charge.offer.fee.item} {c.before:,}円 → {c.after:,}円" for c in some]
        how = f"{who} {_how(some, schedule.head, tally)}".strip()
        yield Line(
            facility_id,
            category,
            rule.item,
            sum(cut.after - cut.before for cut in some),
            f"{how}（{'、'.join(steps)}）。{schedule.cited}",
            rule.as_written,
            tuple(sorted({day for cut in some for day in cut.charge.units if day})),
            tax_percent,
        )


def _how(cuts: list[Cut], head: Head, tally: Tally) -> str:
    rule = cuts[0].applied.rule
    if isinstance(rule, Cap):
        period = {"day": "1日", "month": "1か月", "season": "長期休暇ごと"}[rule.per]
        earlier = tally.earlier.get((rule.item, rule.per, *rule.on))
        return f"{period}の上限 {rule.yen:,}円" + (
            f"、前の月までに {earlier:,}円" if earlier else ""
        )
    if isinstance(rule, Discount) and rule.price is not None:
        return f"{rule.price:,}円に割引"
    assert isinstance(rule, Share)
    words = [f"{rule.percent}%"] if rule.percent else []
    if rule.yen is not None:
        words.append(f"月{rule.yen:,}円まで")
    how = "、".join(words) + ("を割引" if isinstance(rule, Discount) else "を自治体が負担")
    kept = 100 - (rule.percent or 100)
    inexact = any(head.rounded(cut.before, kept, 100) * 100 != cut.before * kept for cut in cuts)
    return f"{how}、残りは{rounding_words(head)}" if inexact else how
