"""The real kiosk process on a pseudo-terminal."""

import asyncio
import fcntl
import os
import pty
import random
import re
import struct
import subprocess
import termios
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import psutil

from common.japanese import hiragana
from scripts.benchmarks.rig import Child
from tests.support.commands import BIN, Commands


class Terminal:
    def __init__(self, descriptor: int, process: subprocess.Popen[bytes]) -> None:
        self.process, self._descriptor = psutil.Process(process.pid), descriptor
        self._drawn, self._more = bytearray(), asyncio.Event()

    def read(self) -> None:
        self._drawn += os.read(self._descriptor, 1 << 16)
        self._more.set()

    @property
    def drawn(self) -> str:
        return self._drawn.decode(errors="replace")

    def type(self, keys: str) -> None:
        os.write(self._descriptor, keys.encode())

    async def shows(self, *words: str) -> None:
        """In this order."""
        pattern = re.compile(b".*".join(re.escape(each.encode()) for each in words), re.DOTALL)
        async with asyncio.timeout(30):
            while not pattern.search(self._drawn):
                self._more.clear()
                await self._more.wait()

    async def answer_ms(self, keys: str, *words: str) -> float:
        self._drawn.clear()
        start = time.perf_counter()
        self.type(keys)
        await self.shows(*words)
        return (time.perf_counter() - start) * 1000

    async def greeting_ms(self, child: Child) -> float:
        """From a keyboard reader's first key to the child's name reaching the terminal."""
        await asyncio.sleep(random.uniform(0.005, 0.04))
        return await self.answer_ms(f"{child.card}\r", hiragana(child.kana))


@contextmanager
def kiosk_on_terminal(
    commands: Commands, reader: str, env: dict[str, str], program: Sequence[str] = ()
) -> Iterator[Terminal]:
    ours, theirs = pty.openpty()
    fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("4H", 24, 80, 0, 0))
    sound = {"OKAERI_KIOSK_SOUND": "true", "OKAERI_KIOSK_SOUND_DEVICE": "null"}
    process = subprocess.Popen(
        [*(program or [BIN / "okaeri-kiosk"]), "run", "--reader", reader],
        env=commands.env | env | sound | {"TERM": "xterm-256color", "COLORTERM": "truecolor"},
        stdin=theirs, stdout=theirs, stderr=theirs,
    )  # fmt: skip
    terminal = Terminal(ours, process)
    asyncio.get_running_loop().add_reader(ours, terminal.read)
    try:
        yield terminal
    finally:
        asyncio.get_running_loop().remove_reader(ours)
        process.kill()
        process.wait()
        os.close(ours)
        os.close(theirs)
