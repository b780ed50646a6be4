"""How a long run says how far it is, to whoever listens."""

import threading
from asyncio import CancelledError
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TypeVar

T = TypeVar("T")

# What is being done, how much of it is done, and of how much if that is known.
Listener = Callable[[str, int, int | None], None]

listener: ContextVar[Listener] = ContextVar("listener", default=lambda *_: None)

_EVERY = 2_000


def report(what: str, done: int, total: int | None = None) -> None:
    listener.get()(what, done, total)


def counted(items: Iterable[T], what: str, total: int | None = None) -> Iterator[T]:
    for done, item in enumerate(items, 1):
        if not done % _EVERY:
            report(what, done, total)
        yield item


@contextmanager
def ending_with_its_caller() -> Iterator[None]:
    """A thread cannot be cancelled, so its work ends at its first report after the block."""
    outer, left = listener.get(), threading.Event()

    def listen(what: str, done: int, total: int | None) -> None:
        if left.is_set():
            raise CancelledError
        outer(what, done, total)

    token = listener.set(listen)
    try:
        yield
    finally:
        left.set()
        listener.reset(token)
