"""Imports, exports and templates over HTTP."""

from collections.abc import Iterator
from tempfile import SpooledTemporaryFile
from typing import IO, Annotated

from litestar import Response, get, post
from litestar.di import NamedDependency
from litestar.params import FromPath, FromQuery, QueryParameter
from litestar.response import Stream

from server.app import wiring
from server.core.database import Database
from server.core.tenant import Tenant
from server.files.cells import MAX_BYTES
from server.files.kinds import ImportOptions, ImportReport
from server.files.writer import Format
from server.web.requests import AnyRequest, only_parameters

_MEDIA_TYPES = {
    Format.CSV: "text/csv",
    Format.XLSX: "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet",
}
_CHUNK_BYTES = 1 << 20


@post(
    "/imports/{kind:str}",
    status_code=200,
    request_max_body_size=MAX_BYTES,
    summary="Import the file that is the request's body, whole or not at all",
    description=f"Kinds: {', '.join(wiring.IMPORTERS)}.",
)
async def import_file(
    request: AnyRequest,
    database: NamedDependency[Database],
    tenant: NamedDependency[Tenant],
    kind: FromPath[str],
    dry_run: FromQuery[bool] = False,
    starts: Annotated[str | None, QueryParameter(name="from")] = None,
    facility: FromQuery[str | None] = None,
) -> ImportReport:
    only_parameters(request, "dry_run", "from", "facility")
    data, options = await request.body(), ImportOptions.parse(starts, facility)
    return await wiring.import_file(database, tenant, kind, data, options, dry_run=dry_run)


@get(
    "/exports/{kind:str}",
    summary="Export a table as CSV or xlsx",
    description=f"Kinds: {', '.join(wiring.EXPORTERS)}.",
)
async def export_file(
    request: AnyRequest,
    database: NamedDependency[Database],
    tenant: NamedDependency[Tenant],
    kind: FromPath[str],
    facility: FromQuery[str | None] = None,
    month: FromQuery[str | None] = None,
    form: Annotated[Format, QueryParameter(name="format")] = Format.CSV,
) -> Stream:
    only_parameters(request, "facility", "month", "format")
    # Written out first, so that a slow client holds no transaction and a fault is no half file.
    out = SpooledTemporaryFile(_CHUNK_BYTES)  # noqa: SIM115 (_chunks closes it)
    try:
        await database.read(wiring.export_file, tenant, kind, out, form, facility, month)
    except BaseException:
        out.close()
        raise
    disposition = {"Content-Disposition": f'attachment; filename="{kind}.{form}"'}
    return Stream(_chunks(out), media_type=_MEDIA_TYPES[form], headers=disposition)


def _chunks(file: IO[bytes]) -> Iterator[bytes]:
    with file:
        file.seek(0)
        yield from iter(lambda: file.read(_CHUNK_BYTES), b"")


@get("/templates/{kind:str}", summary="An example file to fill in; for a plan, by name")
async def template(kind: FromPath[str], name: FromQuery[str | None] = None) -> Response[bytes]:
    return Response(wiring.template(kind, name), media_type="text/plain")
