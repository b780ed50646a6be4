"""The attendance file."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date
from itertools import pairwise
from typing import Any

import msgspec
from sqlalchemy import select

from common.attendance.scope import Days
from common.attendance.stays import Stay
from common.errors import quoted
from common.events import Direction, Event, MealKind
from common.notes import MEALS
from common.roster import PersonKind
from common.words import say, word
from schema.server.roster import PERSON
from server.attendance.notes import notes_at
from server.attendance.office import Office, as_logged, record_office
from server.attendance.rules import Times, already_says, replaced_by, span
from server.attendance.service import read_stays
from server.attendance.whereabouts import Belonging, at_two_places, overlaps, stays_elsewhere
from server.audit.chain import note
from server.bulk.service import Plan
from server.core.facilities import facility_codes
from server.core.rights import Right
from server.core.tenant import Tenant
from server.core.transaction import Transaction
from server.feed.heads import lock_heads
from server.files import values
from server.files.kinds import ImportOptions, ImportReport, table_importer
from server.files.reader import Column, Table, yes_or_no
from server.roster.columns import CANCEL, CHILD_NUMBER
from server.roster.lookup import FACILITY_CODE, Numbers, rows_by_facility
from server.roster.people import IMPORTED
from server.roster.rules import Profile

COLUMNS = (
    FACILITY_CODE,
    CHILD_NUMBER,
    Column("氏名", "name", values.text(), "見本 さくら"),
    Column("日付", "day", values.day, "2026-06-01", required=True),
    Column("入室時刻", "start", values.daytime, "14:40", required=True, may_be_blank=True),
    Column("退室時刻", "end", values.daytime, "17:00", required=True, may_be_blank=True),
    *(yes_or_no(heading, meal) for meal, heading in MEALS.items()),
    Column("要確認", "review", values.text(200)),
    CANCEL,
)
_EVENTS_A_STEP = 600
_CORRECTING = 200  # counts as this many events: the person's whole record is worked out again


@dataclass(slots=True)
class _Row:
    line: int
    times: Times
    meals: dict[MealKind, bool]  # those for which the file has a column
    checked: bool  # its 要確認 is there, and empty
    cancel: bool

    def matches(self, stay: Stay) -> bool:
        return already_says(stay, self.times, checked=self.checked and not self.cancel)


_Rows = dict[int, dict[str, dict[date, list[_Row]]]]  # by facility, person and day


class _Change(msgspec.Struct, array_like=True):
    """One child's days, for the audit log."""

    id: str
    title: str
    before: dict[str, Any]
    after: dict[str, Any]


class RecordEvents(msgspec.Struct):
    facility_id: int
    code: str
    events: list[Event]
    changes: list[_Change]


def apply_step(tx: Transaction, tenant: Tenant, step: RecordEvents) -> None:
    record_office(tx, lock_heads(tx, [step.facility_id])[step.facility_id], step.events)
    for change in step.changes:
        note(
            tx,
            tenant,
            "attendance.corrected" if change.before else "attendance.added",
            change.id,
            facility=step.code,
            about=change.title,
            reason=IMPORTED,
            before=change.before or None,
            after=change.after,
        )


def _plan(
    tx: Transaction, tenant: Tenant, table: Table, options: ImportOptions
) -> Plan[ImportReport]:
    options.refuse_start()
    numbers = Numbers(tx, tenant, PersonKind.CHILD, {row["number"] for _, row in table.records})
    rows = _checked_rows(tx, tenant, table, options, numbers)
    report, codes = ImportReport(notices=table.notices), facility_codes(tx, tenant)
    # Made as they are stored, so that a large file's events are not all held at once.
    steps = (
        step
        for at in sorted(rows)
        for step in _steps(tx, tenant, (at, codes[at]), rows.pop(at), numbers.profiles, report)
    )
    return Plan(report, steps)


def _steps(
    tx: Transaction,
    tenant: Tenant,
    facility: tuple[int, str],
    rows: dict[str, dict[date, list[_Row]]],
    profiles: dict[str, Profile],
    report: ImportReport,
) -> Iterator[RecordEvents]:
    at, zone = facility[0], tenant.zone
    days = Days(min(map(min, rows.values())), max(map(max, rows.values())))
    stored: dict[tuple[str, date], list[Stay]] = defaultdict(list)
    for _, stay in read_stays(tx, tenant.at(at), PersonKind.CHILD, days):
        stored[stay.person, stay.day].append(stay)
    office, notes = Office(tx, tenant, at, rows, IMPORTED), notes_at(tx, tenant, at, days)
    changes, weight = [], 0
    for person, by_day in sorted(rows.items()):
        change = _Change(profiles[person].details["public_id"], profiles[person].title, {}, {})
        for day, given in sorted(by_day.items()):
            stays, count = stored.get((person, day), []), len(office.events)
            had = notes.meals_of(day, person)
            # An export has a meal on the day's first row, which this file may lack.
            first = len(given) >= len(stays) or any(replaced_by(r.times, stays[:1]) for r in given)
            cleared = given[0].meals.keys() if first else set()
            has = had - cleared | {
                meal for row in given if not row.cancel for meal, said in row.meals.items() if said
            }
            for meal in sorted(had ^ has):
                earlier = notes.behind(notes.meals(day).get((person, meal)))
                office.serve(person, meal, zone.instant(day), earlier, meal in has)
            _lay_over(office, person, given, stays, report, changed=has != had)
            if len(office.events) > count:
                kept = (row.times for row in given if not row.cancel)
                change.after[str(day)] = as_logged(kept, zone) + [MEALS[m] for m in sorted(has)]
                if stays:
                    change.before[str(day)] = as_logged(stays, zone) + [
                        MEALS[m] for m in sorted(had)
                    ]
        if change.after:
            changes.append(change)
            weight += _CORRECTING * bool(change.before)
        if weight + len(office.events) >= _EVENTS_A_STEP:
            yield RecordEvents(*facility, office.take(), changes)
            changes, weight = [], 0
    if office.events:
        yield RecordEvents(*facility, office.take(), changes)


def _lay_over(
    office: Office,
    person: str,
    given: list[_Row],
    stays: list[Stay],
    report: ImportReport,
    *,
    changed: bool,
) -> None:
    """One person's rows of a day, over the stays that are known."""
    for row in (row for row in given if row.cancel):
        cancelled = [stay for stay in stays if row.matches(stay)]
        report.count(new=False, changed=bool(cancelled))
        office.void(person, [end for s in cancelled for end in (s.start_id, s.end_id) if end])
        stays = [stay for stay in stays if stay not in cancelled]
    # In time order, because ids order the events of one instant.
    given = sorted((row for row in given if not row.cancel), key=lambda row: span(row.times))
    spare = [stay for stay in stays if not any(row.matches(stay) for row in given)]
    for row in given:
        if any(row.matches(stay) for stay in stays):
            report.count(new=False, changed=changed)
            continue
        replaced = replaced_by(row.times, spare) if spare else []
        report.count(new=not replaced, changed=True)
        office.void(person, replaced)
        for direction, at_ms in zip(Direction, row.times, strict=True):
            if at_ms is not None:
                office.enter(person, direction, at_ms)


def _checked_rows(
    tx: Transaction, tenant: Tenant, table: Table, options: ImportOptions, numbers: Numbers
) -> _Rows:
    zone, rows = tenant.zone, _Rows()
    belonging = Belonging(tx, tenant)
    renamed: dict[str, list[tuple[int, str]]] = defaultdict(list)
    for (line, cells), at in rows_by_facility(tx, tenant, table, options):
        day, start, end = cells["day"], cells["start"], cells["end"]
        try:
            child = numbers.find(cells["number"])
            if child is None or not belonging.holds(at, child, day):
                raise ValueError(
                    say("児童{number}は登録されていません", number=quoted(cells["number"]))
                )
        except ValueError as error:
            table.fault(line, "number", str(error))
            continue
        if cells.get("name") not in (None, child.details["name"]):
            renamed[cells["name"]].append((line, child.details["name"]))
        if day.year < 2000:
            table.fault(line, "day", say("{day} は古すぎます（2000年以降）", day=day))
        elif start is None and end is None:
            table.fault(line, "start", say("入室時刻と退室時刻のどちらかが必要です"))
        elif zone.instant(day, end or start) > tx.now_ms:
            column = "day" if day > zone.day(tx.now_ms) else "end" if end else "start"
            table.fault(line, column, say("これから先の日時は、出席として記録できません"))
        elif start and end and end < start:
            table.fault(
                line,
                "end",
                say("{end:%H:%M} は入室時刻（{start:%H:%M}）より前です", end=end, start=start),
            )
        else:
            row = _Row(
                line,
                Times(*(each and zone.instant(day, each) for each in (start, end))),
                {meal: bool(cells[meal]) for meal in MEALS if meal in cells},
                checked=cells.get("review", "") is None,
                cancel=bool(cells.get("cancel")),
            )
            rows.setdefault(at, {}).setdefault(child.key, {}).setdefault(day, []).append(row)
    if renamed:
        names = tx.connection.scalars(select(PERSON.c.name).filter_by(organisation_id=tenant.id))
        for line, name in (
            each for other in renamed.keys() & set(names) for each in renamed[other]
        ):
            table.fault(
                line, "name", say("この児童番号は {name} です。番号を確かめてください", name=name)
            )
    for line, other in _overlaps(rows):
        table.fault(line, "start", say("{line}行目の同じ児童の時間と重なっています", line=other))
    for line in _at_two_places(tx, tenant, rows, numbers.profiles):
        table.fault(line, "start", at_two_places())
    table.refuse_faults()
    return rows


def _at_two_places(
    tx: Transaction, tenant: Tenant, rows: _Rows, profiles: dict[str, Profile]
) -> Iterator[int]:
    """Against the stays on record at other facilities, unless the file speaks of those days too."""
    places: dict[str, list[int]] = defaultdict(list)
    for at, people in rows.items():
        for person in people:
            places[person].append(at)
    dates = [
        end(by_day) for people in rows.values() for by_day in people.values() for end in (min, max)
    ]
    if not dates:
        return
    days, named = Days(min(dates), max(dates)), [(profiles[key], at) for key, at in places.items()]
    for (person, day), stays in stays_elsewhere(tx, tenant, days, named).items():
        others = [stay for at, stay in stays if day not in rows.get(at, {}).get(person, ())]
        for row in (row for at in places[person] for row in rows[at][person].get(day, ())):
            if not row.cancel and any(overlaps(row.times, other) for other in others):
                yield row.line


def _overlaps(rows: _Rows) -> Iterator[tuple[int, int]]:
    """A child cannot be in two stays at once, at one facility or at two."""
    everywhere: dict[str, list[dict[date, list[_Row]]]] = defaultdict(list)
    for people in rows.values():
        for person, by_day in people.items():
            everywhere[person].append(by_day)
    for places in everywhere.values():
        kept = (
            row for by_day in places for given in by_day.values() for row in given if not row.cancel
        )
        for earlier, later in pairwise(sorted(kept, key=lambda row: span(row.times))):
            if span(later.times)[0] < span(earlier.times)[1] or later.times == earlier.times:
                yield max(earlier.line, later.line), min(earlier.line, later.line)


IMPORTER = table_importer(word("出席"), Right.ATTENDANCE_WRITE, lambda _: COLUMNS, _plan)
