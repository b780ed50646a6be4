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
from server.roster.cards import CardChange, hand_over, with_cards
from server.roster.lookup import Numbers, rows_by_facility, without_zeros
from server.roster.rules import Profile, Values, value_on, with_change, with_enrolment
from server.roster.service import (
    DATED,
    DETAILS,
    facility_codes,
    load_profiles,
    lock_roster,
    publish_rosters,
    save_profiles,
)

# Stands for a staff member's 入職日 when the file has none: they have always been here.
_ALWAYS = date(1900, 1, 1)


def import_people(
    kind: PersonKind, tx: Transaction, tenant: Tenant, table: Table, options: ImportOptions
) -> ImportReport:
    heads = lock_roster(tx, tenant)
    stored = load_profiles(tx, tenant)
    numbers, report = Numbers(stored.values(), kind), ImportReport(notices=table.notices)
    merge = _Merge(tx, tenant, table, options, stored)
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
        starts = row.get("starts") or (max(before.enrolments) if before else _ALWAYS)
        if (ends := row.get("ends")) and ends < starts:
            table.fault(line, "ends", f"{ends} は開始の日（{starts}）より前です")
        else:
            profiles[key] = merge.profile(key, line, row, starts)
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


class _Merge:
    """Lays a file's rows over the stored profiles, and notes what reaches into the past."""

    def __init__(
        self,
        tx: Transaction,
        tenant: Tenant,
        table: Table,
        options: ImportOptions,
        stored: dict[str, Profile],
    ) -> None:
        self._table, self._stored, self._asked = table, stored, options.starts
        self._zone, self._now_ms, self._today = tenant.zone, tx.now_ms, tenant.today(tx)
        self._listed = {card for _, row in table.records for card in row.get("cards") or ()}
        # The stored household that a number means once a spreadsheet has dropped its zeros.
        known = {t["household"] for p in stored.values() for t in p.terms.values()} - {None}
        self._households = {without_zeros(h): h for h in sorted(known)} | {h: h for h in known}

    def profile(self, key: str, line: int, row: Values, starts: date) -> Profile:
        details = {name: row[name] for name in DETAILS if name in row}
        terms = {name: row[name] for name in DATED if name in row}
        if household := terms.get("household"):
            terms["household"] = self._households.get(household, household)
        cards = row.get("cards") or ()
        before = self._stored.get(key)
        if before is None:
            return Profile(
                key,
                dict.fromkeys(DETAILS) | details,
                {starts: row.get("ends")},
                {starts: dict.fromkeys(DATED) | terms},
                with_cards((), CardChange(cards, 0, self._now_ms)),
            )

        enrolments = with_enrolment(before.enrolments, starts, row)
        renewed = len(enrolments) > len(before.enrolments)
        # A new enrolment's values are its first values.
        since = starts if renewed else max(starts, self._asked or self._today)
        history = with_change(before.terms, since, terms)
        if renewed:
            self._table.notices.append(
                f"{line}行目: これまでの在籍を残し、{starts} からの在籍を加えます"
            )
        elif since < self._today and history != before.terms:
            self._note_backdating(line, since, value_on(before.terms, since), terms)

        held = before.cards
        if "cards" in row:
            since_ms = self._zone.instant(since)
            misassigned = self._listed if self._asked or renewed else ()
            change = CardChange(cards, since_ms, max(since_ms, self._now_ms), misassigned)
            held = with_cards(held, change)
        return Profile(key, before.details | details, enrolments, history, held)

    def _note_backdating(self, line: int, since: date, old: Values, new: Values) -> None:
        changed = {name for name in new if new[name] != old[name]}
        changed |= {"code"} if "facility_id" in changed else set()
        headings = "・".join(c.heading for c in self._table.columns if c.field in changed)
        self._table.notices.append(f"{line}行目: {headings}を {since} にさかのぼって変えます")


def people_rows(
    kind: PersonKind, shown: Sequence[Column], tx: Transaction, tenant: Tenant, selection: Selection
) -> Iterator[list[Cell]]:
    """Everyone with their latest enrolment; for a month, those enrolled in it, as they were."""
    codes, month, zone = facility_codes(tx, tenant), selection.month, tenant.zone
    for profile in load_profiles(tx, tenant).values():
        enrolments = [
            (starts, ends)
            for starts, ends in sorted(profile.enrolments.items())
            if not month or (starts <= month.last and (ends or date.max) >= month.first)
        ]
        if profile.details["kind"] != kind or not enrolments:
            continue
        starts, ends = enrolments[-1]
        terms = value_on(profile.terms, max(starts, month.last if month else tenant.today(tx)))
        at_ms = zone.instant(month.last + ONE_DAY) - 1 if month else tx.now_ms
        at_ms = max(at_ms, zone.instant(starts))
        if selection.facility_id in (None, terms["facility_id"]):
            row = profile.details | terms | {"code": codes[terms["facility_id"]], "ends": ends}
            row["starts"] = None if starts == _ALWAYS else starts
            row["cards"] = ";".join(
                h.card for h in profile.cards if h.from_ms <= at_ms < h.until_ms
            )
            yield [row[column.field] for column in shown]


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
