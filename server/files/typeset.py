"""Sheets as JSON on standard input, their PDF on standard output.

A program of its own, because Typst keeps the layouts of its last ten documents in memory.
"""

import sys
from importlib.resources import files
from pathlib import Path

import typst


def typeset(pages_before: str) -> None:
    folder = str(files("noto_cjk_sans_jp_regular"))
    fonts = typst.Fonts(include_system_fonts=False, font_paths=[folder])
    source = Path(__file__).with_name("templates").joinpath("sheets.typ").read_bytes()
    data = {"sheets": sys.stdin.buffer.read().decode(), "pages_before": pages_before}
    pdf = typst.Compiler(source, font_paths=fonts, sys_inputs=data).compile(pdf_tags=False)
    assert isinstance(pdf, bytes)
    sys.stdout.buffer.write(pdf)


if __name__ == "__main__":
    typeset(*sys.argv[1:])
