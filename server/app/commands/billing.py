"""`okaeri billing`."""

import sys
from typing import Annotated

from cyclopts import App, Parameter

from common.calendar import Month
from server.app.commands.base import Org, as_tenant, showing_progress
from server.billing.service import run_billing

app = App(name="billing", help="請求")


@app.command
def run(
    *, month: Annotated[str, Parameter(help="利用月（2026-06 の形）")], org: Org = None
) -> None:
    """その月の請求の下書きを作る。何度やり直してもよい"""
    parsed = Month.parse(month)
    with showing_progress("計算しています"):
        report = as_tenant(org, lambda db, tenant: run_billing(db, tenant, parsed))
    for remark in report.to_review:
        print(f"要確認 {remark.child} {remark.name}: {remark.message}", file=sys.stderr)
    for remark in report.held:
        print(f"保留 {remark.child} {remark.name}: {remark.message}", file=sys.stderr)
    if report.held:
        print(
            "この児童の世帯は、請求を作っていません。名簿を直すときは、"
            f"okaeri import children FILE --from {report.month}-01 のように日付を付けてください。",
            file=sys.stderr,
        )
    held = f"、保留の児童 {len(report.held):,}人" if report.held else ""
    print(f"{report.month} の下書き: {report.invoices:,}世帯、合計 {report.total_yen:,}円{held}")
