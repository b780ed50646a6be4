"""Accounts and debits as people see them. No account's whole number leaves here."""

from collections.abc import Iterator, Sequence
from datetime import date
from typing import Any

from msgspec import Struct
from sqlalchemy import or_, select

from common.japanese import fold
from common.words import word
from schema.server.debits import DEBIT_ACCOUNT, DEBIT_REQUEST, DEBIT_ROW
from schema.server.roster import SPELL
from server.billing.payers import PayerKey, Payers, household_named, payer_names
from server.core.database import streamed
from server.core.paging import Page, Window
from server.core.rights import Right
from server.core.tenant import Tenant
from server.core.transaction import Transaction
from server.debits import accounts, banks, store
from server.debits.concerns import concerns_of
from server.debits.requests import STATES, State, get_request
from server.debits.rules import MANDATES, Debtor, Mandate
from server.debits.zengin import COLLECTED, reason_for
from server.files.kinds import Exporter, Selection
from server.files.writer import Cell
from server.roster.spells import matching


class DebitAccount(Struct):
    household: str
    since: str  # its payer's first month, or "first"
    bank: str
    bank_name: str
    branch: str
    branch_name: str
    kind: str
    number: str  # masked
    holder: str
    customer: str
    mandate: Mandate
    collector: str | None
    warning: str | None


class DebitShown(Struct):
    request: int
    day: date
    state: State
    household: str
    name: str
    account: str  # masked, as it was when the request was made
    yen: int
    result: str | None
    reason: str | None
    concerns: list[str]


class DebitPayer(Struct):
    since: str
    name: str
    account: DebitAccount | None


class HouseholdDebits(Struct):
    household: str
    payers: list[DebitPayer]
    debits: list[DebitShown]  # the latest first


def _account(payer: PayerKey, debtor: Debtor) -> DebitAccount:
    held = debtor.account
    where = (held.bank, banks.name_of(held.bank), held.branch, held.branch_name)
    which = (held.kind_name, held.masked_number, debtor.holder, debtor.customer)
    return DebitAccount(
        payer.household,
        payer.label,
        *where,
        *which,
        debtor.mandate,
        debtor.collector,
        held.warning,
    )


def _in_reach(tenant: Tenant, household: Any) -> list[Any]:
    there = select(SPELL.c.household).where(tenant.owns(SPELL))
    return [] if tenant.reach is None else [household.in_(there)]


def _found_by(tenant: Tenant, household: Any, search: str) -> list[Any]:
    """By the household's number, or as the roster finds its children."""
    families = select(SPELL.c.household).where(tenant.owns(SPELL), *matching(search))
    return [or_(household == fold(search), household.in_(families))] if search.strip() else []


def _accounts(tenant: Tenant) -> Any:
    mine = select(DEBIT_ACCOUNT).filter_by(organisation_id=tenant.id).order_by("household", "since")
    return mine.where(*_in_reach(tenant, DEBIT_ACCOUNT.c.household))


def list_accounts(
    tx: Transaction, tenant: Tenant, search: str, pending: bool, window: Window
) -> Page[DebitAccount]:
    query = _accounts(tenant).where(*_found_by(tenant, DEBIT_ACCOUNT.c.household, search))
    rows, total = window.rows(tx, query.filter_by(mandate="pending") if pending else query)
    return window.page([_account(*each) for each in store.opened(tx, tenant, rows)], total)


def _debits(tenant: Tenant) -> Any:
    return (
        select(*DEBIT_ROW.c["request_id", "position", "household", "name", "account", "yen"])
        .add_columns(DEBIT_ROW.c.result, DEBIT_REQUEST.c.day, DEBIT_REQUEST.c.state)
        .join_from(DEBIT_ROW, DEBIT_REQUEST)
        .where(DEBIT_ROW.c.organisation_id == tenant.id, *_in_reach(tenant, DEBIT_ROW.c.household))
    )


def _debit(row: Any, concerns: Sequence[str]) -> DebitShown:
    what = (row.household, row.name, row.account, row.yen, row.result)
    reason = row.result and reason_for(row.result)
    return DebitShown(row.request_id, row.day, State(row.state), *what, reason, list(concerns))


def list_debits(
    tx: Transaction, tenant: Tenant, request_id: int, search: str, troubled: bool, window: Window
) -> tuple[Page[DebitShown], int]:
    """A request's rows, and how many are troubled: failed, or overtaken while it is open."""
    request = get_request(tx, tenant, request_id)
    concerns = concerns_of(tx, tenant, request)
    query = _debits(tenant).where(DEBIT_ROW.c.request_id == request_id).order_by("position")
    query = query.where(*_found_by(tenant, DEBIT_ROW.c.household, search))
    if troubled and concerns:
        rows = [row for row in streamed(tx, query) if row.position in concerns]
        shown, total = window.cut(rows).items, len(rows)
    else:
        failed = [DEBIT_ROW.c.result != COLLECTED] if troubled else []
        found, total = window.rows(tx, query.where(*failed))
        shown = list(found)
    debits = [_debit(row, concerns.get(row.position, ())) for row in shown]
    return window.page(debits, total), request.failed or len(concerns)


def household_debits(tx: Transaction, tenant: Tenant, household: str) -> HouseholdDebits:
    household = household_named(tx, tenant, household)
    payers, debtors = Payers(tx, tenant).of(household), store.debtors_of(tx, tenant, [household])
    shown = HouseholdDebits(household, [], [])
    for payer, name in payer_names(tx, tenant, payers).items():
        account = _account(payer, debtors[payer]) if payer in debtors else None
        shown.payers.append(DebitPayer(payer.label, name, account))
    rows = tx.connection.execute(_debits(tenant).where(DEBIT_ROW.c.household == household))
    for row in sorted(rows, key=lambda row: (row.day, row.request_id), reverse=True):
        concerns = {}
        if row.state == State.OPEN:
            concerns = concerns_of(
                tx, tenant, get_request(tx, tenant, row.request_id), row.position
            )
        shown.debits.append(_debit(row, concerns.get(row.position, ())))
    return shown


def _account_rows(tx: Transaction, tenant: Tenant, _: Selection) -> Iterator[Sequence[Cell]]:
    split = {payer.household for payer in Payers(tx, tenant).names}
    for payer, debtor in store.opened(tx, tenant, streamed(tx, _accounts(tenant))):
        shown = _account(payer, debtor)
        shown.since = payer.since or (accounts.FIRST_PAYER if payer.household in split else "")
        cells = {column.field: getattr(shown, column.field) for column in accounts.COLUMNS}
        yield list((cells | {"mandate": MANDATES[debtor.mandate]}).values())


def _debit_rows(tx: Transaction, tenant: Tenant, selection: Selection) -> Iterator[Sequence[Cell]]:
    """A month means the month of use that a request was made for."""
    first, last = (day.isoformat()[:7] for day in selection.days)
    query = _debits(tenant).where(DEBIT_REQUEST.c.month.between(first, last))
    query = query.add_columns(DEBIT_REQUEST.c.month).order_by("request_id", "position")
    for row in streamed(tx, query):
        outcome = reason_for(row.result) if row.result else STATES[row.state]
        what = (row.household, row.name, row.account, row.yen)
        yield row.request_id, row.month, row.day, *what, row.result, outcome


EXPORTERS = {
    "accounts": Exporter(
        word("振替口座"), Right.BILLING, [c.heading for c in accounts.COLUMNS], _account_rows
    ),
    "debits": Exporter(
        word("口座振替の明細"),
        Right.BILLING,
        (
            "依頼番号",
            "利用月",
            "引落日",
            "世帯番号",
            "支払者",
            "口座",
            "金額",
            "結果コード",
            "結果",
        ),
        _debit_rows,
    ),
}
