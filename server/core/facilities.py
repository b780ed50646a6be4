"""Facilities by their codes, as far as a tenant reaches."""

from collections.abc import Iterable
from typing import NamedTuple

from sqlalchemy import select

from common.errors import Refusal, quoted
from common.japanese import fold
from common.words import say
from schema.server.roster import FACILITY
from server.core.tenant import Tenant
from server.core.transaction import Transaction


class Place(NamedTuple):
    id: int
    code: str
    name: str


def places(tx: Transaction, tenant: Tenant) -> list[Place]:
    """In the order of their codes."""
    query = select(*FACILITY.c["id", "code", "name"]).filter_by(organisation_id=tenant.id)
    if tenant.reach is not None:
        query = query.where(tenant.within(FACILITY.c.id))
    return [Place(*row) for row in tx.connection.execute(query.order_by(FACILITY.c.code)).all()]


def facility_codes(tx: Transaction, tenant: Tenant) -> dict[int, str]:
    return {place.id: place.code for place in places(tx, tenant)}


def place_of(tx: Transaction, tenant: Tenant, code: str) -> Place:
    query = select(*FACILITY.c["id", "code", "name"]).filter_by(
        organisation_id=tenant.id, code=fold(code).upper()
    )
    row = tx.connection.execute(query).first()
    if row is None or not tenant.reaches(row.id):
        raise Refusal("not_found", unknown_facility(tenant, code))
    return Place(*row)


def places_of(tx: Transaction, tenant: Tenant, codes: Iterable[str]) -> list[Place]:
    known = {place.code: place for place in places(tx, tenant)}
    wanted = sorted({fold(code).upper() for code in codes})
    for code in wanted:
        if code not in known:
            raise Refusal("not_found", unknown_facility(tenant, code))
    return [known[code] for code in wanted]


def narrowed(tx: Transaction, tenant: Tenant, code: str | None) -> Tenant:
    """To one facility, if a code is given."""
    return tenant.at(place_of(tx, tenant, code).id) if code else tenant


def unknown_facility(tenant: Tenant, code: str) -> str:
    if any(where is not None for where in tenant.rights.values()):
        return say("施設{code}は、担当の施設にありません", code=quoted(code))
    return say(
        "施設{code}は登録されていません。先に施設（facilities）を取り込んでください",
        code=quoted(code),
    )
