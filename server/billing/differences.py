"""What is still to be billed of a child's month: its price, less what invoices have charged.

This one rule gives a first invoice, the usage after fees billed ahead, and every adjustment. Once
the difference is on an issued invoice it is nothing, so it cannot be billed twice.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from server.billing.payers import PayerKey
from server.fees.lines import Category, Line


class Billed(NamedTuple):
    """A line of an issued invoice that has not been cancelled."""

    payer: PayerKey
    number: int
    ahead: bool
    facility_id: int
    category: Category
    item: str
    tax_percent: int
    yen: int


class Difference(NamedTuple):
    line: Line
    payer: PayerKey
    corrects: bool  # an amount that was billed before


_Item = tuple[PayerKey, str, str, int]


def differences(
    due: Sequence[Line], billed: Sequence[Billed], payer: PayerKey, why_none: str | None
) -> Iterator[Difference]:
    """One payer bears all of a child's month: whoever was invoiced for it, or else `payer`.

    What another was billed ahead goes back to them. Without `why_none`, the words for an item
    that is gone, `due` is only the part that is billed ahead, and says nothing of what was charged.
    """
    if not billed:
        yield from (Difference(line, payer, False) for line in due)
        return
    items: dict[_Item, tuple[list[Line], list[Billed]]] = defaultdict(lambda: ([], []))
    bearer = _invoiced(billed) or payer
    for line in due:
        items[_item(bearer, line)][0].append(line)
    for each in billed:
        items[_item(each.payer, each)][1].append(each)
    for (whose, *_), (lines, before) in items.items():
        right, charged = sum(line.yen for line in lines), sum(each.yen for each in before)
        if right and not charged:
            yield from (Difference(line, whose, False) for line in lines)
        elif why_none is None and whose == bearer and not charged < 0 < right:
            continue
        elif right != charged:
            numbers = "・".join(map(str, dict.fromkeys(each.number for each in before)))
            why = f"正しくは {right:,}円、請求済みは {charged:,}円（請求番号 {numbers}）"
            reasons = [line.explanation for line in lines]
            reasons = reasons or [
                (whose == bearer and why_none) or "この月から支払者が変わりました"
            ]
            last = before[-1]
            correction = Line(
                *(last.facility_id, last.category, last.item, right - charged),
                "。".join([why, *reasons]),
                "\n".join(dict.fromkeys(line.rule for line in lines)),
                tuple(sorted({day for line in lines for day in line.days})),
                last.tax_percent,
            )
            yield Difference(correction, whose, True)


def _item(payer: PayerKey, line: Line | Billed) -> _Item:
    return payer, line.category, line.item, line.tax_percent


def _invoiced(billed: Sequence[Billed]) -> PayerKey | None:
    """Who still stands charged, on the month's own invoice or a later one."""
    sums = Counter[_Item]()
    for each in billed:
        sums[_item(each.payer, each)] += each.yen
    charged = {payer for (payer, *_), yen in sums.items() if yen > 0}
    return next((e.payer for e in billed if not e.ahead and e.payer in charged), None)
