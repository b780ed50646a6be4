"""The English of every message that is marked with `say` or `word`."""

from functools import cache
from importlib.resources import files


@cache
def english() -> dict[str, str]:
    from babel.messages.pofile import read_po

    with files("common").joinpath("en.po").open("rb") as file:
        return {str(each.id): str(each.string) for each in read_po(file) if each.id and each.string}
