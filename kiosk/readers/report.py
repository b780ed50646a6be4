"""What a driver tells the kiosk, several times a second or at least once."""

from enum import StrEnum

import msgspec


class ReaderState(StrEnum):
    STARTING = "starting"
    READY = "ready"
    MISSING = "missing"
    NO_SERVICE = "no_service"
    NO_LIBRARY = "no_library"
    DENIED = "denied"
    HUNG = "hung"


STATE_WORDS = {
    ReaderState.STARTING: "カードリーダーを準備しています",
    ReaderState.READY: "カードリーダーは使えます",
    ReaderState.MISSING: "カードリーダーが見つかりません。USBをさし直してください",
    ReaderState.NO_SERVICE: "カードリーダーのサービス（pcscd）を待っています",
    ReaderState.NO_LIBRARY: "カードリーダーのソフト（pyscard か libusb）が入っていません",
    ReaderState.DENIED: "カードリーダーを使う権限がないか、ほかのソフトが使っています",
    ReaderState.HUNG: "カードリーダーが応答しません。つなぎ直しています",
}


class Report(msgspec.Struct):
    state: ReaderState
    cards: tuple[str, ...] = ()  # those on the reader now


class ReaderTrouble(Exception):
    def __init__(self, state: ReaderState) -> None:
        self.state = state
