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

from common.calendar import Month
from schema.server.billing import RECHECK
from server.billing.settings import invoiced_months
from server.bulk.service import chunks
from server.core.past import PastChanged
from server.core.tenant import Tenant
from server.core.transaction import Transaction
from server.roster.publish import RosterChanged
from server.roster.store import keys_in_households

_SEASON_MONTHS = 2  # a cap per holiday season carries a day's change this far
_A_STEP = 1_000


def mark(tx: Transaction, tenant: Tenant, change: PastChanged) -> None:
    months = [
        month
        for month in invoiced_months(tx, tenant)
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
    people: list[str]
    done: list[int]


@dataclass
class Marks:
    """Of one month."""

    ids: dict[str | None, list[int]] = field(default_factory=lambda: defaultdict(list))

    @property
    def people(self) -> set[str] | None:
        return None if None in self.ids else set(filter(None, self.ids))

    def narrowed(self, month: Month, unsettled: Collection[str]) -> Iterator[Renew]:
        """To one mark for each child who still has something to be billed."""
        for people in chunks((key for key in unsettled if key not in self.ids), _A_STEP):
            yield Renew(str(month), people, [])
        done = (each for key, ids in self.ids.items() for each in ids[key in unsettled :])
        yield from (Renew(str(month), [], ids) for ids in chunks(done, _A_STEP))


def load_marks(tx: Transaction, tenant: Tenant, before: Month) -> dict[Month, Marks]:
    query = select(*RECHECK.c["month", "person", "id"]).filter_by(organisation_id=tenant.id)
    marks: dict[str, Marks] = defaultdict(Marks)
    for month, person, mark_id in tx.connection.execute(query.where(RECHECK.c.month < str(before))):
        marks[month].ids[person].append(mark_id)
    return {Month.parse(month): marks[month] for month in sorted(marks)}


def renew(tx: Transaction, tenant: Tenant, step: Renew) -> None:
    _insert(tx, tenant, [step.month], step.people)
    tx.connection.execute(RECHECK.delete().where(RECHECK.c.id.in_(step.done)))
