"""The kiosk protocol."""

from collections.abc import Awaitable, Callable

from litestar import asgi
from litestar.exceptions import MethodNotAllowedException
from litestar.handlers import ASGIRouteHandler
from litestar.types import Receive, Scope, Send
from msgspec import Struct

from common import protocol
from common.errors import Refusal
from common.protocol import PairRequest, PullRequest, pack, unpack
from server.sync.exchange import Exchange
from server.web.requests import bearer_token

_CONTENT_TYPE = protocol.CONTENT_TYPE.encode()

Answer = Callable[[Exchange, Scope, Receive], Awaitable[Struct]]


def _endpoint(name: str, answer: Answer) -> ASGIRouteHandler:
    """Bare ASGI: with Litestar's request and response objects, a push takes a third longer."""

    async def handle(scope: Scope, receive: Receive, send: Send) -> None:
        if scope.get("method") != "POST":
            raise MethodNotAllowedException
        body = pack(await answer(scope["state"]["exchange"], scope, receive))
        headers = [(b"content-type", _CONTENT_TYPE), (b"content-length", b"%d" % len(body))]
        await send({"type": "http.response.start", "status": 200, "headers": headers})
        await send({"type": "http.response.body", "body": body, "more_body": False})

    return asgi(f"{protocol.PATH}/{name}", copy_scope=False)(handle)


async def _body(receive: Receive) -> bytes:
    body, more = bytearray(), True
    while more:
        message = await receive()
        if message["type"] != "http.request":
            raise Refusal("bad_message", "送信が途中で切れました")
        body += message["body"]
        more = message["more_body"]
        if len(body) > (limit := protocol.MAX_PACKED_BYTES):
            raise Refusal("too_large", f"同期データが上限（{limit:,}バイト）を超えています")
    return bytes(body)


async def _pair(exchange: Exchange, _: Scope, receive: Receive) -> Struct:
    return await exchange.pair(unpack(await _body(receive), PairRequest, limit=1_000))


async def _push(exchange: Exchange, scope: Scope, receive: Receive) -> Struct:
    token_digest = await exchange.admit(bearer_token(scope))
    return await exchange.push(token_digest, await _body(receive))


async def _pull(exchange: Exchange, scope: Scope, receive: Receive) -> Struct:
    token_digest = await exchange.admit(bearer_token(scope))
    return await exchange.pull(token_digest, unpack(await _body(receive), PullRequest, limit=1_000))


PROTOCOL = [_endpoint("pair", _pair), _endpoint("push", _push), _endpoint("pull", _pull)]
