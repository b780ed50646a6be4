"""The tap screen with practice cards and controls underneath, for the demo."""

from collections.abc import Sequence
from functools import partial
from typing import ClassVar, Protocol

from textual import events
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal, VerticalScroll
from textual.screen import ModalScreen
from textual.widgets import Static

from kiosk.core import Kiosk
from kiosk.readers.supervisor import KEYBOARD
from kiosk.screens.app import KioskApp
from kiosk.screens.pages.pads import Pad
from kiosk.screens.widgets import Panel

_CARDS = (("#2b2b2b", "#f3ead8"), ("#2b2b2b", "#dccfb4"))
_KEYS = ("#ffffff", "#444444")
STEP_MINUTES = 30


class Controls(Protocol):
    cards: list[tuple[str, str]]  # (label, card id)
    pin: str

    def toggle_network(self) -> bool: ...

    def move_clock(self, minutes: int) -> None: ...

    async def server_view(self) -> Sequence[str]: ...


class ServerView(ModalScreen[None]):
    CSS = "VerticalScroll { border: round $primary; padding: 0 1; background: $surface; }"
    BINDINGS: ClassVar[list[BindingType]] = [("escape,s", "dismiss", "もどる")]

    def __init__(self, lines: Sequence[str]) -> None:
        super().__init__()
        self.text = "\n".join(lines)

    def compose(self) -> ComposeResult:
        with VerticalScroll() as page:
            page.border_title, page.border_subtitle = "サーバーに届いている内容", "Esc でもどる"
            yield Static(self.text, markup=False)


class PracticeApp(KioskApp):
    CSS = (
        KioskApp.CSS
        + """
        #cards, #keys { height: 1; }
        #cards Panel, #keys Panel { width: 1fr; }
        """
    )
    BINDINGS: ClassVar[list[BindingType]] = [
        *(Binding(str(index + 1), f"card({index})") for index in range(9)),
        ("n", "network", "ネット"),
        ("t", "later", "時計"),
        ("s", "server", "サーバー"),
        ("q", "quit", "おわる"),
    ]

    def __init__(self, kiosk: Kiosk, controls: Controls) -> None:
        super().__init__(kiosk, KEYBOARD)
        self._controls = controls
        self._network = Panel("network", self.action_network)

    def compose(self) -> ComposeResult:
        yield from super().compose()
        with Horizontal(id="cards"):
            for index, (label, _) in enumerate(self._controls.cards):
                card = Panel(f"card{index}", partial(self.action_card, index))
                card.show([f"{index + 1}{label}"], _CARDS[index % 2])
                yield card
        with Horizontal(id="keys"):
            self._network.show(["N ネットを切る"], _KEYS)
            yield self._network
            for name, words, action in (
                ("later", f"T {STEP_MINUTES}分すすむ", self.action_later),
                ("server", "S サーバー", self.action_server),
                ("pin", f"暗証番号 {self._controls.pin}", self.open_for_staff),
                ("quit", "Q おわる", self.exit),
            ):
                key = Panel(name, action)
                key.show([words], _KEYS)
                yield key

    def take_key(self, event: events.Key) -> bool:
        """Letters and digits are the controls, except where a page asks for them."""
        typing = any(isinstance(page, Pad) for page in self.navigator.pages[-1:])
        control = self.screen.is_modal or (event.is_printable and not typing)
        return not control and super().take_key(event)

    def action_card(self, index: int) -> None:
        if index < len(self._controls.cards):
            self.read(self._controls.cards[index][1])

    def action_network(self) -> None:
        connected = self._controls.toggle_network()
        self._network.show(["N ネットを切る" if connected else "N ネットを戻す"], _KEYS)
        if self.kiosk.link:
            self.kiosk.link.nudge()

    def action_later(self) -> None:
        self._controls.move_clock(STEP_MINUTES)
        self.clear()

    def action_server(self) -> None:
        async def show() -> None:
            await self.push_screen(ServerView(await self._controls.server_view()))

        self.run_worker(show(), group="server", exclusive=True)
