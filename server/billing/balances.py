"""Moving in: arrears, credits and yearly fees that were paid to the system before this one."""

import re
from collections import defaultdict
from itertools import count
from typing import Any

from msgspec import Struct
from msgspec.structs import replace
from sqlalchemy import bindparam, select

from common.calendar import ONE_DAY, Month, first_day_of, school_year
from common.errors import Refusal, quoted
from common.roster import PersonKind
from common.words import say, word
from schema.bulk import ForEach, InsertMany
from schema.server.billing import INVOICE, YEARLY_PAID
from server.audit.chain import note
from server.billing.drafts import Draft, insert_drafts, next_after
from server.billing.extras import CHILD_NAME, child_key
from server.billing.issuing import (
    Issue,
    Numbered,
    cancel,
    find_invoice,
    issue,
    refuse_uncancellable,
)
from server.billing.payers import PayerKey, Payers, households_meant, payer_names
from server.billing.settings import billing_start, invoiced_months, load_issuer, load_settings
from server.bulk.service import Plan, chunks
from server.core.checks import not_found
from server.core.past import PastChanged
from server.core.rights import Right
from server.core.tenant import Tenant
from server.core.transaction import Transaction
from server.fees.lines import household_of
from server.fees.month import yearly_items
from server.files import values
from server.files.kinds import ImportOptions, ImportReport, table_importer
from server.files.reader import Column, Table
from server.roster.lookup import Numbers
from server.roster.store import load_names

_YEN = values.yen(0, 10_000_000)
_COLUMNS = (
    Column(word("世帯番号"), "household", values.label, "H001"),
    Column(word("児童番号"), "number", values.label),
    Column(CHILD_NAME.heading, CHILD_NAME.field, CHILD_NAME.parse),
    Column(word("未収額"), "arrears", _YEN, "5000"),
    Column(word("前受額"), "credit", _YEN),
    Column(word("利用月"), "month", values.month, "2026-05"),
    Column(word("支払済みの年額料金"), "yearly", values.text(300)),
    Column(word("メモ"), "memo", values.text(200), "前のシステムからの未収"),
)
_CORRECTED = "取り込んだ残高の訂正"


class _Opening(Struct):
    payer: PayerKey
    name: str
    month: str
    yen: int
    memo: str


class SaveBalances(Struct):
    cancelled: list[int] = []  # by number
    openings: list[_Opening] = []
    yearly: list[tuple[str, int, str, bool]] = []  # person, year, item, and whether it was paid


class _Wrong(Exception):
    """With a column's field, and the cause."""


class _Reading:
    """A file's rows, gathered by household and by child."""

    def __init__(self, tx: Transaction, tenant: Tenant, table: Table, start: Month | None) -> None:
        self.start, self._begun = start or Month.of(tenant.zone.day(tx.now_ms)), start is not None
        self._items = yearly_items(tx, tenant)
        rows = [row for _, row in table.records]
        numbers = filter(None, (row.get("number") for row in rows))
        self._children = Numbers(tx, tenant, PersonKind.CHILD, numbers)
        self._households = households_meant(tx, tenant, {r.get("household") or "" for r in rows})
        self._lines: dict[object, int] = {}
        self.amounts: dict[str, dict[Month | None, tuple[int, str]]] = defaultdict(dict)
        self.yearly: dict[str, set[str]] = defaultdict(set)
        for line, row in table.take_records():
            try:
                self._read(line, row)
            except _Wrong as wrong:
                table.fault(line, *wrong.args)
        table.refuse_faults()

    def _whose(self, row: dict[str, Any]) -> tuple[str, str | None]:
        """The household, and the child's key if one is named."""
        household = self._households.get(row.get("household") or "")
        if row.get("household") and not household:
            raise _Wrong("household", not_found(word("世帯"), row["household"]).message)
        if not row.get("number"):
            if not household:
                raise _Wrong("household", say("世帯番号か児童番号が必要です"))
            return household, None
        try:
            child = self._children.profiles[
                child_key(self._children, row["number"], row.get("name"))
            ]
        except ValueError as error:
            raise _Wrong("number", str(error)) from None
        own = household_of(child.terms_on(self.start.first)["household"], child.details["number"])
        if household not in (None, own):
            raise _Wrong("household", say("この児童の世帯番号は{own}です", own=quoted(own)))
        return own, child.key

    def _read(self, line: int, row: dict[str, Any]) -> None:
        (household, child), month = self._whose(row), row.get("month")
        if (first := self._lines.setdefault((household, child, month), line)) != line:
            raise _Wrong("month", say("{line}行目と同じ世帯・児童・月です", line=first))
        if row.get("arrears") and month and self._begun and month >= self.start:
            cause = say(
                "{month} は請求の開始月（{first}）以降なので、二重になります",
                month=month,
                first=self.start,
            )
            raise _Wrong("month", cause)
        if row.get("arrears") is not None or row.get("credit") is not None:
            if not (month or self._begun):
                raise _Wrong("month", say("利用月を書くか、先に請求の開始月を設定してください"))
            yen, memo = self.amounts[household].get(month, (0, ""))
            yen += (row.get("arrears") or 0) - (row.get("credit") or 0)
            self.amounts[household][month] = yen, memo or row.get("memo") or ""
        items = set(filter(None, re.split(r"\s*[、,，;；/／]\s*", row.get("yearly") or "")))
        nothing_paid = items == {"なし"}
        items.discard("なし")
        if unknown := items - self._items:
            cause = say(
                "{item}は料金表の年額料金（{known}）にありません",
                item=quoted(min(unknown)),
                known="、".join(sorted(self._items)) or "-",
            )
            raise _Wrong("yearly", cause)
        if items and not self._begun:
            raise _Wrong(
                "yearly", say("年額料金の年度を決めるため、先に請求の開始月を設定してください")
            )
        if child and (items or nothing_paid):
            self.yearly[child] |= items
        elif items:
            raise _Wrong("number", say("支払済みの年額料金には、児童番号が必要です"))


def _plan(
    tx: Transaction, tenant: Tenant, table: Table, options: ImportOptions
) -> Plan[ImportReport]:
    """A household's rows take the place of what an earlier file said of it."""
    options.refuse_start()
    options.refuse_facility()
    start = billing_start(load_settings(tx, tenant), invoiced_months(tx, tenant))
    read, report = _Reading(tx, tenant, table, start), ImportReport(notices=table.notices)
    if not (read.amounts or read.yearly):
        raise Refusal(
            "bad_file", say("未収額、前受額、支払済みの年額料金の、どの列にも行がありません")
        )
    cancelled, openings = _plan_amounts(tx, tenant, read, report)
    yearly = _plan_yearly(tx, tenant, read, school_year(start.first), report) if start else []
    return Plan(
        report,
        [
            *(SaveBalances(cancelled=part) for part in chunks(cancelled, 10)),
            *(SaveBalances(openings=part) for part in chunks(openings, 150)),
            *(SaveBalances(yearly=part) for part in chunks(yearly, 300)),
        ],
    )


def _plan_amounts(
    tx: Transaction, tenant: Tenant, read: _Reading, report: ImportReport
) -> tuple[list[int], list[_Opening]]:
    query = select(*INVOICE.c["household", "number", "month", "total_yen"])
    query = query.filter_by(organisation_id=tenant.id, kind="opening", cancelled=False)
    stored = defaultdict(list)
    for row in tx.connection.execute(query):
        stored[row.household].append(row)
    payers, cancelled, new = Payers(tx, tenant), [], []
    for household, amounts in sorted(read.amounts.items()):
        left, had, added = [*stored[household]], len(stored[household]), 0
        # A row without a month stands for any, so those with one choose first.
        for month, (yen, memo) in sorted(amounts.items(), key=lambda each: each[0] is None):
            alike = (r for r in left if r.total_yen == yen and str(month or r.month) == r.month)
            if same := next(alike, None):
                left.remove(same)
            elif yen:
                used = month or read.start.shifted(-1)
                new.append(_Opening(payers.on(household, used), "", str(used), yen, memo))
                added += 1
        cancelled += [refuse_uncancellable(find_invoice(tx, tenant, r.number)).number for r in left]
        if left:
            before, after = (
                sum(r.total_yen for r in stored[household]),
                sum(y for y, _ in amounts.values()),
            )
            replaced = word("世帯 {household} の残高 {before:,}円を、{after:,}円に置き換えます")
            report.notices.append(say(replaced, household=household, before=before, after=after))
        report.count(new=bool(added and not had), changed=bool(added or left))
    names = payer_names(tx, tenant, {each.payer for each in new})
    return cancelled, [replace(each, name=names[each.payer]) for each in new]


def _plan_yearly(
    tx: Transaction, tenant: Tenant, read: _Reading, year: int, report: ImportReport
) -> list[tuple[str, int, str, bool]]:
    query = select(*YEARLY_PAID.c["person", "item"]).filter_by(organisation_id=tenant.id, year=year)
    stored, changes = defaultdict(set), []
    for person, item in tx.connection.execute(query):
        stored[person].add(item)
    for person, items in sorted(read.yearly.items()):
        if before := stored[person] or items:
            report.count(new=before is items, changed=before != items)
        changes += [(person, year, item, item in items) for item in sorted(items ^ stored[person])]
    return changes


_KEY = YEARLY_PAID.columns.keys()
_UNPAID = ForEach(YEARLY_PAID.delete().filter_by(**{n: bindparam(n) for n in _KEY}), *_KEY)
_PAID = InsertMany(YEARLY_PAID)


def save_balances(tx: Transaction, tenant: Tenant, step: SaveBalances) -> None:
    for number in step.cancelled:
        cancel(tx, tenant, find_invoice(tx, tenant, number), _CORRECTED)
    if step.openings:
        _open(tx, tenant, step.openings)
    if step.yearly:
        _UNPAID(tx.connection, [(tenant.id, *row) for *row, paid in step.yearly if not paid])
        _PAID(tx.connection, [(tenant.id, *row) for *row, paid in step.yearly if paid])
        names = load_names(tx, tenant, [person for person, *_ in step.yearly])
        for person, year, item, paid in step.yearly:
            public_id, *who = names[person]
            change: dict[str, Any] = {"after" if paid else "before": {"item": f"{year} {item}"}}
            note(tx, tenant, "yearly.changed", public_id, about=" ".join(who), **change)
        days = first_day_of(year), first_day_of(year + 1) - ONE_DAY
        tx.publish(tenant, PastChanged(*days, names))


def _open(tx: Transaction, tenant: Tenant, openings: list[_Opening]) -> None:
    """Each is an invoice with a number, so that it is paid, debited and aged like any other."""
    ids, numbers = (count(next_after(tx, tenant, column)) for column in ("id", "number"))
    drafts = [
        Draft(
            next(ids),
            "opening",
            each.month,
            *each.payer,
            each.name,
            "",
            None,
            each.yen,
            None,
            each.memo,
        )
        for each in openings
    ]
    insert_drafts(tx, tenant, drafts)
    numbered = [Numbered.of(d, next(numbers), Month.parse(d.month).last) for d in drafts]
    issue(tx, tenant, Issue(tenant.zone.day(tx.now_ms), load_issuer(tx, tenant), numbered))


IMPORTER = table_importer(word("移行時の残高"), Right.BILLING, lambda _: _COLUMNS, _plan)
