"""Importing fee schedules, and finding the one in force."""

from datetime import date
from functools import cache
from importlib.resources import files

import msgspec
from sqlalchemy import select

from common.errors import Refusal, quoted
from common.words import say, word
from schema.server.billing import FEE_SCHEDULE
from server.audit.chain import note
from server.bulk.service import Plan
from server.core.facilities import Place, place_of
from server.core.rights import Right
from server.core.tenant import Tenant
from server.core.transaction import Transaction
from server.fees.rules import ScheduleOn
from server.fees.schedule import Schedule, parse_schedule
from server.files.cells import text_of
from server.files.kinds import Importer, ImportOptions, ImportReport


def shipped_schedule(name: str | None) -> bytes:
    shipped = {
        file.name.removesuffix(".toml"): file
        for file in files("server.fees").joinpath("examples").iterdir()
    }
    if name not in shipped:
        cause = (
            say("料金表{name}はありません", name=quoted(name))
            if name
            else say("料金表の名前が必要です")
        )
        raise Refusal("not_found", f"{cause}（{'、'.join(sorted(shipped))}）")
    return shipped[name].read_bytes()


def schedule_text(data: bytes) -> str:
    return text_of(data).replace("\r\n", "\n").replace("\r", "\n")


class SaveSchedule(msgspec.Struct):
    facility: Place | None
    starts: date
    toml: str


def _plan(
    tx: Transaction, tenant: Tenant, data: bytes, options: ImportOptions
) -> Plan[ImportReport]:
    schedule = parse_schedule(text := schedule_text(data))
    if options.starts not in (None, schedule.starts):
        raise Refusal(
            "bad_option",
            say(
                "料金表の開始日は、ファイルの starts（{starts}）で指定してください",
                starts=schedule.starts,
            ),
        )
    facility = place_of(tx, tenant, options.facility) if options.facility else None
    step = SaveSchedule(facility, schedule.starts, text)
    old = tx.connection.scalar(select(FEE_SCHEDULE.c.toml).filter_by(**_key(tenant, step)))
    report = ImportReport()
    report.count(new=old is None, changed=old != text)
    if report.changed:
        report.notices.append(
            say("{starts} から始まる料金表を置き換えます", starts=schedule.starts)
        )
    return Plan(report, [step] if old != text else [])


def _key(tenant: Tenant, step: SaveSchedule) -> dict[str, object]:
    at = step.facility.id if step.facility else None
    return {"organisation_id": tenant.id, "facility_id": at, "starts": step.starts}


def apply_step(tx: Transaction, tenant: Tenant, step: SaveSchedule) -> None:
    key = _key(tenant, step)
    old = tx.connection.scalar(
        FEE_SCHEDULE.delete().filter_by(**key).returning(FEE_SCHEDULE.c.toml)
    )
    tx.connection.execute(FEE_SCHEDULE.insert().values(**key, toml=step.toml))
    note(
        tx,
        tenant,
        "plan.changed",
        step.starts,
        facility=step.facility.code if step.facility else "",
        before={"schedule": old} if old else None,
        after={"schedule": step.toml},
    )


def load_schedules(tx: Transaction, tenant: Tenant) -> ScheduleOn:
    query = select(FEE_SCHEDULE).filter_by(organisation_id=tenant.id)
    rows = tx.connection.execute(query.order_by(FEE_SCHEDULE.c.starts.desc())).all()
    if not rows:
        raise Refusal(
            "no_schedule", say("料金表がありません。先に okaeri import plan を実行してください")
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


IMPORTER = Importer(word("料金表"), Right.BILLING, _plan, shipped_schedule)
