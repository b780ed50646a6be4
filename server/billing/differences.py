"""What is still to be billed of a child's month: its price, less what invoices have charged.

This one rule gives a first invoice, the usage after fees billed ahead, and every adjustment. Once
the difference is on an issued invoice it is nothing, so it cannot be billed twice.
"""

from collections import defaultdict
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
    payer: PayerKey | None  # None: whoever pays for the child's household
    corrects: bool  # an amount that was billed before


def _key(line: Line | Billed) -> tuple[str, str, int]:
    return line.category, line.item, line.tax_percent


def differences(
    due: Sequence[Line], billed: Sequence[Billed], *, partial: bool = False
) -> Iterator[Difference]:
    """`partial` says that `due` is only a part of the month, so that the rest is left as it is.

    Whoever was billed for the month is also the one to pay or get back its corrections.
    """
    if not billed:
        yield from (Difference(line, None, False) for line in due)
        return
    payer = next((each.payer for each in billed if not each.ahead), None)
    items: dict[object, tuple[list[Line], list[Billed]]] = defaultdict(lambda: ([], []))
    for line in due:
        items[_key(line)][0].append(line)
    for each in billed:
        items[_key(each)][1].append(each)
    for lines, before in items.values():
        right, charged = sum(line.yen for line in lines), sum(each.yen for each in before)
        if right == charged or (partial and not lines):
            continue
        if not charged:
            yield from (Difference(line, payer, False) for line in lines)
            continue
        numbers = "・".join(map(str, dict.fromkeys(each.number for each in before)))
        why = f"正しくは {right:,}円、請求済みは {charged:,}円（請求番号 {numbers}）"
        last = before[-1]
        correction = Line(
            *(last.facility_id, last.category, last.item, right - charged),
            "。".join([why, *(line.explanation for line in lines)]),
            "\n".join(dict.fromkeys(line.rule for line in lines)),
            tuple(sorted({day for line in lines for day in line.days})),
            last.tax_percent,
        )
        yield Difference(correction, last.payer, True)
