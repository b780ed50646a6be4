"""The organisation that a request acts for, who acts, and how far they reach."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from sqlalchemy import ColumnElement, Table, select

from common.calendar import Zone, zone_named
from common.errors import forbidden
from schema.server.roster import FACILITY
from server.core.rights import Right

Reach = frozenset[int] | None  # facility ids; None is the whole organisation


@dataclass(frozen=True)
class Tenant:
    id: int
    code: str
    zone_name: str
    actor: str
    rights: Mapping[Right, Reach] = field(default_factory=lambda: dict.fromkeys(Right))
    reach: Reach = None

    @property
    def zone(self) -> Zone:
        return zone_named(self.zone_name)

    def may(self, right: Right, facility_id: int | None = None) -> bool:
        if right not in self.rights:
            return False
        where = self.rights[right]
        return where is None or facility_id is None or facility_id in where

    def using(self, right: Right) -> "Tenant":
        """Narrowed to the facilities at which the actor has this right."""
        if right not in self.rights:
            raise forbidden()
        return self if (where := self.rights[right]) is None else self.at(*where)

    def at(self, *facility_ids: int) -> "Tenant":
        return replace(self, reach=frozenset(filter(self.reaches, facility_ids)))

    @property
    def whole(self) -> "Tenant":
        """For checks that must see all of the organisation, whoever asks."""
        return replace(self, reach=None)

    def reaches(self, facility_id: int) -> bool:
        return self.reach is None or facility_id in self.reach

    def within(self, facility_id: ColumnElement[Any]) -> ColumnElement[bool]:
        """Keeps a query to the facilities in reach, by the column that names them."""
        if self.reach is None:
            return facility_id.in_(
                select(FACILITY.c.id).filter_by(organisation_id=self.id).correlate(None)
            )
        return facility_id.in_(sorted(self.reach))

    def owns(self, table: Table) -> ColumnElement[bool]:
        """As `within`, for a table that also has an index by organisation."""
        if self.reach is None:
            return table.c.organisation_id == self.id
        return self.within(table.c.facility_id)


@dataclass(frozen=True)
class Caller:
    """Someone with an account."""

    tenant: Tenant
    account_id: int
    name: str
    role: str
    organisation: str
    first_password: bool
