"""What an invoice and a receipt say to the family. templates/letter.typ only lays it out."""

import re
from collections.abc import Iterator, Sequence
from datetime import date
from itertools import groupby
from pathlib import Path
from typing import Any, NamedTuple

from msgspec import field

from common.calendar import Month
from common.japanese import tidy
from server.billing.detail import InvoiceLine, subtotals, taxes
from server.billing.ledger import METHODS, Kind
from server.billing.payers import only_child
from server.billing.settings import Issuer
from server.fees.lines import CATEGORIES
from server.files.pdf import Paper

_REDUCED_PERCENT = 8
_CELLS_ABOVE_THE_LINES = 35
_SCHEDULE = re.compile(r"。(料金表「[^「」]*」[\d-]+〜)")
_KEPT = "{}はお預かりし、次回以降のご請求に充てるか、返金いたします。"
Pair = tuple[str, str]


class Row(NamedTuple):
    item: str
    mark: str  # that it is not for the invoice's own month, or corrects an earlier invoice
    explanation: str
    tax: str
    amount: str


class Group(NamedTuple):
    heading: str
    amount: str
    rows: list[Row]


class Letter(Paper):
    template = Path(__file__).with_name("templates") / "letter.typ"

    title: str
    name: str
    about: str
    issuer: list[str]
    references: list[Pair]
    lead: str
    amounts: list[Pair]  # the last is the one that matters
    stamp: str = ""
    notes: list[str] = field(default_factory=list)
    facts: list[Pair] = field(default_factory=list)
    groups: list[Group] = field(default_factory=list)
    sums: list[Pair] = field(default_factory=list)
    taxes: list[tuple[str, str, str]] = field(default_factory=list)
    footnotes: list[str] = field(default_factory=list)

    def cells(self) -> int:
        return _CELLS_ABOVE_THE_LINES + sum(2 + 4 * len(group.rows) for group in self.groups)


def _yen(amount: int) -> str:
    return f"{amount:,}円".replace("-", "\N{MINUS SIGN}")


def _day(day: date) -> str:
    return f"{day.year}年{day.month}月{day.day}日"


def _month(month: str) -> str:
    first = Month.parse(month).first
    return f"{first.year}年{first.month}月分"


def _heading(title: str, row: Any, number: int | None, issuer: Issuer) -> dict[str, Any]:
    registration = issuer.registration and f"登録番号 {issuer.registration}"
    return {
        "whose": row.household,
        "filename": f"{row.household}_{title}_{number or '下書き'}",
        "title": title,
        "name": row.name,
        "about": "" if only_child(row.household) else f"世帯番号 {row.household}",
        "issuer": [each for each in (issuer.name, issuer.address, registration) if each],
    }


def invoice_letter(invoice: Any, lines: Sequence[InvoiceLine], issuer: Issuer) -> Letter:
    """As it was issued: later payments do not show, and only a cancellation changes it."""
    month, total = _month(invoice.month), invoice.total_yen
    title, lead = "請求書", f"{month}の利用料を、下記のとおりご請求いたします。"
    if invoice.kind == "cancellation":
        cancelled = f"請求番号 {invoice.other_number}（{month}、{_day(invoice.other_day)}発行）"
        title, lead = "請求取消書", f"{cancelled}を、下記のとおり取り消します。"
    elif invoice.kind == "opening":
        title, lead = "繰越残高のお知らせ", "以前からの残高を、下記のとおり引き継ぎました。"
    elif total is not None and total < 0:
        lead = f"{month}の利用料は、差し引きの結果、下記のとおりお戻しとなります。"
    letter = Letter(
        **_heading(title, invoice, invoice.number, issuer),
        references=[],
        lead=lead,
        amounts=[],
    )
    if invoice.number:
        letter.references = [("請求番号", str(invoice.number)), ("発行日", _day(invoice.issued_on))]
    _state_amounts(letter, invoice, issuer)
    if lines:
        # Where all lines cite the same schedule, it is named once.
        cited = {each for line in lines for each in _SCHEDULE.findall(line.explanation)}
        common = cited.pop() if len(cited) == 1 else ""
        letter.groups = list(_groups(lines, invoice.month, common))
        letter.sums = [(CATEGORIES[c], _yen(yen)) for c, yen in subtotals(lines).items() if yen]
        letter.sums.append(("合計", _yen(sum(line.yen for line in lines))))
        _state_taxes(letter, lines, issuer)
        letter.footnotes += [common] * bool(common)
    return letter


def _state_amounts(letter: Letter, invoice: Any, issuer: Issuer) -> None:
    total, carried = invoice.total_yen, invoice.carried_yen
    label = {"invoice": "今回請求額", "cancellation": "取消額", "opening": "繰越額"}[invoice.kind]
    own = (label, "未確定" if total is None else _yen(total))
    if invoice.kind != "invoice" and invoice.remarks:
        letter.facts = [("取消の理由" if invoice.cancels else "内容", tidy(invoice.remarks))]
    if not invoice.number:
        letter.stamp, letter.amounts = "下書き", [own]
        letter.lead = f"{_month(invoice.month)}の下書きです。まだ発行していません。"
        letter.notes = ["請求番号、お支払期限、前回までの残高は、発行のときに載ります。"]
    elif invoice.cancelled:
        letter.stamp, letter.amounts = "取消済み", [("取り消した額", own[1])]
        letter.lead = (
            f"{_month(invoice.month)}のこの書類は、{_day(invoice.other_day)}に取り消しました"
            f"（請求取消書 {invoice.other_number}）。"
        )
        letter.notes = ["この書類によるお支払いは、必要ありません。"]
    elif invoice.cancels:
        letter.amounts = [own]
        letter.facts.append(("取消後の残高", _balance(carried + total)))
        letter.notes = [_KEPT.format(_yen(-carried - total))] * (carried + total < 0)
    else:
        due = carried + total
        to_pay = ("お支払いいただく額", _yen(max(0, due)))
        letter.amounts = [own, ("前回までの残高", _yen(carried)), to_pay]
        if carried:
            what = "未払い" if carried > 0 else "お預かり"
            letter.notes.append(f"前回までの残高は、発行日の時点での{what}の額です。")
        if carried > 0 and due > 0:
            letter.notes.append("行き違いでお支払い済みの場合は、その分を除いてお支払いください。")
        if due < 0:
            letter.notes.append(_KEPT.format(_yen(-due)))
        if due <= 0:
            letter.notes.append("今回のお支払いは、必要ありません。")
            return
        if invoice.kind == "invoice":  # a brought-in debt fell due before it was brought in
            letter.facts.append(("お支払期限", _day(invoice.due_on)))
        if issuer.note:
            letter.facts.append(("お支払い方法", issuer.note))


def _balance(yen: int) -> str:
    return f"{_yen(abs(yen))}{'（未払い）' * (yen > 0)}{'（お預かり）' * (yen < 0)}"


def _groups(lines: Sequence[InvoiceLine], month: str, schedule: str) -> Iterator[Group]:
    """For each child: the month's own lines, then those billed ahead, then the adjustments."""

    def row(line: InvoiceLine) -> Row:
        mark = "精算" if line.adjusts else "前払い" if line.month > month else ""
        item = line.item + " ※" * (line.tax_percent == _REDUCED_PERCENT)
        tax = f"{line.tax_percent}%" if line.tax_percent else "非課税"
        mark = mark and f"{_month(line.month)}の{mark}"
        why = line.explanation.replace(f"。{schedule}", "") if schedule else line.explanation
        return Row(item, mark, why, tax, _yen(line.yen))

    for _, same in groupby(lines, lambda line: line.child):
        own = sorted(same, key=lambda line: (line.adjusts, line.month))
        amount = _yen(sum(line.yen for line in own))
        yield Group(f"{own[0].name} さん", amount, [row(line) for line in own])


def _state_taxes(letter: Letter, lines: Sequence[InvoiceLine], issuer: Issuer) -> None:
    """What a 適格請求書 needs: each rate's total and its tax, and a mark on the reduced rate."""
    if not (issuer.registration or any(line.tax_percent for line in lines)):
        return
    letter.taxes = [
        (f"{tax.percent}%対象", _yen(tax.yen), _yen(tax.tax_yen))
        if tax.percent
        else ("非課税", _yen(tax.yen), "")
        for tax in reversed(taxes(lines))
    ]
    reduced = any(line.tax_percent == _REDUCED_PERCENT for line in lines)
    letter.footnotes.append("金額は税込です。" + "※は軽減税率（8%）の対象です。" * reduced)


def receipt_letter(entry: Any, issuer: Issuer) -> Letter:
    """Of a payment or a refund. Its memo is the office's."""
    amount, paid = _yen(abs(entry.yen)), entry.kind == Kind.PAYMENT
    title, act = ("領収書", "領収") if paid else ("返金明細書", "返金")
    purpose = "利用料として" if paid else "お預かりしていた利用料の返金として"
    facts = [("お支払い方法" if paid else "返金の方法", METHODS[entry.method])]
    if entry.invoice:
        more = "ほか" * (abs(entry.yen) > entry.invoice_yen)
        purpose = f"{_month(entry.month)}の利用料{more}として"
        facts.append(("請求番号", str(entry.invoice)))
    return Letter(
        **_heading(title, entry, entry.id, issuer),
        references=[(f"{act}番号", str(entry.id)), (f"{act}日", _day(entry.day))],
        lead=f"下記の金額を、確かに{act}いたしました。",
        amounts=[(f"{act}金額", amount)],
        facts=[("但し", purpose), *facts],
        notes=["税率ごとの金額と消費税額は、請求書に記載しています。"]
        * bool(paid and issuer.registration),
    )
