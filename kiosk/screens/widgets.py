"""The parts of the tap screen. They draw their own lines, so that a greeting needs no layout."""

from collections.abc import Callable, Sequence

from rich.cells import cell_len, set_cell_size
from rich.segment import Segment
from rich.style import Style
from textual.strip import Strip
from textual.widget import Widget

from kiosk.screens import big_text
from kiosk.screens.messages import COLOURS, IDLE_COLOURS, Message


def centred(text: str, width: int) -> str:
    return set_cell_size(" " * max((width - cell_len(text)) // 2, 0) + text, width)


class Panel(Widget):
    """Centred lines of plain text in one colour. Nothing in them is ever read as markup."""

    ALLOW_SELECT = False

    def __init__(self, id: str, on_press: Callable[[], None] | None = None) -> None:
        super().__init__(id=id)
        self.lines: Sequence[str] = ()
        self.colours = IDLE_COLOURS
        self._on_press = on_press

    def show(self, lines: Sequence[str], colours: tuple[str, str]) -> None:
        if (lines, colours) != (self.lines, self.colours):
            self.lines, self.colours = lines, colours
            self.refresh()

    def render_line(self, y: int) -> Strip:
        width, height = self.size
        index = y - max(height - len(self.lines), 0) // 2
        text = self.lines[index] if 0 <= index < len(self.lines) else ""
        style = Style(color=self.colours[0], bgcolor=self.colours[1], bold=True)
        return Strip([Segment(centred(text, width), style)], width)

    def on_mouse_down(self) -> None:
        if self._on_press:
            self._on_press()


class Stage(Panel):
    """The middle of the screen: a greeting, or else the clock."""

    def __init__(self, on_press: Callable[[], None]) -> None:
        super().__init__("stage", on_press)
        self.message: Message | None = None
        self.clock = ""
        self.prompt = ""

    def draw(self) -> None:
        width, height = self.size
        if message := self.message:
            headline = big_text.enlarged(message.headline, width) or (message.headline,)
            name = big_text.enlarged(message.big_name, width) or ()
            parts = [part for part in (headline, name, (message.caption,)) if part]
            if sum(map(len, parts)) > height:
                parts = [headline, (message.caption,)]
            colours = COLOURS[message.cue]
        else:
            scale = 2 if height >= 2 * big_text.ROWS + 1 else 1
            parts = [big_text.enlarged(self.clock, width, scale) or (self.clock,), (self.prompt,)]
            colours = IDLE_COLOURS
        gap = ("",) if sum(map(len, parts)) + len(parts) - 1 <= height else ()
        self.show([line for part in parts for line in (*gap, *part)][len(gap) :], colours)

    def on_resize(self) -> None:
        self.draw()
