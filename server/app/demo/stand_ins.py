"""Stand-ins for time and for the network. The tests use them too."""

import asyncio
import secrets
import time
from contextlib import suppress

from common.events import Stamp


class MovableClock:
    """True time, which runs by itself (unless told not to) and can be moved on."""

    def __init__(self, now_ms: int, *, running: bool = True) -> None:
        self._running = running
        self._offset_ms = now_ms - self._elapsed_ms()

    def now_ms(self) -> int:
        return self._offset_ms + self._elapsed_ms()

    def move_to(self, at_ms: int) -> None:
        self._offset_ms += max(at_ms - self.now_ms(), 0)

    def _elapsed_ms(self) -> int:
        return time.monotonic_ns() // 1_000_000 if self._running else 0


class PiClock:
    """One boot of a Pi: its uptime follows true time, and its wall clock may be off."""

    def __init__(self, true: MovableClock, *, error_ms: int = 0, trusted: bool = False) -> None:
        self.error_ms, self.trusted = error_ms, trusted
        self._true, self._boot, self._booted_ms = true, secrets.token_hex(16), true.now_ms()

    def stamp(self) -> Stamp:
        now_ms = self._true.now_ms()
        return Stamp(
            wall_ms=now_ms + self.error_ms,
            boot=self._boot,
            uptime_ms=now_ms - self._booted_ms,
            trusted=self.trusted,
        )


class Cable:
    """A relay on loopback between a kiosk and the server. Cutting it breaks real connections."""

    def __init__(self, server_port: int, port: int = 0) -> None:
        self.server_port, self.port = server_port, port
        self.connected = True
        self.drops_replies = False
        self.bytes_carried = self.requests_carried = 0
        self._ends: set[asyncio.StreamWriter] = set()

    async def __aenter__(self) -> "Cable":
        self._relay = await asyncio.start_server(self._carry, "127.0.0.1", self.port)
        self.port = self._relay.sockets[0].getsockname()[1]
        self.url = f"http://127.0.0.1:{self.port}"
        return self

    async def __aexit__(self, *_: object) -> None:
        self._relay.close()
        self.cut()
        while self._ends:
            await asyncio.sleep(0.001)

    def cut(self) -> None:
        self.connected = False
        for end in self._ends:
            end.transport.abort()

    def mend(self) -> None:
        self.connected = True

    async def _carry(
        self, from_kiosk: asyncio.StreamReader, to_kiosk: asyncio.StreamWriter
    ) -> None:
        ends = {to_kiosk}
        self._ends |= ends
        with suppress(OSError):
            from_server, to_server = await asyncio.open_connection("127.0.0.1", self.server_port)
            ends.add(to_server)
            self._ends |= ends
            if self.connected:
                await asyncio.gather(
                    self._pour(from_kiosk, to_server, reply=False),
                    self._pour(from_server, to_kiosk, reply=True),
                )
        for end in ends:
            end.close()
        self._ends -= ends

    async def _pour(
        self, source: asyncio.StreamReader, sink: asyncio.StreamWriter, *, reply: bool
    ) -> None:
        with suppress(OSError):
            while (data := await source.read(1 << 16)) and not sink.is_closing():
                if reply and self.drops_replies:
                    break
                self.bytes_carried += len(data)
                self.requests_carried += data.startswith(b"POST ")
                sink.write(data)
                await sink.drain()
        sink.close()
