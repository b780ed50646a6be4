"""What a staff page shows, before it is fitted to a screen. Text here is never markup."""

from collections.abc import Awaitable, Callable, Hashable, Sequence
from dataclasses import dataclass
from enum import Enum

from rich.cells import cell_len, chop_cells, set_cell_size


class Tone(Enum):
    """(text, background). No state is told by colour alone."""

    PAGE = ("#eef3f8", "#10263b")
    BAR = ("#d8e3ee", "#081624")
    ROW = ("#ffffff", "#1c3a57")
    OTHER_ROW = ("#ffffff", "#16304a")
    KEY = ("#ffffff", "#34526f")
    MAIN = ("#ffffff", "#1565c0")
    CHOSEN = ("#1f1400", "#ffb347")
    GOOD = ("#06281a", "#a5dfc0")
    WARN = ("#1f1400", "#ffe066")
    DANGER = ("#ffffff", "#c62828")
    FOCUS = ("#000000", "#ffffff")


Span = str | tuple[str, Tone]
Text = str | list[Span]
Action = Callable[[], Awaitable[object] | object]


@dataclass
class Key:
    lines: Sequence[Text]
    press: Action | None = None
    tone: Tone | None = None
    name: Hashable = None  # keeps the focus on it while a list changes
    default: bool = False  # has the focus at first

    def __post_init__(self) -> None:
        self.lines = [self.lines] if isinstance(self.lines, str) else self.lines
        self.name = self.name or plain(self.lines[0])


@dataclass
class View:
    title: str
    keys: Sequence[Key] = ()
    columns: int = 0  # of buttons; 0 makes a list
    notes: Sequence[Text] = ()
    tabs: Sequence[Key] = ()
    actions: Sequence[Key] = ()
    empty: str = ""
    back: str = ""  # the words on the key that leaves, if not the usual ones


def spans(text: Text) -> list[Span]:
    return [text] if isinstance(text, str) else text


def plain(text: Text) -> str:
    return "".join(span if isinstance(span, str) else span[0] for span in spans(text))


def fit(text: str, width: int) -> str:
    """Exactly that wide. What is cut off says so."""
    return (
        set_cell_size(text, width)
        if cell_len(text) <= width
        else set_cell_size(text, width - 2) + ".."
    )


def badge(text: str, tone: Tone) -> list[Span]:
    return [(f" {text} ", tone), " "]


def rows_of(
    text: str, width: int, tone: Tone | None = None, press: Action | None = None
) -> list[Key]:
    """A text that must be read whole, over as many rows of a list as it needs."""
    lines = chop_cells(text, width - 4)
    return [Key(lines[n : n + 2], press, tone, (text, n)) for n in range(0, len(lines), 2)]
