"""What systemd hears on its notify socket."""

import asyncio
import signal
import socket
import time
import uuid
from contextlib import asynccontextmanager, suppress

import pytest

from kiosk.watchdog import report_alive
from tests.support.commands import Commands

READY, PING = b"READY=1", b"WATCHDOG=1"


@pytest.fixture
def systemd():
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as listener:
        listener.setblocking(False)
        yield listener


@pytest.fixture
def address(tmp_path_factory, monkeypatch):
    path = tmp_path_factory.mktemp("n") / "s"  # a socket's path must be short
    monkeypatch.setenv("NOTIFY_SOCKET", str(path))
    monkeypatch.setenv("WATCHDOG_USEC", "90000")
    return path


def heard(systemd):
    messages = []
    with suppress(BlockingIOError):
        while True:
            messages.append(systemd.recv(100))
    return messages


async def next_message(systemd):
    return await asyncio.wait_for(asyncio.get_running_loop().sock_recv(systemd, 100), 30)


@asynccontextmanager
async def reporting():
    task = asyncio.create_task(report_alive())
    yield
    assert not task.done()
    task.cancel()
    with pytest.raises(asyncio.CancelledError):
        await task


@pytest.mark.parametrize("abstract", [False, True])
async def test_ready_then_a_ping_every_third_of_the_limit(systemd, address, abstract, monkeypatch):
    name = uuid.uuid4().hex
    systemd.bind(f"\0{name}" if abstract else str(address))
    monkeypatch.setenv("NOTIFY_SOCKET", f"@{name}" if abstract else str(address))
    monkeypatch.setenv("WATCHDOG_PID", "1")  # the compositor's, never the kiosk's
    naps, sleep = [], asyncio.sleep
    monkeypatch.setattr(asyncio, "sleep", lambda seconds: naps.append(seconds) or sleep(seconds))
    async with reporting():
        assert [await next_message(systemd) for _ in range(4)] == [READY, PING, PING, PING]
    assert set(naps) == {0.03}


async def test_a_blocked_event_loop_sends_nothing(systemd, address):
    systemd.bind(str(address))
    async with reporting():
        await next_message(systemd)
        heard(systemd)
        time.sleep(0.15)
        assert heard(systemd) == []
        assert await next_message(systemd) == PING


@pytest.mark.parametrize("limit", ["", "0", "-5", "soon"])
async def test_without_a_watchdog_it_is_only_ready(systemd, address, limit, monkeypatch):
    systemd.bind(str(address))
    monkeypatch.setenv("WATCHDOG_USEC", limit)
    async with reporting():
        await asyncio.sleep(0.05)
    assert heard(systemd) == [READY]


async def test_outside_systemd_it_waits(monkeypatch):
    monkeypatch.delenv("NOTIFY_SOCKET", raising=False)
    async with reporting():
        await asyncio.sleep(0.02)


async def test_it_outlives_a_missing_socket_and_still_says_ready(systemd, address):
    async with reporting():
        await asyncio.sleep(0.05)
        systemd.bind(str(address))
        assert await next_message(systemd) == READY
        address.unlink()
        await asyncio.sleep(0.1)


async def test_a_full_queue_does_not_hold_up_the_door(systemd, address):
    systemd.bind(str(address))
    for _ in range(20):  # several senders, in case one's own buffer fills before the queue
        with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as other, suppress(BlockingIOError):
            while True:
                other.sendto(b"x", socket.MSG_DONTWAIT, str(address))
    async with reporting():
        await asyncio.sleep(0.05)
        assert set(heard(systemd)) == {b"x"}
        assert await next_message(systemd) == READY


async def test_the_real_kiosk_pings_except_while_it_is_frozen(systemd, address, tmp_path):
    systemd.bind(str(address))
    with Commands(tmp_path) as commands:
        kiosk = commands.start("okaeri-kiosk run --headless --reader keyboard").process
        assert [await next_message(systemd) for _ in range(3)] == [READY, PING, PING]
        kiosk.send_signal(signal.SIGSTOP)
        await asyncio.sleep(0.1)
        heard(systemd)
        await asyncio.sleep(0.3)
        assert heard(systemd) == []
        kiosk.send_signal(signal.SIGCONT)
        assert await next_message(systemd) == PING
