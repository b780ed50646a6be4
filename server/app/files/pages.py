"""The console's pages for importing, with a preview, and exporting."""

from typing import Annotated

from litestar import Response, get, post
from litestar.datastructures import UploadFile
from litestar.params import FromPath, FromQuery, QueryParameter
from litestar.response import Stream
from msgspec import Struct, field

from common.cards import CardFormat
from common.errors import Refusal
from common.words import say
from server.app.files import service
from server.app.files.api import Imports, download, download_paper
from server.app.wiring import EXPORTERS, IMPORTERS
from server.billing.papers import invoice_paper, receipt_paper
from server.bulk.service import running
from server.core.checks import Name
from server.core.facilities import places
from server.core.rights import Right
from server.files.cells import MAX_BYTES
from server.files.kinds import ImportOptions, Selection
from server.files.writer import Format
from server.web.desk import AtDesk, Desk, Html

_FORM_BYTES = 10_000  # the fields beside the file


class _Upload(Struct):
    kind: Name
    dry_run: bool = True
    starts: Name | None = field(default=None, name="from")
    facility: Name | None = None
    card_format: CardFormat = CardFormat.HEX


async def _import_page(desk: Desk, **outcome: object) -> Html:
    kinds = {kind: each for kind, each in IMPORTERS.items() if desk.tenant.may(each.right)}
    context = {
        "kinds": kinds,
        "places": await desk.read(places),
        "report": None,
        "chosen": _Upload(""),
    } | outcome
    return desk.page("app/files/import.html", **context)


@get("/import", right=Right.IMPORT)
async def import_page(desk: AtDesk, kind: FromQuery[str] = "") -> Html:
    return await _import_page(desk, chosen=_Upload(kind))


@post("/import", right=Right.IMPORT, request_max_body_size=MAX_BYTES + _FORM_BYTES)
async def import_file(desk: AtDesk) -> Html:
    upload, file = await desk.posted(_Upload), (await desk.request.form()).get("file")
    if not isinstance(file, UploadFile):
        raise Refusal("bad_file", say("ファイルを選んでください"))
    options = ImportOptions.parse(upload.starts, upload.facility, upload.card_format)
    report = await service.import_file(
        desk.database, desk.tenant, upload.kind, await file.read(), options, dry_run=upload.dry_run
    )
    return await _import_page(desk, report=report, chosen=upload)


@get("/import/progress", right=Right.IMPORT)
async def import_progress(desk: AtDesk) -> Imports:
    return Imports(await desk.read(running))


@get("/import/templates/{kind:str}", right=Right.IMPORT)
async def template(kind: FromPath[str], name: FromQuery[str | None] = None) -> Response[bytes]:
    data, ending = service.template(kind, name), "toml" if name else IMPORTERS[kind].ending
    headers = {"Content-Disposition": f'attachment; filename="{kind}.{ending}"'}
    return Response(data, media_type="text/plain", headers=headers)


@get("/export", right=Right.EXPORT)
async def export_page(desk: AtDesk) -> Html:
    kinds = {kind: each for kind, each in EXPORTERS.items() if desk.tenant.may(each.right)}
    return desk.page("app/files/export.html", kinds=kinds, places=await desk.read(places))


@get("/export/file", right=Right.EXPORT)
async def export_file(
    desk: AtDesk,
    kind: FromQuery[str],
    facility: FromQuery[str | None] = None,
    month: FromQuery[str | None] = None,
    year: FromQuery[int | None] = None,
    form: Annotated[Format, QueryParameter(name="format")] = Format.CSV,
) -> Stream:
    return await download(desk, service.Export(kind, form, facility, Selection.parse(month, year)))


@get("/invoices/{invoice:int}/pdf", right=Right.BILLING)
async def invoice_pdf(desk: AtDesk, invoice: FromPath[int]) -> Response[bytes]:
    return await download_paper(desk, invoice_paper, invoice)


@get("/ledger/receipts/{entry:int}", right=Right.BILLING)
async def receipt_pdf(desk: AtDesk, entry: FromPath[int]) -> Response[bytes]:
    return await download_paper(desk, receipt_paper, entry)


PAGES = [
    *(import_page, import_file, import_progress, template, export_page, export_file),
    *(invoice_pdf, receipt_pdf),
]
