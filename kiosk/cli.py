"""The `okaeri-kiosk` command. Its help is in Japanese, like all that users read."""

import asyncio
import gc
import sys
from collections.abc import Awaitable, Callable
from contextlib import aclosing
from datetime import datetime
from importlib.metadata import version
from pathlib import Path
from typing import Annotated, TypeVar

import msgspec
from cyclopts import App, Parameter

from common.commands import run_command
from common.errors import Refusal, quoted
from common.japanese import fold, tidy
from common.standing import State
from kiosk.clock import SystemClock
from kiosk.club.clerk import Moment, look
from kiosk.core import Kiosk
from kiosk.folder import read_ca, sole_user
from kiosk.link import CLONED
from kiosk.readers.supervisor import checked_reader
from kiosk.settings import Settings
from kiosk.store import SET_ASIDE

T = TypeVar("T")

app = App(
    name="okaeri-kiosk",
    help="カードをタッチする端末。データの場所は OKAERI_KIOSK_DATA で指定します。",
    version=lambda: version("okaeri"),
    default_parameter=Parameter(negative=()),
    result_action="return_none",
)


def main() -> None:
    run_command(app, "OKAERI_KIOSK_")


def _with_kiosk(work: Callable[[Kiosk], Awaitable[T]]) -> T:
    async def run() -> T:
        async with aclosing(Kiosk(Settings(), SystemClock())) as kiosk:
            return await work(kiosk)

    return asyncio.run(run())


@app.command
def pair(
    url: Annotated[str, Parameter(help="サーバーのURL")],
    code: Annotated[str, Parameter(help="okaeri kiosk add が表示したコード")],
    /,
    *,
    ca: Annotated[Path | None, Parameter(help="自前の証明書を使うときの CA 証明書（PEM）")] = None,
) -> None:
    """サーバーとペアリングし、名簿を受け取る"""

    async def work(kiosk: Kiosk) -> None:
        pairing = await kiosk.pair(url, code, read_ca(ca or kiosk.settings.ca))
        status = kiosk.status()
        print(
            f"{status.facility_name}（{pairing.facility}）の端末になりました。名簿は{status.people}人です。"
        )

    with sole_user(Settings().data):
        _with_kiosk(work)


@app.command
def run(
    *,
    reader: Annotated[str, Parameter(help="auto、pcsc、nfcpy:PATH、keyboard")] = "auto",
    headless: Annotated[bool, Parameter(help="画面なし。読み取りごとに JSON を1行出す")] = False,
) -> None:
    """端末を動かす"""
    reader = checked_reader(reader)
    if not headless and not sys.stdin.isatty():
        raise Refusal("no_terminal", "画面を出せません。画面なしで動かすには --headless を付けます")

    async def work(kiosk: Kiosk) -> None:
        if headless:
            from kiosk.headless import HeadlessDoor

            await HeadlessDoor(kiosk).run(reader)
            return
        from kiosk.screens.app import KioskApp

        # What is loaded by now stays for good; a collection that walked it would delay a greeting.
        gc.freeze()
        screen = KioskApp(kiosk, reader)
        await screen.run_async()
        if screen.return_code:
            raise SystemExit(screen.return_code)

    with sole_user(Settings().data):
        _with_kiosk(work)


@app.command
def sync() -> None:
    """サーバーと、残りがなくなるまでやり取りする"""

    async def work(kiosk: Kiosk) -> None:
        await kiosk.sync()
        if kiosk.link and kiosk.link.cloned:
            print(CLONED, file=sys.stderr)

    _with_kiosk(work)
    print("同期しました。", file=sys.stderr)


@app.command
def status(*, json: Annotated[bool, Parameter(help="JSON で表示する")] = False) -> None:
    """未送信の件数などを表示する"""

    async def work(kiosk: Kiosk) -> None:
        found, pairing, damaged = kiosk.status(), kiosk.pairing, kiosk.store.set_aside()
        lines = look(kiosk, Moment.day).by_key.values() if found.facility_name else ()
        inside, unsure = (
            [line.member.name for line in lines if line.state is state]
            for state in (State.INSIDE, State.UNSURE)
        )
        if json:
            where = {
                "paired": pairing is not None,
                "server": pairing and pairing.url,
                "facility": pairing and pairing.facility,
                "damaged": [str(folder) for folder in damaged],
                "inside": inside,
                "unsure": unsure,
            }
            print(msgspec.json.encode(where | msgspec.to_builtins(found)).decode())
            return
        print(f"施設: {found.facility_name or '（名簿なし）'}、名簿 {found.people}人")
        print(f"サーバー: {pairing.url if pairing else '（ペアリングされていません）'}")
        print(f"未送信: {found.pending:,}件")
        print(f"時刻: {found.now:%Y-%m-%d %H:%M}{'' if found.time_known else '（未確認）'}")
        print(f"中にいる人: {'、'.join(inside) or 'なし'}")
        print(f"いるかどうか不確かな人: {'、'.join(unsure) or 'なし'}")
        if damaged:
            print(SET_ASIDE, *damaged, sep="\n  ")

    _with_kiosk(work)


@app.command
def confirm_time(
    now: Annotated[str, Parameter(help='今の日時（"2026-06-01 15:04" の形）')],
    /,
    *,
    by: Annotated[str, Parameter(help="確かめた人の名前")],
) -> None:
    """サーバーにつながらないときに、正しい時刻を教える。起動してからの記録も直る"""
    try:
        local = datetime.strptime(fold(now).replace("/", "-"), "%Y-%m-%d %H:%M")  # noqa: DTZ007
    except ValueError:
        local = datetime.min  # noqa: DTZ901
    if not 2020 <= local.year < 2100:
        raise Refusal(
            "bad_time", f'{quoted(now)}は今の日時として読めません（例: "2026-06-01 15:04"）'
        )
    if not 0 < len(tidy(by)) <= 100:
        raise Refusal("bad_name", "--by には、確かめた人の名前を100文字までで書いてください")

    async def work(kiosk: Kiosk) -> None:
        kiosk.confirm_time(local, tidy(by))
        print(f"端末の時刻は {kiosk.status().now:%Y-%m-%d %H:%M} です。")

    _with_kiosk(work)
