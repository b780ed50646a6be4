"""Fees, invoices, debts and the town's share as tables."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from typing import Any

from msgspec.structs import astuple
from sqlalchemy import ColumnElement, Table, select

from common.calendar import Month
from common.errors import Refusal
from common.words import say, word
from schema.server.billing import CHARGE, EXTRA, INVOICE
from schema.server.roster import FACILITY, PERSON
from server.billing import bookkeeping, extras, papers
from server.billing.dues import on_standing
from server.billing.invoices import DOCUMENTS, STATUSES, Status, invoice_of, invoices_query
from server.billing.ledger import METHODS
from server.billing.statements import AGES, collections, debtors_of, debtors_query
from server.core.database import streamed
from server.core.rights import Right
from server.core.tenant import Tenant
from server.core.transaction import Transaction
from server.fees.lines import CATEGORIES, Category
from server.files.kinds import Exporter, Selection
from server.files.pdf import Papers
from server.files.writer import Cell

Rows = Iterable[Sequence[Cell]]


def in_months(table: Table, selection: Selection) -> ColumnElement[bool]:
    first, last = (str(Month.of(day)) for day in selection.days)
    return table.c.month.between(first, last)


def _lines(tenant: Tenant, selection: Selection, *columns: Any) -> Any:
    """By month of use, whichever invoice they are on."""
    return (
        select(FACILITY.c.code, CHARGE.c.month, INVOICE.c.household, PERSON.c.number, *columns)
        .outerjoin_from(CHARGE, INVOICE)
        .outerjoin(
            PERSON, (PERSON.c.organisation_id == tenant.id) & (PERSON.c.key == CHARGE.c.person)
        )
        .outerjoin(FACILITY, FACILITY.c.id == CHARGE.c.facility_id)
        .where(CHARGE.c.organisation_id == tenant.id, tenant.owns(CHARGE), on_standing())
        .where(in_months(CHARGE, selection))
    )


def _charges(tx: Transaction, tenant: Tenant, selection: Selection) -> Rows:
    query = _lines(
        tenant,
        selection,
        *CHARGE.c["name", "item", "yen", "explanation"],
        *(*CHARGE.c["category", "tax_percent", "adjusts"], *INVOICE.c["month", "number", "held"]),
    )
    order = (*CHARGE.c["month", "person"], INVOICE.c.month, CHARGE.c.position)
    for _, rows in groupby(streamed(tx, query.order_by(*order)), lambda row: (row[1], row[3])):
        drafted: dict[str, str] = {}
        for *row, category, tax, adjusts, billed_in, number, held in rows:
            # Two months' drafts may both hold a line. Only the first to be issued will bill it.
            if number or drafted.setdefault(row[5], billed_in) == billed_in:
                status = Status.INVOICED if number else Status.HELD if held else Status.DRAFT
                yield [
                    *row,
                    CATEGORIES[category],
                    tax,
                    adjusts,
                    billed_in,
                    number,
                    STATUSES[status],
                ]


def chosen_invoices(tx: Transaction, tenant: Tenant, selection: Selection) -> Any:
    """A household that uses several clubs is under that of its first child."""
    return invoices_query(tx, tenant).where(in_months(INVOICE, selection), tenant.owns(INVOICE))


def _invoices(tx: Transaction, tenant: Tenant, selection: Selection) -> Rows:
    query = chosen_invoices(tx, tenant, selection).where(INVOICE.c.number.is_not(None))
    for each in map(invoice_of, streamed(tx, query.order_by(INVOICE.c.number))):
        yield [
            *(each.number, each.household, each.total_yen, each.unpaid_yen, each.month),
            *(DOCUMENTS[each.kind], STATUSES[each.status], each.name, each.children),
            *(each.issued_on, each.due_on),
        ]


def _drafts(tx: Transaction, tenant: Tenant, selection: Selection) -> Rows:
    query = chosen_invoices(tx, tenant, selection).where(INVOICE.c.number.is_(None))
    for each in map(invoice_of, streamed(tx, query.order_by(*INVOICE.c["month", "household"]))):
        texts = ("。".join(lines) for lines in (each.held, each.remarks))
        yield [each.month, each.household, each.name, each.children, each.total_yen, *texts]


def _town_share(tx: Transaction, tenant: Tenant, selection: Selection) -> Iterator[list[Cell]]:
    """Of issued invoices, adjustments included, with a total for each club and month."""
    query = _lines(
        tenant, selection, *CHARGE.c["name", "item"], -CHARGE.c.yen, CHARGE.c.explanation
    )
    query = query.add_columns(INVOICE.c.number).where(on_standing(INVOICE.c.number.is_not(None)))
    query = query.where(CHARGE.c.category == Category.TOWN.value)
    order = (FACILITY.c.code, *CHARGE.c["month", "person", "invoice_id", "position"])
    for group, rows in groupby(streamed(tx, query.order_by(*order)), lambda row: row[:2]):
        total = 0
        for row in rows:
            total += row[6]
            yield [*row]
        yield [*group, None, None, None, "合計", total, None, None]


def refuse_narrowed(tenant: Tenant) -> None:
    if tenant.reach is not None:
        raise Refusal("bad_option", say("この種類は、施設で絞れません"))


def _ageing(tx: Transaction, tenant: Tenant, selection: Selection) -> Rows:
    refuse_narrowed(tenant)
    if selection != Selection():
        raise Refusal("bad_option", say("未収の一覧は今日の時点のもので、月や年度では絞れません"))
    for each in debtors_of(tx, tenant, tx.connection.execute(debtors_query(tx, tenant)).all()):
        yield [each.household, each.name, *(getattr(each, age) for age in AGES)]


def _extras(tx: Transaction, tenant: Tenant, selection: Selection) -> Rows:
    refuse_narrowed(tenant)
    item = EXTRA.c["month", "item", "yen", "reason", "tax_percent"]
    query = select(*PERSON.c["number", "name"], *item).outerjoin_from(EXTRA, PERSON)
    query = query.where(EXTRA.c.organisation_id == tenant.id, in_months(EXTRA, selection))
    return streamed(tx, query.order_by(*EXTRA.primary_key))


def _collections(tx: Transaction, tenant: Tenant, selection: Selection) -> Rows:
    refuse_narrowed(tenant)
    last = tenant.zone.day(tx.now_ms) if selection == Selection() else selection.days.last
    return map(astuple, collections(tx, tenant, Month.of(last)))


def _entries(tx: Transaction, tenant: Tenant, selection: Selection) -> Rows:
    refuse_narrowed(tenant)
    return bookkeeping.journal_rows(tx, tenant, selection.days)


def _payments(tx: Transaction, tenant: Tenant, selection: Selection) -> Rows:
    refuse_narrowed(tenant)
    for row in streamed(tx, papers.payments(tenant, selection)):
        yield [
            *(row.id, row.day, row.household, row.name, -row.yen, METHODS[row.method]),
            *(row.invoice, row.month, row.memo),
        ]


def _receipts(tx: Transaction, tenant: Tenant, month: Month) -> Papers:
    refuse_narrowed(tenant)
    return papers.receipt_papers(tx, tenant, month)


_CHILD = ("施設コード", "利用月", "世帯番号", "児童番号", "氏名", "項目")
EXPORTERS = {
    "charges": Exporter(
        word("料金の明細"),
        Right.BILLING,
        (*_CHILD, "金額", "根拠", "区分", "消費税率", "精算", "請求月", "請求番号", "状態"),
        _charges,
    ),
    "drafts": Exporter(
        word("請求の下書き"),
        Right.BILLING,
        ("請求月", "世帯番号", "支払者", "児童", "請求額", "保留の理由", "要確認"),
        _drafts,
    ),
    "invoices": Exporter(
        word("請求の一覧"),
        Right.BILLING,
        (
            *("請求番号", "世帯番号", "請求額", "未収額", "請求月", "種類", "状態"),
            *("支払者", "児童", "発行日", "支払期限"),
        ),
        _invoices,
        papers=papers.invoice_papers,
    ),
    "receipts": Exporter(
        word("入金の一覧"),
        Right.BILLING,
        ("領収番号", "入金日", "世帯番号", "支払者", "金額", "方法", "請求番号", "請求月", "メモ"),
        _payments,
        papers=_receipts,
    ),
    "ageing": Exporter(
        word("未収の一覧"), Right.BILLING, ("世帯番号", "支払者", *AGES.values()), _ageing
    ),
    "collections": Exporter(
        word("請求と回収"),
        Right.BILLING,
        ("請求月", "請求額", "回収額", "未収額", "減額・貸倒れ"),
        _collections,
    ),
    "extras": Exporter(
        extras.IMPORTER.title, Right.BILLING, [column.heading for column in extras.COLUMNS], _extras
    ),
    "town-share": Exporter(
        word("自治体の負担の明細"),
        Right.BILLING,
        (*_CHILD, "自治体の負担額", "根拠", "請求番号"),
        _town_share,
    ),
    "bookkeeping": Exporter(word("仕訳帳"), Right.BILLING, bookkeeping.HEADINGS, _entries),
}
