"""A door with no screen: a JSON line and a sound for each read, after its commit."""

import asyncio
import os
import sys
import threading
from collections.abc import Callable

import msgspec

from common.cards import card_from_text
from common.errors import Refusal
from kiosk.core import Kiosk
from kiosk.readers.report import STATE_WORDS, ReaderState
from kiosk.readers.supervisor import KEYBOARD, supervise
from kiosk.sound import Cue, Speaker
from kiosk.store import SET_ASIDE, StorageFailure
from kiosk.watchdog import report_alive


class HeadlessDoor:
    def __init__(self, kiosk: Kiosk) -> None:
        self._kiosk, self._speaker = kiosk, Speaker(kiosk.settings)
        self._unrecorded = 0
        self._said: dict[str, str] = {}

    async def run(self, reader: str) -> None:
        if self._kiosk.link:
            self._kiosk.link.on_change = self._link_changed
        self._say("pairing", "" if self._kiosk.link else "ペアリングされていません。記録は残します")
        try:
            self._kiosk.status()
        except StorageFailure as failure:
            print(failure, file=sys.stderr)
        self._say("damage", SET_ASIDE if self._kiosk.store.set_aside() else "")
        works = (self._read(reader), self._kiosk.keep_in_sync(), report_alive())
        tasks = [asyncio.create_task(work) for work in works]
        try:
            done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
            done.pop().result()
        finally:
            for task in tasks:
                task.cancel()
            await asyncio.gather(*tasks, return_exceptions=True)
        if self._unrecorded:
            raise Refusal("storage", f"{self._unrecorded:,} 回のタッチを記録できませんでした")

    async def _read(self, reader: str) -> None:
        if reader == KEYBOARD:
            await _each_input_line(self._typed)
        else:
            types = self._kiosk.settings.card_types
            await supervise(reader, types, self._tap, self._reader_changed)

    def _reader_changed(self, state: ReaderState) -> None:
        self._say("reader", STATE_WORDS[state])
        self._kiosk.reader_changed(state)

    def _typed(self, line: str) -> None:
        try:
            card = card_from_text(line, self._kiosk.settings.keyboard_format) if line else None
        except ValueError as error:
            print(error, file=sys.stderr)
            self._speaker.play(Cue.FAILED)
        else:
            if card:
                self._tap(card)

    def _tap(self, card: str, _type_b: bool = False) -> None:
        try:
            greeting = self._kiosk.tap(card)
        except StorageFailure as failure:
            self._unrecorded += 1
            print(failure, file=sys.stderr)
            self._speaker.play(Cue.FAILED)
            return
        line = {
            "id": greeting.read.id,
            "card": card,
            "result": greeting.read.shown if greeting.member else "unknown",
            "repeat": greeting.repeat,
            "unsure": greeting.doubt is not None,
            "name": greeting.member and greeting.member.name,
        }
        sys.stdout.buffer.write(msgspec.json.encode(line) + b"\n")
        sys.stdout.buffer.flush()
        self._speaker.play(Cue.of(greeting))

    def _link_changed(self) -> None:
        trouble = self._kiosk.link and self._kiosk.link.trouble
        self._say("link", trouble.message if trouble else "サーバーにつながっています")

    def _say(self, topic: str, words: str) -> None:
        if words != self._said.get(topic, ""):
            self._said[topic] = words
            print(words, file=sys.stderr)


async def _each_input_line(take: Callable[[str], None]) -> None:
    """By a thread, since standard input may be a file, which an event loop cannot watch."""
    loop = asyncio.get_running_loop()
    lines: asyncio.Queue[str | None] = asyncio.Queue()
    room = threading.Semaphore(1_000)

    def read() -> None:
        with os.fdopen(os.dup(sys.stdin.fileno()), encoding="utf-8-sig", errors="replace") as typed:
            for line in iter(lambda: typed.readline(10_000), ""):
                room.acquire()
                loop.call_soon_threadsafe(lines.put_nowait, line)
        loop.call_soon_threadsafe(lines.put_nowait, None)

    threading.Thread(target=read, daemon=True).start()
    while (line := await lines.get()) is not None:
        room.release()
        take(line.strip())
        await asyncio.sleep(0)  # lets the link send while a long file is read
