"""Staff members' PINs for the kiosk."""

import asyncio
from dataclasses import dataclass

from sqlalchemy import select

from common import pins
from common.errors import Refusal, forbidden
from common.roster import PersonKind
from common.words import say
from schema.server.roster import KIOSK_PIN
from server.accounts.service import AccountChanged
from server.audit.chain import note
from server.bulk.service import begin_edit
from server.core.database import Database
from server.core.facilities import facility_codes
from server.core.tenant import Tenant
from server.core.transaction import Transaction
from server.roster.directory import visible_profile
from server.roster.publish import publish_members
from server.roster.rules import Profile
from server.roster.store import load_profiles


@dataclass(frozen=True)
class NewPin:
    name: str
    pin: str  # shown once; its owner may change it at a kiosk


async def issue_pin(database: Database, tenant: Tenant, public_id: str) -> NewPin:
    def issue(tx: Transaction, tenant: Tenant) -> NewPin:
        profile = _own_staff(tx, tenant, public_id)
        if profile.has_left(tenant.zone.day(tx.now_ms)):
            raise Refusal("inactive", say("退職した職員には、暗証番号を発行できません"))
        save_pin(tx, tenant, profile, hashed, tx.now_ms)
        return NewPin(profile.details["name"], pin)

    hashed = await asyncio.to_thread(pins.hashed, pin := pins.new_pin())
    return await database.write(issue, tenant)


def end_pin(tx: Transaction, tenant: Tenant, public_id: str) -> None:
    save_pin(tx, tenant, _own_staff(tx, tenant, public_id), None, tx.now_ms)


def _own_staff(tx: Transaction, tenant: Tenant, public_id: str) -> Profile:
    begin_edit(tx, tenant)
    profile = visible_profile(tx, tenant, public_id, PersonKind.STAFF)
    if not tenant.reaches(profile.home_on(tenant.zone.day(tx.now_ms))):
        raise forbidden()
    return profile


def follow_account(tx: Transaction, tenant: Tenant, change: AccountChanged) -> None:
    """A role, or a stopped account, holds at the kiosks too."""
    profile = load_profiles(tx, tenant, [change.person])[change.person]
    if change.stopped:
        save_pin(tx, tenant, profile, None, tx.now_ms)
    publish_members(tx, tenant, [], [profile])


def stored_pin(tx: Transaction, tenant: Tenant, person: str) -> tuple[str | None, int]:
    """Its hash, and when it was last set or ended."""
    query = select(KIOSK_PIN).filter_by(organisation_id=tenant.id, person=person)
    row = tx.connection.execute(query).first()
    return (row.hash, row.changed_ms) if row else (None, 0)


def save_pin(
    tx: Transaction, tenant: Tenant, profile: Profile, hashed: str | None, at_ms: int
) -> bool:
    """False for a change that a kiosk made offline before the one that is stored."""
    mine = {"organisation_id": tenant.id, "person": profile.key}
    stored, changed_ms = stored_pin(tx, tenant, profile.key)
    if at_ms < changed_ms <= tx.now_ms:
        return False
    tx.connection.execute(KIOSK_PIN.delete().filter_by(**mine))
    tx.connection.execute(KIOSK_PIN.insert().values(**mine, hash=hashed, changed_ms=at_ms))
    if hashed or stored:
        home = facility_codes(tx, tenant.whole)[profile.home_on(tenant.zone.day(tx.now_ms))]
        action, target = "pin.changed" if hashed else "pin.ended", profile.details["public_id"]
        note(tx, tenant, action, target, facility=home, about=profile.title)
        publish_members(tx, tenant, [], [profile])
    return True
