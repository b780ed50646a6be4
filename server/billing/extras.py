"""One-off charges and refunds. They are facts of their own, so no rerun can lose them."""

from collections.abc import Iterator, Mapping, Sequence
from datetime import date
from functools import partial
from typing import Annotated, Any, Literal

from msgspec import Meta, Struct
from sqlalchemy import bindparam, func, select

from common.attendance.scope import Days
from common.calendar import Month
from common.errors import Refusal, quoted
from common.japanese import fold, searchable, tidy
from common.roster import PersonKind, kind_of
from common.words import say, word
from schema.bulk import ForEach, InsertMany
from schema.server.billing import EXTRA
from schema.server.roster import PERSON
from server.attendance.service import read_stays
from server.audit.chain import note
from server.billing.settings import Settings, load_settings, refuse_before_start
from server.bulk.service import Plan, carry_out, chunks
from server.core.checks import Name, Reason, filled, not_found, plausible
from server.core.database import Database
from server.core.facilities import places_of
from server.core.paging import Page, Window
from server.core.past import PastChanged
from server.core.rights import Right
from server.core.tenant import Tenant
from server.core.transaction import Transaction
from server.files import values
from server.files.kinds import ImportOptions, ImportReport, table_importer
from server.files.reader import Column, Table
from server.roster.lookup import Numbers
from server.roster.store import keys_enrolled, load_names

MOST_YEN = 1_000_000
YEN = values.signed_yen(MOST_YEN)
Codes = Annotated[list[Name], Meta(max_length=2_000)]


class NewExtra(Struct, forbid_unknown_fields=True):
    """For the children named, and all who are enrolled at the facilities named.

    With `attended`, only those of them who came that day; or anyone who did, if none are named.
    """

    month: Name
    item: Name
    yen: Annotated[int, Meta(ge=-MOST_YEN, le=MOST_YEN, description="For each child")]
    reason: Reason
    tax_percent: Literal[0, 8, 10] = 0
    children: Codes = []
    facilities: Codes = []
    attended: date | None = None


class Extra(Struct):
    """An item of a month, over all the children who have it."""

    month: str
    item: str
    children: int
    total_yen: int
    first_child: str
    reason: str


_Key = tuple[str, str, str]  # month, person, item
_Value = tuple[int, int, str]  # yen, tax, reason


class SaveExtras(Struct):
    changes: list[tuple[_Key, _Value | None, _Value | None]]  # before and after


def _stored(tx: Transaction, tenant: Tenant, months: Sequence[str]) -> dict[_Key, _Value]:
    query = select(EXTRA).filter_by(organisation_id=tenant.id).where(EXTRA.c.month.in_(months))
    return {(*row[1:4],): (*row[4:],) for row in tx.connection.execute(query)}


def _plan(
    stored: Mapping[_Key, _Value], wanted: Mapping[_Key, _Value | None], report: ImportReport
) -> Plan[ImportReport]:
    changes = []
    for key, after in sorted(wanted.items()):
        before = stored.get(key)
        report.count(new=bool(after) and not before, changed=before != after)
        if before != after:
            changes.append((key, before, after))
    return Plan(report, map(SaveExtras, chunks(changes, 300)))


async def add_extra(
    database: Database, tenant: Tenant, new: NewExtra, *, dry_run: bool = False
) -> ImportReport:
    return await carry_out(database, tenant, partial(_plan_adding, new), dry_run=dry_run)


def _plan_adding(new: NewExtra, tx: Transaction, tenant: Tenant) -> Plan[ImportReport]:
    _refuse_month(tx, tenant, load_settings(tx, tenant), month := Month.parse(new.month))
    if not new.yen:
        raise Refusal("bad_request", say("金額を入力してください。返金は、マイナスの金額です"))
    item = filled(new.item, word("項目"))
    value = (new.yen, new.tax_percent, filled(new.reason, word("理由")))
    wanted = {(str(month), key, item): value for key in _chosen(tx, tenant, month, new)}
    stored = _stored(tx, tenant, [str(month)])
    if any(stored.get(key, value) != value for key in wanted):
        message = say(
            "{item}は、この月にすでにあります。別の名前にするか、先にそれを削除してください",
            item=quoted(item),
        )
        raise Refusal("already_exists", message)
    return _plan(stored, wanted, ImportReport())


def _refuse_month(tx: Transaction, tenant: Tenant, settings: Settings, month: Month) -> None:
    refuse_before_start(settings, month)
    if month.shifted(-24).first > tenant.zone.day(tx.now_ms):
        raise Refusal(
            "bad_month", say("{starts} は2年より先です。年を確かめてください", starts=month)
        )


def _chosen(tx: Transaction, tenant: Tenant, month: Month, new: NewExtra) -> set[str]:
    keys = set(_numbered(tx, tenant, new.children))
    day = new.attended and plausible(new.attended)
    if clubs := [place.id for place in places_of(tx, tenant, new.facilities)]:
        days = (day, day) if day else (month.first, month.last)
        enrolled = keys_enrolled(tx, tenant.at(*clubs), *days)
        keys.update(key for key in enrolled if kind_of(key) is PersonKind.CHILD)
    if day:
        came = {stay.person for _, stay in read_stays(tx, tenant, PersonKind.CHILD, Days(day, day))}
        keys = keys & came if new.children or clubs else came
    if not keys:
        raise Refusal(
            "bad_request", say("対象の児童がいません。児童番号、施設、出席した日を確かめてください")
        )
    return keys


def _numbered(tx: Transaction, tenant: Tenant, numbers: Sequence[str]) -> Iterator[str]:
    known = Numbers(tx, tenant, PersonKind.CHILD, map(fold, numbers))
    for number in numbers:
        try:
            yield child_key(known, fold(number))
        except ValueError as error:
            raise Refusal("not_found", str(error)) from None


def child_key(known: Numbers, number: str, name: str | None = None) -> str:
    if (child := known.find(number)) is None:
        raise ValueError(not_found(word("児童番号"), number).message)
    if name and searchable(name) != searchable(child.details["name"]):
        own = child.details["name"]
        raise ValueError(
            say("児童番号{number}の氏名は{name}です", number=quoted(number), name=quoted(own))
        )
    return child.key


async def remove_extra(
    database: Database, tenant: Tenant, month: Month, item: str, children: Sequence[str]
) -> ImportReport:
    """From these children, or from all. What was invoiced comes back as an adjustment."""

    def plan(tx: Transaction, tenant: Tenant) -> Plan[ImportReport]:
        stored, only = _stored(tx, tenant, [str(month)]), set(_numbered(tx, tenant, children))
        going = [key for key in stored if key[2] == tidy(item) and (not only or key[1] in only)]
        if not going:
            raise not_found(word("項目"), item)
        return _plan(stored, dict.fromkeys(going), ImportReport())

    return await carry_out(database, tenant, plan)


_KEY = ("organisation_id", "month", "person", "item")
_DELETE = ForEach(EXTRA.delete().filter_by(**{name: bindparam(name) for name in _KEY}), *_KEY)
_INSERT = InsertMany(EXTRA)


def save_extras(tx: Transaction, tenant: Tenant, step: SaveExtras) -> None:
    _DELETE(tx.connection, [(tenant.id, *key) for key, before, _ in step.changes if before])
    _INSERT(tx.connection, [(tenant.id, *key, *new) for key, _, new in step.changes if new])
    names = load_names(tx, tenant, [person for (_, person, _), *_ in step.changes])
    for (month, person, item), *states in step.changes:
        public_id, number, name = names[person]
        before, after = (each and {"yen": each[0], "tax_percent": each[1]} for each in states)
        about, reason = f"{number} {name} {month} {item}", next(filter(None, states[::-1]))[2]
        note(
            tx,
            tenant,
            "extra.changed",
            public_id,
            about=about,
            reason=reason,
            before=before,
            after=after,
        )
    months = [Month.parse(month) for (month, *_), *_ in step.changes]
    tx.publish(tenant, PastChanged(min(months).first, max(months).last, names))


def list_extras(tx: Transaction, tenant: Tenant, month: Month, window: Window) -> Page[Extra]:
    alike, child = EXTRA.c["month", "item"], PERSON.c.number + " " + PERSON.c.name
    query = select(*alike, func.count(), func.sum(EXTRA.c.yen))
    query = query.add_columns(func.min(child), func.min(EXTRA.c.reason))
    query = query.join_from(EXTRA, PERSON).where(
        EXTRA.c.organisation_id == tenant.id, EXTRA.c.month == str(month)
    )
    rows, total = window.rows(tx, query.group_by(*alike).order_by(*alike))
    return window.page([Extra(*row) for row in rows], total)


# A spreadsheet keeps 8% as 0.08.
_TAX = values.choice({"非課税": 0, "0": 0, "8": 8, "10": 10, "0.08": 8, "0.1": 10})
CHILD_NAME = Column(word("氏名"), "name", values.text(), "見本 花子")
COLUMNS = (
    Column(word("児童番号"), "number", values.label, "0001", required=True),
    CHILD_NAME,
    Column(word("利用月"), "month", values.month, "2026-06", required=True),
    Column(word("項目"), "item", values.text(), "遠足代", required=True),
    Column(word("金額"), "yen", YEN, "1200", required=True),
    Column(word("理由"), "reason", values.text(200), "6月13日の遠足"),
    Column(word("消費税率"), "tax", lambda cell: _TAX(values.label(cell).removesuffix("%"))),
)


def _plan_file(
    tx: Transaction, tenant: Tenant, table: Table, options: ImportOptions
) -> Plan[ImportReport]:
    """An amount of 0 takes the item off."""
    options.refuse_start()
    options.refuse_facility()
    known = Numbers(tx, tenant, PersonKind.CHILD, (row["number"] for _, row in table.records))
    stored = _stored(tx, tenant, list({str(row["month"]) for _, row in table.records}))
    settings, lines = load_settings(tx, tenant), dict[_Key, int]()
    wanted: dict[_Key, Any] = {}
    for line, row in table.take_records():
        try:
            _refuse_month(tx, tenant, settings, row["month"])
            key = (str(row["month"]), child_key(known, row["number"], row.get("name")), row["item"])
        except Refusal as refusal:
            table.fault(line, "month", refusal.message)
        except ValueError as error:
            table.fault(line, "number", str(error))
        else:
            if (first := lines.setdefault(key, line)) != line:
                table.fault(line, "item", say("{line}行目と同じ児童・月・項目です", line=first))
            _, tax, reason = stored.get(key, (0, 0, ""))
            value = (row["yen"], row.get("tax", tax) or 0, row.get("reason", reason) or row["item"])
            wanted[key] = value if row["yen"] else None
    table.refuse_faults()
    return _plan(stored, wanted, ImportReport(notices=table.notices))


IMPORTER = table_importer(word("臨時の請求・返金"), Right.BILLING, lambda _: COLUMNS, _plan_file)
