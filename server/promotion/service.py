"""年度更新. It writes dated changes for 1 April, so it can be run in February and undone."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import date, timedelta
from typing import Annotated, Any

import msgspec
from msgspec import Meta, Struct
from sqlalchemy import bindparam, func, select

from common.calendar import ONE_DAY, first_day_of, school_year
from common.errors import Refusal
from common.holdings import cut_off
from common.roster import PersonKind
from common.words import say
from schema.bulk import ForEach, InsertMany
from schema.server.roster import PROMOTION, SPELL
from server.audit.chain import note
from server.bulk.service import Plan, carry_out, chunks
from server.core.checks import Name
from server.core.database import Database
from server.core.facilities import narrowed
from server.core.paging import Page, Window
from server.core.tenant import Tenant
from server.core.transaction import Transaction
from server.roster.cards import in_use
from server.roster.directory import people_shown
from server.roster.rules import Profile, value_on, with_change
from server.roster.service import in_steps
from server.roster.spells import enrolled_on
from server.roster.store import days_left_out, keys_holding, load_profiles

LAST_GRADE = 6
_LATEST = timedelta(days=30)  # after 1 April; any later, the grades on record are this year's
_ROWS_A_STEP = 1_000
_INSERT = InsertMany(PROMOTION)
# Row by row. The table fills faster than its statistics, and PostgreSQL, taking it to be empty,
# would compare each of the year's rows with each key of a list.
_KEY = PROMOTION.primary_key.columns.keys()
_DELETE = ForEach(PROMOTION.delete().filter_by(**{name: bindparam(name) for name in _KEY}), *_KEY)
Grade = Annotated[int, Meta(ge=1, le=12)]


class Wanted(Struct, forbid_unknown_fields=True):
    last_grade: Grade = LAST_GRADE
    facility: Name | None = None


@dataclass(frozen=True)
class Move:
    id: str
    facility: str
    number: str
    name: str
    grade: int | None  # None: not on record, so nothing is done
    next_grade: int | None  # None for a leaver


@dataclass(frozen=True)
class Preview:
    year: int
    promoted: int
    leaving: int
    without_grade: int
    done: int  # already, and so able to be undone
    moves: Page[Move]


@dataclass(frozen=True)
class Outcome:
    promoted: int
    leaving: int
    left_alone: int = 0  # leavers who have come since 1 April; in an undo, those edited since


class Remember(Struct):
    year: int
    rows: list[tuple[str, int, int, bool, str]]  # as the table has them, from the person on


class Forget(Struct):
    year: int
    people: list[str]


def open_years(today: date) -> list[int]:
    """The school years that can be started now: the next, and during April the one just begun."""
    return sorted({school_year(today - _LATEST) + 1, school_year(today) + 1})


def _first_day(tx: Transaction, tenant: Tenant, year: int) -> date:
    if year not in (years := open_years(tenant.zone.day(tx.now_ms))):
        raise Refusal("bad_year", say("今できる年度更新は、{year}年度です", year=years[0]))
    return first_day_of(year)


def _due(tenant: Tenant, april: date) -> list[Any]:
    """Still there in April, with a grade from before it: one given for April is left alone."""
    children = (tenant.owns(SPELL), SPELL.c.kind == PersonKind.CHILD.value)
    return [*children, enrolled_on(april), SPELL.c.grade_since < april]


def _done(tenant: Tenant, year: int) -> Any:
    return (
        select(PROMOTION)
        .filter_by(organisation_id=tenant.id, year=year)
        .where(tenant.owns(PROMOTION))
    )


def preview(tx: Transaction, tenant: Tenant, year: int, wanted: Wanted, window: Window) -> Preview:
    april, tenant = _first_day(tx, tenant, year), narrowed(tx, tenant, wanted.facility)
    due, grade = _due(tenant, april), SPELL.c.grade
    kinds = (grade < wanted.last_grade, grade >= wanted.last_grade, grade.is_(None))
    counts = tx.connection.execute(
        select(*(func.count().filter(k) for k in kinds)).where(*due)
    ).one()
    query = select(SPELL.c.person).where(*due).order_by(SPELL.c.sort, SPELL.c.person)
    keys = tx.connection.scalars(query.offset(window.after).limit(window.limit)).all()
    moves = [
        Move(
            *(child.id, child.facility, child.number, child.name, child.grade),
            next_grade=None
            if (child.grade or 0) >= wanted.last_grade or child.grade is None
            else child.grade + 1,
        )
        for child in people_shown(tx, tenant, keys, april)
    ]
    done = tx.connection.execute(select(func.count()).select_from(_done(tenant, year).subquery()))
    promoted, leaving, without_grade = list(counts)
    page = window.page(moves, sum(counts))
    return Preview(year, promoted, leaving, without_grade, done.scalar_one(), page)


async def promote(database: Database, tenant: Tenant, year: int, wanted: Wanted) -> Outcome:
    def plan(tx: Transaction, tenant: Tenant) -> Plan[Outcome]:
        april, tenant = _first_day(tx, tenant, year), narrowed(tx, tenant, wanted.facility)
        query = select(SPELL.c.person).where(*_due(tenant, april), SPELL.c.grade.is_not(None))
        changed, rows, left_alone = [], [], 0
        for child in load_profiles(tx, tenant, tx.connection.scalars(query).all()).values():
            terms = value_on(child.terms, april)
            leaves = terms["grade"] >= wanted.last_grade
            if leaves and (
                min(child.enrolments) >= april or days_left_out(tx, child, _leaving(child, april))
            ):
                left_alone += 1
                continue
            before = msgspec.json.encode(child.enrolments).decode() if leaves else ""
            rows.append((child.key, terms["facility_id"], terms["grade"], leaves, before))
            changed.append(
                _leaving(child, april) if leaves else _in_grade(child, april, terms["grade"] + 1)
            )
        leaving = sum(row[3] for row in rows)
        outcome = Outcome(len(rows) - leaving, leaving, left_alone)
        steps = [
            *in_steps(changed, f"{year}年度の年度更新"),
            *(Remember(year, p) for p in chunks(rows, _ROWS_A_STEP)),
        ]
        return Plan(
            outcome, steps, lambda tx: _note(tx, tenant, "promotion", year, wanted, outcome)
        )

    return await carry_out(database, tenant, plan)


def _leaving(child: Profile, april: date) -> Profile:
    march = april - ONE_DAY
    kept = {
        first: min(last or march, march)
        for first, last in child.enrolments.items()
        if first < april
    }
    return replace(child, enrolments=dict(kept))


def _in_grade(child: Profile, april: date, grade: int) -> Profile:
    return replace(child, terms=with_change(child.terms, april, {"grade": grade}))


async def undo(database: Database, tenant: Tenant, year: int, facility: str | None) -> Outcome:
    """Takes back what the promotion did, and nothing that was entered after it."""

    def plan(tx: Transaction, tenant: Tenant) -> Plan[Outcome]:
        april, tenant = _first_day(tx, tenant, year), narrowed(tx, tenant, facility)
        rows = tx.connection.execute(_done(tenant, year)).all()
        children = load_profiles(tx, tenant, [row.person for row in rows])
        regraded, back = [], []
        for row in rows:
            child = children[row.person]
            if row.leaves:
                before = msgspec.json.decode(row.enrolments, type=dict[date, date | None])
                if _leaving(restored := replace(child, enrolments=before), april) == child:
                    back.append(restored)
            elif [value_on(child.terms, day)["grade"] for day in (april - ONE_DAY, april)] == [
                row.grade,
                row.grade + 1,
            ]:
                regraded.append(_in_grade(child, april, row.grade))
        changed = [*regraded, *_without_reused_cards(tx, tenant, back, april)]
        outcome = Outcome(len(regraded), len(back), len(rows) - len(changed))
        steps = [
            *in_steps(changed, f"{year}年度の年度更新の取り消し"),
            *(Forget(year, part) for part in chunks(children, _ROWS_A_STEP)),
        ]
        wanted = Wanted(facility=facility)
        return Plan(
            outcome, steps, lambda tx: _note(tx, tenant, "promotion.undone", year, wanted, outcome)
        )

    return await carry_out(database, tenant, plan)


def _without_reused_cards(
    tx: Transaction, tenant: Tenant, leavers: list[Profile], april: date
) -> Iterator[Profile]:
    """A leaver's card that has gone to a newcomer stays with the newcomer."""
    cards, april_ms = {h.card for p in leavers for h in p.cards}, tenant.zone.instant(april)
    others = load_profiles(tx, tenant, keys_holding(tx, tenant, cards) - {p.key for p in leavers})
    reused = {
        h.card for p in others.values() for h in in_use(p, tenant.zone) if h.until_ms > april_ms
    }
    for leaver in leavers:
        for card in reused.intersection(held.card for held in leaver.cards):
            leaver.cards = cut_off(leaver.cards, card, april_ms)
        yield leaver


def remember(tx: Transaction, tenant: Tenant, step: Remember) -> None:
    forget(tx, tenant, Forget(step.year, [row[0] for row in step.rows]))
    _INSERT(tx.connection, [(tenant.id, step.year, *row) for row in step.rows])


def forget(tx: Transaction, tenant: Tenant, step: Forget) -> None:
    _DELETE(tx.connection, [(tenant.id, step.year, person) for person in step.people])


def _note(
    tx: Transaction, tenant: Tenant, action: str, year: int, wanted: Wanted, outcome: Outcome
) -> None:
    code = (wanted.facility or "").upper()
    note(tx, tenant, action, year, facility=code, about=f"{year}年度", after=vars(outcome))
