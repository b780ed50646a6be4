"""Asking for digits and letters, from keys on the screen or from a keyboard."""

from collections.abc import Callable, Sequence
from datetime import date, datetime, time
from functools import partial
from typing import TypeVar

from common import pins
from common.errors import Refusal
from common.events import Purpose
from common.japanese import fold
from common.words import say
from kiosk.screens.navigator import Navigator, Question
from kiosk.screens.view import Key, Text, Tone, View

T = TypeVar("T")

_DIGITS = "1234567890"
_LETTERS = _DIGITS + "qwertyuiopasdfghjkl-zxcvbnm.:/"


class Pad(Question[T]):
    """`typed` has every key, a keyboard reader's too, so that its keys can be taken back."""

    def __init__(
        self,
        nav: Navigator,
        title: str,
        parse: Callable[[str], T],
        show: Callable[[str], str],
        most: int,
        notes: Sequence[Text] = (),
    ) -> None:
        super().__init__(nav)
        self._title, self._parse, self._show, self._most = title, parse, show, most
        self._notes = notes
        self.typed: list[str] = []

    @property
    def text(self) -> str:
        return "".join(filter(_DIGITS.__contains__, fold("".join(self.typed))))[: self._most]

    def view(self) -> View:
        keys = [*map(self._key, _DIGITS[:9]), self._erase(), self._key("0"), self._done()]
        return View(self._title, keys, 3, [*self._notes, self._field(34)])

    def _field(self, margin: int) -> Text:
        return [" " * margin, (f"  {self._show(self.text)}  ", Tone.FOCUS)]

    def _key(self, character: str) -> Key:
        def press() -> None:
            self.typed = [*self.text, character]

        return Key(character, press)

    def _erase(self) -> Key:
        return Key(say("1字消す"), self.erase, Tone.OTHER_ROW)

    def _done(self) -> Key:
        return Key(say("決定"), self._finish, Tone.MAIN, "done", default=True)

    def by_hand(self, keys: str) -> bool:
        return len(keys) <= pins.LONGEST and all(key in _DIGITS for key in fold(keys))

    def type(self, character: str) -> None:
        self.typed.append(character)
        self.focus = "done"
        self.nav.changed()

    def take_back(self, count: int) -> None:
        del self.typed[-count:]
        self.nav.changed()

    def erase(self) -> None:
        self.typed = list(self.text[:-1])

    def _finish(self) -> None:
        text, self.typed = self.text, []
        self.answer(self._parse(text))


class TextPad(Pad[str]):
    lock_s = 600  # a pairing code may have to be asked for by phone

    def __init__(
        self, nav: Navigator, title: str, text: str = "", notes: Sequence[Text] = ()
    ) -> None:
        super().__init__(nav, title, str.strip, lambda typed: f"{typed[-70:]}_", 200, notes)
        self.typed = list(text)

    @property
    def text(self) -> str:
        return fold("".join(self.typed))[: self._most]

    def by_hand(self, keys: str) -> bool:
        return True

    def view(self) -> View:
        notes, actions = [*self._notes, self._field(0)], [self._erase(), self._done()]
        return View(self._title, [*map(self._key, _LETTERS)], 10, notes, actions=actions)


def _blanks(pattern: str, digits: str) -> str:
    for digit in digits:
        pattern = pattern.replace("_", digit, 1)
    return pattern


async def ask_pin(nav: Navigator, title: str, card: str | None = None) -> str:
    def masked(digits: str) -> str:
        return ("*" * len(digits)).ljust(pins.LONGEST)

    pad = Pad(nav, title, str, masked, pins.LONGEST)
    pad.just_read, pad.lock_s = (card, Purpose.SIGN_IN) if card else None, 45
    return await nav.ask(pad)


async def ask_time(nav: Navigator, title: str, now: str | None = None) -> time | None:
    """None for "now", where that is offered."""

    def parse(digits: str) -> time | None:
        if now and not digits:
            return None
        padded = digits.zfill(4)
        if len(digits) < 3 or padded[:2] > "23" or padded[2:] > "59":
            raise Refusal("bad_time", say("時刻は、24時間制の4桁で入れてください（例: 1505）"))
        return time(int(padded[:2]), int(padded[2:]))

    def show(digits: str) -> str:
        return say("今 {time}", time=now) if now and not digits else _blanks("__:__", digits)

    hint = say("そのまま決定で、今の時刻です。ほかの時刻は4桁で入れます（例: 1505）")
    notes = [hint if now else say("時刻は、24時間制の4桁で入れてください（例: 1505）")]
    return await nav.ask(Pad(nav, title, parse, show, 4, notes))


async def ask_date(nav: Navigator, title: str) -> date:
    hint = say("西暦の下2桁・月・日の6桁で入れてください（例: 270401）")

    def parse(digits: str) -> date:
        try:
            day = datetime.strptime(f"20{digits}", "%Y%m%d").date()  # noqa: DTZ007
        except ValueError:
            day = date.min
        if len(digits) < 6 or day.year < 2020:
            raise Refusal("bad_date", hint)
        return day

    return await nav.ask(Pad(nav, title, parse, partial(_blanks, "20__/__/__"), 6, [hint]))
