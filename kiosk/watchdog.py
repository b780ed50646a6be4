"""Tells systemd that the kiosk has started, and that its event loop still turns."""

import asyncio
import os
import socket


async def report_alive() -> None:
    """Runs until cancelled. Outside systemd it only waits."""
    if address := os.environ.get("NOTIFY_SOCKET"):
        # A lost READY would fail the start, so a full queue is not the end of it.
        while not _send(address, b"READY=1"):
            await asyncio.sleep(_interval() or 10)
        while interval := _interval():
            _send(address, b"WATCHDOG=1")
            await asyncio.sleep(interval)
    await asyncio.Event().wait()


def _interval() -> float | None:
    # WATCHDOG_PID is not consulted: it names the compositor, whose grandchild we are.
    microseconds = os.environ.get("WATCHDOG_USEC", "")
    return int(microseconds) / 3e6 if microseconds.isdecimal() else None


def _send(address: str, message: bytes) -> bool:
    if address.startswith("@"):
        address = "\0" + address[1:]
    try:
        with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as sender:
            sender.setblocking(False)
            sender.sendto(message, address)
    except OSError:
        return False
    return True
