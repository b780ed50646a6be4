"""Draws the staff pages, and takes their touches and keys.

One widget that draws its own lines: mounting a widget for each row would take most of a second
on a Pi.
"""

import time
from collections.abc import Iterable, Iterator
from functools import cache, partial

from rich.cells import cell_len, chop_cells
from rich.segment import Segment
from rich.style import Style
from textual import events
from textual.strip import Strip
from textual.widget import Widget

from kiosk.screens.layout import Band, Box, Layout, lay_out
from kiosk.screens.navigator import Navigator, Page
from kiosk.screens.view import Key, Text, Tone, View, fit, plain, spans

# A key that has only just come under the finger was not the one aimed at: a doubled touch, or a
# list that moved, must not tick off or hand over a child whom nobody has seen.
SETTLE_S = 0.4
_ARROWS = {"up": (0, -1), "down": (0, 1), "left": (-1, 0), "right": (1, 0)}


@cache
def _style(tone: Tone) -> Style:
    return Style(color=tone.value[0], bgcolor=tone.value[1], bold=True)


def _segments(text: Text, width: int, tone: Tone, centred: bool) -> Iterator[Segment]:
    margin = max((width - cell_len(plain(text))) // 2, 0) if centred else 1
    yield Segment(" " * margin, _style(tone))
    left = width - margin
    for span in spans(text):
        words, own = (span, tone) if isinstance(span, str) else span
        words = fit(words, min(cell_len(words), left)) if left > 1 else ""
        left -= cell_len(words)
        yield Segment(words, _style(own))
    yield Segment(" " * left, _style(tone))


def _row_of(box: Box, row: int, tone: Tone) -> Iterable[Segment]:
    """A button's margin is one row: above it, or half above and half below, to centre its words."""
    lines, spare = box.key.lines, box.height - (box.face or len(box.key.lines))
    if box.face and spare and row in ((0,) if spare % 2 else (0, box.height - 1)):
        edge = " " if spare % 2 else "▀" if row else "▄"
        return [Segment(edge * box.width, Style(color=tone.value[1], bgcolor=Tone.PAGE.value[1]))]
    index = row - ((spare + 1) // 2 if box.centred else 0)
    return _segments(lines[index] if 0 <= index < len(lines) else "", box.width, tone, box.centred)


class Board(Widget):
    ALLOW_SELECT = False

    def __init__(self, navigator: Navigator) -> None:
        super().__init__(id="board")
        self.navigator, self.arranged = navigator, Layout([], 0, 1)
        self._view, self._page = View(""), Page(navigator)
        self._lines: list[Strip] = []
        self._focus: Box | None = None
        self._by_keyboard = False  # a finger needs no cursor
        self._pressed = False  # until it is drawn again, what is shown may be gone
        self._since: dict[tuple[Page, object, int, int], float] = {}

    def show(self, page: Page, view: View, *, follow: bool) -> None:
        """`follow` keeps the focus on its key, and not at its place, if the list has shifted."""
        self._pressed = False
        same, self._page, self._view = page is self._page, page, view
        self._arrange(self._focus if same and not follow else None)

    def forget(self) -> None:
        self._view, self._page, self._lines = View(""), Page(self.navigator), []
        self.arranged, self._focus, self._since = Layout([], 0, 1), None, {}

    def _arrange(self, place: Box | None = None) -> None:
        turns = partial(self._turn, -1), partial(self._turn, 1)
        size = self.navigator.size
        self.arranged = lay_out(self._view, size, self._page.sheet, self.navigator.back, turns)
        self._page.sheet, keys = self.arranged.sheet, self.arranged.keys
        now_s = time.monotonic()
        self._since = {each: self._since.get(each, now_s) for each in map(self._place, keys)}
        found = [b for b in keys if place and (b.x, b.y) == (place.x, place.y)]
        found += (box for box in keys if box.key.name == self._page.focus)
        found += (box for box in keys if box.key.default)
        self._move_to([*found, *(box for box in keys if box.band is Band.BODY), *keys][0])

    def _move_to(self, box: Box) -> None:
        self._focus, self._page.focus = box, box.key.name
        self.draw()

    def draw(self) -> None:
        width, height = self.navigator.size
        who, (message, tone) = self.navigator.who(), self.navigator.message()
        title = fit(self._view.title, width - cell_len(who) - 2) + who
        # A cause is shown whole, over the page if need be.
        told = chop_cells(message, width - 1)[:4] if tone is Tone.DANGER else [message]
        boxes = [
            Box(Key(title), Band.TEXT, 0, 0, width, 1, Tone.BAR, False),
            Box(Key(told), Band.TEXT, 0, 1, width, len(told), tone, False),
            *self.arranged.boxes,
        ]
        self._lines = [self._line(boxes, y, width) for y in range(height)]
        self.refresh()

    def _line(self, boxes: list[Box], y: int, width: int) -> Strip:
        segments, x = [], 0
        for box in (box for box in boxes if box.y <= y < box.y + box.height and box.x >= x):
            tone = Tone.FOCUS if box is self._focus and self._by_keyboard else box.tone
            segments.append(Segment(" " * (box.x - x), _style(Tone.PAGE)))
            segments += _row_of(box, y - box.y, tone)
            x = box.x + box.width
        return Strip([*segments, Segment(" " * (width - x), _style(Tone.PAGE))], width)

    def render_line(self, y: int) -> Strip:
        return self._lines[y] if y < len(self._lines) else Strip.blank(self.size.width)

    def on_mouse_down(self, event: events.MouseDown) -> None:
        self._by_keyboard = False
        self.navigator.stir()
        for box in self.arranged.keys:
            if box.holds(event.x, event.y):
                self._focus, self._page.focus = box, box.key.name
                self._press_if_settled(box)

    def _place(self, box: Box) -> tuple[Page, object, int, int]:
        return self._page, box.key.name, box.x, box.y

    def _press_if_settled(self, box: Box) -> None:
        if time.monotonic() - self._since[self._place(box)] >= SETTLE_S:
            self._press(box.key)

    def _press(self, key: Key) -> None:
        if key.press and not self._pressed and self.navigator.pages[-1:] == [self._page]:
            self._pressed = True
            self.navigator.run(key.press)

    def take_key(self, key: str) -> None:
        self._by_keyboard = True
        self.navigator.stir()
        if self._focus and self._focus.key.name != self._page.focus:
            self._arrange()
        if (box := self._focus) is None:
            return
        if key == "enter":
            self._press_if_settled(box)
        elif key == "escape":
            self._press(Key("", self.navigator.back))
        elif key in ("pageup", "pagedown"):
            self._turn(-1 if key == "pageup" else 1)
        elif key in ("tab", "shift+tab"):
            firsts = list({each.band: each for each in reversed(self.arranged.keys)}.values())
            index = [each.band for each in firsts].index(box.band)
            self._move_to(firsts[(index + (-1 if key == "tab" else 1)) % len(firsts)])
        elif key in _ARROWS:
            self._step(box, *_ARROWS[key])

    def _step(self, box: Box, dx: int, dy: int) -> None:
        """Past the edge of a list that goes on, to its next sheet."""
        beside, sheet = self.arranged.beside(box, dx, dy), self.arranged.sheet + dx + dy
        leaving = box.band is Band.BODY and not (beside and beside.band is Band.BODY)
        if leaving and 0 <= sheet < self.arranged.sheets:
            self._turn(dx + dy)
            body = [each for each in self.arranged.keys if each.band is Band.BODY]
            beside = body[-1 if dy < 0 else 0] if body else None
        self._move_to(beside or self._focus or box)

    def _turn(self, by: int) -> None:
        self._page.sheet = (self._page.sheet + by) % self.arranged.sheets
        self._arrange(self._focus)
