"""What a driver tells the kiosk, several times a second or at least once."""

from enum import StrEnum

import msgspec

from common.words import word


class ReaderState(StrEnum):
    STARTING = "starting"
    READY = "ready"
    MISSING = "missing"
    NO_SERVICE = "no_service"
    NO_LIBRARY = "no_library"
    DENIED = "denied"
    HUNG = "hung"


STATE_WORDS = {
    ReaderState.STARTING: word("カードリーダーを準備しています"),
    ReaderState.READY: word("カードリーダーは使えます"),
    ReaderState.MISSING: word("カードリーダーが見つかりません。USBをさし直してください"),
    ReaderState.NO_SERVICE: word("カードリーダーのサービス（pcscd）を待っています"),
    ReaderState.NO_LIBRARY: word("カードリーダーのソフト（pyscard か libusb）が入っていません"),
    ReaderState.DENIED: word("カードリーダーを使う権限がないか、ほかのソフトが使っています"),
    ReaderState.HUNG: word("カードリーダーが応答しません。つなぎ直しています"),
}


class Report(msgspec.Struct):
    state: ReaderState
    cards: tuple[str, ...] = ()  # those on the reader now
    type_b: tuple[str, ...] = ()  # those of them whose id may be made up for each read


class ReaderTrouble(Exception):
    def __init__(self, state: ReaderState) -> None:
        self.state = state
