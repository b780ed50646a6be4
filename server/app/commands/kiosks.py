"""`okaeri kiosk`."""

import sys
from typing import Annotated

from cyclopts import App, Parameter

from common.japanese import fold
from common.roster import PersonKind, person_key
from server.app.commands.base import Org, as_tenant, show_table
from server.core.checks import not_found
from server.core.database import Database
from server.core.paging import EVERYTHING
from server.core.tenant import Tenant
from server.roster import pins
from server.roster.store import load_names
from server.sync import kiosks

app = App(name="kiosk", help="端末の追加・一覧・解除と、職員の暗証番号")


@app.command
def add(
    *,
    facility: Annotated[str, Parameter(help="施設コード")],
    name: Annotated[str, Parameter(help="見分けるための名前（玄関 など）")] = "",
    org: Org = None,
) -> None:
    """端末を追加し、1回だけ使えるペアリングコードを表示する"""
    added = as_tenant(org, lambda db, tenant: db.write(kiosks.add_kiosk, tenant, facility, name))
    how = (
        f"{added.expires:%H:%M} までに、端末の画面（または okaeri-kiosk pair）で入力してください。"
    )
    print(f"端末 {added.kiosk} を追加しました。{how}", file=sys.stderr)
    print(added.code)


@app.command(name="list")
def list_kiosks(*, org: Org = None) -> None:
    """端末とその状態を表示する"""
    page = as_tenant(org, lambda db, tenant: db.read(kiosks.list_kiosks, tenant, None, EVERYTHING))
    show_table(
        ("端末", "施設", "名前", "状態", "最後の通信", "未送信", "注意"),
        (
            (
                *(kiosk.id, kiosk.facility, kiosk.name, kiosks.STATES[kiosk.state]),
                kiosk.last_seen and f"{kiosk.last_seen:%Y-%m-%d %H:%M}",
                kiosk.pending,
                "、".join(kiosks.TROUBLES[trouble] for trouble in kiosk.troubles),
            )
            for kiosk in page.items
        ),
    )


@app.command
def revoke(
    kiosk: Annotated[int, Parameter(help="kiosk list の端末番号")], /, *, org: Org = None
) -> None:
    """端末を解除する（紛失・盗難・入れ替えのとき）"""
    as_tenant(org, lambda db, tenant: db.write(kiosks.revoke_kiosk, tenant, kiosk))
    print(f"端末 {kiosk} を解除しました。", file=sys.stderr)


@app.command
def pin(*, staff: Annotated[str, Parameter(help="職員番号")], org: Org = None) -> None:
    """端末で職員の画面を開くための暗証番号を発行し、表示する"""

    async def issue(database: Database, tenant: Tenant) -> pins.NewPin:
        key = person_key(PersonKind.STAFF, fold(staff))
        if not (found := await database.read(load_names, tenant, [key])):
            raise not_found("職員番号", staff)
        return await pins.issue_pin(database, tenant, found[key][0])

    issued = as_tenant(org, issue)
    print(f"{issued.name} さんの暗証番号です。今しか表示されません。", file=sys.stderr)
    print(issued.pin)
