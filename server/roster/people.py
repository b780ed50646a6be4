"""The children and staff files."""

from collections.abc import Iterator, Sequence
from datetime import date
from functools import partial

from common.calendar import ONE_DAY
from common.roster import PersonKind, person_key
from server.core.database import Transaction
from server.core.tenant import Tenant
from server.files.kinds import Exporter, ImportOptions, ImportReport, Selection, table_importer
from server.files.reader import Column, Table
from server.files.writer import Cell
from server.roster import columns
from server.roster.cards import hand_over
from server.roster.lookup import Numbers, rows_by_facility
from server.roster.merge import BadRow, Merge, as_row
from server.roster.service import (
    facility_codes,
    load_profiles,
    lock_roster,
    publish_rosters,
    save_profiles,
)


def import_people(
    kind: PersonKind, tx: Transaction, tenant: Tenant, table: Table, options: ImportOptions
) -> ImportReport:
    heads = lock_roster(tx, tenant)
    stored = load_profiles(tx, tenant)
    numbers, report = Numbers(stored.values(), kind), ImportReport(notices=table.notices)
    merge = Merge(tx, tenant, table, options, stored)
    profiles, lines = dict(stored), dict[str, int]()
    for (line, row), facility_id in rows_by_facility(tx, tenant, table, options):
        try:
            before = numbers.find(row["number"], row["name"])
        except ValueError as error:
            table.fault(line, "number", str(error))
            continue
        number = before.details["number"] if before else row["number"]
        key = person_key(kind, number)
        if (first := lines.setdefault(key, line)) != line:
            table.fault(line, "number", f"{first}行目と同じ番号です")
            continue
        row = row | {"kind": kind.value, "number": number, "facility_id": facility_id}
        try:
            profiles[key] = merge.profile(key, before, line, row)
        except BadRow as bad:
            table.fault(line, *bad.args)
    for holding, *pair in hand_over(profiles, stored, tenant.zone, tx.now_ms):
        other, mine = sorted(pair, key=lambda profile: lines.get(profile.key, 0))
        owner = f"{other.details['number']} {other.details['name']}"
        when = f"{tenant.zone.day(holding.from_ms)} の時点で " if holding.from_ms > 0 else ""
        table.fault(lines[mine.key], "cards", f"{holding.card} は {when}{owner} のカードです")
    table.refuse_faults()

    added = [profiles[key] for key in lines if key not in stored]
    changed = [profiles[key] for key in lines if key in stored and profiles[key] != stored[key]]
    report.added, report.changed = len(added), len(changed)
    report.unchanged = len(lines) - len(added) - len(changed)
    save_profiles(tx, tenant, added, changed)
    publish_rosters(tx, tenant, heads, profiles.values())
    return report


def people_rows(
    kind: PersonKind, shown: Sequence[Column], tx: Transaction, tenant: Tenant, selection: Selection
) -> Iterator[list[Cell]]:
    """Everyone with their latest enrolment; for a month, those enrolled in it, as they were."""
    codes, month, zone = facility_codes(tx, tenant), selection.month, tenant.zone
    at_ms = zone.instant(month.last + ONE_DAY) - 1 if month else tx.now_ms
    day = zone.day(at_ms)
    for profile in load_profiles(tx, tenant).values():
        enrolments = [
            starts
            for starts, ends in sorted(profile.enrolments.items())
            if not month or (starts <= month.last and (ends or date.max) >= month.first)
        ]
        if profile.details["kind"] != kind or not enrolments:
            continue
        starts = enrolments[-1]
        row = as_row(profile, starts, max(starts, day), max(at_ms, zone.instant(starts)), codes)
        if selection.facility_id in (None, row["facility_id"]):
            yield [row.get(column.field) for column in shown]


_FILES = {
    "children": (PersonKind.CHILD, columns.CHILDREN),
    "staff": (PersonKind.STAFF, columns.STAFF),
}
IMPORTERS = {
    name: table_importer(shown, partial(import_people, kind))
    for name, (kind, shown) in _FILES.items()
}
EXPORTERS = {
    name: Exporter([column.heading for column in shown], partial(people_rows, kind, shown))
    for name, (kind, shown) in _FILES.items()
}
