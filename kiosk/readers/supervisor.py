"""Keeps the driver's process alive, and turns its reports into reads."""

import asyncio
import re
import sys
import time
from collections.abc import Callable
from contextlib import suppress

import msgspec

from common.errors import Refusal, quoted
from kiosk.readers.lying import LyingCards
from kiosk.readers.report import ReaderState, Report

KEYBOARD = "keyboard"
SILENCE_S = 8.0


def checked_reader(name: str) -> str:
    if not re.fullmatch(f"auto|pcsc|{KEYBOARD}|nfcpy(:(usb|udp|tty|com)(:.+)?)?", name):
        choices = "auto、pcsc、nfcpy:PATH（例: nfcpy:usb:054c:06c3）、keyboard"
        raise Refusal("bad_option", f"--reader {quoted(name)}は使えません（{choices}）")
    return "nfcpy:usb" if name == "nfcpy" else name


async def supervise(
    reader: str,
    card_types: str,
    on_card: Callable[[str, bool], None],
    on_state: Callable[[ReaderState], None],
) -> None:
    """Runs until cancelled. `on_card` hears if a card is Type B; `on_state` only of changes."""
    lying, state = LyingCards(), ReaderState.STARTING

    def take(report: Report) -> None:
        nonlocal state
        if report.state is not state:
            if report.state is ReaderState.READY:
                lying.interrupted(time.monotonic())
            on_state(state := report.state)
        if state is ReaderState.READY:
            for card in lying.new_among(report.cards, time.monotonic()):
                on_card(card, card in report.type_b)

    while True:
        process = await asyncio.create_subprocess_exec(
            *(sys.executable, "-P", "-m", "kiosk.readers.process", reader, card_types),
            stdin=asyncio.subprocess.PIPE,
            stdout=asyncio.subprocess.PIPE,
            stderr=asyncio.subprocess.DEVNULL,
        )
        try:
            assert process.stdout
            with suppress(TimeoutError, msgspec.DecodeError):  # silence, or the end of its output
                while True:
                    async with asyncio.timeout(SILENCE_S):
                        line = await process.stdout.readline()
                    take(msgspec.json.decode(line, type=Report))
        finally:
            with suppress(ProcessLookupError):
                process.kill()
            # A process stuck in the USB stack may not die; a new one is started all the same.
            with suppress(TimeoutError):
                await asyncio.wait_for(process.communicate(), 2)
        take(Report(ReaderState.HUNG))
        await asyncio.sleep(0.5)
