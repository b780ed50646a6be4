"""What the door shows to everyone: a greeting or the clock, and never another child's details."""

from collections.abc import Callable
from functools import partial

from textual.app import ComposeResult
from textual.containers import Horizontal, Vertical

from common.events import Direction
from common.roster import Member
from kiosk.screens import messages
from kiosk.screens.health import View
from kiosk.screens.messages import COLOURS, Message
from kiosk.screens.view import Tone
from kiosk.screens.widgets import Panel, Stage
from kiosk.sound import Cue

_BUTTONS = {
    Direction.ARRIVE: ("< きた・出勤", Cue.ARRIVE),
    Direction.LEAVE: ("かえる・退勤 >", Cue.LEAVE),
}


class Doorway(Vertical):
    DEFAULT_CSS = """
    #title, #status { height: 1; }
    #notice { height: 0; }
    #stage { height: 1fr; }
    #choices { height: 4; padding-top: 1; background: #081624; }
    #arrive, #leave { width: 20; }
    #question { width: 1fr; }
    """

    def __init__(
        self,
        choose: Callable[[Direction], None],
        open_for_staff: Callable[[], None],
        open_names: Callable[[], None],
    ) -> None:
        super().__init__()
        self.stage = Stage(open_names)
        self._title, self._status = Panel("title"), Panel("status", open_for_staff)
        self._notice, self._middle = Panel("notice", open_for_staff), Panel("question", self._press)
        self._buttons = {way: Panel(way, partial(choose, way)) for way in Direction}
        self._keys: dict[str, Callable[[], None]] = {
            "left": partial(choose, Direction.ARRIVE),
            "right": partial(choose, Direction.LEAVE),
            **dict.fromkeys(("f1", "up"), open_for_staff),
            **dict.fromkeys(("f2", "down"), open_names),
        }
        self._busy = False

    def compose(self) -> ComposeResult:
        yield from (self._title, self._notice, self.stage)
        arrive, leave = self._buttons.values()
        yield Horizontal(arrive, self._middle, leave, id="choices")
        yield self._status

    def take_key(self, key: str) -> bool:
        if action := self._keys.get(key):
            action()
        return bool(action)

    def show_health(self, view: View) -> None:
        self._title.show([view.title], Tone.BAR.value)
        self._status.show([view.status], Tone.BAR.value)
        self._notice.show(view.notices, Tone.WARN.value)
        self._notice.styles.height = len(view.notices)
        self.stage.clock, self.stage.prompt = view.clock, view.prompt
        self.stage.draw()

    def show_message(self, message: Message | None) -> None:
        self.stage.message = message
        self.stage.draw()

    def show_choices(self, asked: Member | None, chosen: Direction | None) -> None:
        self._busy = bool(asked or chosen)
        if asked:
            self._middle.show(messages.question(asked), Tone.WARN.value)
        else:
            words = "つづけて カードを タッチ" if chosen else "せんせい  Staff (F1)"
            self._middle.show([words], Tone.BAR.value)
        for direction, (words, cue) in _BUTTONS.items():
            lit = asked or direction is chosen
            self._buttons[direction].show([words], COLOURS[cue] if lit else Tone.KEY.value)

    def _press(self) -> None:
        if not self._busy:
            self._keys["f1"]()
