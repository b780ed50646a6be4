"""`okaeri billing`: payments and each household's ledger."""

from typing import Annotated

from cyclopts import Parameter

from common.calendar import Month
from common.errors import Refusal
from server.app.commands.base import Org, as_tenant, show_table
from server.app.commands.billing import MonthText, Number, Reason, app, as_request, parsed, yen
from server.billing import payers, payments
from server.billing.ledger import KINDS, METHODS, Method
from server.billing.statements import get_ledger
from server.core.checks import Why
from server.files import values


def _tell(posted: payments.Posted) -> None:
    left = (
        f"未収 {posted.balance_yen:,}円"
        if posted.balance_yen >= 0
        else f"前受 {-posted.balance_yen:,}円"
    )
    print(f"記録 {posted.entry}: 世帯 {posted.household} {posted.name}、{left}")


@app.command
def pay(
    *,
    yen: Annotated[str, Parameter(help="金額")],
    method: Method,
    household: Annotated[str | None, Parameter(help="世帯番号")] = None,
    invoice: Annotated[int | None, Parameter(help="請求番号")] = None,
    payer: Annotated[str | None, Parameter(help="支払者が複数のとき、その開始月か first")] = None,
    date: Annotated[str | None, Parameter(help="省くと今日")] = None,
    memo: str = "",
    refund: Annotated[bool, Parameter(help="預かっている分を返金する")] = False,
    org: Org = None,
) -> None:
    """入金か返金を記録する"""
    new = as_request(
        payments.NewPayment,
        method=method,
        household=household,
        invoice=invoice,
        payer=payer,
        yen=parsed(payments.YEN, yen),
        day=parsed(values.day, date),
        memo=memo,
    )
    record = payments.record_refund if refund else payments.record_payment
    _tell(as_tenant(org, lambda db, tenant: db.write(record, tenant, new)))


@app.command
def transfer(
    *,
    household: str,
    to: Annotated[str, Parameter(help="振り替える先の世帯番号")],
    yen: str,
    reason: Reason,
    payer: str | None = None,
    org: Org = None,
) -> None:
    """前受額を、別の世帯に振り替える"""
    given = {"household": household, "to": to, "reason": reason, "payer": payer}
    new = as_request(payments.NewTransfer, **given, yen=parsed(payments.YEN, yen))
    _tell(as_tenant(org, lambda db, tenant: db.write(payments.transfer_credit, tenant, new)))


@app.command
def write_off(*, invoice: Number, reason: Reason, org: Org = None) -> None:
    """請求の未収を、貸倒れにする"""
    why = as_request(Why, reason=reason).reason
    _tell(as_tenant(org, lambda db, tenant: db.write(payments.write_off, tenant, invoice, why)))


@app.command
def reverse(
    *, entry: Annotated[int, Parameter(help="台帳の記録番号")], reason: Reason, org: Org = None
) -> None:
    """間違えた入金・返金・貸倒れを取り消す"""
    why = as_request(Why, reason=reason).reason
    _tell(as_tenant(org, lambda db, tenant: db.write(payments.reverse_entry, tenant, entry, why)))


@app.command
def ledger(*, household: str, org: Org = None) -> None:
    """世帯の台帳を表示する"""
    for payer in as_tenant(org, lambda db, tenant: db.read(get_ledger, tenant, household)).payers:
        print(f"{payer.name}（{payer.payer}）残高 {payer.balance_yen:,}円")
        rows = (
            (
                e.id,
                e.day,
                KINDS[e.kind],
                e.method and METHODS[e.method],
                e.invoice,
                e.month,
                *amounts,
                e.memo,
            )
            for e in payer.lines
            for amounts in [(yen(e.yen), yen(e.balance_yen))]
        )
        show_table(("記録", "日付", "種類", "方法", "請求番号", "月", "金額", "残高", "メモ"), rows)


@app.command
def payer(
    *,
    household: str,
    month: MonthText,
    name: Annotated[str | None, Parameter(help="その月から支払う人")] = None,
    former_name: Annotated[str | None, Parameter(help="最初の支払者の氏名を直すとき")] = None,
    remove: Annotated[bool, Parameter(help="その月の変更を取り消す")] = False,
    org: Org = None,
) -> None:
    """ある月から、世帯の支払者を変える。それまでの請求は、前の支払者のまま"""
    if remove == bool(name):
        raise Refusal("bad_option", "--name か --remove の、どちらかを指定してください")
    if remove:
        going = (household, Month.parse(month))
        as_tenant(org, lambda db, tenant: db.write(payers.remove_payer, tenant, *going))
        return print("支払者の変更を取り消しました")
    new = as_request(
        payers.NewPayer, household=household, month=month, name=name, former_name=former_name
    )
    changed = as_tenant(org, lambda db, tenant: db.write(payers.change_payer, tenant, new))
    return print(f"世帯 {changed.household} の支払者を、{changed.since} から変更しました")
