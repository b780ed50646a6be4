"""Who pays a household's fees. When a family splits, each payer keeps a ledger of their own."""

from collections.abc import Collection
from typing import NamedTuple

from msgspec import Struct
from sqlalchemy import select

from common.calendar import Month
from common.errors import Refusal
from common.words import say, word
from schema.server.billing import INVOICE, LEDGER_ENTRY, PAYER
from server.audit.chain import note
from server.bulk.service import begin_edit, chunks
from server.core.checks import Name, filled, not_found
from server.core.tenant import Tenant
from server.core.transaction import Transaction
from server.roster.rules import without_zeros
from server.roster.store import households_like

FIRST = ""  # the `since` of a household's first payer, whom the roster names as its guardian


class PayerKey(NamedTuple):
    household: str
    since: str = FIRST


class NewPayer(Struct, forbid_unknown_fields=True):
    household: Name
    month: Name  # the first month of use that they pay for
    name: Name


class Payers:
    def __init__(self, tx: Transaction, tenant: Tenant) -> None:
        query = select(*PAYER.c["household", "since", "name"]).filter_by(organisation_id=tenant.id)
        self.names: dict[PayerKey, str] = {}
        self._changes: dict[str, list[str]] = {}
        for household, since, name in tx.connection.execute(query):
            self.names[PayerKey(household, since)] = name
            self._changes.setdefault(household, []).append(since)

    def on(self, household: str, month: Month | str) -> PayerKey:
        begun = [since for since in self._changes.get(household, ()) if since <= str(month)]
        return PayerKey(household, max(begun, default=FIRST))

    def of(self, household: str) -> list[PayerKey]:
        changes = sorted(self._changes.get(household, ()))
        return [PayerKey(household, since) for since in (FIRST, *changes)]


def known_households(tx: Transaction, tenant: Tenant, numbers: Collection[str]) -> set[str]:
    """Those that a child has or once had, or that have a ledger."""
    found = households_like(tx, tenant, set(map(without_zeros, numbers))).intersection(numbers)
    booked = select(LEDGER_ENTRY.c.household).filter_by(organisation_id=tenant.id)
    for some in chunks(set(numbers) - found, 1_000):
        found.update(tx.connection.scalars(booked.where(LEDGER_ENTRY.c.household.in_(some))))
    return found


def refuse_unknown(tx: Transaction, tenant: Tenant, household: str) -> None:
    if not known_households(tx, tenant, [household]):
        raise not_found(word("世帯"), household)


def change_payer(tx: Transaction, tenant: Tenant, new: NewPayer) -> PayerKey:
    """The same month again corrects the name."""
    begin_edit(tx, tenant)
    refuse_unknown(tx, tenant, new.household)
    payer = PayerKey(new.household, str(Month.parse(new.month)))
    name = filled(new.name, word("支払者の氏名"))
    old = Payers(tx, tenant).names.get(payer)
    if old is None:
        _refuse_invoiced(tx, tenant, payer)
    key = {"organisation_id": tenant.id, **payer._asdict()}
    tx.connection.execute(PAYER.delete().filter_by(**key))
    tx.connection.execute(PAYER.insert().values(**key, name=name))
    _note(tx, tenant, payer, old, name)
    return payer


def remove_payer(tx: Transaction, tenant: Tenant, household: str, month: Month) -> None:
    """For a change that was entered by mistake."""
    begin_edit(tx, tenant)
    payer = PayerKey(household, str(month))
    key = {"organisation_id": tenant.id, **payer._asdict()}
    if tx.connection.scalar(select(LEDGER_ENTRY.c.id).filter_by(**key).limit(1)):
        raise Refusal("in_use", say("この支払者には請求か入金があるため、取り消せません"))
    name = tx.connection.scalar(PAYER.delete().filter_by(**key).returning(PAYER.c.name))
    if name is None:
        raise not_found(word("支払者の変更"), f"{household} {month}")
    tx.publish(tenant, PayerRemoved(payer))
    _note(tx, tenant, payer, name, None)


class PayerRemoved(NamedTuple):
    payer: PayerKey


def _refuse_invoiced(tx: Transaction, tenant: Tenant, payer: PayerKey) -> None:
    standing = select(INVOICE.c.month, INVOICE.c.number).filter_by(
        organisation_id=tenant.id, household=payer.household, kind="invoice", cancelled=False
    )
    later = standing.where(INVOICE.c.month >= payer.since, INVOICE.c.number.is_not(None))
    if found := tx.connection.execute(later.order_by(INVOICE.c.month.desc())).first():
        message = say(
            "{month} の請求（番号 {number}）は、今の支払者あてに発行済みです。"
            "その翌月からにするか、先にその請求を取り消してください",
            **found._asdict(),
        )
        raise Refusal("in_use", message)


def _note(
    tx: Transaction, tenant: Tenant, payer: PayerKey, old: str | None, new: str | None
) -> None:
    before, after = ({"name": name} if name else None for name in (old, new))
    note(
        tx, tenant, "payer.changed", payer.household, about=payer.since, before=before, after=after
    )
