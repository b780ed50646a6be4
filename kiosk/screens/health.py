"""How the kiosk is doing, as the lines at the top and bottom of the screen."""

from collections.abc import Sequence
from dataclasses import dataclass

from common.errors import Refusal
from common.words import say
from kiosk.client import Trouble
from kiosk.core import NOT_PAIRED, Kiosk
from kiosk.link import CLONED
from kiosk.readers.report import STATE_WORDS, ReaderState
from kiosk.store import SET_ASIDE

_WEEK = "げつ か すい もく きん ど にち".split()  # noqa: SIM905
_LINK_NOTICES: dict[str, str] = {
    Trouble.UNPAIRED: "この端末は登録されていません。本部に連絡してください（記録は残ります）",
    Trouble.CLOCK: "端末の時計か証明書の期限がずれて通信できません。時刻を確かめてください",
    Trouble.CERTIFICATE: "サーバーの証明書を確かめられません。本部に連絡してください",
    "bad_protocol": "端末の更新が必要です。本部に連絡してください（記録は残ります）",
}


@dataclass(frozen=True)
class View:
    title: str
    clock: str
    prompt: str
    status: str
    notices: list[str]
    next_minute_s: float


@dataclass
class Health:
    kiosk: Kiosk
    reader: ReaderState | None  # None: a keyboard reader, which cannot be asked
    storage: Refusal | None = None  # why the last tap was not recorded

    without_cards: bool = False

    @property
    def reader_works(self) -> bool:
        return self.reader in (None, ReaderState.READY, ReaderState.STARTING)

    def view(self, warnings: Sequence[str]) -> View:
        storage = self.storage
        try:
            found = self.kiosk.status()
        except Refusal as failure:
            found, storage = None, failure
        link = self.kiosk.link
        trouble = link.trouble if link else NOT_PAIRED
        self.without_cards = bool(found and not found.nfc)
        reader_down = not (self.reader_works or self.without_cards)
        notices = [
            storage and storage.message,
            storage and "入退室は紙に控えて、本部に連絡してください",
            *(say("せんせいへ: {warning}", warning=warning) for warning in warnings),
            self.reader and reader_down and STATE_WORDS[self.reader],
            self.kiosk.store.set_aside() and SET_ASIDE,
            trouble and _LINK_NOTICES.get(trouble.code),
            link and link.cloned and CLONED,
        ]
        reader = {None: "キーボード式", ReaderState.READY: "OK", ReaderState.STARTING: "準備中"}
        parts = [
            *[f"リーダー: {reader.get(self.reader, '使えません')}"] * (not self.without_cards),
            f"通信: {'オフライン' if trouble else 'OK'}",
            f"未送信: {found.pending:,}件" if found else "記録できません",
        ]
        title, clock = "おかえり", ""
        invitation = (
            "ここを おして、なまえを えらんでね (F2)"
            if self.without_cards
            else "カードを タッチしてね"
        )
        if found:
            now, clock = found.now, f"{found.now.hour}:{found.now.minute:02}"
            day = f"{now.month}がつ{now.day}にち {_WEEK[now.weekday()]}ようび"
            title = f"{found.facility_name or title}　{day}　{clock}"
        return View(
            title=title,
            clock=clock,
            prompt="せんせいに しらせてね" if storage or reader_down else invitation,
            status="　｜　".join(parts),
            notices=[notice for notice in notices if isinstance(notice, str)][:4],
            next_minute_s=60.05 - found.now.second if found else 10,
        )
