"""Payers' accounts in the database, where their numbers and holders are encrypted."""

from collections.abc import Collection, Iterable, Iterator
from typing import Any

import msgspec
from msgspec import Struct
from sqlalchemy import Text, and_, bindparam, select

from schema.bulk import ForEach, InsertMany, Keys
from schema.server.debits import DEBIT_ACCOUNT
from server.audit.chain import note
from server.billing.payers import PayerKey, PayerRemoved
from server.core.database import streamed
from server.core.tenant import Tenant
from server.core.transaction import Transaction
from server.debits.banks import Account
from server.debits.rules import MANDATES, Debtor, Mandate

_SECRET = msgspec.json.Decoder(tuple[Account, str])
_MINE = DEBIT_ACCOUNT.c.organisation_id == bindparam("tenant")
_PAYER = (
    _MINE,
    DEBIT_ACCOUNT.c.household == bindparam("of_household"),
    DEBIT_ACCOUNT.c.since == bindparam("of_since"),
)
_KEY = ("tenant", "of_household", "of_since")
_WANTED = Keys(Text)
_OF_HOUSEHOLDS = select(DEBIT_ACCOUNT).outerjoin_from(
    _WANTED.table, DEBIT_ACCOUNT, and_(_MINE, DEBIT_ACCOUNT.c.household == _WANTED[0])
)
_INSERT = InsertMany(DEBIT_ACCOUNT)
_DELETE = ForEach(DEBIT_ACCOUNT.delete().where(*_PAYER), *_KEY)
_VOUCH = ForEach(
    DEBIT_ACCOUNT.update().where(*_PAYER, DEBIT_ACCOUNT.c.stamp == bindparam("of_stamp")),
    *("known_to", *_KEY, "of_stamp"),
)


class Change(Struct, array_like=True):
    """It waits in the database as part of a step, so it is encrypted already."""

    payer: PayerKey
    columns: tuple[str, str, str | None, str | None, str, str]
    sealed: bytes
    before: dict[str, Any] | None
    after: dict[str, Any]


class SaveAccounts(Struct):
    changes: list[Change]


def _owner(tenant: Tenant, payer: PayerKey) -> str:
    return f"debit account:{tenant.id}:{payer.since}:{payer.household}"


def opened(
    tx: Transaction, tenant: Tenant, rows: Iterable[Any]
) -> Iterator[tuple[PayerKey, Debtor]]:
    for _, household, since, customer, mandate, *rest, sealed in rows:
        payer = PayerKey(household, since)
        account, holder = _SECRET.decode(tx.vault.decrypt(sealed, _owner(tenant, payer)))
        debtor = Debtor(account, holder, customer, Mandate(mandate), *rest)
        yield payer, debtor.in_use()


def debtors_of(
    tx: Transaction, tenant: Tenant, households: Collection[str]
) -> dict[PayerKey, Debtor]:
    rows = tx.connection.execute(_OF_HOUSEHOLDS, Keys.of(zip(households)) | {"tenant": tenant.id})
    return dict(opened(tx, tenant, (row for row in rows if row[0] is not None)))


def customer_numbers(tx: Transaction, tenant: Tenant) -> dict[PayerKey, str]:
    query = select(*DEBIT_ACCOUNT.c["household", "since", "customer"])
    rows = streamed(tx, query.filter_by(organisation_id=tenant.id))
    return {PayerKey(household, since): customer for household, since, customer in rows}


def _audited(debtor: Debtor, old: Debtor | None) -> dict[str, Any]:
    return debtor.account.audited(old.account if old else None) | {
        "holder": debtor.holder,
        "customer": debtor.customer,
        "mandate": MANDATES[debtor.mandate],
        "collector": debtor.collector,
        "name": debtor.addressee,
    }


def change_of(
    tx: Transaction, tenant: Tenant, payer: PayerKey, old: Debtor | None, new: Debtor
) -> Change:
    sealed = tx.vault.encrypt(msgspec.json.encode(new[:2]), _owner(tenant, payer))
    return Change(payer, new[2:], sealed, _audited(old, old) if old else None, _audited(new, old))


def save_accounts(tx: Transaction, tenant: Tenant, step: SaveAccounts) -> None:
    _DELETE(tx.connection, [(tenant.id, *each.payer) for each in step.changes if each.before])
    _INSERT(tx.connection, [(tenant.id, *c.payer, *c.columns, c.sealed) for c in step.changes])
    for each in step.changes:
        _note(tx, tenant, each.payer, each.before, each.after)


def forget(tx: Transaction, tenant: Tenant, payer: PayerKey) -> bool:
    """Whether there was an account."""
    if old := debtors_of(tx, tenant, [payer.household]).get(payer):
        _DELETE(tx.connection, [(tenant.id, *payer)])
        _note(tx, tenant, payer, _audited(old, old), None)
    return old is not None


def follow_payer(tx: Transaction, tenant: Tenant, fact: PayerRemoved) -> None:
    """Or a later payer of the same month would inherit the account."""
    forget(tx, tenant, fact.payer)


def vouch(
    tx: Transaction, tenant: Tenant, bank: str, stamps: Iterable[tuple[PayerKey, str]]
) -> None:
    """The bank has these mandates. An account that was replaced meanwhile is passed over."""
    _VOUCH(tx.connection, [(bank, tenant.id, *payer, stamp) for payer, stamp in stamps])


def _note(
    tx: Transaction,
    tenant: Tenant,
    payer: PayerKey,
    before: dict[str, Any] | None,
    after: dict[str, Any] | None,
) -> None:
    about = f"{payer.household} {payer.since}".strip()
    note(tx, tenant, "debit.account", payer.household, about=about, before=before, after=after)
