"""Which children's invoiced months must be priced again.

A mark only says where to look: what is owed always comes from comparing the price with what was
billed, so a mark too many costs time and nothing else.
"""

from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from datetime import date

from msgspec import Struct
from sqlalchemy import select

from common.calendar import HOUR_MS, ONE_DAY, Month
from schema.server.billing import BILLING_MONTH, RECHECK
from server.bulk.service import chunks
from server.core.past import PastChanged
from server.core.tenant import Tenant
from server.core.transaction import Transaction
from server.roster.publish import RosterChanged
from server.roster.store import keys_in_households

_SEASON_MONTHS = 2  # a cap per holiday season carries a day's change this far
_A_STEP = 1_000


def watch(tx: Transaction, tenant: Tenant, month: Month) -> None:
    """From its first draft on, so that no change can fall between pricing it and issuing it."""
    key = {"organisation_id": tenant.id, "month": str(month)}
    if not tx.connection.scalar(select(BILLING_MONTH.c.month).filter_by(**key)):
        tx.connection.execute(BILLING_MONTH.insert().values(**key, invoiced=False, billed_yen=0))


def unwatch(tx: Transaction, tenant: Tenant, month: Month) -> None:
    for table in (RECHECK, BILLING_MONTH):
        tx.connection.execute(table.delete().filter_by(organisation_id=tenant.id, month=str(month)))


def is_over(tx: Transaction, tenant: Tenant, month: Month) -> bool:
    """While a month lasts its own taps leave no marks, so until then all of it stays marked."""
    return tx.now_ms > tenant.zone.instant(month.last + ONE_DAY) + HOUR_MS


def mark(tx: Transaction, tenant: Tenant, change: PastChanged) -> None:
    watched = select(BILLING_MONTH.c.month).filter_by(organisation_id=tenant.id)
    months = [
        month
        for month in map(Month.parse, tx.connection.scalars(watched))
        if change.first <= month.last and month.shifted(-_SEASON_MONTHS).first <= change.last
    ]
    if not months:
        return
    people: Collection[str | None] = [None]
    if change.people is not None:
        people = {*change.people, *keys_in_households(tx, tenant, change.households)}
    _insert(tx, tenant, months, people if len(people) <= _A_STEP else [None])


def follow_calendar(tx: Transaction, tenant: Tenant, change: RosterChanged) -> None:
    """A day's kind decides its price, and open days decide a part month."""
    before, after = change.before, change.after
    periods = {*before.periods, *before.closures} ^ {*after.periods, *after.closures}
    spans = [(period.starts, period.ends) for period in periods]
    spans += [(hours.starts, date.max) for hours in {*before.hours} ^ {*after.hours}]
    if spans:
        mark(tx, tenant, PastChanged(min(spans)[0], max(last for _, last in spans)))


def _insert(
    tx: Transaction, tenant: Tenant, months: Collection[object], people: Collection[str | None]
) -> None:
    mine = {"organisation_id": tenant.id}
    if rows := [mine | {"month": str(m), "person": key} for m in months for key in people]:
        tx.connection.execute(RECHECK.insert(), rows)


class Renew(Struct):
    """Marks go by their ids, so that one made while the run was thinking is kept."""

    month: str
    people: list[str | None]
    done: list[int]


@dataclass
class Marks:
    """Of one month."""

    ids: dict[str | None, list[int]] = field(default_factory=lambda: defaultdict(list))

    @property
    def people(self) -> set[str] | None:
        return None if None in self.ids else set(filter(None, self.ids))

    def narrowed(self, month: Month, unsettled: Collection[str | None]) -> Iterator[Renew]:
        """To one mark for each child who still has something to be billed, or for anyone."""
        for people in chunks((key for key in unsettled if key not in self.ids), _A_STEP):
            yield Renew(str(month), people, [])
        done = (each for key, ids in self.ids.items() for each in ids[key in unsettled :])
        yield from (Renew(str(month), [], ids) for ids in chunks(done, _A_STEP))


def load_marks(tx: Transaction, tenant: Tenant) -> dict[str, Marks]:
    query = select(*RECHECK.c["month", "person", "id"]).filter_by(organisation_id=tenant.id)
    marks: dict[str, Marks] = defaultdict(Marks)
    for month, person, mark_id in tx.connection.execute(query):
        marks[month].ids[person].append(mark_id)
    return marks


def renew(tx: Transaction, tenant: Tenant, step: Renew) -> None:
    _insert(tx, tenant, [step.month], step.people)
    tx.connection.execute(RECHECK.delete().where(RECHECK.c.id.in_(step.done)))
