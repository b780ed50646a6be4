"""Codes and tokens."""

import hashlib
import re
import secrets

from common.errors import quoted
from common.japanese import fold
from common.words import say

# Without I, L, O, 0 and 1, which are misread on paper and over the phone.
ALPHABET = "ABCDEFGHJKMNPQRSTUVWXYZ23456789"


def random_code(length: int) -> str:
    base = len(ALPHABET)
    number = secrets.randbelow(base**length)  # one draw: each is a system call
    return "".join(ALPHABET[number // base**place % base] for place in range(length))


def parse_code(text: str, shortest: int, longest: int) -> str:
    code = fold(text).upper()
    if not re.fullmatch(f"[{ALPHABET}]{{{shortest},{longest}}}", code):
        length = longest if shortest == longest else f"{shortest}〜{longest}"
        raise ValueError(
            say(
                "{code}は使えません。I・L・O・0・1 以外の英数字{length}文字です",
                code=quoted(text),
                length=length,
            )
        )
    return code


def new_token() -> str:
    return f"okaeri_{secrets.token_urlsafe(32)}"


def digest(secret: str) -> str:
    """For random secrets only: they cannot be guessed, so they need no slow hash."""
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()
