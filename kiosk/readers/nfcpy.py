"""nfcpy readers (RC-S380).

A loop on sense(), not connect(): that one spins when the reader is unplugged, reports some
cards again and again, and overlooks others.
"""

import errno
import time
from collections.abc import Collection, Iterator
from typing import Any

import nfc
from nfc.clf import RemoteTarget

from common.cards import card_from_bytes
from kiosk.readers.report import ReaderState, ReaderTrouble, Report

_PAUSE_S = 0.08
# Transit cards first: asked that way, a phone's Suica answers without opening its wallet.
_TRANSIT, _ANY_SYSTEM = bytes.fromhex("0000030100"), bytes.fromhex("00FFFF0100")


def watch(path: str, card_types: Collection[str]) -> Iterator[Report]:
    """The card on the reader, poll after poll."""
    try:
        with nfc.ContactlessFrontend(path) as reader:
            while True:
                uid = _felica(reader) if "felica" in card_types else None
                uid = uid or (_type_a(reader) if "a" in card_types else None)
                pupi = _type_b(reader) if "b" in card_types and not uid else None
                cards = tuple(card_from_bytes(bytes(each)) for each in (uid, pupi) if each)
                yield Report(ReaderState.READY, cards, cards if pupi else ())
                time.sleep(_PAUSE_S)
    except OSError as error:
        denied = error.errno in (errno.EACCES, errno.EBUSY)
        raise ReaderTrouble(ReaderState.DENIED if denied else ReaderState.MISSING) from error


def _felica(reader: Any) -> Any:
    idm = _poll(reader, _TRANSIT)
    # A card with several systems numbers them in the top of its IDm. PC/SC readers get the
    # first system's, and a card must have one id whichever reads it.
    return idm if idm and idm[0] >> 4 == 0 else _poll(reader, _ANY_SYSTEM) or idm


def _poll(reader: Any, request: bytes) -> Any:
    target = reader.sense(RemoteTarget("212F", sensf_req=bytearray(request)))
    return target and target.sensf_res[1:9]


def _type_a(reader: Any) -> Any:
    target = reader.sense(RemoteTarget("106A"))
    return target and target.sdd_res


def _type_b(reader: Any) -> Any:
    target = reader.sense(RemoteTarget("106B"))
    return target and target.sensb_res[1:5]
