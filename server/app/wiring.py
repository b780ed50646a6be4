"""Which subject hears which fact, and which provides which kind of file."""

import asyncio
from collections.abc import Callable, Mapping
from contextlib import AbstractAsyncContextManager
from typing import IO, Any, TypeVar

from common.calendar import Month
from common.errors import Refusal, quoted
from server.attendance import exports as attendance_exports
from server.attendance import imports as attendance_imports
from server.attendance.service import follow_roster
from server.billing import exports as billing_exports
from server.billing import plans
from server.core.database import Database, Subscribers, Transaction, open_database, system_now_ms
from server.core.settings import Settings
from server.core.tenant import Tenant
from server.files.kinds import Exporter, Importer, ImportOptions, ImportReport, Selection
from server.files.writer import Format, write_table
from server.roster import facilities, people
from server.roster.service import RosterChanged, facility_id_of
from server.sync import kiosks
from server.sync.service import readmit

T = TypeVar("T")

SUBSCRIBERS: Subscribers = {RosterChanged: [follow_roster, readmit]}

IMPORTERS: dict[str, Importer[Any]] = {
    "facilities": facilities.IMPORTER,
    **people.IMPORTERS,
    "attendance": attendance_imports.IMPORTER,
    "plan": plans.IMPORTER,
}
EXPORTERS: dict[str, Exporter] = {
    "facilities": facilities.EXPORTER,
    **people.EXPORTERS,
    **attendance_exports.EXPORTERS,
    "refused": kiosks.REFUSED,
    **billing_exports.EXPORTERS,
}


def connect(
    settings: Settings, *, create: bool = False, now_ms: Callable[[], int] = system_now_ms
) -> AbstractAsyncContextManager[Database]:
    return open_database(settings, SUBSCRIBERS, create=create, now_ms=now_ms)


def _of_kind(kinds: Mapping[str, T], kind: str) -> T:
    if kind not in kinds:
        raise Refusal("not_found", f"種類{quoted(kind)}はありません（{'、'.join(kinds)}）")
    return kinds[kind]


def template(kind: str, name: str | None) -> bytes:
    return _of_kind(IMPORTERS, kind).template(name)


async def import_file(
    database: Database,
    tenant: Tenant,
    kind: str,
    data: bytes,
    options: ImportOptions,
    *,
    dry_run: bool = False,
) -> ImportReport:
    """One transaction: the file goes in whole or not at all."""
    importer = _of_kind(IMPORTERS, kind)
    parsed = await asyncio.to_thread(importer.parse, data)

    def apply(tx: Transaction) -> ImportReport:
        return importer.apply(tx, tenant, parsed, options)

    return await (database.rehearse(apply) if dry_run else database.write(apply))


def export_file(
    tx: Transaction,
    tenant: Tenant,
    kind: str,
    out: IO[bytes],
    form: Format = Format.CSV,
    facility: str | None = None,
    month: str | None = None,
) -> None:
    exporter = _of_kind(EXPORTERS, kind)
    selection = Selection(
        facility_id_of(tx, tenant, facility) if facility else None,
        Month.parse(month) if month else None,
    )
    write_table(out, form, exporter.headings, exporter.rows(tx, tenant, selection))
