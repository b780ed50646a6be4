"""The kiosk's screen under Textual's pilot, used by a finger alone or by a keyboard alone."""

import asyncio
from contextlib import asynccontextmanager

import pytest
from textual import events

from kiosk.readers import wedge
from kiosk.screens import board
from kiosk.screens.app import KioskApp
from kiosk.screens.pages import roll
from kiosk.screens.view import plain
from tests.support.office import until
from tests.support.staffed import CARDS, MANAGER

SIZE = (80, 24)


def shown(app):
    """What is really drawn, line by line."""
    return "\n".join(strip.text for strip in app.screen._compositor.render_strips())


class User:
    def __init__(self, app, pilot, office, by_keyboard):
        self.app, self.pilot, self.office, self.by_keyboard = app, pilot, office, by_keyboard
        self.heard = []
        app.sound = app.navigator.sound = self.heard.append

    @property
    def text(self):
        return shown(self.app)

    async def sees(self, *words):
        try:
            await until(lambda: all(each in self.text for each in words), 10)
        except TimeoutError:
            raise AssertionError(f"{words} not on:\n{self.text}") from self.app.navigator.fault

    async def keys(self, *keys):
        """In one burst, as a reader types."""
        for key in keys:
            self.app.post_message(events.Key(key, key if len(key) == 1 else None))
        await self._settle()

    async def _settle(self):
        await self.pilot.pause(0)
        await asyncio.sleep(0.002)
        await self.pilot.pause(0)

    async def swipe(self, card):
        self.app._wedge._last = ""  # a person takes over a second to tap again
        await self.keys(*card, "enter")

    async def touch(self, x, y):
        await self.pilot.mouse_down(offset=(x, y))
        await self._settle()

    async def press(self, *labels):
        for label in labels:
            box = await self._find(label)
            if not self.by_keyboard:
                await self.touch(box.x + 1, box.y + 1)
                continue
            for _ in range(40):
                if (at := self.app.board._focus).key.name == box.key.name:
                    break
                across = "left" if box.x < at.x else "right"
                step = across if at.y == box.y else "up" if box.y < at.y else "down"
                await self.keys(step if at.band is box.band else "tab")
            await self.keys("enter")

    async def _find(self, label):
        def found():
            lines = (
                (b, [plain(each) for each in b.key.lines]) for b in self.app.board.arranged.keys
            )
            matches = [
                (label not in text, n, b)
                for n, (b, text) in enumerate(lines)
                if label in " ".join(text)
            ]
            return min(matches)[-1] if matches else None

        await self.sees(label)
        assert found(), f"{label} is no key on:\n{self.text}"
        return found()

    async def enter(self, text):
        await self.sees("決定")
        if self.by_keyboard:
            await self.keys(*text)
            await self.keys("enter")
        else:
            await self.press(*text, "決定")

    async def open_door(self):
        await (
            self.keys("f1")
            if self.by_keyboard
            else self.touch(40, 23 if "きたの？" in self.text else 21)
        )

    async def sign_in(self, key=MANAGER):
        await self.open_door()
        await self.sees("職員のカードをタッチ")
        await self.swipe(CARDS[key])
        await self.enter(self.office.pins[key])
        await until(lambda: self.app.navigator.is_signed_in)
        await self._settle()


@asynccontextmanager
async def using(office, kiosk, by_keyboard=False, size=SIZE):
    """Without the pauses that guard against slips: this user acts faster than any person."""
    app = KioskApp(kiosk, "keyboard")
    with pytest.MonkeyPatch.context() as patch:
        for module, name in ((board, "SETTLE_S"), (wedge, "TRAILER_S"), (roll, "STILL_S")):
            patch.setattr(module, name, 0)
        async with app.run_test(size=size) as pilot:
            yield User(app, pilot, office, by_keyboard)
            if app.navigator.fault:
                raise app.navigator.fault
