"""The organisation that a request acts for, and who acts."""

from dataclasses import dataclass
from datetime import date

from sqlalchemy import select

from common.calendar import Zone, zone_named
from schema.server.accounts import ORGANISATION
from server.core.database import Transaction


@dataclass(frozen=True)
class Tenant:
    id: int
    code: str
    zone_name: str
    actor: str

    @property
    def zone(self) -> Zone:
        return zone_named(self.zone_name)

    def today(self, tx: Transaction) -> date:
        return self.zone.day(tx.now_ms)

    def lock(self, tx: Transaction) -> None:
        """Makes the organisation's bulk writers take turns. Facility locks come before this."""
        mine = select(ORGANISATION.c.id).where(ORGANISATION.c.id == self.id)
        tx.connection.execute(mine.with_for_update(key_share=True))
