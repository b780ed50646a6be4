"""Requests to the server, and why they fail."""

import ipaddress
import ssl
from collections.abc import Callable
from contextlib import aclosing
from enum import StrEnum
from functools import cache
from urllib.request import getproxies, proxy_bypass

import httpx
import msgspec

from common import protocol
from common.errors import Refusal, quoted
from common.protocol import Message, pack, unpack
from common.words import say
from kiosk import tls

_TIMEOUTS = httpx.Timeout(protocol.MAX_WAIT_S + 30, connect=10).as_dict()
_MAX_REPLY_BYTES = 32_000_000


class Trouble(StrEnum):
    """The codes of the refusals that the kiosk acts on."""

    UNREACHABLE = "unreachable"
    CERTIFICATE = "certificate"
    CLOCK = "clock"
    UNPAIRED = "unauthorised"
    RESTORED = "restored"
    TOO_LARGE = "too_large"
    UNREADABLE = "bad_message"


class _Error(msgspec.Struct):
    code: str
    message: str


def checked_url(text: str) -> httpx.URL:
    try:
        url = httpx.URL(text.strip())
    except httpx.InvalidURL:
        url = httpx.URL()
    if url.scheme not in ("http", "https") or not url.host or (url.port or 0) > 65535:
        raise Refusal(
            "bad_url", say("{text}はサーバーのURL（https://…）ではありません", text=quoted(text))
        )
    if url.scheme == "http" and not _is_loopback(url.host):
        raise Refusal(
            "bad_url",
            "http:// では児童の情報が暗号化されません。"
            "同じ機械のサーバー（127.0.0.1）以外には https:// を使ってください",
        )
    return url


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


class Client:
    """On httpx's transport: its client adds cookies and redirects, which sync must not have."""

    def __init__(
        self,
        url: str,
        token: str | None = None,
        ca: str | None = None,
        known_time: Callable[[], int | None] = lambda: None,
    ) -> None:
        base, self._known_time, self._by_known_time = checked_url(url), known_time, False
        self._url = cache(lambda name: httpx.URL(f"{str(base).rstrip('/')}{protocol.PATH}/{name}"))
        self._headers = httpx.Headers(
            {"Content-Type": protocol.CONTENT_TYPE, "User-Agent": "okaeri"}
        )
        if token:
            self._headers["Authorization"] = f"Bearer {token}"
        if base.scheme == "https":
            self._tls = tls.trusting(ca)
            proxy = None if proxy_bypass(base.host) else getproxies().get("https")
        else:
            # No proxy may see plain HTTP, and this context takes no time to load certificates.
            self._tls, proxy = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT), None
        limits = httpx.Limits(keepalive_expiry=75)
        self._transport = httpx.AsyncHTTPTransport(verify=self._tls, proxy=proxy, limits=limits)

    async def close(self) -> None:
        await self._transport.aclose()

    async def call(self, name: str, request: msgspec.Struct, reply: type[Message]) -> Message:
        try:
            return await self._call(name, request, reply)
        except Refusal as refusal:
            if refusal.code != Trouble.CLOCK or self._by_known_time or self._known_time() is None:
                raise
        self._by_known_time = True
        tls.check_dates_by(self._tls, lambda: self._known_time() or 0)
        return await self._call(name, request, reply)

    async def _call(self, name: str, request: msgspec.Struct, reply: type[Message]) -> Message:
        sent = httpx.Request("POST", self._url(name), headers=self._headers, content=pack(request))
        sent.extensions["timeout"] = _TIMEOUTS
        try:
            async with aclosing(await self._transport.handle_async_request(sent)) as response:
                await response.aread()
        except (httpx.HTTPError, OSError) as error:
            raise _no_connection(error) from error
        try:
            if response.status_code == 200:
                return unpack(response.content, reply, _MAX_REPLY_BYTES)
            refusal = msgspec.json.decode(response.content, type=_Error)
        except (Refusal, msgspec.DecodeError, UnicodeDecodeError):
            # A hotel's sign-in page answers 200 too; only the server's own reply counts.
            code = Trouble.TOO_LARGE if response.status_code == 413 else Trouble.UNREACHABLE
            cause = f"Okaeri のサーバーではない応答です（HTTP {response.status_code}）"
            raise Refusal(code, cause) from None
        raise Refusal(refusal.code, "".join(filter(str.isprintable, refusal.message)))


def _no_connection(error: BaseException) -> Refusal:
    cause: BaseException | None = error
    while cause and not isinstance(cause, ssl.SSLCertVerificationError):
        cause = cause.__cause__ or cause.__context__
    if not isinstance(cause, ssl.SSLCertVerificationError):
        why = str(error) or type(error).__name__
        return Refusal(Trouble.UNREACHABLE, say("サーバーにつながりません（{why}）", why=why))
    if cause.verify_code in (tls.NOT_YET_VALID, tls.EXPIRED):
        message = say(
            "サーバーの証明書が有効期間の外です。端末の時計が合っているか確かめてください"
        )
        return Refusal(Trouble.CLOCK, message)
    return Refusal(
        Trouble.CERTIFICATE,
        say("サーバーの証明書を信頼できません（{why}）", why=cause.verify_message),
    )
