"""The tap screen."""

import time
from collections.abc import Callable
from functools import partial
from typing import ClassVar

from textual import events
from textual.app import App, ComposeResult
from textual.binding import BindingType
from textual.containers import Horizontal
from textual.timer import Timer

from common.events import Direction
from kiosk.core import Kiosk
from kiosk.door import Greeting
from kiosk.readers.report import ReaderState
from kiosk.readers.supervisor import KEYBOARD, supervise
from kiosk.readers.wedge import Wedge
from kiosk.screens import messages
from kiosk.screens.health import Health
from kiosk.screens.messages import COLOURS, Message
from kiosk.screens.widgets import Panel, Stage
from kiosk.sound import Cue, Speaker
from kiosk.store import StorageFailure

GREETING_S = 4
QUESTION_S = 10
CHOICE_S = 6

_BAR = ("#d8e3ee", "#0d1f30")
_BUTTON = ("#ffffff", "#34526f")
_WARNING = ("#1f1400", "#ffe066")
_BUTTONS = {
    Direction.ARRIVE: ("< きた・出勤", Cue.ARRIVE),
    Direction.LEAVE: ("かえる・退勤 >", Cue.LEAVE),
}


class KioskApp(App[None]):
    ENABLE_COMMAND_PALETTE = False
    CSS = """
    #title, #status { height: 1; }
    #notice { height: 0; }
    #stage { height: 1fr; }
    #choices { height: 4; padding-top: 1; background: #0d1f30; }
    #arrive, #leave { width: 20; }
    #question { width: 1fr; }
    """
    # Arrows, because a keyboard-wedge reader types letters and digits.
    BINDINGS: ClassVar[list[BindingType]] = [
        ("left", "choose('arrive')", "きた"),
        ("right", "choose('leave')", "かえる"),
    ]

    def __init__(self, kiosk: Kiosk, reader: str) -> None:
        super().__init__()
        self.kiosk, self._reader = kiosk, reader
        self.health = Health(kiosk, None if reader == KEYBOARD else ReaderState.STARTING)
        self.stage = Stage()
        self.panels = {name: Panel(name) for name in ("title", "notice", "question", "status")}
        self._buttons = {way: Panel(way, partial(self.action_choose, way)) for way in Direction}
        self._speaker, self._wedge = Speaker(kiosk.settings), Wedge(kiosk.settings.keyboard_format)
        self._asking: Greeting | None = None
        self._chosen: Direction | None = None
        self._countdowns: dict[str, Timer] = {}

    def compose(self) -> ComposeResult:
        yield self.panels["title"]
        yield self.panels["notice"]
        yield self.stage
        with Horizontal(id="choices"):
            yield self._buttons[Direction.ARRIVE]
            yield self.panels["question"]
            yield self._buttons[Direction.LEAVE]
        yield self.panels["status"]

    def on_mount(self) -> None:
        self._draw_choices()
        self.draw_status()
        if self.kiosk.link:
            self.kiosk.link.on_change = self._draw_status_soon
        self.run_worker(self.kiosk.keep_in_sync())
        if self._reader != KEYBOARD:
            types = self.kiosk.settings.card_types
            self.run_worker(supervise(self._reader, types, self.tap, self._reader_changed))

    def on_unmount(self) -> None:
        self._speaker.stop()

    async def on_event(self, event: events.Event) -> None:
        # Taken before Textual routes it: a card is 17 keys, and routing them took half the wait.
        if not (isinstance(event, events.Key) and self.reader_key(event)):
            await super().on_event(event)

    def reader_key(self, event: events.Key) -> bool:
        """Whether the key is one that a keyboard-wedge reader types."""
        if event.is_printable and event.character:
            self._wedge.key(event.character, time.monotonic())
        elif event.key in ("enter", "tab", "ctrl+j"):
            try:
                card = self._wedge.enter(time.monotonic())
            except ValueError:
                self._show(messages.MISREAD)
            else:
                if card:
                    self.tap(card)
        else:
            return False
        return True

    def tap(self, card: str) -> None:
        """Replaces whatever is showing: the next child never waits for the last greeting."""
        chosen, self._chosen = self._chosen, None
        try:
            greeting = self.kiosk.tap(card, chosen)
        except StorageFailure as failure:
            self._failed(failure)
            return
        self.health.storage = None
        asking = greeting if greeting.doubt and not chosen else None
        self._show(messages.for_greeting(greeting), asking)

    def action_choose(self, way: str) -> None:
        """Answers the question, or else says which way the next tap goes."""
        direction, asking = Direction(way), self._asking
        if asking and asking.member:
            try:
                self.kiosk.answer(asking, direction)
            except StorageFailure as failure:
                self._failed(failure)
                return
            self._show(messages.for_direction(asking.member, direction))
        else:
            self._choose(None if direction is self._chosen else direction)
            self._after("choice", CHOICE_S, partial(self._choose, None))

    def clear(self) -> None:
        """Back to the clock, as after a while with no tap."""
        self._show(None)
        self._choose(None)
        self.draw_status()

    def draw_status(self) -> None:
        self._countdowns.pop("status", None)
        view = self.health.view()
        self.panels["title"].show([view.title], _BAR)
        self.panels["status"].show([view.status], _BAR)
        self.panels["notice"].show(view.notices, _WARNING)
        self.panels["notice"].styles.height = len(view.notices)
        self.stage.clock, self.stage.prompt = view.clock, view.prompt
        self.stage.draw()
        # The clock shows no seconds, so an idle screen sleeps until the next minute.
        self._after("minute", view.next_minute_s, self.draw_status)

    def _draw_status_soon(self) -> None:
        if "status" not in self._countdowns:
            self._after("status", 0.15, self.draw_status)

    def _reader_changed(self, state: ReaderState) -> None:
        self.health.reader = state
        self.kiosk.reader_changed(state)
        self.draw_status()

    def _failed(self, failure: StorageFailure) -> None:
        self.health.storage = failure
        self._show(messages.NOT_RECORDED)

    def _show(self, message: Message | None, asking: Greeting | None = None) -> None:
        """A question lasts only as long as its greeting, or the next child could answer it."""
        self.stage.message, self._asking = message, asking
        self.stage.draw()
        self._draw_choices()
        if message:
            self.call_after_refresh(self._sound, message.cue)
            self._after("greeting", QUESTION_S if asking else GREETING_S, partial(self._show, None))
            self._draw_status_soon()

    def _sound(self, cue: Cue) -> None:
        if not self._speaker.play(cue) and self.kiosk.settings.sound:
            self.bell()

    def _choose(self, direction: Direction | None) -> None:
        self._chosen = direction
        self._draw_choices()

    def _draw_choices(self) -> None:
        member = self._asking and self._asking.member
        if member:
            self.panels["question"].show(messages.question(member), _WARNING)
        else:
            self.panels["question"].show(["つづけて カードを タッチ"] if self._chosen else [], _BAR)
        for direction, (words, cue) in _BUTTONS.items():
            lit = member or direction is self._chosen
            self._buttons[direction].show([words], COLOURS[cue] if lit else _BUTTON)

    def _after(self, name: str, delay_s: float, action: Callable[[], None]) -> None:
        if earlier := self._countdowns.get(name):
            earlier.stop()
        self._countdowns[name] = self.set_timer(delay_s, action)
