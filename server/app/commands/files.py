"""Importing and exporting."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import IO, Annotated

from cyclopts import Parameter

from common.cards import CardFormat
from common.errors import Refusal
from server.app.commands.base import Facility, Org, as_tenant, showing_progress
from server.app.files import service
from server.app.wiring import EXPORTERS, IMPORTERS
from server.files.cells import MAX_BYTES
from server.files.kinds import ImportOptions, Selection
from server.files.writer import Format


def import_file(
    kind: Annotated[str, Parameter(help="、".join(IMPORTERS))],
    file: Annotated[Path, Parameter(help="CSV・TSV・xlsx（plan は TOML）")],
    /,
    *,
    dry_run: Annotated[bool, Parameter(help="確かめるだけで、書き込まない")] = False,
    starts: Annotated[
        str | None, Parameter(name="--from", help="変更の適用開始日（既定は今日）")
    ] = None,
    facility: Facility = None,
    card_format: Annotated[CardFormat, Parameter(help="ファイルのカードIDの形式")] = CardFormat.HEX,
    org: Org = None,
) -> None:
    """ファイルを取り込む。誤りが1つでもあれば、何も書き込まない"""
    options = ImportOptions.parse(starts, facility, card_format)
    with file.open("rb") as opened:
        data = opened.read(MAX_BYTES + 1)
    with showing_progress("取り込んでいます"):
        report = as_tenant(
            org, lambda db, t: service.import_file(db, t, kind, data, options, dry_run=dry_run)
        )
    for notice in report.notices:
        print(notice, file=sys.stderr)
    counts = f"追加 {report.added:,}件、変更 {report.changed:,}件、変更なし {report.unchanged:,}件"
    print(f"確認のみ（書き込んでいません）: {counts}" if dry_run else counts)


def export(
    kind: Annotated[str, Parameter(help="、".join(EXPORTERS))],
    /,
    *,
    facility: Facility = None,
    month: Annotated[str | None, Parameter(help="2026-06 の形")] = None,
    year: Annotated[int | None, Parameter(help="年度（4月から3月）")] = None,
    output: Annotated[
        Path | None, Parameter(help="書き出すファイル（.csv・.xlsx・.pdf・.zip）")
    ] = None,
    org: Org = None,
) -> None:
    """表や帳票を書き出す（既定は標準出力に CSV）"""
    ending = output.suffix.lower()[1:] if output else Format.CSV
    if ending not in list(Format):
        raise Refusal(
            "bad_option", "--output のファイル名は .csv か .xlsx か .pdf か .zip で終えてください"
        )
    wanted = service.Export(kind, Format(ending), facility, Selection.parse(month, year))
    in_the_way = output is None and sys.stdout.isatty()
    with (
        replacing(output) as out,
        nullcontext() if in_the_way else showing_progress("書き出しています"),
    ):
        as_tenant(org, lambda db, tenant: service.export_file(db, tenant, wanted, out))


@contextmanager
def replacing(path: Path | None) -> Iterator[IO[bytes]]:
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


def template(
    kind: Annotated[str, Parameter(help="、".join(IMPORTERS))],
    name: Annotated[str | None, Parameter(help="plan のときの料金表の名前（yokohama）")] = None,
    /,
) -> None:
    """取り込むファイルのひな形を表示する"""
    sys.stdout.buffer.write(service.template(kind, name))
