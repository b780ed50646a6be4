"""The one error that users are meant to read."""

from collections.abc import Sequence
from dataclasses import dataclass

from common.words import say


@dataclass(frozen=True)
class Fault:
    """One thing wrong in a file or a request, and where."""

    message: str
    line: int | None = None
    column: str | None = None  # its heading
    field: str | None = None  # its name in the API

    def __str__(self) -> str:
        line = say("{line}行目", line=self.line) if self.line else ""
        column = f"「{self.column}」" if self.column else ""
        return f"{line}{column}: {self.message}" if line or column else self.message


class Refusal(Exception):
    """A request that was turned down: a stable code for programs, Japanese for people."""

    def __init__(self, code: str, message: str, faults: Sequence[Fault] = ()) -> None:
        super().__init__(code, message)
        self.code = code
        self.message = message
        self.faults = tuple(faults)

    def __str__(self) -> str:
        return "\n".join([self.message, *(f"  {fault}" for fault in self.faults)])


def forbidden() -> Refusal:
    return Refusal("forbidden", say("この操作をする権限がありません"))


def quoted(text: str) -> str:
    """Somebody's text for use in a message: short, and unable to steer a terminal."""
    shown = "".join(c if c.isprintable() or c == "\u3000" else ascii(c)[1:-1] for c in text[:60])
    return f"「{shown}{'…' if len(text) > 60 else ''}」"
