"""Importing fee schedules, and finding the one in force."""

from datetime import date
from functools import cache
from importlib.resources import files

from sqlalchemy import select

from common.errors import Refusal, quoted
from schema.server.billing import FEE_SCHEDULE
from server.billing.rules import ScheduleOn
from server.billing.schedule import Schedule, parse_schedule
from server.core.database import Transaction
from server.core.tenant import Tenant
from server.files.cells import text_of
from server.files.kinds import Importer, ImportOptions, ImportReport
from server.roster.service import facility_id_of


def shipped_schedule(name: str | None) -> bytes:
    shipped = {
        file.name.removesuffix(".toml"): file
        for file in files("server.billing").joinpath("templates").iterdir()
    }
    if name not in shipped:
        cause = f"料金表{quoted(name)}はありません" if name else "料金表の名前が必要です"
        raise Refusal("not_found", f"{cause}（{'、'.join(sorted(shipped))}）")
    return shipped[name].read_bytes()


def _parse(data: bytes) -> tuple[Schedule, str]:
    text = text_of(data).replace("\r\n", "\n").replace("\r", "\n")
    return parse_schedule(text), text


def import_plan(
    tx: Transaction, tenant: Tenant, parsed: tuple[Schedule, str], options: ImportOptions
) -> ImportReport:
    schedule, text = parsed
    if options.starts not in (None, schedule.starts):
        raise Refusal(
            "bad_option",
            f"料金表の開始日は、ファイルの starts（{schedule.starts}）で指定してください",
        )
    tenant.lock(tx)
    place = {
        "organisation_id": tenant.id,
        "facility_id": facility_id_of(tx, tenant, options.facility) if options.facility else None,
        "starts": schedule.starts,
    }
    old = tx.connection.scalar(select(FEE_SCHEDULE.c.toml).filter_by(**place))
    report = ImportReport()
    report.count(new=old is None, changed=old != text)
    if old != text:
        tx.connection.execute(FEE_SCHEDULE.delete().filter_by(**place))
        tx.connection.execute(FEE_SCHEDULE.insert().values(**place, toml=text))
    if report.changed:
        report.notices.append(f"{schedule.starts} から始まる料金表を置き換えます")
    return report


def load_schedules(tx: Transaction, tenant: Tenant) -> ScheduleOn:
    query = select(FEE_SCHEDULE).filter_by(organisation_id=tenant.id)
    rows = tx.connection.execute(query.order_by(FEE_SCHEDULE.c.starts.desc())).all()
    if not rows:
        raise Refusal(
            "no_schedule", "料金表がありません。先に okaeri import plan を実行してください"
        )
    # A facility's own schedule comes before the shared one, however new that is.
    schedules = [
        (row.facility_id, parse_schedule(row.toml))
        for row in sorted(rows, key=lambda row: row.facility_id is None)
    ]

    @cache
    def schedule_on(facility_id: int, day: date) -> Schedule | None:
        usable = (s for at, s in schedules if at in (None, facility_id) and s.starts <= day)
        return next(usable, None)

    return schedule_on


IMPORTER = Importer(_parse, import_plan, shipped_schedule)
