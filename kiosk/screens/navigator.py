"""Which staff pages are open, who opened them, and when they lock.

A step that asks several things is a coroutine: it awaits one page's answer after another, and
going back cancels it with nothing recorded.
"""

import asyncio
import inspect
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from typing import Any, Generic, Protocol, TypeVar

from common.english import english
from common.errors import Refusal
from common.events import Direction, Purpose
from common.roster import Rank
from common.words import say, translations
from kiosk.club.clerk import Clerk, Moment, look
from kiosk.core import Kiosk
from kiosk.screens.health import Health
from kiosk.screens.view import Action, Tone, View
from kiosk.screens.watch import Watch
from kiosk.sound import Cue
from kiosk.store import StorageFailure

T = TypeVar("T")

_MESSAGE_S = 6
_PUBLIC_S = 20  # a page that a child opened in passing


class Screen(Protocol):
    def show_pages(self) -> None: ...
    def show_message(self) -> None: ...
    def sound(self, cue: Cue) -> None: ...
    def tap(self, card: str, chosen: Direction | None = None) -> None: ...
    def pausing_sync(self) -> AbstractContextManager[None]: ...


class Page:
    lock_s: float = 0  # if longer than the kiosk's setting

    def __init__(self, navigator: "Navigator") -> None:
        self.nav = navigator
        self.sheet = 0
        self.focus: object = None
        self.just_read: tuple[str, Purpose] | None = None  # the card that opened it

    def view(self) -> View:
        raise NotImplementedError

    def read(self, card: str, type_b: bool) -> bool:
        """Whether this page takes the read, which then is not attendance."""
        if self.just_read and card == self.just_read[0]:
            self.nav.note_read(*self.just_read)
            return True
        return False

    def by_hand(self, keys: str) -> bool:
        """Whether a person might type these here before Enter."""
        return not keys.strip()

    def type(self, character: str) -> None:
        pass

    def erase(self) -> None:
        pass

    def take_back(self, count: int) -> None:
        """The last keys turn out to have been a reader's."""

    def closed(self) -> None:
        pass


class Question(Page, Generic[T]):
    def __init__(self, navigator: "Navigator") -> None:
        super().__init__(navigator)
        self.answered: asyncio.Future[T] = asyncio.get_running_loop().create_future()

    def answer(self, value: T) -> None:
        self.answered.set_result(value)
        self.nav.leave(self)

    def closed(self) -> None:
        self.answered.cancel()


class Navigator:
    def __init__(self, kiosk: Kiosk, health: Health, screen: Screen) -> None:
        self.kiosk, self.health, self.watch = kiosk, health, Watch(kiosk)
        self.size: tuple[int, int] = (80, 24)
        self.pages: list[Page] = []
        self.sound, self.pausing_sync, self._screen = screen.sound, screen.pausing_sync, screen
        self.fault: Exception | None = None  # the last one in Okaeri itself
        self._clerk: Clerk | None = None
        self._tasks: set[asyncio.Task[None]] = set()
        self._message: tuple[str, Tone] | None = None
        self._timers: dict[str, asyncio.TimerHandle] = {}
        self._words = dict(english()) if kiosk.settings.language == "en" else {}
        translations.set(self._words)  # the screen's tasks all descend from this one

    @property
    def clerk(self) -> Clerk:
        assert self._clerk
        return self._clerk

    @property
    def is_signed_in(self) -> bool:
        return self._clerk is not None

    @property
    def rank(self) -> Rank | None:
        """Today's, so that somebody who is retired meanwhile is put out."""
        return self.look(lambda now: now.rank_of(self.clerk.key)) if self._clerk else None

    def may(self, least: Rank) -> bool:
        return (self.rank or 0) >= least

    def admit(self, clerk: Clerk) -> None:
        self._clerk = clerk

    def look(self, read: Callable[[Moment], T]) -> T:
        return look(self.kiosk, read)

    @property
    def is_english(self) -> bool:
        return bool(self._words)

    async def switch_language(self) -> None:
        if self._words:
            self._words.clear()
        else:
            self._words.update(await asyncio.to_thread(english))

    def open(self, page: Page) -> None:
        self.pages.append(page)
        self.stir()
        self.changed()

    async def ask(self, question: Question[T]) -> T:
        self.open(question)
        return await question.answered

    def leave(self, page: Page) -> None:
        if page in self.pages:
            self.pages.remove(page)
            page.closed()
            self.stir()
            self.changed()

    def back(self) -> None:
        self.leave(self.pages[-1])

    def lock(self) -> None:
        for page in self.pages[:]:
            self.leave(page)
        self._clerk = self._message = None
        for task in self._tasks:
            task.cancel()
        for timer in self._timers.values():
            timer.cancel()
        self._timers.clear()

    def greet(self, person: str, direction: Direction) -> None:
        """A tap by name, after which the screen is the door's again."""
        self._lock_and_show()
        self._screen.tap(person, direction)

    def note_read(self, card: str, purpose: Purpose) -> None:
        """One that is not attendance. A full disk must not keep staff from the phone numbers."""
        with suppress(StorageFailure):
            self.kiosk.tap(card, purpose=purpose)
        self.sound(Cue.REPEAT)

    def draw_again(self, after_s: float) -> None:
        self._after("again", after_s, self.changed)

    def stir(self) -> None:
        """Somebody is here. A child's tap is not that."""
        usual_s = self.kiosk.settings.lock_seconds if self._clerk else _PUBLIC_S
        wait_s = max([usual_s, *(page.lock_s for page in self.pages)])
        self._after("lock", wait_s, self._lock_and_show)

    def run(self, action: Action) -> None:
        async def finish(step: Any) -> None:
            with self.explaining():
                await step
            self.changed()

        self._message = None
        with self.explaining():
            if inspect.isawaitable(step := action()):
                self._tasks.add(task := asyncio.create_task(finish(step)))
                task.add_done_callback(self._tasks.discard)
        self.changed()

    @contextmanager
    def explaining(self) -> Iterator[None]:
        """Whatever goes wrong on a page is shown there, and the door stays open."""
        try:
            yield
        except Refusal as refusal:
            self.refuse(refusal)
        except Exception as error:
            self.fault = error
            cause = type(error).__name__
            self.refuse(Refusal("internal", say("できませんでした（{cause}）", cause=cause)))

    def refuse(self, refusal: Refusal) -> None:
        self.tell(refusal.message, Tone.DANGER, 3 * _MESSAGE_S)

    def tell(self, words: str, tone: Tone = Tone.GOOD, for_s: float = _MESSAGE_S) -> None:
        self._message = (words, tone) if words else None
        if words:
            self._after("message", for_s, lambda: self.tell(""))
        self._screen.show_message()

    def overhear(self, words: str, tone: Tone) -> None:
        """A tap at the door. It does not push aside what staff were refused."""
        if not self._message or self._message[1] is not Tone.DANGER:
            self.tell(words, tone)

    def message(self) -> tuple[str, Tone]:
        warnings = self.watch.warnings() if self._clerk else []
        return self._message or ("　".join(warnings), Tone.WARN if warnings else Tone.PAGE)

    def who(self) -> str:
        day = self.watch.day
        name = day.roster.name_of(self._clerk.key) if day and self._clerk else ""
        return f"{name}  {day.zone.clock(day.now_ms)}" if day else ""

    def current(self) -> tuple[Page, View] | None:
        """What to show, from what is stored now. None gives the screen back to the door."""
        view = View("")
        with self.explaining():
            if self._clerk and not (self.pages and self.rank):
                self.lock()
            if self._clerk or not self.pages:
                self.watch.refresh()
            view = self.pages[-1].view() if self.pages else view
        return (self.pages[-1], view) if self.pages else None

    def _lock_and_show(self) -> None:
        self.lock()
        self.changed()

    def changed(self) -> None:
        # After the step that an answer wakes, so that the page beneath does not flash between two.
        if "draw" not in self._timers:
            self._after("draw", 0, self._screen.show_pages)

    def _after(self, name: str, delay_s: float, action: Callable[[], None]) -> None:
        def fire() -> None:
            del self._timers[name]
            action()

        if earlier := self._timers.get(name):
            earlier.cancel()
        self._timers[name] = asyncio.get_running_loop().call_later(delay_s, fire)
