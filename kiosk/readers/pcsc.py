"""PC/SC readers (RC-S300, ACR122U) through pyscard.

Its CardMonitor is not used: that thread ends for good, and silently, when pcscd restarts.
"""

from collections.abc import Iterator
from typing import Any

from smartcard import scard

from common.cards import card_from_bytes
from kiosk.readers.report import ReaderState, ReaderTrouble, Report

_GET_UID = [0xFF, 0xCA, 0x00, 0x00, 0x00]
# A reader makes up a Type B card's ATR from exactly eight of its bytes.
_TYPE_B_ATR = [0x3B, 0x88, 0x80, 0x01]
_SUCCESS = [0x90, 0x00]
_IDLE_MS, _CARD_MS = 1_000, 200  # sooner with a card, so that it is known when it was last there


def watch() -> Iterator[Report]:
    """The cards on the readers, after each change and at least once a second."""
    result, context = scard.SCardEstablishContext(scard.SCARD_SCOPE_USER)
    _check(result)
    try:
        states: dict[str, int] = {}
        atrs: dict[str, list[int]] = {}
        cards: dict[str, str | None] = {}  # by reader; None while a card will not give its id
        while True:
            result, readers = scard.SCardListReaders(context, [])
            _check(result)
            asked = [(name, states.get(name, scard.SCARD_STATE_UNAWARE)) for name in readers]
            result, found = scard.SCardGetStatusChange(
                context, _CARD_MS if cards else _IDLE_MS, asked
            )
            if result != scard.SCARD_E_TIMEOUT:
                _check(result)
                for name, state, atr in found:
                    atrs[name] = list(atr)
                    # The upper bits count insertions, and so show a swap that was too quick to see.
                    if (
                        state & scard.SCARD_STATE_CHANGED
                        and state >> 16 != states.get(name, 0) >> 16
                    ):
                        cards.pop(name, None)
                    states[name] = state & ~scard.SCARD_STATE_CHANGED
            cards = {
                name: cards.get(name) or _read(context, name)
                for name in readers
                if states.get(name, 0) & scard.SCARD_STATE_PRESENT
            }
            read = {card: atrs[name][:4] for name, card in cards.items() if card}
            type_b = (card for card, atr in read.items() if len(card) == 8 and atr == _TYPE_B_ATR)
            yield Report(ReaderState.READY, tuple(read), tuple(type_b))
    finally:
        scard.SCardReleaseContext(context)


def _check(result: int) -> None:
    if result in (scard.SCARD_E_NO_READERS_AVAILABLE, scard.SCARD_E_UNKNOWN_READER):
        raise ReaderTrouble(ReaderState.MISSING)
    if result == scard.SCARD_W_SECURITY_VIOLATION:
        raise ReaderTrouble(ReaderState.DENIED)
    if result != scard.SCARD_S_SUCCESS:
        raise ReaderTrouble(ReaderState.NO_SERVICE)


def _read(context: Any, reader: str) -> str | None:
    protocols = scard.SCARD_PROTOCOL_T0 | scard.SCARD_PROTOCOL_T1
    result, card, protocol = scard.SCardConnect(
        context, reader, scard.SCARD_SHARE_SHARED, protocols
    )
    if result != scard.SCARD_S_SUCCESS:
        return None
    try:
        result, reply = scard.SCardTransmit(card, protocol, _GET_UID)
        if result == scard.SCARD_S_SUCCESS and reply[-2:] == _SUCCESS:
            return card_from_bytes(bytes(reply[:-2]))
    except ValueError:
        pass  # not an id of any known length
    finally:
        scard.SCardDisconnect(card, scard.SCARD_LEAVE_CARD)
    return None
