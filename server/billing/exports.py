"""Draft invoices and their lines as tables."""

from collections.abc import Iterable, Sequence

from sqlalchemy import select

from common.errors import Refusal
from schema.server.billing import CHARGE, INVOICE
from schema.server.roster import FACILITY, PERSON
from server.core.database import Transaction
from server.core.tenant import Tenant
from server.files.kinds import Exporter, Selection, streamed
from server.files.writer import Cell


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
    if selection.month:
        query = query.where(CHARGE.c.month == str(selection.month))
    if selection.facility_id:
        query = query.where(CHARGE.c.facility_id == selection.facility_id)
    return streamed(tx, query)


def draft_rows(tx: Transaction, tenant: Tenant, selection: Selection) -> Iterable[Sequence[Cell]]:
    if selection.facility_id:
        raise Refusal("bad_option", "請求は世帯ごとなので、drafts は施設で絞れません")
    query = select(*INVOICE.c["month", "household", "total_yen", "held"])
    query = query.filter_by(organisation_id=tenant.id).order_by("month", "household")
    return streamed(tx, query.filter_by(month=str(selection.month)) if selection.month else query)


EXPORTERS = {
    "charges": Exporter(
        ("施設コード", "利用月", "世帯番号", "児童番号", "氏名", "項目", "金額", "根拠"),
        charge_rows,
    ),
    "drafts": Exporter(("利用月", "世帯番号", "請求額", "保留の理由"), draft_rows),
}
