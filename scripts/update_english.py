"""Brings common/en.po in line with the messages in the code; then fill in the empty ones.

.venv/bin/python scripts/update_english.py
"""

from pathlib import Path

from babel.messages.catalog import Catalog
from babel.messages.extract import extract_from_dir
from babel.messages.pofile import read_po, write_po

ROOT = Path(__file__).parent.parent
CATALOGUE = ROOT / "common/en.po"
_SOURCES = [("**.py", "python"), ("**.html", "jinja2.ext:babel_extract")]


def messages() -> set[str]:
    return {
        str(message)
        for folder in ("common", "kiosk", "server")
        for _, _, message, *_ in extract_from_dir(
            ROOT / folder, _SOURCES, {"**.html": {"silent": "false"}}, {"say": None, "word": None}
        )
    }


def update() -> None:
    with CATALOGUE.open("rb") as file:
        old = read_po(file)
    new = Catalog(locale="en", charset="utf-8", fuzzy=False)
    for message in sorted(messages()):
        new.add(message, known.string if (known := old.get(message)) else "").flags.clear()
    with CATALOGUE.open("wb") as file:
        file.write(b'msgid ""\nmsgstr "Content-Type: text/plain; charset=utf-8\\n"\n\n')
        write_po(file, new, width=0, omit_header=True, no_location=True)


if __name__ == "__main__":
    update()
