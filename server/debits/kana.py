"""Names in the few characters that a 全銀 file may hold. Each of them is one byte."""

import re
import unicodedata

import jaconv

from common.errors import quoted
from common.japanese import katakana
from common.words import say

_VOICING = "ﾞﾟ"
# Before normalising, which would put a space ahead of a voicing mark that stands alone.
_LOOSE_MARKS = str.maketrans("゛゜", "\u3099\u309a")
# Banks differ on ｦ, so it is never sent.
_PLAIN = str.maketrans(
    "ァィゥェォッャュョヮヵヶヰヱヲー‐‑‒–—―−・\u3099\u309a",
    "アイウエオツヤユヨワカケイエオ--------." + _VOICING,
)
_NOT_IN_A_NAME = re.compile(r"[^0-9A-Z ｱ-ﾝﾞﾟ().\-]")
_NOT_IN_A_BANK = re.compile(r"[^0-9A-Z ｱ-ﾝﾞﾟ\-]")


def _narrow(text: str) -> str:
    apart = unicodedata.normalize("NFKD", text.translate(_LOOSE_MARKS))
    return " ".join(jaconv.z2h(katakana(apart).upper().translate(_PLAIN)).split())


def _cut(name: str, width: int) -> str:
    """A kana is not parted from its voicing mark."""
    return name[: width - (len(name) > width and name[width] in _VOICING)]


def holder_name(text: str, width: int) -> str:
    """Nothing is guessed or dropped, since the bank compares it with its own record."""
    name = _narrow(text)
    if _NOT_IN_A_NAME.search(name):
        unusable = dict.fromkeys(each for each in text if _NOT_IN_A_NAME.search(_narrow(each)))
        raise ValueError(
            say(
                "{name}の{unusable}は、銀行に送れない文字です。通帳のとおり、カナか英数字で書いてください",
                name=quoted(text),
                unusable=quoted("".join(unusable)),
            )
        )
    if not re.search("[A-Zｱ-ﾝ]", name):
        raise ValueError(say("{name}には、カナも英字もありません", name=quoted(text)))
    if len(name) > width:
        raise ValueError(
            say(
                "{name}は、濁点も数えて{length}文字です。{width}文字までにしてください（先頭からなら{cut}）",
                name=quoted(text),
                length=len(name),
                width=width,
                cut=quoted(_cut(name, width)),
            )
        )
    return name


def office_name(text: str, width: int) -> str:
    """A bank's or a branch's. The codes decide where money goes, so this may be cut short."""
    return _cut(_NOT_IN_A_BANK.sub("", _narrow(text)), width)
