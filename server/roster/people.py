"""The children and staff files. An edit in the console or the API is a file of one row."""

from collections.abc import Iterator, Mapping
from datetime import date
from functools import partial

from common.calendar import ONE_DAY
from common.roster import PersonKind, person_key
from common.words import say, word
from server.accounts.service import admins_among
from server.bulk.service import Plan, chunks
from server.core.facilities import facility_codes
from server.core.rights import Right
from server.core.tenant import Tenant
from server.core.transaction import Transaction
from server.files.kinds import Exporter, ImportOptions, ImportReport, Selection, table_importer
from server.files.reader import Table
from server.files.shapes import cell_of
from server.files.writer import Cell
from server.roster import columns
from server.roster.cards import hand_over
from server.roster.lookup import Numbers, rows_by_facility
from server.roster.merge import BadRow, Merge, as_row
from server.roster.rules import Profile
from server.roster.service import in_steps
from server.roster.store import keys_enrolled, keys_holding, load_profiles

IMPORTED = word("ファイルの取り込み")


def is_visible(tenant: Tenant, profile: Profile, today: date) -> bool:
    """To the facility that has them, had them last, or will have them."""
    spells = list(profile.spells())
    begun = sum(first <= today for first, _, _ in spells)
    return any(tenant.reaches(terms["facility_id"]) for *_, terms in spells[max(begun - 1, 0) :])


def merge_table(
    kind: PersonKind, tx: Transaction, tenant: Tenant, table: Table, options: ImportOptions
) -> tuple[ImportReport, list[Profile]]:
    """The people whom the table adds or changes, as they will be. Nothing is written."""
    numbers = Numbers(tx, tenant, kind, (row["number"] for _, row in table.records))
    stored, today = numbers.profiles, tenant.zone.day(tx.now_ms)
    merge = Merge(tx, tenant, table, options)
    profiles, lines = dict[str, Profile](), dict[str, int]()
    for (line, row), facility_id in rows_by_facility(tx, tenant, table, options):
        try:
            before = numbers.find(row["number"], row["name"])
            if before and tenant.reach is not None and not is_visible(tenant, before, today):
                raise ValueError(say("この番号は、ほかの施設で使われています"))
        except ValueError as error:
            table.fault(line, "number", str(error))
            continue
        number = before.details["number"] if before else row["number"]
        key = person_key(kind, number)
        if (first := lines.setdefault(key, line)) != line:
            table.fault(line, "number", say("{line}行目と同じ番号です", line=first))
            continue
        row = row | {"kind": kind.value, "number": number, "facility_id": facility_id}
        try:
            profiles[key] = merge.profile(key, before, line, row)
        except BadRow as bad:
            table.fault(line, *bad.args)
    for key, field, message in objections(tx, tenant, profiles, stored, lines):
        table.fault(lines[key], field, message)
    table.refuse_faults()

    report = ImportReport(notices=table.notices)
    for key, profile in profiles.items():
        report.count(new=key not in stored, changed=profile != stored.get(key))
    return report, [profile for key, profile in profiles.items() if profile != stored.get(key)]


def objections(
    tx: Transaction,
    tenant: Tenant,
    profiles: Mapping[str, Profile],
    stored: Mapping[str, Profile],
    order: Mapping[str, int],
) -> Iterator[tuple[str, str, str]]:
    """(person, field, cause) for what forbids saving them. Also hands over cards that are free."""
    changed = {key: profile for key, profile in profiles.items() if profile != stored.get(key)}
    cards = {held.card for profile in changed.values() for held in profile.cards}
    others = load_profiles(tx, tenant, keys_holding(tx, tenant, cards) - profiles.keys())
    others |= {key: profile for key, profile in profiles.items() if key not in changed}
    today = tenant.zone.day(tx.now_ms)
    for holding, *pair in hand_over(changed | others, {**stored, **others}, tenant.zone, tx.now_ms):
        other, mine = sorted(pair, key=lambda p: order.get(p.key, 0) if p.key in changed else -1)
        if mine.key not in changed:
            continue
        owner = other.title if is_visible(tenant, other, today) else say("ほかの施設の人")
        if holding.from_ms > 0:
            owner = say("{day} の時点で {owner}", day=tenant.zone.day(holding.from_ms), owner=owner)
        yield (
            mine.key,
            "cards",
            say("{card} は {owner} のカードです", card=holding.card, owner=owner),
        )

    edited = {key: (stored[key], after) for key, after in changed.items() if key in stored}
    if tenant.reach is not None:
        for key, both in edited.items():
            before, after = (
                [(a, b, t) for a, b, t in p.spells() if not tenant.reaches(t["facility_id"])]
                for p in both
            )
            if before != after:
                yield (
                    key,
                    "facility",
                    say("ほかの施設にいる期間の内容は、本部でなければ変えられません"),
                )
    if not tenant.may(Right.ORGANISATION):
        ended = [key for key, (old, new) in edited.items() if old.enrolments != new.enrolments]
        for key in admins_among(tx, tenant, ended):
            yield key, "ends", say("法人管理者の在籍は、法人管理者でなければ変えられません")


def plan_people(
    kind: PersonKind, tx: Transaction, tenant: Tenant, table: Table, options: ImportOptions
) -> Plan[ImportReport]:
    report, profiles = merge_table(kind, tx, tenant, table, options)
    return Plan(report, in_steps(profiles, IMPORTED))


def people_rows(
    kind: PersonKind, tx: Transaction, tenant: Tenant, selection: Selection
) -> Iterator[list[Cell]]:
    """Everyone with their latest enrolment; for a period, those enrolled in it, as they were."""
    codes, zone, (first, last) = facility_codes(tx, tenant.whole), tenant.zone, selection.days
    at_ms = tx.now_ms if selection == Selection() else zone.instant(last + ONE_DAY) - 1
    day, shown = zone.day(at_ms), columns.OF_KIND[kind]
    keys = sorted(key for key in keys_enrolled(tx, tenant, first, last) if key.startswith(kind))
    for part in chunks(keys, 1_000):
        for profile in load_profiles(tx, tenant, part).values():
            starts = max(
                starts
                for starts, ends in profile.enrolments.items()
                if starts <= last and (ends or date.max) >= first
            )
            row = as_row(profile, starts, max(starts, day), max(at_ms, zone.instant(starts)), codes)
            if tenant.reaches(row["facility_id"]):
                cells = (
                    cell_of(c, row[c.field]) if c.field == "cards" else row[c.field] for c in shown
                )
                yield [*cells, None]  # 取消, to be filled in


_FILES = {"children": (PersonKind.CHILD, word("児童")), "staff": (PersonKind.STAFF, word("職員"))}
IMPORTERS = {
    name: table_importer(
        title,
        Right.ROSTER_WRITE,
        partial(lambda kind, options: columns.in_file(kind, options.card_format), kind),
        partial(plan_people, kind),
    )
    for name, (kind, title) in _FILES.items()
}
EXPORTERS = {
    name: Exporter(
        title,
        Right.ROSTER_READ,
        [column.heading for column in columns.in_file(kind)],
        partial(people_rows, kind),
    )
    for name, (kind, title) in _FILES.items()
}
