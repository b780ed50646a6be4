"""Households: the children who share a 世帯番号, and so one invoice."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from operator import attrgetter
from typing import Any

from msgspec import Struct
from sqlalchemy import select

from common.words import word
from schema.server.roster import SPELL
from server.bulk.service import begin_edit
from server.core.checks import not_found, refuse_stale, version_of
from server.core.paging import Page, Window
from server.core.tenant import Tenant
from server.core.transaction import Transaction
from server.files.shapes import typed_table
from server.roster import columns
from server.roster.directory import Child, PeopleFilter, Status, people_shown, spells_wanted
from server.roster.rules import without_zeros
from server.roster.service import save_profiles
from server.roster.store import load_profiles

_CONTACT = attrgetter(*(column.field for column in columns.CONTACT))


class Household(Struct):
    """The contact details are the first that any of its children has."""

    number: str
    version: str
    guardian: str | None
    guardian_mail: str | None
    emergency_phone: str | None
    agreed: bool  # whether all its children have the same
    children: list[Child]


def list_households(
    tx: Transaction, tenant: Tenant, wanted: PeopleFilter, window: Window
) -> Page[Household]:
    """Those with a child who is wanted."""
    query = select(SPELL.c.household).distinct().where(SPELL.c.household.is_not(None))
    query = query.where(*spells_wanted(tx, tenant, wanted)).order_by(SPELL.c.household)
    rows, total = window.rows(tx, query)
    return window.page(_households(tx, tenant, [number for (number,) in rows], wanted), total)


def _keys(
    tx: Transaction, tenant: Tenant, numbers: Sequence[str], wanted: PeopleFilter
) -> list[str]:
    query = select(SPELL.c.person, SPELL.c.household).where(
        SPELL.c.bare_household.in_([without_zeros(number) for number in numbers]),
        *spells_wanted(tx, tenant, PeopleFilter(status=Status.ALL, day=wanted.day)),
    )
    return sorted(key for key, number in tx.connection.execute(query) if number in numbers)


def _households(
    tx: Transaction, tenant: Tenant, numbers: Sequence[str], wanted: PeopleFilter
) -> list[Household]:
    families: dict[str, list[Any]] = defaultdict(list)
    for child in people_shown(tx, tenant, _keys(tx, tenant, numbers, wanted), wanted.day):
        families[child.household].append(child)
    return [
        Household(
            number,
            version_of([child.version for child in children]),
            children=children,
            agreed=len(set(map(_CONTACT, children))) == 1,
            **{
                column.field: next(filter(None, map(attrgetter(column.field), children)), None)
                for column in columns.CONTACT
            },
        )
        for number in numbers
        if (children := families[number])
    ]


def get_household(tx: Transaction, tenant: Tenant, number: str) -> Household:
    for household in _households(tx, tenant, [number], PeopleFilter()):
        return household
    raise not_found(word("世帯"), number)


def change_contact(
    tx: Transaction, tenant: Tenant, number: str, version: str, cells: Mapping[str, str]
) -> Household:
    """For all of its children who are in reach."""
    begin_edit(tx, tenant)
    refuse_stale(version, [child.version for child in get_household(tx, tenant, number).children])
    contact = typed_table(columns.CONTACT, cells).records[0].values
    profiles = load_profiles(tx, tenant, _keys(tx, tenant, [number], PeopleFilter())).values()
    save_profiles(tx, tenant, [replace(p, details=p.details | contact) for p in profiles])
    return get_household(tx, tenant, number)
