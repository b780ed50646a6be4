"""Draft invoices and their lines as tables."""

from collections.abc import Iterable, Sequence

from sqlalchemy import ColumnElement, Table, select

from common.calendar import Month
from common.errors import Refusal
from common.words import word
from schema.server.billing import CHARGE, INVOICE
from schema.server.roster import FACILITY, PERSON
from server.core.database import streamed
from server.core.rights import Right
from server.core.tenant import Tenant
from server.core.transaction import Transaction
from server.files.kinds import Exporter, Selection
from server.files.writer import Cell


def _in_months(table: Table, selection: Selection) -> ColumnElement[bool]:
    first, last = (str(Month.of(day)) for day in selection.days)
    return table.c.month.between(first, last)


def charge_rows(tx: Transaction, tenant: Tenant, selection: Selection) -> Iterable[Sequence[Cell]]:
    query = (
        select(
            FACILITY.c.code,
            *CHARGE.c["month", "household"],
            *PERSON.c["number", "name"],
            *CHARGE.c["item", "yen", "explanation"],
        )
        .join_from(CHARGE, PERSON)
        .join(FACILITY, FACILITY.c.id == CHARGE.c.facility_id)
        .where(CHARGE.c.organisation_id == tenant.id)
        .order_by(CHARGE.c.month, CHARGE.c.household, CHARGE.c.number)
    )
    return streamed(tx, query.where(_in_months(CHARGE, selection), tenant.owns(CHARGE)))


def draft_rows(tx: Transaction, tenant: Tenant, selection: Selection) -> Iterable[Sequence[Cell]]:
    if tenant.reach is not None:
        raise Refusal("bad_option", "請求は世帯ごとなので、drafts は施設で絞れません")
    query = select(*INVOICE.c["month", "household", "total_yen", "held"])
    query = query.filter_by(organisation_id=tenant.id).order_by("month", "household")
    return streamed(tx, query.where(_in_months(INVOICE, selection)))


EXPORTERS = {
    "charges": Exporter(
        word("料金の明細"),
        Right.BILLING,
        ("施設コード", "利用月", "世帯番号", "児童番号", "氏名", "項目", "金額", "根拠"),
        charge_rows,
    ),
    "drafts": Exporter(
        word("請求の下書き"),
        Right.BILLING,
        ("利用月", "世帯番号", "請求額", "保留の理由"),
        draft_rows,
    ),
}
