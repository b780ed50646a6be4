import asyncio
import ssl
from contextlib import asynccontextmanager
from datetime import UTC, datetime

import pytest
import trustme

from common.errors import Refusal
from kiosk.client import checked_url
from tests.support.club import HANA, STRAY


@asynccontextmanager
async def in_between(office, *, answer=None, tls=None):
    """A stand-in for a proxy or a captive portal: `answer` may reply in the server's place."""

    async def handle(reader, writer):
        head = await reader.readuntil(b"\r\n\r\n")
        size = int(head.lower().split(b"content-length: ")[1].split()[0])
        body = await reader.readexactly(size)
        reply = answer and answer(body)
        if not reply:
            back, onward = await asyncio.open_connection("127.0.0.1", office.port)
            onward.write(head[:-2] + b"Connection: close\r\n\r\n" + body)
            reply = await back.read()
            onward.close()
        writer.write(reply)
        writer.close()

    async with await asyncio.start_server(handle, "127.0.0.1", 0, ssl=tls) as server:
        yield server.sockets[0].getsockname()[1]


def page(status):
    return b"HTTP/1.1 %d X\r\nConnection: close\r\nContent-Length: 6\r\n\r\n<html>" % status


@pytest.mark.parametrize(
    "url", ["http://club.example", "http://192.0.2.1", "http://127.0.0.1.example", "ftp://x", "x"]
)
def test_plain_http_is_refused_beyond_loopback(url):
    with pytest.raises(Refusal, match="https://"):
        checked_url(url)


async def test_a_captive_portals_200_acknowledges_nothing(office):
    kiosk = await office.kiosk()
    office.tap(kiosk, HANA, "15:00")
    async with in_between(office, answer=lambda _: page(200)) as port:
        office.cable.server_port = port
        kiosk = await office.reboot(kiosk)
        with pytest.raises(Refusal, match="Okaeri のサーバーではない"):
            await kiosk.sync()
    assert kiosk.status().pending == 1


async def test_batches_shrink_to_fit_a_proxys_limit(office):
    async with in_between(office, answer=lambda body: len(body) > 500 and page(413)) as port:
        kiosk = await office.boot()
        for _ in range(100):
            kiosk.tap(STRAY)
        await kiosk.pair(f"http://127.0.0.1:{port}", await office.code())
    assert len(await office.export("punches")) == 100


@pytest.mark.parametrize(
    ("trusted", "valid_from", "trouble"),
    [(True, 2020, None), (False, 2020, "certificate"), (True, 2090, "clock")],
)
async def test_tls_is_always_verified(office, tmp_path, monkeypatch, trusted, valid_from, trouble):
    authority, tls = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    period = {
        "not_before": datetime(valid_from, 1, 1, tzinfo=UTC),
        "not_after": datetime(2099, 1, 1, tzinfo=UTC),
    }
    authority.issue_cert("127.0.0.1", **period).configure_cert(tls)
    (authority if trusted else trustme.CA()).cert_pem.write_to_path(tmp_path / "ca.pem")
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "ca.pem"))
    monkeypatch.setenv("no_proxy", "*")
    kiosk, code = await office.boot(), None
    async with in_between(office, tls=tls) as port:
        try:
            await kiosk.pair(f"https://127.0.0.1:{port}", await office.code())
        except Refusal as refusal:
            code = refusal.code
    assert (code, kiosk.status().people) == (trouble, 0 if trouble else 3)
