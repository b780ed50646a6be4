"""Card ids. A card has one id, whichever reader saw it: upper-case hex in the card's byte order."""

import re
from enum import StrEnum

from common.errors import quoted
from common.japanese import fold
from common.words import say

# Type A has 4, 7 or 10 bytes; a FeliCa IDm has 8.
SIZES = (4, 7, 8, 10)
PATTERN = "^(?:" + "|".join(f"[0-9A-F]{{{2 * size}}}" for size in SIZES) + r")\Z"


class CardFormat(StrEnum):
    """How a keyboard-wedge reader types an id. Digits alone cannot tell these apart."""

    HEX = "hex"
    HEX_REVERSED = "hex-reversed"
    DECIMAL = "decimal"
    DECIMAL_REVERSED = "decimal-reversed"


def card_from_bytes(uid: bytes) -> str:
    if len(uid) not in SIZES:
        raise ValueError(say("カードIDの長さ（{uid}バイト）が正しくありません", uid=len(uid)))
    return uid.hex().upper()


def card_from_text(text: str, form: CardFormat = CardFormat.HEX) -> str:
    digits = re.sub(r"[\s:-]", "", fold(text)).upper()
    if form in (CardFormat.DECIMAL, CardFormat.DECIMAL_REVERSED):
        uid = _decimal_bytes(digits)
    elif re.match(PATTERN, digits):
        uid = bytes.fromhex(digits)
    else:
        raise ValueError(
            say("{text}はカードID（16進数で8・14・16・20桁）ではありません", text=quoted(text))
        )
    backwards = form in (CardFormat.HEX_REVERSED, CardFormat.DECIMAL_REVERSED)
    return card_from_bytes(uid[::-1] if backwards else uid)


def _decimal_bytes(digits: str) -> bytes:
    # Some readers pad with zeros and some do not, so the smallest size that fits is taken.
    # Fewer than six digits are somebody leaning on the keyboard.
    if re.fullmatch("[0-9]{6,25}", digits):
        for size in SIZES:
            if int(digits) < 256**size and len(digits) <= len(str(256**size)):
                return int(digits).to_bytes(size)
    raise ValueError(say("{digits}は10進数のカードIDではありません", digits=quoted(digits)))


def is_random(card: str) -> bool:
    """The prefixes under which phones and some bank cards make up a new id for each read."""
    return bool(re.fullmatch("08.{6}|0[15]FE.{12}", card))
