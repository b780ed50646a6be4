"""Passwords: what is good enough, and hashing them without starving the taps."""

import asyncio
import secrets
import unicodedata
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import TypeVar

from argon2 import PasswordHasher

from common import hashes
from common.errors import Refusal
from common.words import say
from server.core.secrets import ALPHABET

T = TypeVar("T")

SHORTEST, LONGEST = 10, 200
_MOST_WAITING = 20
_FEWEST_DIFFERENT = 5

# Argon2id, above OWASP's least setting, on one core so that the other is left for the taps.
_hasher = PasswordHasher(time_cost=3, memory_cost=32 * 1024, parallelism=1)
_thread = ThreadPoolExecutor(max_workers=1)
_waiting: set[object] = set()


@contextmanager
def place_in_queue() -> Iterator[None]:
    """In a storm of sign-ins, the excess is turned away before it costs anything."""
    if len(_waiting) >= _MOST_WAITING:
        raise Refusal("throttled", say("混み合っています。少し待ってから、やり直してください"))
    _waiting.add(place := object())
    try:
        yield
    finally:
        _waiting.remove(place)


async def _in_turn(work: Callable[[], T]) -> T:
    return await asyncio.get_running_loop().run_in_executor(_thread, work)


def _as_typed(password: str) -> str:
    """An IME left on gives full-width letters, which the person cannot see behind the dots."""
    return unicodedata.normalize("NFKC", password)


async def hashed(password: str) -> str:
    return await _in_turn(lambda: _hasher.hash(_as_typed(password)))


async def matches(stored: str | None, password: str) -> bool:
    if stored is None:
        await hashed(password)  # takes as long as a check, so the delay does not reveal logins
        return False
    return await _in_turn(lambda: hashes.matches(stored, _as_typed(password)))


def first_password() -> str:
    """Easy to read out, with a capital, a small letter, a digit and a sign."""
    letters, digits = ALPHABET[:23], ALPHABET[23:]
    groups = (letters, digits, letters.lower(), letters)
    return "-".join("".join(secrets.choice(group) for _ in range(4)) for group in groups)


def refuse_weak(password: str, login: str, old: str = "") -> None:
    password = _as_typed(password)
    if not SHORTEST <= len(password) <= LONGEST:
        cause = say(
            "パスワードは{least}文字以上、{most}文字までにしてください",
            least=SHORTEST,
            most=LONGEST,
        )
    elif password == _as_typed(old):
        cause = say("今までと違うパスワードにしてください")
    elif login in password.upper() or password.isdigit() or len(set(password)) < _FEWEST_DIFFERENT:
        cause = say("ログインID、数字だけ、同じ文字の繰り返しは、パスワードにできません")
    else:
        return
    raise Refusal("weak_password", cause)
