"""Letters six rows high, drawn in half blocks: a terminal cannot enlarge its own."""

from functools import cache, lru_cache
from importlib.resources import files

ROWS = 6
_BLOCKS = {"00": " ", "10": "▀", "01": "▄", "11": "█"}


@cache
def _glyphs() -> dict[str, list[str]]:
    glyphs = {}
    for line in files(__package__).joinpath("glyphs.txt").read_text("utf-8").splitlines():
        if not line.startswith("#"):
            character, width, *rows = line.split()
            glyphs[character] = [f"{int(row, 16):0{width}b}" for row in rows]
    return glyphs


@lru_cache(maxsize=512)
def enlarged(text: str, width: int, scale: int = 1) -> tuple[str, ...] | None:
    """None if the text does not fit the width, or has a character with no glyph."""
    glyphs = _glyphs()
    if not text or any(character not in glyphs for character in text):
        return None
    rows = ("0".join(row) for row in zip(*(glyphs[character] for character in text), strict=True))
    dots = ["".join(dot * scale for dot in row) for row in rows for _ in range(scale)]
    if len(dots[0]) > width:
        return None
    return tuple(
        "".join(_BLOCKS[above + below] for above, below in zip(upper, lower, strict=True))
        for upper, lower in zip(dots[::2], dots[1::2], strict=True)
    )
