"""Messages are written in Japanese. A request may ask for them in another language."""

from collections.abc import Mapping
from contextvars import ContextVar

translations: ContextVar[Mapping[str, str] | None] = ContextVar("translations", default=None)


def say(message: str, /, **values: object) -> str:
    """The message in the reader's language, with its {names} filled in."""
    if known := translations.get():
        message = known.get(message, message)
    return message.format(**values) if values else message


def word(message: str) -> str:
    """Marks a constant for translation; `say` translates it where it is shown."""
    return message
