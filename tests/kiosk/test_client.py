import asyncio
import ssl
from contextlib import asynccontextmanager
from datetime import UTC, datetime

import pytest
import trustme

from common.errors import Refusal
from common.protocol import PairReply, PairRequest
from kiosk.client import Client, checked_url
from kiosk.folder import read_ca
from tests.support.club import HANA, STRAY
from tests.support.needs import program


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
    authority = trustme.CA()
    tls = served_with(authority, valid_from, 2099)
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


def served_with(authority, first_year, last_year, name="127.0.0.1"):
    tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    first, last = (datetime(year, 1, 1, tzinfo=UTC) for year in (first_year, last_year))
    authority.issue_cert(name, not_before=first, not_after=last).configure_cert(tls)
    return tls


async def test_a_1970_clock_pairs_and_syncs_over_https_once_the_time_is_confirmed(
    office, commands, tmp_path
):
    """The real commands, under libfaketime. The certificate is checked, by the confirmed time."""
    authority, ca = trustme.CA(), tmp_path / "ca.pem"
    authority.cert_pem.write_to_path(ca)
    faked = (program("faketime", "faketime"), "-m", "--exclude-monotonic", "1970-01-02")

    async def attempt(line, *more, typed=""):
        options = {"before": faked, "typed": typed, "env": {"no_proxy": "*"}}
        done = await asyncio.to_thread(commands.attempt, f"okaeri-kiosk {line}", *more, **options)
        return done.stderr.decode() if done.returncode else None

    async with in_between(office, tls=served_with(authority, 2026, 2027)) as port:
        pair = f"pair https://127.0.0.1:{port} {await office.code()} --ca {ca}"
        assert await attempt("run --headless --reader keyboard", typed=HANA) is None
        assert "時計" in await attempt(pair)
        await attempt("confirm-time --by 森", "2027-06-01 13:00")
        assert "有効期間の外" in await attempt(pair)
        await attempt("confirm-time --by 森", "2026-06-01 13:00")
        assert await attempt(pair) is None
        ca.unlink()
        assert await attempt("sync") is None
    assert await office.export("punches", "日付", "番号", "要確認") == [("2026-06-01", "0001", "")]


@pytest.mark.parametrize("fault", ["authority", "name"])
async def test_going_by_the_known_time_still_checks_the_chain_and_the_name(
    office, monkeypatch, fault
):
    monkeypatch.setenv("no_proxy", "*")
    authority = trustme.CA()
    tls, in_2090 = served_with(authority, 2089, 2091), datetime(2090, 1, 1, tzinfo=UTC).timestamp()
    async with in_between(office, tls=tls, answer=lambda _: page(418)) as port:
        pem = authority.cert_pem.bytes().decode()
        client = Client(f"https://127.0.0.1:{port}", None, pem, lambda: int(in_2090 * 1000))
        with pytest.raises(Refusal, match="418"):
            await client.call("pair", PairRequest(1, ""), PairReply)
        issuer, name = (
            (trustme.CA(), "127.0.0.1") if fault == "authority" else (authority, "x.example")
        )
        period = {"not_before": datetime(2089, 1, 1, tzinfo=UTC)}
        issuer.issue_cert(name, **period).configure_cert(tls)
        with pytest.raises(Refusal, match="信頼できません"):
            await client.call("pair", PairRequest(1, ""), PairReply)
        await client.close()


@pytest.mark.parametrize("content", [b"", b"hello", b"\x30\x82\xff"])
def test_a_ca_file_that_is_none_is_refused(tmp_path, content):
    (file := tmp_path / "ca.pem").write_bytes(content)
    with pytest.raises(Refusal, match="PEM"):
        Client("https://127.0.0.1", ca=read_ca(file))
