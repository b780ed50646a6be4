"""Saving payers' accounts. A form or a request is checked as a file of one row."""

import re
import secrets
from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import count
from typing import Any

from common.calendar import Month
from common.errors import Refusal, quoted
from common.words import say, word
from server.billing.payers import (
    FIRST,
    PayerKey,
    Payers,
    household_named,
    households_meant,
    payer_names,
)
from server.bulk.service import Plan, begin_edit, chunks
from server.core.checks import not_found
from server.core.rights import Right
from server.core.tenant import Tenant
from server.core.transaction import Transaction
from server.debits import banks, store
from server.debits.banks import Account, Unusable
from server.debits.kana import holder_name
from server.debits.rules import MANDATES, Debtor, Mandate, mandate_after
from server.debits.zengin import HOLDER_WIDTH
from server.files import values
from server.files.kinds import ImportOptions, ImportReport, table_importer
from server.files.reader import Column, Table, choice
from server.files.shapes import typed_table

FIRST_PAYER = "最初"
_LONG_NUMBER = re.compile(r"(?<!世帯「)(?<!\d)\d{4,}(?=\d{3})")
_ACCOUNTS_A_STEP = 250
# Far above the numbers that offices give out, and short enough for a spreadsheet to keep.
_OWN_CUSTOMERS_FROM = 9_000_000_001


def _number(cell: str) -> str:
    """A number as it was exported, masked, stands for the one that is stored."""
    masked = re.fullmatch(r"\*+[0-9]{3}", values.squeezed(cell))
    return masked[0] if masked else banks.digits(8)(cell)


def _since(cell: str) -> str:
    return FIRST_PAYER if cell in (FIRST_PAYER, "first") else str(values.month(cell))


HOUSEHOLD = Column(word("世帯番号"), "household", values.text(), "H001", required=True)
SINCE = Column(word("支払開始月"), "since", _since)
DETAILS = (
    Column(word("銀行コード"), "bank", banks.bank_code, "0001", required=True),
    Column(word("支店コード"), "branch", banks.digits(5), "001", required=True),
    replace(choice(word("預金種目"), "kind", banks.KINDS, str), parse=banks.parse_kind),
    Column(word("口座番号"), "number", _number, "0012345", required=True),
    Column(word("口座名義"), "holder", values.text(), "ヤマダ ハナコ", required=True),
    Column(word("顧客番号"), "customer", lambda cell: str(int(banks.digits(20)(cell))), "1001"),
    choice(word("振替の状態"), "mandate", {v: k for k, v in MANDATES.items()}, Mandate),
    Column(word("収納銀行"), "collector", banks.bank_code),
)
COLUMNS = (HOUSEHOLD, *DETAILS, SINCE)


class _Checker:
    def __init__(self, tx: Transaction, tenant: Tenant, table: Table) -> None:
        self.table, self.payers = table, Payers(tx, tenant)
        self.households = households_meant(
            tx, tenant, {r.values["household"] for r in table.records}
        )
        self.stored = store.debtors_of(tx, tenant, set(self.households.values()))
        payers = [each for number in self.households.values() for each in self.payers.of(number)]
        self.names = payer_names(tx, tenant, payers)
        self.customers = store.customer_numbers(tx, tenant)
        taken = {*self.customers.values(), *(r.values.get("customer") for r in table.records)}
        self._free = (n for n in map(str, count(_OWN_CUSTOMERS_FROM)) if n not in taken)
        self.lines: dict[PayerKey, int] = {}

    def rows(self) -> Iterator[tuple[PayerKey, Debtor | None, Debtor]]:
        """Each good row's payer, with what is stored and what is to be."""
        for line, cells in self.table.take_records():
            try:
                payer = self._payer(cells)
                if (earlier := self.lines.setdefault(payer, line)) != line:
                    raise Unusable("household", say("{line}行目にもあります", line=earlier))
                old = self.stored.get(payer)
                new = self._debtor(cells, old, self.names[payer])
            except Unusable as error:
                self.table.fault(line, error.field, _of(cells["household"], str(error)))
                continue
            self.customers[payer] = new.customer
            yield payer, old, new
        self._refuse_shared_customers()

    def _payer(self, cells: Mapping[str, Any]) -> PayerKey:
        if (household := self.households.get(cells["household"])) is None:
            raise Unusable("household", say("名簿にない世帯です"))
        payers = {payer.since or FIRST_PAYER: payer for payer in self.payers.of(household)}
        if since := cells.get("since"):
            meant = [payers[since]] if since in payers else []
        elif len(meant := list(payers.values())) > 1:
            # An old file must not hand one parent's account to the other.
            meant = [payer for payer in meant if self._holds(payer, cells)]
        if len(meant) != 1:
            message = say("どの支払者の口座かを書いてください（{all}）", all="、".join(payers))
            raise Unusable("since", message)
        return meant[0]

    def _holds(self, payer: PayerKey, cells: Mapping[str, Any]) -> bool:
        try:
            return (old := self.stored.get(payer)) is not None and old.account == _account(
                cells, old
            )
        except Unusable:
            return False

    def _debtor(self, cells: Mapping[str, Any], old: Debtor | None, name: str) -> Debtor:
        account = _account(cells, old)
        try:
            holder = holder_name(cells["holder"], HOLDER_WIDTH)
        except ValueError as error:
            raise Unusable("holder", str(error)) from None
        same = old if old and old.account == account else None
        return Debtor(
            account,
            holder,
            cells.get("customer") or (old.customer if old else next(self._free)),
            cells.get("mandate") or mandate_after(old, account),
            cells.get("collector", old.collector if old else None),
            same.known_to if same else None,
            same.stamp if same else secrets.token_hex(6),
            # A file may be an old one, so it cannot say that a new addressee uses the old account.
            same.addressee if same and not (same.is_of(name) or self.table.typed) else name,
        ).in_use()

    def _refuse_shared_customers(self) -> None:
        """A result is matched by these. A household's payers are never in one request."""
        owners: dict[str, str] = {}
        for payer in sorted(self.customers, key=lambda payer: self.lines.get(payer, 0)):
            owner = owners.setdefault(self.customers[payer], payer.household)
            if owner != payer.household:
                message = say("世帯{other}と同じ顧客番号です", other=quoted(owner))
                self.table.fault(self.lines[payer], "customer", _of(payer.household, message))


def _of(household: str, message: str) -> str:
    return say("世帯{household}: {message}", household=quoted(household), message=message)


def _account(cells: Mapping[str, Any], old: Debtor | None) -> Account:
    if (number := cells["number"]).startswith("*"):
        if old is None or number != old.account.masked_number:
            raise Unusable("number", say("伏せ字のままです。すべての桁を書いてください"))
        number = old.account.number
    new = Account.checked(
        cells["bank"], cells["branch"], cells.get("kind") or banks.ORDINARY, number
    )
    same = old and not cells.get("kind") and new == old.account._replace(kind=new.kind)
    return old.account if old and same else new


def _changes(
    tx: Transaction, tenant: Tenant, table: Table
) -> tuple[ImportReport, list[store.Change]]:
    report, changes = ImportReport(notices=table.notices), []
    for payer, old, new in _Checker(tx, tenant, table).rows():
        report.count(new=old is None, changed=old != new)
        if old != new:
            changes.append(store.change_of(tx, tenant, payer, old, new))
        if warning := new.account.warning:
            report.notices.append(_of(payer.household, warning))
        if old and old.account != new.account and new.mandate is Mandate.CARRIED:
            doubt = say("口座が変わりましたが、状態は「継続」です。「口座変更」ではありませんか")
            report.notices.append(_of(payer.household, doubt))
    table.refuse_faults()
    return report, changes


def _plan(
    tx: Transaction, tenant: Tenant, table: Table, options: ImportOptions
) -> Plan[ImportReport]:
    options.refuse_start()
    options.refuse_facility()
    report, changes = _changes(tx, tenant, table)
    return Plan(report, map(store.SaveAccounts, chunks(changes, _ACCOUNTS_A_STEP)))


def save_account(tx: Transaction, tenant: Tenant, household: str, cells: Mapping[str, str]) -> None:
    begin_edit(tx, tenant)
    household = household_named(tx, tenant, household)
    _, changes = _changes(tx, tenant, typed_table(COLUMNS, {**cells, "household": household}))
    store.save_accounts(tx, tenant, store.SaveAccounts(changes))


def remove_account(tx: Transaction, tenant: Tenant, household: str, since: str | None) -> None:
    """Requests that were made keep their copy of it."""
    begin_edit(tx, tenant)
    month = FIRST if since in (None, FIRST, FIRST_PAYER, "first") else str(Month.parse(str(since)))
    household = household_named(tx, tenant, household)
    if not store.forget(tx, tenant, PayerKey(household, month)):
        raise not_found(word("振替口座"), f"{household} {month}".strip())


_TABLE = table_importer(word("振替口座"), Right.BILLING, lambda _: COLUMNS, _plan)


def _plan_discreetly(*args: Any) -> Plan[ImportReport]:
    """A number in the wrong column would be quoted whole, and refusals end up in logs."""
    try:
        return _TABLE.plan(*args)
    except Refusal as refusal:
        faults = [replace(f, message=_LONG_NUMBER.sub("****", f.message)) for f in refusal.faults]
        raise Refusal(refusal.code, refusal.message, faults) from None


IMPORTER = replace(_TABLE, plan=_plan_discreetly)
