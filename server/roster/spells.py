"""The spell table: each person's runs of enrolled days, flattened for lists and search."""

from collections.abc import Iterator
from datetime import date
from typing import Any

from sqlalchemy import ColumnElement, and_

from common.calendar import ONE_DAY
from common.japanese import searchable
from schema.server.roster import SPELL
from server.roster.rules import Profile, without_zeros


def spell_rows(profile: Profile) -> Iterator[tuple[Any, ...]]:
    """In the order of the table's columns, after the organisation."""
    details, spells = profile.details, list(profile.spells())
    sort = searchable(details["kana"] or details["name"])
    names = [details[name] for name in ("name", "kana", "number", "public_id", "guardian")]
    for index, (first, last, terms) in enumerate(spells):
        following = spells[index + 1] if index + 1 < len(spells) else None
        shown = (first if index else date.min, following[0] - ONE_DAY if following else date.max)
        stays_on = following and following[0] - ONE_DAY == last
        goes_on_without = stays_on and not any(t["exemption"] for *_, t in spells[index + 1 :])
        household = terms["household"]
        yield (
            *(profile.key, first, last, *shown, details["kind"]),
            *(terms["facility_id"], terms["unit"], terms["grade"], profile.grade_since(first)),
            *(household, household and without_zeros(household)),
            last if terms["exemption"] and goes_on_without else None,
            *(sort, searchable("|".join(filter(None, (*names, household))))),
        )


def shown_on(day: date) -> ColumnElement[bool]:
    """Picks one row for each person."""
    return and_(SPELL.c.shown_from <= day, SPELL.c.shown_until >= day)


def enrolled_on(day: date) -> ColumnElement[bool]:
    return and_(SPELL.c.starts <= day, SPELL.c.ends >= day)


def matching(search: str) -> list[ColumnElement[bool]]:
    """Each word must be somewhere in a name, a reading or a number."""
    return [SPELL.c.search.contains(searchable(word), autoescape=True) for word in search.split()]
