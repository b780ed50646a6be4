"""What a schedule would have done to a past month, family by family. Nothing is written."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import date
from itertools import groupby

import msgspec

from common.calendar import Month
from common.words import word
from server.bulk.service import refuse_halfway
from server.core import progress
from server.core.checks import Name
from server.core.facilities import narrowed, place_of
from server.core.paging import Page, Window
from server.core.tenant import Tenant
from server.core.transaction import Transaction
from server.fees.lines import Priced
from server.fees.month import Run
from server.fees.plans import load_schedules, schedule_text
from server.fees.reading import parse_schedule
from server.fees.rules import Schedules

_LONG_AGO = Month(date(1900, 1, 1))  # the month is priced as if billing had always run


class Proposal(msgspec.Struct, forbid_unknown_fields=True):
    toml: str
    facility: Name | None = None
    month: Name | None = None  # last month


@dataclass(frozen=True, slots=True)
class Change:
    child: str
    item: str
    before_yen: int
    after_yen: int


@dataclass(frozen=True, slots=True)
class Family:
    household: str
    children: list[str]
    before_yen: int | None  # None: held
    after_yen: int | None
    held: list[str]  # why the new schedule could not price it
    changes: list[Change]

    @property
    def difference(self) -> int:
        if self.before_yen is None or self.after_yen is None:
            return 0
        return self.after_yen - self.before_yen

    @property
    def affected(self) -> bool:
        return bool(self.changes or self.held) or self.before_yen is None


@dataclass(frozen=True)
class Preview:
    month: str
    name: str
    starts: date
    more: int  # households that would pay more
    less: int
    same: int
    held: int  # by the new schedule
    newly_priced: int  # held, or without a schedule, until now
    before_yen: int  # these two, of the households that both can price
    after_yen: int
    families: Page[Family]  # the held first, then by the size of the difference


def preview(tx: Transaction, tenant: Tenant, proposal: Proposal, window: Window) -> Preview:
    """Whatever its start, the new schedule stands in for all of the facility's, or all shared."""
    refuse_halfway(tx, tenant)
    new = parse_schedule(schedule_text(proposal.toml))
    last_month = Month.of(tenant.zone.day(tx.now_ms)).shifted(-1)
    month = Month.parse(proposal.month) if proposal.month else last_month
    at = place_of(tx, tenant, proposal.facility).id if proposal.facility else None
    current = load_schedules(tx, tenant)
    others = [each for each in current.dated if each[0] != at]
    proposed = Schedules([*others, (at, _LONG_AGO.first, new)])
    tenant = narrowed(tx, tenant, proposal.facility)
    before, after = (Run(tx, tenant, each, _LONG_AGO).priced(month) for each in (current, proposed))
    pairs = progress.counted(zip(before, after, strict=True), word("計算しています"))
    families = list(_families(pair for pair in pairs if pair[0].enrolled))
    families.sort(key=lambda each: (not each.held, -abs(each.difference), not each.affected))
    both = [each for each in families if each.before_yen is not None and not each.held]
    return Preview(
        str(month),
        new.head.name,
        new.head.starts,
        more=sum(each.difference > 0 for each in families),
        less=sum(each.difference < 0 for each in families),
        same=sum(not each.difference for each in both),
        held=sum(bool(each.held) for each in families),
        newly_priced=sum(each.before_yen is None and not each.held for each in families),
        before_yen=sum(each.before_yen or 0 for each in both),
        after_yen=sum(each.after_yen or 0 for each in both),
        families=window.cut(families),
    )


def _families(pairs: Iterable[tuple[Priced, Priced]]) -> Iterator[Family]:
    for household, grouped in groupby(pairs, lambda pair: pair[0].household):
        children = list(grouped)
        before, after = (_total(side) for side in zip(*children, strict=True))
        held = [f"{new.name}: {new.held}" for _, new in children if new.held]
        changes = [] if held else [change for pair in children for change in _changes(*pair)]
        yield Family(household, [old.name for old, _ in children], before, after, held, changes)


def _total(children: Iterable[Priced]) -> int | None:
    amounts = [None if child.held else sum(_by_item(child).values()) for child in children]
    return None if None in amounts else sum(filter(None, amounts))


def _by_item(child: Priced) -> Counter[str]:
    amounts = Counter[str]()
    for line in child.lines:
        amounts[line.item] += line.yen
    return amounts


def _changes(old: Priced, new: Priced) -> Iterator[Change]:
    before, after = _by_item(old), _by_item(new)
    for item in {**before, **after}:
        if before[item] != after[item]:
            yield Change(new.name, item, before[item], after[item])
