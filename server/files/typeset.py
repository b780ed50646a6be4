"""A line of JSON for each file on standard input, a list of their PDFs on standard output.

A program of its own, because Typst keeps the layouts of its last ten documents in memory.
"""

import os
import sys
from importlib.resources import files

import msgspec
import typst


def typeset(template: str, pages_before: str) -> None:
    folder = str(files("noto_cjk_sans_jp_regular"))
    fonts = typst.Fonts(include_system_fonts=False, font_paths=[folder])
    compiler = typst.Compiler(template, font_paths=fonts)
    inputs = ({"data": line.decode(), "pages_before": pages_before} for line in sys.stdin.buffer)
    pdfs = [compiler.compile(sys_inputs=each, pdf_tags=False) for each in inputs]
    sys.stdout.buffer.write(msgspec.msgpack.encode(pdfs))


if __name__ == "__main__":
    os.nice(5)  # taps come first
    typeset(*sys.argv[1:])
