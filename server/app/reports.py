"""What the commands tell a person at the terminal."""

import sys
from collections.abc import Iterable, Sequence
from contextlib import AbstractContextManager, nullcontext

from rich.console import Console
from rich.table import Table
from rich.text import Text

from server.billing.service import BillingReport
from server.files.kinds import ImportReport
from server.sync.kiosks import KioskStatus

_STATES = {
    "waiting": "ペアリング待ち",
    "expired": "コード期限切れ",
    "paired": "使用中",
    "revoked": "解除済み",
}


def working(what: str) -> AbstractContextManager[object]:
    return Console(stderr=True).status(what) if sys.stderr.isatty() else nullcontext()


def show_table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    table = Table(box=None, header_style="bold underline")
    for heading in headings:
        table.add_column(heading, overflow="fold")
    for row in rows:
        table.add_row(*(Text("" if cell is None else str(cell)) for cell in row))
    Console(width=None if sys.stdout.isatty() else 120).print(table)


def show_import(report: ImportReport, *, dry_run: bool) -> None:
    for notice in report.notices:
        print(notice, file=sys.stderr)
    counts = f"追加 {report.added:,}件、変更 {report.changed:,}件、変更なし {report.unchanged:,}件"
    print(f"確認のみ（書き込んでいません）: {counts}" if dry_run else counts)


def show_billing(report: BillingReport) -> None:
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


def show_kiosks(kiosks: Iterable[KioskStatus]) -> None:
    show_table(
        ("端末", "施設", "名前", "状態", "最後の通信", "未送信", "注意"),
        (
            (
                *(kiosk.id, kiosk.facility, kiosk.name, _STATES[kiosk.state]),
                kiosk.last_seen and f"{kiosk.last_seen:%Y-%m-%d %H:%M}",
                kiosk.pending,
                "SDカードの複製が動いています" if kiosk.cloned else "",
            )
            for kiosk in kiosks
        ),
    )
