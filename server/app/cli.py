"""The `okaeri` command. Its help is in Japanese, like all that users read."""

import sys
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from importlib.metadata import version
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import IO, Annotated, TypeVar

import uvloop
from cyclopts import App, Parameter

from common.calendar import DEFAULT_ZONE, Month
from common.commands import run_command
from common.errors import Refusal
from server.accounts import service as accounts
from server.app import reports, wiring
from server.billing.service import run_billing
from server.core.database import Database
from server.core.secrets import ensure_key
from server.core.settings import Settings
from server.core.tenant import Tenant
from server.files.cells import MAX_BYTES
from server.files.kinds import ImportOptions
from server.files.writer import Format
from server.sync import kiosks

T = TypeVar("T")
Org = Annotated[str | None, Parameter(help="法人コード（法人が複数あるとき）")]
Facility = Annotated[str | None, Parameter(help="施設コード")]

app = App(
    name="okaeri",
    help="放課後児童クラブの入退室と請求。データの場所は OKAERI_DATA で指定します。",
    version=lambda: version("okaeri"),
    default_parameter=Parameter(negative=()),
    result_action="return_none",
)
app.command(kiosk_app := App(name="kiosk", help="端末の追加・一覧・解除"))
app.command(billing_app := App(name="billing", help="請求"))


def main() -> None:
    run_command(app, "OKAERI_")


def _with_database(work: Callable[[Database], Awaitable[T]], *, create: bool = False) -> T:
    async def run() -> T:
        async with wiring.connect(Settings(), create=create) as database:
            return await work(database)

    return uvloop.run(run())


def _as_tenant(org: str | None, work: Callable[[Database, Tenant], Awaitable[T]]) -> T:
    async def run(database: Database) -> T:
        return await work(database, await database.read(accounts.tenant_named, org))

    return _with_database(run)


@app.command
def demo(
    *,
    scripted: Annotated[bool, Parameter(help="画面を開かず、午後を再生して結果を表示する")] = False,
) -> None:
    """架空のクラブで、サーバーと端末を試す"""
    from server.app.demo.run import run_demo

    uvloop.run(run_demo(scripted=scripted or not (sys.stdin.isatty() and sys.stdout.isatty())))


@app.command
def init(
    *,
    org: Annotated[str, Parameter(help="法人コード（I・L・O・0・1 以外の英数字3文字）")],
    name: Annotated[str, Parameter(help="法人名")],
    timezone: Annotated[str, Parameter(help="施設のタイムゾーン")] = DEFAULT_ZONE,
) -> None:
    """データベース、鍵、最初の管理者を作る"""
    accounts.check_organisation(org, name, timezone)

    async def create(database: Database) -> accounts.FirstAdmin:
        ensure_key(Settings().key_file)
        return await database.write(accounts.create_organisation, org, name, timezone)

    admin = _with_database(create, create=True)
    print("管理者を作りました。次の3つは、今しか表示されません。", file=sys.stderr)
    print(f"ログインID: {admin.login}\nパスワード: {admin.password}\nAPIトークン: {admin.token}")


@app.command
def serve(*, host: str = "127.0.0.1", port: int = 8000) -> None:
    """サーバーを動かす"""
    from server.app import http

    _with_database(lambda database: http.serve(database, host, port))


@app.command(name="import")
def import_file(
    kind: Annotated[str, Parameter(help="、".join(wiring.IMPORTERS))],
    file: Annotated[Path, Parameter(help="CSV・TSV・xlsx（plan は TOML）")],
    /,
    *,
    dry_run: Annotated[bool, Parameter(help="確かめるだけで、書き込まない")] = False,
    starts: Annotated[
        str | None, Parameter(name="--from", help="変更の適用開始日（既定は今日）")
    ] = None,
    facility: Facility = None,
    org: Org = None,
) -> None:
    """ファイルを取り込む。誤りが1つでもあれば、何も書き込まない"""
    options = ImportOptions.parse(starts, facility)
    with file.open("rb") as opened:
        data = opened.read(MAX_BYTES + 1)
    with reports.working("取り込んでいます"):
        report = _as_tenant(
            org,
            lambda db, tenant: wiring.import_file(db, tenant, kind, data, options, dry_run=dry_run),
        )
    reports.show_import(report, dry_run=dry_run)


@app.command
def export(
    kind: Annotated[str, Parameter(help="、".join(wiring.EXPORTERS))],
    /,
    *,
    facility: Facility = None,
    month: Annotated[str | None, Parameter(help="2026-06 の形")] = None,
    output: Annotated[Path | None, Parameter(help="書き出すファイル（.csv か .xlsx）")] = None,
    org: Org = None,
) -> None:
    """表を書き出す（既定は標準出力に CSV）"""
    ending = output.suffix.lower()[1:] if output else Format.CSV
    if ending not in list(Format):
        raise Refusal("bad_option", "--output のファイル名は .csv か .xlsx で終えてください")
    with _replacing(output) as out:
        what = (kind, out, Format(ending), facility, month)
        _as_tenant(org, lambda db, tenant: db.read(wiring.export_file, tenant, *what))


@contextmanager
def _replacing(path: Path | None) -> Iterator[IO[bytes]]:
    """A failed export leaves the earlier file as it was."""
    if path is None:
        with open(sys.stdout.fileno(), "wb", closefd=False) as stdout:
            yield stdout
        return
    path.parent.stat()  # so that an error names the folder, not the temporary file
    with NamedTemporaryFile(dir=path.parent, prefix=f".{path.name}.", delete=False) as file:
        try:
            yield file
            file.flush()
            Path(file.name).replace(path)
        finally:
            Path(file.name).unlink(missing_ok=True)


@app.command
def template(
    kind: Annotated[str, Parameter(help="、".join(wiring.IMPORTERS))],
    name: Annotated[str | None, Parameter(help="plan のときの料金表の名前（yokohama）")] = None,
    /,
) -> None:
    """取り込むファイルのひな形を表示する"""
    sys.stdout.buffer.write(wiring.template(kind, name))


@kiosk_app.command(name="add")
def add_kiosk(
    *,
    facility: Annotated[str, Parameter(help="施設コード")],
    name: Annotated[str, Parameter(help="見分けるための名前（玄関 など）")] = "",
    org: Org = None,
) -> None:
    """端末を追加し、1回だけ使えるペアリングコードを表示する"""
    added = _as_tenant(org, lambda db, tenant: db.write(kiosks.add_kiosk, tenant, facility, name))
    how = f"{added.expires:%H:%M} までに、端末で okaeri-kiosk pair URL コード を実行してください。"
    print(f"端末 {added.kiosk} を追加しました。{how}", file=sys.stderr)
    print(added.code)


@kiosk_app.command(name="list")
def list_kiosks(*, org: Org = None) -> None:
    """端末とその状態を表示する"""
    reports.show_kiosks(_as_tenant(org, lambda db, tenant: db.read(kiosks.list_kiosks, tenant)))


@kiosk_app.command(name="revoke")
def revoke_kiosk(
    kiosk: Annotated[int, Parameter(help="kiosk list の端末番号")], /, *, org: Org = None
) -> None:
    """端末を解除する（紛失・盗難・入れ替えのとき）"""
    _as_tenant(org, lambda db, tenant: db.write(kiosks.revoke_kiosk, tenant, kiosk))
    print(f"端末 {kiosk} を解除しました。", file=sys.stderr)


@billing_app.command(name="run")
def billing_run(
    *, month: Annotated[str, Parameter(help="利用月（2026-06 の形）")], org: Org = None
) -> None:
    """その月の請求の下書きを作る。何度やり直してもよい"""
    parsed = Month.parse(month)
    with reports.working("計算しています"):
        report = _as_tenant(org, lambda db, tenant: run_billing(db, tenant, parsed))
    reports.show_billing(report)
