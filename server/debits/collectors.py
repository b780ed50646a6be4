"""The banks that collect for the operator: one contract with each."""

from typing import Any, NamedTuple

import msgspec
from msgspec import Struct
from sqlalchemy import select

from common.errors import Refusal
from common.words import say, word
from schema.server.debits import DEBIT_COLLECTOR
from server.audit.chain import note
from server.bulk.service import begin_edit
from server.core.checks import Name, not_found
from server.core.tenant import Tenant
from server.core.transaction import Transaction
from server.debits import banks
from server.debits.banks import Account, Unusable
from server.debits.kana import holder_name
from server.debits.zengin import COLLECTOR_WIDTH
from server.files.reader import Column
from server.files.shapes import cells_of, typed_table


class NewCollector(Struct, forbid_unknown_fields=True):
    code: Name
    name: Name
    bank: Name
    branch: Name
    number: Name
    kind: Name = "普通"
    crlf: bool = True
    main: bool = False  # takes the accounts at other banks, as the first does anyway


class Collector(NamedTuple):
    code: str
    name: str
    account: Account
    crlf: bool
    rank: int


class CollectorShown(Struct):
    bank: str
    bank_name: str
    code: str
    name: str
    account: str
    crlf: bool
    main: bool
    warning: str | None


COLUMNS = (
    Column(word("委託者コード"), "code", banks.digits(10), required=True),
    Column(
        word("委託者名"), "name", lambda cell: holder_name(cell, COLLECTOR_WIDTH), required=True
    ),
    Column(word("銀行コード"), "bank", banks.bank_code, required=True),
    Column(word("支店コード"), "branch", banks.digits(5), required=True),
    Column(word("預金種目"), "kind", banks.parse_kind, required=True),
    Column(word("口座番号"), "number", banks.digits(8), required=True),
)


def _owner(tenant: Tenant, bank: str) -> str:
    return f"collector:{tenant.id}:{bank}"


def collectors(tx: Transaction, tenant: Tenant) -> dict[str, Collector]:
    """By bank, in order of rank."""
    query = select(DEBIT_COLLECTOR).filter_by(organisation_id=tenant.id).order_by("rank")
    found = {}
    for row in tx.connection.execute(query):
        plain = tx.vault.decrypt(row.sealed, _owner(tenant, row.bank))
        account = msgspec.json.decode(plain, type=Account)
        found[row.bank] = Collector(row.code, row.name, account, row.crlf, row.rank)
    return found


def list_collectors(tx: Transaction, tenant: Tenant) -> list[CollectorShown]:
    found = collectors(tx, tenant)
    main = next((bank for bank in found if bank != banks.YUCHO), None)
    return [
        CollectorShown(
            bank,
            banks.name_of(bank),
            code,
            name,
            account.masked,
            crlf,
            bank == main,
            account.warning,
        )
        for bank, (code, name, account, crlf, _) in found.items()
    ]


def choose_collector(known: dict[str, Collector], bank: str | None) -> Collector:
    if not known:
        raise Refusal(
            "no_collector",
            say("収納口座がまだありません。先に登録してください（okaeri billing collector）"),
        )
    if bank is None and len(known) > 1:
        names = "、".join(f"{code} {banks.name_of(code)}" for code in known)
        message = say(
            "ファイルは銀行ごとです。銀行（bank）を指定してください: {names}", names=names
        )
        raise Refusal("bad_option", message)
    if (code := bank.zfill(4) if bank else next(iter(known))) not in known:
        raise not_found(word("収納銀行"), code)
    return known[code]


def save_collector(tx: Transaction, tenant: Tenant, new: NewCollector) -> list[CollectorShown]:
    """The same bank again replaces its details. Requests that were made keep the old ones."""
    begin_edit(tx, tenant)
    table = typed_table(COLUMNS, cells_of(COLUMNS, new))
    given = table.records[0].values
    try:
        account = Account.checked(*(given[name] for name in Account._fields))
        if account.kind == banks.KINDS["納税準備"]:
            raise Unusable("kind", say("収納口座には使えない種目です"))
    except Unusable as error:
        table.fault(1, error.field, str(error))
    table.refuse_faults()
    known = collectors(tx, tenant)
    old, ranks = known.get(account.bank), [0, *(each.rank for each in known.values())]
    rank = min(ranks) - 1 if new.main else old.rank if old else max(ranks) + 1
    saved = Collector(given["code"].zfill(10), given["name"], account, new.crlf, rank)
    key = {"organisation_id": tenant.id, "bank": account.bank}
    sealed = tx.vault.encrypt(msgspec.json.encode(account), _owner(tenant, account.bank))
    row = {"code": saved.code, "name": saved.name, "crlf": saved.crlf, "rank": rank}
    tx.connection.execute(DEBIT_COLLECTOR.delete().filter_by(**key))
    tx.connection.execute(DEBIT_COLLECTOR.insert().values(**key, **row, sealed=sealed))
    if saved != old:
        _note(tx, tenant, account.bank, old, saved)
    return list_collectors(tx, tenant)


def remove_collector(tx: Transaction, tenant: Tenant, bank: str) -> None:
    """The results of its open requests can still be read."""
    begin_edit(tx, tenant)
    old = choose_collector(collectors(tx, tenant), bank)
    key = {"organisation_id": tenant.id, "bank": old.account.bank}
    tx.connection.execute(DEBIT_COLLECTOR.delete().filter_by(**key))
    _note(tx, tenant, old.account.bank, old, None)


def _note(
    tx: Transaction, tenant: Tenant, bank: str, old: Collector | None, new: Collector | None
) -> None:
    def state(each: Collector | None) -> dict[str, Any] | None:
        if each is None:
            return None
        details = {"collector_code": each.code, "name": each.name, "crlf": each.crlf}
        return details | {"rank": each.rank} | each.account.audited(old.account if old else None)

    about = banks.name_of(bank)
    note(tx, tenant, "debit.collector", bank, about=about, before=state(old), after=state(new))
