"""`okaeri audit`."""

from typing import Annotated

from cyclopts import App, Parameter

from server.app.audit import service
from server.app.commands.base import Org, as_tenant, showing_progress
from server.audit.verify import accept_gap
from server.core.checks import filled

app = App(name="audit", help="監査ログ")


@app.command
def verify(
    *,
    chain_only: Annotated[bool, Parameter(help="出席と打刻の照らし合わせを省く")] = False,
    org: Org = None,
) -> None:
    """監査ログ・打刻・出席が改ざんされていないことを確かめる"""
    with showing_progress("確かめています"):
        found = as_tenant(org, lambda db, tenant: service.verify(db, tenant, chain_only=chain_only))
    stays = "" if found.stays is None else f"、出席 {found.stays:,}件"
    print(f"改ざんはありません: 監査ログ {found.entries:,}件、打刻 {found.events:,}件{stays}")
    print(f"末尾: {found.head}")


@app.command
def accept(*, reason: Annotated[str, Parameter(help="欠落の理由")], org: Org = None) -> None:
    """バックアップからの復元でできたログの欠落を、理由とともに記録する"""
    as_tenant(org, lambda db, tenant: db.write(accept_gap, tenant, filled(reason, "理由")))
    print("記録しました。欠落とその理由は、監査ログに残ります。")
