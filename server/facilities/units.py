"""支援の単位: a club's groups of about forty children, each with its own staff."""

from dataclasses import dataclass

from sqlalchemy import func, select

from common.errors import Refusal, quoted
from common.roster import PersonKind
from common.words import say, word
from schema.server.roster import SPELL, UNIT
from server.audit.chain import note
from server.bulk.service import begin_edit
from server.core.checks import not_found, refuse_stale, version_of
from server.core.facilities import place_of
from server.core.tenant import Tenant
from server.core.transaction import Transaction
from server.facilities.columns import CAPACITY
from server.files import values
from server.files.reader import Column
from server.files.shapes import typed_table
from server.roster.spells import enrolled_on

COLUMNS = (Column(word("支援の単位"), "name", values.label, required=True), CAPACITY)


@dataclass(frozen=True)
class Unit:
    name: str
    version: str
    capacity: int | None
    children: int  # enrolled today
    staff: int


def list_units(tx: Transaction, tenant: Tenant, code: str) -> list[Unit]:
    at = place_of(tx, tenant, code).id
    counting = select(SPELL.c.unit, SPELL.c.kind, func.count()).filter_by(facility_id=at)
    counting = counting.where(enrolled_on(tenant.zone.day(tx.now_ms))).group_by("unit", "kind")
    counts = {(unit, kind): count for unit, kind, count in tx.connection.execute(counting)}
    query = select(UNIT.c.name, UNIT.c.capacity).filter_by(facility_id=at).order_by("name")
    return [
        Unit(
            *(name, version_of(capacity), capacity),
            children=counts.get((name, PersonKind.CHILD), 0),
            staff=counts.get((name, PersonKind.STAFF), 0),
        )
        for name, capacity in tx.connection.execute(query).all()
    ]


def put_unit(
    tx: Transaction, tenant: Tenant, code: str, cells: dict[str, str], version: str | None
) -> Unit:
    """Adds a unit, or with its version changes its capacity."""
    begin_edit(tx, tenant)
    place = place_of(tx, tenant, code)
    row = {"capacity": None} | typed_table(COLUMNS, cells).records[0].values
    before = next((unit for unit in list_units(tx, tenant, code) if unit.name == row["name"]), None)
    mine = {"organisation_id": tenant.id, "facility_id": place.id, "name": row["name"]}
    if before and version is None:
        raise Refusal(
            "already_exists", say("支援の単位{name}はすでにあります", name=quoted(before.name))
        )
    if before and version is not None:
        refuse_stale(version, before.capacity)
        tx.connection.execute(UNIT.update().filter_by(**mine).values(row))
    else:
        tx.connection.execute(UNIT.insert().values(mine | row))
    note(
        tx,
        tenant,
        "unit.changed",
        place.code,
        facility=place.code,
        about=f"{place.name} {row['name']}",
        before={"name": before.name, "capacity": before.capacity} if before else None,
        after=row,
    )
    return next(unit for unit in list_units(tx, tenant, code) if unit.name == row["name"])


def remove_unit(tx: Transaction, tenant: Tenant, code: str, name: str) -> None:
    begin_edit(tx, tenant)
    place = place_of(tx, tenant, code)
    if tx.connection.scalar(
        select(SPELL.c.person).filter_by(facility_id=place.id, unit=name).limit(1)
    ):
        raise Refusal("in_use", say("児童か職員の記録で使われている支援の単位は、削除できません"))
    if not tx.connection.execute(UNIT.delete().filter_by(facility_id=place.id, name=name)).rowcount:
        raise not_found(word("支援の単位"), name)
    note(
        tx,
        tenant,
        "unit.changed",
        place.code,
        facility=place.code,
        about=f"{place.name} {name}",
        before={"name": name},
    )
