"""`okaeri billing`: fee schedules."""

import sys
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from server.app.commands.base import Facility, Org, as_tenant, show_table, showing_progress
from server.app.commands.billing import app
from server.core.paging import EVERYTHING
from server.fees import plans
from server.fees import preview as service
from server.files.cells import MAX_BYTES, refuse_large
from server.files.writer import Format, write_table

_HEADINGS = ("世帯番号", "児童", "今の料金表", "この料金表", "差", "内容")


@app.command
def schedules(
    number: Annotated[int | None, Parameter(help="この番号の料金表の本文を出す")] = None,
    /,
    *,
    remove: Annotated[int | None, Parameter(help="この番号の料金表を削除する")] = None,
    org: Org = None,
) -> None:
    """料金表の一覧"""
    if remove is not None:
        as_tenant(org, lambda db, tenant: db.write(plans.remove_schedule, tenant, remove))
    if number is not None:
        found = as_tenant(org, lambda db, tenant: db.read(plans.schedule_numbered, tenant, number))
        print(found.toml, end="")
        return
    page = as_tenant(org, lambda db, tenant: db.read(plans.list_schedules, tenant, EVERYTHING))
    rows = ((each.id, each.starts, each.facility or "共通", each.name) for each in page.items)
    show_table(("番号", "開始日", "施設", "名前"), rows)


@app.command
def preview(
    file: Annotated[Path, Parameter(help="料金表（TOML）")],
    /,
    *,
    month: Annotated[str | None, Parameter(help="試算する月（既定は先月）")] = None,
    facility: Facility = None,
    org: Org = None,
) -> None:
    """新しい料金表で過去の月を試算し、世帯ごとの差を CSV で出す。何も書き込まない"""
    with file.open("rb") as opened:
        data = opened.read(MAX_BYTES + 1)
    refuse_large(len(data))
    proposal = service.Proposal(plans.schedule_text(data), facility, month)
    with showing_progress("計算しています"):
        result = as_tenant(org, lambda db, t: db.study(service.preview, t, proposal, EVERYTHING))
    write_table(sys.stdout.buffer, Format.CSV, _HEADINGS, map(_row, result.families.items))
    sys.stdout.flush()
    counts = f"上がる {result.more:,}、下がる {result.less:,}、変わらない {result.same:,}"
    counts += f"、新たに計算できる {result.newly_priced:,}、保留 {result.held:,}"
    totals = f"{result.before_yen:,}円 → {result.after_yen:,}円"
    print(
        f"{result.month} の試算（世帯数）: {counts}。比べられる世帯の合計 {totals}", file=sys.stderr
    )


def _row(family: service.Family) -> list[str | int | None]:
    changes = [f"{c.child} {c.item} {c.before_yen:,}円 → {c.after_yen:,}円" for c in family.changes]
    compared = None not in (family.before_yen, family.after_yen)
    return [
        family.household,
        "、".join(family.children),
        family.before_yen,
        family.after_yen,
        family.difference if compared else None,
        "、".join([f"保留 {why}" for why in family.held] + changes),
    ]
