"""The direct debit commands of `okaeri billing`."""

import sys
from pathlib import Path
from typing import Annotated, TypeVar

import msgspec
from cyclopts import Parameter

from common.errors import Refusal, quoted
from server.app.commands.base import Org, as_tenant, show_table, showing_progress
from server.app.commands.billing import app
from server.app.commands.files import replacing
from server.core.checks import Reason
from server.core.database import Database
from server.core.paging import EVERYTHING
from server.core.tenant import Tenant
from server.debits import accounts, collectors, making, requests, results, views
from server.files import values

T = TypeVar("T")
Number = Annotated[int, Parameter(help="依頼の番号（okaeri billing debits で分かります）")]
Output = Annotated[Path, Parameter(help="書き出すファイル")]
Bank = Annotated[str, Parameter(help="銀行コード（4桁）")]


def _checked(given: object, shape: type[T], what: str) -> T:
    try:
        return msgspec.convert(given, shape)
    except msgspec.ValidationError:
        raise Refusal("bad_option", what) from None


def _warn(*lines: object) -> None:
    for line in lines:
        print(line, file=sys.stderr)


def _show_collectors(shown: list[collectors.CollectorShown]) -> None:
    _warn(*(each.warning for each in shown if each.warning))
    show_table(
        ("銀行コード", "収納口座", "委託者コード", "委託者名", "ほかの銀行の口座"),
        [(c.bank, c.account, c.code, c.name, "扱う" if c.main else "") for c in shown],
    )


@app.command
def collector(
    *,
    code: Annotated[str, Parameter(help="委託者コード")],
    name: Annotated[str, Parameter(help="委託者名（カナ）")],
    bank: Bank,
    branch: Annotated[str, Parameter(help="支店コード（ゆうちょ銀行は記号）")],
    account: Annotated[str, Parameter(help="口座番号（ゆうちょ銀行は番号）")],
    kind: Annotated[str, Parameter(help="普通・当座・その他")] = "普通",
    main: Annotated[bool, Parameter(help="ほかの銀行の口座も、この銀行で扱う")] = False,
    no_line_ends: Annotated[bool, Parameter(help="ファイルに改行を入れない")] = False,
    org: Org = None,
) -> None:
    """口座振替の収納口座を登録する。銀行ごとに1つで、同じ銀行なら置き換える"""
    new = collectors.NewCollector(code, name, bank, branch, account, kind, not no_line_ends, main)
    _show_collectors(as_tenant(org, lambda db, t: db.write(collectors.save_collector, t, new)))


@app.command(name="collectors")
def list_collectors(
    *, remove: Annotated[str | None, Parameter(help="削除する銀行のコード")] = None, org: Org = None
) -> None:
    """収納口座の一覧"""
    if remove:
        as_tenant(org, lambda db, tenant: db.write(collectors.remove_collector, tenant, remove))
    _show_collectors(as_tenant(org, lambda db, tenant: db.read(collectors.list_collectors, tenant)))


@app.command
def remove_account(
    household: Annotated[str, Parameter(help="世帯番号")],
    /,
    *,
    since: Annotated[str | None, Parameter(help="あとの支払者なら、その支払開始月")] = None,
    org: Org = None,
) -> None:
    """世帯の振替口座を削除する"""
    as_tenant(org, lambda db, tenant: db.write(accounts.remove_account, tenant, household, since))
    print(f"世帯{quoted(household)}の振替口座を削除しました")


@app.command
def debit_file(
    *,
    month: Annotated[str, Parameter(help="利用月（2026-06 の形）。それより前の未収も入る")],
    date: Annotated[str, Parameter(help="引落日（銀行の営業日）")],
    output: Output,
    bank: Annotated[str | None, Parameter(help="収納銀行のコード（複数あるとき）")] = None,
    dry_run: Annotated[bool, Parameter(help="確かめるだけで、依頼もファイルも作らない")] = False,
    org: Org = None,
) -> None:
    """口座振替の依頼（全銀ファイル）を作る。同じ指定なら、同じファイルをもう一度書く"""
    try:
        new = making.NewDebitRequest(month, values.day(date), bank, dry_run)
    except ValueError as error:
        raise Refusal("bad_option", f"引落日（--date）: {error}") from None

    async def make(database: Database, tenant: Tenant) -> making.DebitRun:
        if dry_run:
            return await making.make_request(database, tenant, new)
        with replacing(output) as out:  # first, so that a wrong path leaves no request behind
            run = await making.make_request(database, tenant, new)
            out.write((await requests.request_file(database, tenant, run.request.id))[1])
        return run

    with showing_progress("作っています"):
        run = as_tenant(org, make)
    _warn(*(f"引き落としません {each}" for each in run.left_out), *run.notices)
    if run.repeated:
        _warn("この依頼は作ってあります。銀行へ2回送らないでください")
        _warn_of_changes(run.request.id, org)
    totals = f"{run.request.debits:,}件、合計 {run.request.yen:,}円"
    print(f"確認のみ（書き込んでいません）: {totals}" if dry_run else f"{run.request}: {totals}")


def _warn_of_changes(number: int, org: str | None) -> None:
    page, _ = as_tenant(
        org, lambda db, t: db.study(views.list_debits, t, number, "", True, EVERYTHING)
    )
    _warn(*(f"要確認 {d.household} {d.name}: {text}" for d in page.items for text in d.concerns))


@app.command
def debits(
    number: Annotated[int | None, Parameter(help="依頼の番号。付けると、その明細")] = None,
    /,
    *,
    output: Annotated[Path | None, Parameter(help="その依頼の全銀ファイルを書き出す")] = None,
    org: Org = None,
) -> None:
    """口座振替の依頼の一覧と明細"""
    if number is None and output:
        raise Refusal("bad_option", "--output には、依頼の番号が必要です")
    if number is None:
        made = as_tenant(org, lambda db, t: db.read(requests.list_requests, t, EVERYTHING)).items
        show_table(
            ("番号", "引落日", "収納銀行", "利用月", "状態", "件数", "金額", "振替不能"),
            [
                (
                    r.id,
                    r.day,
                    r.bank_name,
                    r.month,
                    requests.STATES[r.state],
                    r.debits,
                    r.yen,
                    r.failed,
                )
                for r in made
            ],
        )
    elif output:
        with replacing(output) as out:
            out.write(as_tenant(org, lambda db, t: requests.request_file(db, t, number))[1])
        _warn_of_changes(number, org)
    else:
        page, _ = as_tenant(
            org, lambda db, t: db.study(views.list_debits, t, number, "", False, EVERYTHING)
        )
        for each in page.items:  # a table of many thousand rows would take minutes to lay out
            what = (each.household, each.name, each.account, f"{each.yen:,}円")
            print(*what, each.reason or requests.STATES[each.state], *each.concerns, sep="\t")


@app.command
def debit_withdraw(
    number: Number, /, *, reason: Annotated[str, Parameter(help="理由")], org: Org = None
) -> None:
    """銀行へ送っていない依頼を取り下げる。銀行の引き落としは止まらない"""
    why = _checked(reason, Reason, "理由（--reason）は、200文字までの1行で書いてください")
    request = as_tenant(org, lambda db, tenant: requests.withdraw(db, tenant, number, why))
    print(f"{request}を取り下げました")


@app.command
def debit_result(
    number: Number,
    /,
    *,
    collected: Annotated[int, Parameter(help="銀行の報告にある、振替済みの合計（円）")],
    failed: Annotated[
        tuple[str, ...], Parameter(help="世帯番号=結果コード（H001=1 の形）。世帯ごとに付ける")
    ] = (),
    org: Org = None,
) -> None:
    """紙で届いた結果を記録する。ファイルなら okaeri import debit-result"""
    failures = {each.rpartition("=")[0]: each.rpartition("=")[2] for each in failed}
    typed = _checked(
        {"collected_yen": collected, "failures": failures},
        results.TypedResult,
        "--failed は、H001=1 のように、世帯番号と結果コード（1〜9）で指定してください",
    )
    with showing_progress("書き込んでいます"):
        report = as_tenant(org, lambda db, tenant: results.enter_result(db, tenant, number, typed))
    print(*report.notices, sep="\n")
