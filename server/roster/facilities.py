"""The facilities file."""

from collections.abc import Iterator
from datetime import date, time

from common.errors import Refusal
from schema.server.roster import FACILITY, FACILITY_HOURS
from server.core.database import Transaction
from server.core.tenant import Tenant
from server.feed.heads import lock_heads, open_feed
from server.files import values
from server.files.kinds import Exporter, ImportOptions, ImportReport, Selection, table_importer
from server.files.reader import Column, Table
from server.files.writer import Cell
from server.roster.lookup import FACILITY_CODE
from server.roster.rules import History, Values, value_on, with_change
from server.roster.service import load_facilities, load_profiles, lock_roster, publish_rosters

KINDS = {"学童": "club", "介護": "care"}
COLUMNS = (
    FACILITY_CODE,
    Column("施設名", "name", values.text(), "さくら児童クラブ", required=True),
    Column("種別", "kind", values.choice(KINDS), "学童"),
    Column("定員", "capacity", values.whole(0, 10_000, "人", "名"), "40"),
    Column("電話番号", "phone", values.phone, "0439-00-0001"),
    Column("閉所時刻", "closes", values.daytime, "19:00"),
    Column("夜勤", "night_shifts", values.yes_or_no),
)
_DEFAULTS = {"kind": "club", "closes": time(19), "night_shifts": False}
_HOURS = ("closes", "night_shifts")
_FROM_THE_START = date(1900, 1, 1)


def import_facilities(
    tx: Transaction, tenant: Tenant, table: Table, options: ImportOptions
) -> ImportReport:
    if options.facility:
        raise Refusal("bad_option", "facilities の取り込みでは施設を指定できません")
    lines: dict[str, int] = {}
    for line, row in table.records:
        if (first := lines.setdefault(row["code"], line)) != line:
            table.fault(line, "code", f"{first}行目と同じコードです")
    table.refuse_faults()

    lock_roster(tx, tenant)
    known, report = load_facilities(tx, tenant), ImportReport(notices=table.notices)
    for _, given in table.records:
        row = {name: _DEFAULTS.get(name) if v is None else v for name, v in given.items()}
        facility = known.get(row["code"])
        if facility is None:
            _add(tx, tenant, _DEFAULTS | row)
            report.added += 1
            continue
        hours_given = {name: row.pop(name) for name in _HOURS if name in row}
        hours = with_change(facility.hours, options.starts or tenant.today(tx), hours_given)
        changed = hours != facility.hours or facility.details | row != facility.details
        report.count(new=False, changed=changed)
        if changed:
            tx.connection.execute(FACILITY.update().where(FACILITY.c.id == facility.id).values(row))
            _save_hours(tx, tenant, facility.id, hours)
    publish_rosters(tx, tenant, lock_heads(tx, tenant), load_profiles(tx, tenant).values())
    return report


def _add(tx: Transaction, tenant: Tenant, row: Values) -> None:
    hours = {name: row.pop(name) for name in _HOURS}
    insert = FACILITY.insert().values(organisation_id=tenant.id, **row).returning(FACILITY.c.id)
    facility_id = tx.connection.execute(insert).scalar_one()
    _save_hours(tx, tenant, facility_id, {_FROM_THE_START: hours})
    open_feed(tx, tenant, facility_id)


def _save_hours(tx: Transaction, tenant: Tenant, facility_id: int, hours: History) -> None:
    owner = {"organisation_id": tenant.id, "facility_id": facility_id}
    tx.connection.execute(FACILITY_HOURS.delete().filter_by(**owner))
    rows = [owner | {"starts": starts} | each for starts, each in hours.items()]
    tx.connection.execute(FACILITY_HOURS.insert(), rows)


def facility_rows(tx: Transaction, tenant: Tenant, selection: Selection) -> Iterator[list[Cell]]:
    words = {kind: word for word, kind in KINDS.items()}
    for facility in load_facilities(tx, tenant).values():
        if selection.facility_id in (None, facility.id):
            day = selection.month.last if selection.month else tenant.today(tx)
            row = facility.details | value_on(facility.hours, day)
            row["kind"] = words[row["kind"]]
            yield [row[column.field] for column in COLUMNS]


IMPORTER = table_importer(COLUMNS, import_facilities)
EXPORTER = Exporter([column.heading for column in COLUMNS], facility_rows)
