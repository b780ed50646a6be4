"""The attendance file. Its rows become the same events that a kiosk would write."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date
from itertools import groupby, pairwise
from operator import itemgetter

from common.attendance.scope import Days
from common.attendance.stays import Stay
from common.errors import Refusal, quoted
from common.events import (
    OFFICE,
    Correction,
    Direction,
    Entry,
    Event,
    EventIds,
    Lunch,
    Stamp,
    corrections_of,
    encode_event,
)
from common.roster import PersonKind
from server.attendance.lunches import lunch_days
from server.attendance.rules import Times, already_says, replaced_by, span
from server.attendance.service import read_stays, record
from server.core.database import Transaction
from server.core.tenant import Tenant
from server.feed import log
from server.feed.heads import Head, lock_heads
from server.files import values
from server.files.kinds import ImportOptions, ImportReport, table_importer
from server.files.reader import Column, Table
from server.roster.columns import CANCEL, CHILD_NUMBER
from server.roster.lookup import FACILITY_CODE, Numbers, rows_by_facility
from server.roster.service import load_profiles

COLUMNS = (
    FACILITY_CODE,
    CHILD_NUMBER,
    Column("氏名", "name", values.text(), "見本 さくら"),
    Column("日付", "day", values.day, "2026-06-01", required=True),
    Column("入室時刻", "start", values.daytime, "14:40", required=True, may_be_blank=True),
    Column("退室時刻", "end", values.daytime, "17:00", required=True, may_be_blank=True),
    Column("昼食", "lunch", values.yes_or_no),
    Column("要確認", "review", values.text(200)),
    CANCEL,
)
REASON = "ファイルの取り込み"

PersonDay = tuple[int, str, date]  # with the facility first


@dataclass(slots=True)
class _Row:
    line: int
    times: Times
    lunch: bool | None  # None: the file has no such column
    checked: bool  # its 要確認 is there, and empty
    cancel: bool

    def matches(self, stay: Stay) -> bool:
        return already_says(stay, self.times, checked=self.checked and not self.cancel)


def import_attendance(
    tx: Transaction, tenant: Tenant, table: Table, options: ImportOptions
) -> ImportReport:
    if options.starts:
        raise Refusal("bad_option", "attendance の取り込みでは適用開始日を指定できません")
    rows = _checked_rows(tx, tenant, table, options)
    report = ImportReport(notices=table.notices)
    if not rows:
        return report
    heads = lock_heads(tx, tenant)
    days = Days(min(day for *_, day in rows), max(day for *_, day in rows))
    stored: dict[PersonDay, list[Stay]] = defaultdict(list)
    for at, stay in read_stays(tx, tenant, PersonKind.CHILD, days):
        if (at, stay.person, stay.day) in rows:
            stored[at, stay.person, stay.day].append(stay)
    office = _Office(tx, tenant, {(at, person) for at, person, _ in stored})
    lunches = lunch_days(tx, tenant, days)

    for key in sorted(rows):
        (at, person, day), given = key, rows[key]
        office.move_to(heads[at])
        said = [row.lunch and not row.cancel for row in given if row.lunch is not None]
        lunch_changes = bool(said) and any(said) != (key in lunches)
        if lunch_changes:
            office.lunch(person, tenant.zone.instant(day), served=any(said))
        stays = stored.get(key, [])
        for row in (row for row in given if row.cancel):
            cancelled = [stay for stay in stays if row.matches(stay)]
            report.count(new=False, changed=bool(cancelled))
            office.void(person, [end for s in cancelled for end in (s.start_id, s.end_id) if end])
            stays = [stay for stay in stays if stay not in cancelled]
        given = [row for row in given if not row.cancel]
        spare = [stay for stay in stays if not any(row.matches(stay) for row in given)]
        for row in given:
            if any(row.matches(stay) for stay in stays):
                report.count(new=False, changed=lunch_changes)
                continue
            replaced = replaced_by(row.times, spare) if spare else []
            report.count(new=not replaced, changed=True)
            office.void(person, replaced)
            office.enter(person, row.times)
    office.flush()
    return report


def _checked_rows(
    tx: Transaction, tenant: Tenant, table: Table, options: ImportOptions
) -> dict[PersonDay, list[_Row]]:
    profiles = load_profiles(tx, tenant).values()
    numbers, names = Numbers(profiles, PersonKind.CHILD), {p.details["name"] for p in profiles}
    rows: dict[PersonDay, list[_Row]] = defaultdict(list)
    for (line, cells), at in rows_by_facility(tx, tenant, table, options):
        day, start, end = cells["day"], cells["start"], cells["end"]
        try:
            if (child := numbers.find(cells["number"])) is None:
                raise ValueError(f"児童{quoted(cells['number'])}は登録されていません")
        except ValueError as error:
            table.fault(line, "number", str(error))
            continue
        if cells.get("name") in names and cells["name"] != (name := child.details["name"]):
            table.fault(line, "name", f"この児童番号は {name} です。番号を確かめてください")
        elif day.year < 2000:
            table.fault(line, "day", f"{day} は古すぎます（2000年以降）")
        elif start is None and end is None:
            table.fault(line, "start", "入室時刻と退室時刻のどちらかが必要です")
        elif tenant.zone.instant(day, end or start) > tx.now_ms:
            column = "day" if day > tenant.today(tx) else "end" if end else "start"
            table.fault(line, column, "これから先の日時は、出席として記録できません")
        elif start and end and end < start:
            table.fault(line, "end", f"{end:%H:%M} は入室時刻（{start:%H:%M}）より前です")
        else:
            times = Times(*(each and tenant.zone.instant(day, each) for each in (start, end)))
            lunch = bool(cells["lunch"]) if "lunch" in cells else None
            row = _Row(
                line,
                times,
                lunch,
                checked=cells.get("review", "") is None,
                cancel=bool(cells.get("cancel")),
            )
            rows[at, child.key, day].append(row)
    for line, other in _overlaps(rows):
        table.fault(line, "start", f"{other}行目の同じ児童の時間と重なっています")
    table.refuse_faults()
    for given in rows.values():
        given.sort(key=lambda row: span(row.times))  # ids order the events of one instant
    return rows


def _overlaps(rows: dict[PersonDay, list[_Row]]) -> Iterator[tuple[int, int]]:
    """A child cannot be in two stays at once, at one facility or at two."""
    for _, keys in groupby(sorted(rows, key=itemgetter(1, 2)), key=itemgetter(1, 2)):
        kept = (row for key in keys for row in rows[key] if not row.cancel)
        given = sorted(kept, key=lambda row: span(row.times))
        for earlier, later in pairwise(given):
            if span(later.times)[0] < span(earlier.times)[1] or later.times == earlier.times:
                yield max(earlier.line, later.line), min(earlier.line, later.line)


class _Office:
    """Makes the events of one import, and records them a facility at a time to bound memory."""

    def __init__(self, tx: Transaction, tenant: Tenant, people: set[tuple[int, str]]) -> None:
        self._head: Head | None = None
        self._events: list[Event] = []
        self._tx, self._by, self._ids = tx, tenant.actor, EventIds()
        self._stamp = Stamp(wall_ms=tx.now_ms, boot=OFFICE, uptime_ms=0, trusted=True)
        self._voided: set[str] = set()
        self._corrections: dict[str, list[str]] = defaultdict(list)
        known = log.read_subjects(tx, [(at, corrections_of(person)) for at, person in people])
        for event, *_ in (each for placed in known.values() for each in placed):
            if isinstance(event, Correction):
                self._corrections[event.target].append(event.id)

    def move_to(self, head: Head) -> None:
        if head is not self._head:
            self.flush()
            self._head = head

    def flush(self) -> None:
        if self._head and self._events:
            events = [(event, encode_event(event)) for event in self._events]
            record(self._tx, [log.Batch(self._head, events)])
            self._events = []

    def void(self, person: str, targets: list[str]) -> None:
        for target in targets:
            if target not in self._voided:
                self._voided.add(target)
                self._events.append(
                    Correction(
                        id=self._ids.next(), **self._stamp, by=self._by, reason=REASON,
                        person=person, target=target, replaces=tuple(self._corrections[target]),
                    )
                )  # fmt: skip

    def enter(self, person: str, times: Times) -> None:
        for direction, at_ms in zip(Direction, times, strict=True):
            if at_ms is not None:
                self._events.append(
                    Entry(
                        id=self._ids.next(), **self._stamp, by=self._by, reason=REASON,
                        person=person, direction=direction, at_ms=at_ms,
                    )
                )  # fmt: skip

    def lunch(self, person: str, at_ms: int, *, served: bool) -> None:
        self._events.append(
            Lunch(
                id=self._ids.next(), **self._stamp, by=self._by,
                person=person, at_ms=at_ms, served=served,
            )
        )  # fmt: skip


IMPORTER = table_importer(COLUMNS, import_attendance)
