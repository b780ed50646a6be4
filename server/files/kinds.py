"""What a subject provides to have a kind of file imported or exported."""

import io
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from datetime import date

from common.attendance.scope import ALL_DAYS, Days
from common.calendar import ONE_DAY, Month, first_day_of
from common.cards import CardFormat
from common.errors import Refusal, quoted
from common.words import say
from server.bulk.service import Plan
from server.core.rights import Right
from server.core.tenant import Tenant
from server.core.transaction import Transaction
from server.files import values
from server.files.pdf import Papers, Sheet
from server.files.reader import Column, Table, read_table
from server.files.writer import Cell, Format, write_table


@dataclass(frozen=True)
class ImportOptions:
    starts: date | None = None
    facility: str | None = None
    card_format: CardFormat = CardFormat.HEX

    @classmethod
    def parse(
        cls, starts: str | None, facility: str | None, card_format: CardFormat = CardFormat.HEX
    ) -> "ImportOptions":
        try:
            return cls(values.day(starts) if starts else None, facility or None, card_format)
        except ValueError as error:
            raise Refusal("bad_option", say("適用開始日（from）: {cause}", cause=error)) from None

    def refuse_start(self) -> None:
        if self.starts:
            raise Refusal("bad_option", say("この種類の取り込みでは、適用開始日を指定できません"))

    def refuse_facility(self) -> None:
        if self.facility:
            raise Refusal("bad_option", say("この種類の取り込みでは、施設を指定できません"))


@dataclass
class ImportReport:
    added: int = 0
    changed: int = 0
    unchanged: int = 0
    notices: list[str] = field(default_factory=list)

    def count(self, *, new: bool, changed: bool) -> None:
        if new:
            self.added += 1
        elif changed:
            self.changed += 1
        else:
            self.unchanged += 1


@dataclass(frozen=True)
class Importer:
    """`plan` only reads. All that can refuse a file happens there, so it is the dry run too."""

    title: str
    right: Right  # needed beside the right to import
    plan: Callable[[Transaction, Tenant, bytes, ImportOptions], Plan[ImportReport]]
    template: Callable[[str | None], bytes]
    ending: str = "csv"  # of the template's file


def table_importer(
    title: str,
    right: Right,
    columns: Callable[[ImportOptions], Sequence[Column]],
    plan: Callable[[Transaction, Tenant, Table, ImportOptions], Plan[ImportReport]],
) -> Importer:
    def template(name: str | None) -> bytes:
        if name is not None:
            raise Refusal(
                "not_found", say("この種類のひな形に名前{name}は要りません", name=quoted(name))
            )
        out, shown = io.BytesIO(), columns(ImportOptions())
        write_table(out, Format.CSV, [c.heading for c in shown], [[c.example for c in shown]])
        return out.getvalue()

    def plan_file(
        tx: Transaction, tenant: Tenant, data: bytes, options: ImportOptions
    ) -> Plan[ImportReport]:
        return plan(tx, tenant, read_table(data, columns(options)), options)

    return Importer(title, right, plan_file, template)


@dataclass(frozen=True)
class Selection:
    """Which days an export covers. Which facilities is a matter of the tenant's reach."""

    month: Month | None = None
    year: int | None = None  # a school year

    @classmethod
    def parse(cls, month: str | None, year: int | None) -> "Selection":
        if month and year:
            raise Refusal("bad_option", say("月と年度は、どちらか一方だけ指定してください"))
        if year is not None and not 2000 <= year < 2099:
            raise Refusal("bad_option", say("年度は 2026 の形で指定してください"))
        return cls(Month.parse(month) if month else None, year)

    @property
    def days(self) -> Days:
        if self.year:
            return Days(first_day_of(self.year), first_day_of(self.year + 1) - ONE_DAY)
        return Days(self.month.first, self.month.last) if self.month else ALL_DAYS

    def one_month(self) -> Month:
        if self.month is None:
            raise Refusal("bad_option", say("この帳票には、月（month）の指定が必要です"))
        return self.month

    def __str__(self) -> str:
        return f"{self.year}年度" if self.year else str(self.month or "")


@dataclass(frozen=True)
class Exporter:
    title: str
    right: Right  # needed beside the right to export
    headings: Sequence[str]
    rows: Callable[[Transaction, Tenant, Selection], Iterable[Sequence[Cell]]]
    # A form's own layout. Without one, the PDF is the rows in one table.
    sheets: Callable[[Transaction, Tenant, Selection], Iterable[Sheet]] | None = None
    # A month's rows as documents to hand over, which is what its PDF and its zip then hold.
    papers: Callable[[Transaction, Tenant, Month], Papers] | None = None
