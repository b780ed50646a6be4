"""Japanese text as people type it."""

import re
import unicodedata
from bisect import bisect_right

import jaconv

_COMBINING = re.compile(".[\u0300-\u036f\u3099\u309a]+")
_HALF_WIDTH_KANA = re.compile("[\uff61-\uff9f]+")
_INVISIBLE = re.compile("[\u200b\u2060\ufeff]")
# Forms of a family name's kanji that people cannot be expected to type apart.
_VARIANTS = str.maketrans(
    "髙﨑嵜𠮷邊邉齋齊斎澤濱濵德廣嶋嶌栁櫻國眞惠龍瀨槗冨萬條黑",
    "高崎崎吉辺辺斉斉斉沢浜浜徳広島島柳桜国真恵竜瀬橋富万条黒",
)


def fold(text: str) -> str:
    """The form in which codes, numbers and keywords compare, whatever their width."""
    return unicodedata.normalize("NFKC", text).strip()


def tidy(text: str) -> str:
    """One line of text with its spelling kept.

    Normalising the whole string would swap the old kanji forms in family names for modern
    ones, so only split accents and half-width kana are put together.
    """
    if not text.isascii():
        text = _COMBINING.sub(lambda found: unicodedata.normalize("NFC", found[0]), text)
        text = _HALF_WIDTH_KANA.sub(lambda found: fold(found[0]), text)
        text = _INVISIBLE.sub("", text)
    return " ".join(text.split())


def hiragana(text: str) -> str:
    return jaconv.kata2hira(text)


def katakana(text: str) -> str:
    return jaconv.hira2kata(text)


def searchable(text: str) -> str:
    """The form in which names are searched: one kana, one width, one case, no spaces."""
    return "".join(katakana(fold(text)).upper().translate(_VARIANTS).split())


KANA_ROWS = "あかさたなはまやらわ"
_ROW_STARTS = "ぁかさたなはまゃらゎゔ"


def kana_row(reading: str) -> str | None:
    """The row of the syllabary under which a name is listed; None if it does not begin in kana."""
    first = unicodedata.normalize("NFD", hiragana(fold(reading)))[:1]
    row = bisect_right(_ROW_STARTS, first) - 1
    return KANA_ROWS[row] if 0 <= row < len(KANA_ROWS) else None
