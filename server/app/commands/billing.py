"""`okaeri billing`: the month's invoices."""

import sys
from collections.abc import Sequence
from datetime import date
from typing import Annotated, Any, TypeVar

import msgspec
from cyclopts import App, Parameter

from common.calendar import Month
from common.errors import Refusal
from server.app.commands.base import Org, as_tenant, show_table, showing_progress
from server.billing import extras, service, settings
from server.billing.detail import InvoiceDetail, get_invoice
from server.billing.drafting import Hold, RunReport
from server.billing.holds import NewOverride, is_about_a_kiosk
from server.billing.invoices import DOCUMENTS, STATUSES, InvoiceFilter, Look, list_invoices
from server.billing.issuing import cancel_invoice
from server.billing.payers import household_named
from server.core.checks import Why
from server.core.database import Database
from server.core.paging import EVERYTHING
from server.core.tenant import Tenant
from server.core.transaction import Transaction
from server.files import values

T = TypeVar("T")
MonthText = Annotated[str, Parameter(help="月（2026-06 の形）")]
Reason = Annotated[str, Parameter(help="理由")]
Number = Annotated[int, Parameter(help="請求番号")]
Several = Annotated[list[str] | None, Parameter(consume_multiple=True)]

_KIOSK_ADVICE = "月が終わってから端末が同期すれば、下書きを作り直すと保留が解けます。"
_ROSTER_ADVICE = "名簿を直すときは、import children の --from に、その月の1日を付けます。"

app = App(name="billing", help="請求と入金")


def as_request(shape: type[T], **given: object) -> T:
    """Options as the request that the API would take, so that the same limits hold."""
    try:
        return msgspec.convert({n: v for n, v in given.items() if v is not None}, shape)
    except msgspec.ValidationError as error:
        raise Refusal("bad_option", f"指定が正しくありません（{error}）") from None


def parsed(parse: Any, text: str | None) -> Any:
    try:
        return parse(text) if text else None
    except ValueError as error:
        raise Refusal("bad_option", str(error)) from None


def yen(amount: int | None) -> str:
    return "" if amount is None else f"{amount:,}"


def _tell_of_holds(holds: Sequence[Hold]) -> str:
    for hold in holds:
        more = f" ほか{len(hold.households) - 1:,}世帯" * (len(hold.households) > 1)
        print(f"保留 世帯 {hold.households[0]}{more}: {hold.message}", file=sys.stderr)
    advice = {_KIOSK_ADVICE if is_about_a_kiosk(hold.message) else _ROSTER_ADVICE for hold in holds}
    if advice:
        print(*sorted(advice), "このまま請求するなら billing override です。", file=sys.stderr)
    held = {household for hold in holds for household in hold.households}
    return f"、保留 {len(held):,}世帯" if held else ""


def _tell_of_run(report: RunReport) -> None:
    for remark in report.to_review:
        print(f"要確認 {remark.child} {remark.name}: {remark.message}", file=sys.stderr)
    if report.unfinished:
        print(
            f"{'、'.join(report.unfinished)} は未発行です（捨てるなら billing discard）",
            file=sys.stderr,
        )
    more = f"（うち精算 {report.adjustments:,}件）" * bool(report.adjustments)
    more += _tell_of_holds(report.held)
    more += f"、発行済み {report.issued_before:,}世帯" * bool(report.issued_before)
    print(f"{report.month} の下書き: {report.invoices:,}世帯、合計 {report.total_yen:,}円{more}")


@app.command
def run(*, month: MonthText, org: Org = None) -> None:
    """その月の請求の下書きを作る。何度やり直してもよい"""
    chosen = Month.parse(month)
    with showing_progress("計算しています"):
        report = as_tenant(org, lambda db, tenant: service.run_billing(db, tenant, chosen))
    _tell_of_run(report)


@app.command
def discard(*, month: MonthText, org: Org = None) -> None:
    """試しに作った月の下書きを捨てる"""
    chosen = Month.parse(month)
    count = as_tenant(org, lambda db, tenant: service.discard_drafts(db, tenant, chosen))
    print(f"{chosen} の下書き {count:,}件を捨てました")


@app.command
def review(
    *,
    month: MonthText,
    look: Annotated[Look | None, Parameter(help="前月と違う・精算・要確認で絞る")] = None,
    org: Org = None,
) -> None:
    """その月の請求を、前月と並べる"""
    wanted = InvoiceFilter(Month.parse(month), look=look)
    page = as_tenant(org, lambda db, tenant: db.read(list_invoices, tenant, wanted, EVERYTHING))
    rows = (
        (i.number, i.household, i.name, STATUSES[i.status], *map(yen, amounts))
        for i in page.items
        for amounts in [(i.last_month_yen, i.total_yen, i.unpaid_yen if i.number else None)]
    )
    show_table(("請求番号", "世帯番号", "支払者", "状態", "前月", "請求額", "未収額"), rows)


@app.command
def show(*, month: MonthText, household: str, org: Org = None) -> None:
    """ある世帯の請求を、根拠とともに表示する"""

    def read(tx: Transaction, tenant: Tenant) -> list[InvoiceDetail]:
        wanted = InvoiceFilter(Month.parse(month), household=household_named(tx, tenant, household))
        if not (found := list_invoices(tx, tenant, wanted, EVERYTHING).items):
            raise Refusal("not_found", f"この世帯には、{wanted.month} の請求がありません")
        return [get_invoice(tx, tenant, each.id) for each in found]

    for detail in as_tenant(org, lambda db, tenant: db.read(read, tenant)):
        it = detail.invoice
        total = f" {it.total_yen:,}円" if it.total_yen is not None else ""
        print(f"{DOCUMENTS[it.kind]} {it.number or ''} {it.name}（{STATUSES[it.status]}）{total}")
        rows = ((e.name, e.month, e.item, yen(e.yen), e.explanation) for e in detail.lines)
        show_table(("児童", "利用月", "項目", "金額", "根拠"), rows)
        for change in detail.changes:
            amounts = f"{change.last_month_yen:,} → {change.yen:,}円"
            print(f"前月から: {change.name} {change.item} {amounts}")
        print(*it.held, *it.remarks, sep="\n")


@app.command
def override(
    *, month: MonthText, reason: Reason, household: Several = None, org: Org = None
) -> None:
    """保留の世帯を、理由を残して請求する。世帯を省くと、端末の同期だけを待つ全世帯"""
    new = as_request(NewOverride, month=month, reason=reason, households=household)
    with showing_progress("計算しています"):
        report = as_tenant(org, lambda db, tenant: service.override_holds(db, tenant, new))
    _tell_of_run(report)


@app.command
def issue(
    *,
    month: MonthText,
    due: Annotated[str | None, Parameter(help="支払期限")] = None,
    org: Org = None,
) -> None:
    """下書きに番号を付けて、確定する"""
    due_on: date | None = parsed(values.day, due)
    order = service.IssueOrder(month, due_on)
    with showing_progress("計算しています"):
        report = as_tenant(org, lambda db, tenant: service.issue_month(db, tenant, order))
    more = f"（請求番号 {report.first_number}〜{report.last_number}、支払期限 {report.due_on}）"
    more = more * bool(report.invoices) + _tell_of_holds(report.held)
    more += f"、発行済み {report.issued_before:,}世帯" * bool(report.issued_before)
    print(f"{report.month} の発行: {report.invoices:,}世帯、合計 {report.total_yen:,}円{more}")


@app.command
def cancel(*, invoice: Number, reason: Reason, org: Org = None) -> None:
    """発行した請求を、取消の書類で取り消す"""
    why = as_request(Why, reason=reason).reason

    async def work(database: Database, tenant: Tenant) -> InvoiceDetail:
        second = await database.write(cancel_invoice, tenant, invoice, why)
        return await database.read(get_invoice, tenant, second)

    second = as_tenant(org, work).invoice
    print(f"請求 {invoice} を取り消しました（取消の番号 {second.number}）")


@app.command
def extra(
    *,
    month: MonthText,
    item: Annotated[str, Parameter(help="項目の名前")],
    yen: Annotated[
        str | None, Parameter(help="1人あたり。返金はマイナス", allow_leading_hyphen=True)
    ] = None,
    reason: Annotated[str | None, Parameter(help="理由。請求書に載ります")] = None,
    child: Several = None,
    facility: Several = None,
    attended: Annotated[str | None, Parameter(help="この日に出席した児童だけ")] = None,
    tax_percent: int = 0,
    remove: Annotated[bool, Parameter(help="この項目を削除する")] = False,
    dry_run: bool = False,
    org: Org = None,
) -> None:
    """臨時の請求や返金を、児童・施設・出席した日で選んで、まとめて付ける"""
    if remove:
        if yen or facility or attended or dry_run:
            raise Refusal("bad_option", "--remove と使えるのは、--month、--item、--child です")
        going = (Month.parse(month), item, child or [])
        report = as_tenant(org, lambda db, tenant: extras.remove_extra(db, tenant, *going))
        return print(f"{report.changed:,}人から削除しました。下書きは billing run で作り直します")
    new = as_request(
        extras.NewExtra,
        month=month,
        item=item,
        reason=reason or item,
        tax_percent=tax_percent,
        yen=parsed(extras.YEN, yen) or 0,
        children=child,
        facilities=facility,
        attended=parsed(values.day, attended),
    )
    report = as_tenant(org, lambda db, tenant: extras.add_extra(db, tenant, new, dry_run=dry_run))
    done = (
        "付けます（まだ保存していません）"
        if dry_run
        else "付けました。下書きは billing run で作り直します"
    )
    already = f"（{report.unchanged:,}人には、すでにあります）" * bool(report.unchanged)
    return print(f"{report.added:,}人に、合計 {report.added * new.yen:,}円を{done}{already}")


@app.command(name="settings")
def change_settings(
    *,
    first_month: Annotated[str | None, Parameter(help="この月より前は請求しない")] = None,
    due_day: Annotated[int | None, Parameter(help="支払期限の日（31 は月末）")] = None,
    issuer: Annotated[str | None, Parameter(help="発行者の名称")] = None,
    address: Annotated[str | None, Parameter(help="住所・電話番号")] = None,
    registration: Annotated[str | None, Parameter(help="登録番号（T と13桁）")] = None,
    note: Annotated[str | None, Parameter(help="お支払いの案内")] = None,
    org: Org = None,
) -> None:
    """請求の設定を表示する。指定したものは変更する"""
    given = (first_month, due_day, issuer, address, registration, note)
    changes = {n: v for n, v in zip(settings.FIELDS, given, strict=True) if v is not None}

    async def work(database: Database, tenant: Tenant) -> settings.VersionedSettings:
        old = await database.read(settings.get_settings, tenant)
        new = as_request(settings.VersionedSettings, **msgspec.structs.asdict(old) | changes)
        return await database.write(settings.change_settings, tenant, new) if changes else old

    now = as_tenant(org, work)
    show_table(("設定", "値"), [(label, getattr(now, n)) for n, label in settings.FIELDS.items()])
