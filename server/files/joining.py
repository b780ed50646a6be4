"""Several PDFs as one, each written out as it comes.

pypdf's own writer holds some 25 kB a page until the end.
"""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO, Any

from pypdf import PdfReader
from pypdf.generic import IndirectObject, NameObject

_CATALOGUE, _PAGES = 1, 2  # the whole's own objects


class Joined:
    """Every part keeps its objects under new numbers, and its pages become a branch."""

    def __init__(self, out: IO[bytes]) -> None:
        self._out, self._written, self.pages = out, 0, 0
        self._offsets: dict[int, int] = {}
        self._branches: list[int] = []
        self._write(b"%PDF-1.7\n%\x80\x80\x80\x80\n")

    def add(self, pdf: bytes) -> None:
        part, shift = PdfReader(io.BytesIO(pdf), strict=True), max(self._offsets, default=_PAGES)
        objects: dict[int, Any] = {n: part.get_object(n) for n in range(1, part.trailer["/Size"])}  # type: ignore[call-overload]
        branch = part.root_object.raw_get("/Pages").idnum
        self.pages += objects[branch]["/Count"]
        self._branches.append(branch + shift)
        for each in objects.values():
            _renumber(each, shift)
        objects[branch][NameObject("/Parent")] = IndirectObject(_PAGES, 0, None)
        for number, each in objects.items():
            each.write_to_stream(body := io.BytesIO())
            self._put(number + shift, body.getvalue())

    def end(self) -> None:
        kids = b" ".join(b"%d 0 R" % number for number in self._branches)
        self._put(_PAGES, b"<</Type /Pages /Count %d /Kids [%s]>>" % (self.pages, kids))
        self._put(_CATALOGUE, b"<</Type /Catalog /Lang (ja) /Pages %d 0 R>>" % _PAGES)
        start, size = self._written, len(self._offsets) + 1
        self._write(b"xref\n0 %d\n0000000000 65535 f \n" % size)
        for number in range(1, size):
            self._write(b"%010d 00000 n \n" % self._offsets[number])
        trailer = b"trailer\n<</Size %d /Root %d 0 R>>\nstartxref\n%d\n%%%%EOF\n"
        self._write(trailer % (size, _CATALOGUE, start))

    def _put(self, number: int, body: bytes) -> None:
        self._offsets[number] = self._written
        self._write(b"%d 0 obj\n%s\nendobj\n" % (number, body))

    def _write(self, data: bytes) -> None:
        self._out.write(data)
        self._written += len(data)


def _renumber(value: Any, shift: int) -> None:
    if isinstance(value, (dict, list)):
        for each in dict.values(value) if isinstance(value, dict) else value:
            _renumber(each, shift)
    elif type(value) is IndirectObject:
        value.idnum += shift


@contextmanager
def joining(out: IO[bytes]) -> Iterator[Joined]:
    yield (whole := Joined(out))
    whole.end()
