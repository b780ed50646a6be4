"""Which payment went to which debt: a pure function of one payer's entries."""

from collections.abc import Sequence
from typing import NamedTuple


class Entry(NamedTuple):
    id: int
    yen: int  # a debt is positive
    invoice_id: int | None
    reverses: int | None
    is_money: bool  # or else a credit is a reduction or a write-off


class Standing(NamedTuple):
    open_yen: int
    waived_yen: int  # of a debt: what was settled without money


def settle(entries: Sequence[Entry]) -> dict[int, Standing]:
    """What is left open of each entry. These sum to the balance, and all have its sign.

    Money goes to the invoice that it was meant for, then to the oldest debt; the rest waits
    for the next one. An entry that was reversed is left out together with its reversal.
    """
    reversed_ids = {entry.reverses for entry in entries}
    left, waived = ({entry.id: 0 for entry in entries} for _ in range(2))
    waiting: list[Entry] = []
    for entry in entries:
        if entry.reverses or entry.id in reversed_ids or not entry.yen:
            continue
        left[entry.id] = entry.yen
        meant = [other for other in waiting if other.invoice_id == (entry.invoice_id or 0)]
        for other in (*meant, *waiting):
            if left[other.id] * left[entry.id] < 0:
                debt, credit = (entry, other) if entry.yen > 0 else (other, entry)
                moved = min(left[debt.id], -left[credit.id])
                left[debt.id] -= moved
                left[credit.id] += moved
                waived[debt.id] += 0 if credit.is_money else moved
        waiting = [each for each in (*waiting, entry) if left[each.id]]
    return {at: Standing(yen, waived[at]) for at, yen in left.items()}
