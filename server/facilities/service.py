"""Adding and changing facilities, by file or one at a time."""

from collections.abc import Iterator, Mapping
from datetime import date
from typing import Any

import msgspec
from sqlalchemy import select

from common.errors import Refusal, quoted
from common.japanese import searchable
from common.opening import DayKind, Hours
from common.words import say, word
from schema.server.roster import FACILITY, FACILITY_HOURS
from server.audit.chain import note
from server.bulk.service import Plan, begin_edit, chunks
from server.core.checks import refuse_stale, version_of
from server.core.facilities import places
from server.core.paging import Page, Window
from server.core.rights import Right
from server.core.tenant import Tenant
from server.core.transaction import Transaction
from server.facilities.columns import COLUMNS
from server.feed.heads import open_feed
from server.files.kinds import Exporter, ImportOptions, ImportReport, Selection, table_importer
from server.files.reader import Table
from server.files.shapes import cell_of, shown, shown_shape, typed_table
from server.files.writer import Cell
from server.roster.directory import day_asked
from server.roster.publish import publish_settings
from server.roster.rules import ALWAYS, Values, dated_values, value_on, with_change
from server.roster.store import HOURS, Facility, facility_named, load_facilities

FacilityShown: Any = shown_shape("Facility", COLUMNS, version=str)

_HOURS = {name: getattr(Hours(ALWAYS), name) for name in HOURS}
_DETAILS = {"kind": "club", "capacity": None, "phone": None, "nfc": True, "manual_enrolment": True}
_CLOSING = {
    DayKind.SCHOOL_DAY: "closes",
    DayKind.SATURDAY: "saturday_closes",
    DayKind.VACATION: "full_day_closes",
}


class SaveFacilities(msgspec.Struct):
    facilities: list[tuple[Values, list[Hours]]]


def _plan(
    tx: Transaction, tenant: Tenant, table: Table, options: ImportOptions
) -> Plan[ImportReport]:
    if options.facility:
        raise Refusal("bad_option", say("facilities の取り込みでは施設を指定できません"))
    codes = [row["code"] for _, row in table.records]
    named = (
        select(FACILITY.c.id)
        .filter_by(organisation_id=tenant.id)
        .where(FACILITY.c.code.in_(set(codes)))
    )
    known = load_facilities(tx, tenant.at(*tx.connection.scalars(named)))
    today = tenant.zone.day(tx.now_ms)
    report, lines, changed = ImportReport(notices=table.notices), dict[str, int](), []
    for line, given in table.records:
        if (first := lines.setdefault(given["code"], line)) != line:
            table.fault(line, "code", say("{line}行目と同じコードです", line=first))
        details = {n: (_DETAILS | _HOURS).get(n) if v is None else v for n, v in given.items()}
        timetable = {name: details.pop(name) for name in HOURS if name in details}
        if before := known.get(given["code"]):
            details = before.details | details
            history = with_change(before.hours, options.starts or today, timetable)
        else:
            details, history = _DETAILS | details, {ALWAYS: _HOURS | timetable}
        hours = [Hours(starts, **values) for starts, values in history.items()]
        for field in {field for each in hours for field in _closed_before_open(each)}:
            table.fault(line, field, say("閉所時刻が、開所時刻より後になっていません"))
        differs = before is None or (details, history) != (before.details, before.hours)
        report.count(new=before is None, changed=differs)
        if differs:
            changed.append((details, hours))
    table.refuse_faults()
    return Plan(report, [SaveFacilities(part) for part in chunks(changed, 10)])


def _closed_before_open(hours: Hours) -> list[str]:
    return [field for kind, field in _CLOSING.items() if hours.of(kind)[0] >= hours.of(kind)[1]]


def apply_step(tx: Transaction, tenant: Tenant, step: SaveFacilities) -> None:
    saved = []
    for details, hours in step.facilities:
        mine = {"organisation_id": tenant.id, "code": details["code"]}
        before = None
        if at := tx.connection.scalar(select(FACILITY.c.id).filter_by(**mine)):
            (before,) = load_facilities(tx, tenant.at(at)).values()
            tx.connection.execute(FACILITY.update().filter_by(id=at).values(details))
        else:
            insert = FACILITY.insert().values(mine | details).returning(FACILITY.c.id)
            open_feed(tx, tenant, at := tx.connection.execute(insert).scalar_one())
        owner = {"organisation_id": tenant.id, "facility_id": at}
        rows = [msgspec.structs.asdict(each) for each in hours]
        tx.connection.execute(FACILITY_HOURS.delete().filter_by(**owner))
        tx.connection.execute(FACILITY_HOURS.insert(), [owner | row for row in rows])
        note(
            tx,
            tenant,
            "facility.changed" if before else "facility.added",
            details["code"],
            facility=details["code"],
            about=details["name"],
            before=before.details | dated_values(before.hours) if before else None,
            after=details | dated_values({row.pop("starts"): row for row in rows}),
        )
        saved.append(at)
    publish_settings(tx, tenant, saved)


def _shown(facility: Facility, day: date) -> Any:
    row = facility.details | value_on(facility.hours, day)
    return shown(FacilityShown, row | {"version": version_of(facility)})


def list_facilities(tx: Transaction, tenant: Tenant, search: str, window: Window) -> Page[Any]:
    wanted = searchable(search)
    found = [p.id for p in places(tx, tenant) if wanted in searchable(f"{p.code}|{p.name}")]
    page, today = window.cut(found), tenant.zone.day(tx.now_ms)
    facilities = load_facilities(tx, tenant.at(*page.items)).values()
    return window.page([_shown(facility, today) for facility in facilities], len(found))


def get_facility(tx: Transaction, tenant: Tenant, code: str, day: date | None = None) -> Any:
    return _shown(facility_named(tx, tenant, code), day_asked(tx, tenant, day))


def add_facility(tx: Transaction, tenant: Tenant, cells: Mapping[str, str]) -> Any:
    begin_edit(tx, tenant)
    table = typed_table(COLUMNS, cells)
    code = table.records[0].values["code"]
    if not _save(tx, tenant, table, None).added:
        raise Refusal("already_exists", say("施設コード{code}は使われています", code=quoted(code)))
    return get_facility(tx, tenant, code)


def change_facility(
    tx: Transaction,
    tenant: Tenant,
    code: str,
    version: str,
    cells: Mapping[str, str],
    starts: date | None = None,
) -> Any:
    """Hours change from `starts`, and the rest at once."""
    begin_edit(tx, tenant)
    refuse_stale(version, facility := facility_named(tx, tenant, code))
    row = {"name": facility.details["name"], **cells, "code": facility.details["code"]}
    _save(tx, tenant, typed_table(COLUMNS, row), day_asked(tx, tenant, starts))
    return get_facility(tx, tenant, code, starts)


def _save(tx: Transaction, tenant: Tenant, table: Table, starts: date | None) -> ImportReport:
    plan = _plan(tx, tenant, table, ImportOptions(starts))
    for step in plan.steps:
        tx.publish(tenant, step)
    return plan.outcome


def _rows(tx: Transaction, tenant: Tenant, selection: Selection) -> Iterator[list[Cell]]:
    day = tenant.zone.day(tx.now_ms) if selection == Selection() else selection.days.last
    for facility in load_facilities(tx, tenant).values():
        row = facility.details | value_on(facility.hours, day)
        yield [cell_of(c, row[c.field]) if c.choices else row[c.field] for c in COLUMNS]


IMPORTER = table_importer(word("施設"), Right.ORGANISATION, lambda _: COLUMNS, _plan)
EXPORTER = Exporter(word("施設"), Right.TODAY, [column.heading for column in COLUMNS], _rows)
