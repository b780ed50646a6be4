"""The kiosk protocol, and the admin's list of kiosks."""

from dataclasses import dataclass

from litestar import Response, Router, delete, get, post
from litestar.di import NamedDependency
from litestar.exceptions import HTTPException
from litestar.params import FromPath, JSONBody
from msgspec import Struct

from common import protocol
from common.errors import Refusal
from common.protocol import PairRequest, PullRequest, pack, unpack
from server.core.database import Database
from server.core.tenant import Tenant
from server.sync import kiosks
from server.sync.exchange import Exchange
from server.web.requests import AnyRequest, bearer_token


async def _body(request: AnyRequest) -> bytes:
    try:
        return await request.body()
    except HTTPException as error:
        if error.status_code != 413:
            raise
        limit = protocol.MAX_PACKED_BYTES
        raise Refusal("too_large", f"同期データが上限（{limit:,}バイト）を超えています") from None


def _packed(reply: Struct) -> Response[bytes]:
    return Response(pack(reply), status_code=200, media_type=protocol.CONTENT_TYPE)


@post("/pair", status_code=200, summary="Exchange a pairing code for a kiosk's token")
async def pair(request: AnyRequest, database: NamedDependency[Database]) -> Response[bytes]:
    code = unpack(await _body(request), PairRequest, limit=1_000).code
    return _packed(await database.write(kiosks.pair, code))


@post("/push", status_code=200, summary="Store a kiosk's events; answers after the commit")
async def push(request: AnyRequest) -> Response[bytes]:
    exchange: Exchange = request.app.state.exchange
    token_digest = await exchange.admit(bearer_token(request))
    return _packed(await exchange.push(token_digest, await _body(request)))


@post("/pull", status_code=200, summary="The facility's changes; waits for some if asked to")
async def pull(request: AnyRequest) -> Response[bytes]:
    exchange: Exchange = request.app.state.exchange
    token_digest = await exchange.admit(bearer_token(request))
    wanted = unpack(await _body(request), PullRequest, limit=1_000)
    return _packed(await exchange.pull(token_digest, wanted))


PROTOCOL = Router(
    protocol.PATH,
    route_handlers=[pair, push, pull],
    request_max_body_size=protocol.MAX_PACKED_BYTES,
    tags=["kiosk protocol"],
)


@dataclass(frozen=True)
class NewKiosk:
    facility: str
    name: str = ""


@post("/kiosks", summary="Add a kiosk and get its one-time pairing code")
async def add_kiosk(
    data: JSONBody[NewKiosk], database: NamedDependency[Database], tenant: NamedDependency[Tenant]
) -> kiosks.PairingCode:
    return await database.write(kiosks.add_kiosk, tenant, data.facility, data.name)


@get("/kiosks", summary="The kiosks, and how each is doing")
async def list_kiosks(
    database: NamedDependency[Database], tenant: NamedDependency[Tenant]
) -> list[kiosks.KioskStatus]:
    return await database.read(kiosks.list_kiosks, tenant)


@delete("/kiosks/{kiosk:int}", summary="Revoke a kiosk")
async def revoke_kiosk(
    kiosk: FromPath[int], database: NamedDependency[Database], tenant: NamedDependency[Tenant]
) -> None:
    await database.write(kiosks.revoke_kiosk, tenant, kiosk)
