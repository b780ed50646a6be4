"""The 全銀 預金口座振替 file (type 91): records of 120 single-byte characters."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, Generic, NamedTuple, TypeVar

from common.errors import Fault, Refusal
from common.words import say, word
from server.files.cells import text_of

T = TypeVar("T", bound=tuple[Any, ...])

RECORD_WIDTH = 120
COLLECTOR_WIDTH, HOLDER_WIDTH, OFFICE_WIDTH = 40, 30, 15

COLLECTED = "0"  # also what every row of a request carries
RESULTS = {
    COLLECTED: word("振替済み"),
    "1": word("残高不足"),
    "2": word("該当する口座なし"),
    "3": word("預金者の都合で停止"),
    "4": word("口座振替依頼書なし"),
    "7": word("名義の相違"),  # only from ゆうちょ
    "8": word("委託者の都合で停止"),
    "9": word("その他の理由"),
}


def reason_for(result: str) -> str:
    return say(RESULTS[result]) if result in RESULTS else say("結果コード {code}", code=result)


class Header(NamedTuple):
    charset: str
    code: str
    name: str
    day: str  # MMDD
    bank: str
    bank_name: str
    branch: str
    branch_name: str
    kind: str
    number: str


class Debit(NamedTuple):
    bank: str
    bank_name: str
    branch: str
    branch_name: str
    kind: str
    number: str
    holder: str
    yen: int
    novelty: str  # 新規コード
    customer: str
    result: str = COLLECTED


class Trailer(NamedTuple):
    rows: int
    yen: int
    collected_rows: int = 0
    collected_yen: int = 0
    failed_rows: int = 0
    failed_yen: int = 0

    @classmethod
    def of_result(cls, debits: Sequence[Debit]) -> "Trailer":
        total = sum(debit.yen for debit in debits)
        failed = [debit.yen for debit in debits if debit.result != COLLECTED]
        collected = (len(debits) - len(failed), total - sum(failed))
        return cls(len(debits), total, *collected, len(failed), sum(failed))


class Section(NamedTuple):
    """One request, or its result. A bank may put several in a file."""

    header: Header
    debits: list[Debit]
    trailer: Trailer


class _Layout(Generic[T]):
    """Fields are N (a code), Q (a quantity), C (text) or X (filler), each with its width."""

    def __init__(self, shape: Callable[..., T], start: str, fields: str) -> None:
        self._shape, self._format, pattern = shape, start, start
        self._readers: list[Callable[[str], Any]] = []
        for kind, width in ((field[0], int(field[1:])) for field in fields.split()):
            if kind == "X":
                self._format += " " * width
                pattern += f".{{{width}}}"
                continue
            self._format += f"{{:{'<' if kind == 'C' else '0>'}{width}}}"
            # Banks leave codes blank that they do not use; a quantity must be there.
            pattern += f"({'[0-9]' if kind == 'Q' else '.'}{{{width}}})"
            self._readers.append(int if kind == "Q" else str.strip)
        self._pattern = re.compile(pattern)

    def write(self, values: T) -> bytes:
        record = self._format.format(*values).encode("cp932")
        if len(record) != RECORD_WIDTH:
            raise Refusal("too_large", say("件数か金額が、全銀ファイルの桁数を超えます"))
        return record

    def read(self, record: str) -> T:
        if not (found := self._pattern.fullmatch(record)):
            raise ValueError(say("件数か金額の欄が、数字ではありません"))
        cells = zip(self._readers, found.groups(), strict=True)
        return self._shape(*[read(cell) for read, cell in cells])


HEADER = _Layout(Header, "191", "N1 N10 C40 N4 N4 C15 N3 C15 N1 N7 X17")
DEBIT = _Layout(Debit, "2", "N4 C15 N3 C15 X4 N1 N7 C30 Q10 N1 N20 N1 X8")
TRAILER = _Layout(Trailer, "8", "Q6 Q12 Q6 Q12 Q6 Q12 X65")
_END = b"9".ljust(RECORD_WIDTH)


def join(header: bytes, debits: Iterable[bytes], trailer: Trailer, *, crlf: bool = True) -> bytes:
    records = (header, *debits, TRAILER.write(trailer), _END, b"")
    return (b"\r\n" if crlf else b"").join(records)


def write(section: Section) -> bytes:
    return join(HEADER.write(section.header), map(DEBIT.write, section.debits), section.trailer)


def refused(cause: str, faults: Sequence[Fault] = ()) -> Refusal:
    return Refusal("bad_file", say("{cause}。何も取り込んでいません", cause=cause), faults)


def _records(data: bytes) -> Iterator[str]:
    """Banks end records with CRLF, LF or nothing, and some end the file with 0x1A."""
    text = text_of(data).rstrip("\r\n\x1a").lstrip("\r\n")
    if not text.strip():
        raise refused(say("ファイルが空です"))
    if not text.startswith("191"):
        raise refused(say("全銀形式の口座振替（種別コード 91）のファイルではありません"))
    for number, line in enumerate(re.split("\r\n|[\r\n]", text), 1):
        whole = len(line) - len(line) % RECORD_WIDTH if line.strip() else 0
        if line[whole:].strip():
            message = say(
                "{line}行目が120桁ではありません。ファイルが途中で切れたか、書き換えられています",
                line=number,
            )
            raise refused(message)
        for start in range(0, whole, RECORD_WIDTH):
            yield line[start : start + RECORD_WIDTH]


def read(data: bytes) -> list[Section]:
    """A request or a result, whole and in order."""
    sections: list[Section] = []
    debits: list[Debit] = []
    expected = "1"
    for number, record in enumerate(_records(data), 1):
        try:
            if record[0] not in expected or (record[0] == "1" and record[1:3] != "91"):
                raise ValueError(say("レコードの種類か順序が正しくありません"))
            if record[0] == "1":
                header, debits = HEADER.read(record), []
            elif record[0] == "2":
                debits.append(DEBIT.read(record))
            elif record[0] == "8":
                sections.append(Section(header, debits, TRAILER.read(record)))
        except ValueError as error:
            raise refused(str(Fault(str(error), number))) from None
        expected = {"1": "28", "2": "28", "8": "19", "9": "1"}[record[0]]
    if expected != "1":
        raise refused(say("ファイルが途中で切れています（最後のレコードがありません）"))
    return sections


def read_result(data: bytes) -> list[Section]:
    sections = read(data)
    for _, debits, trailer in sections:
        # Each row of a request says "collected" too. Only the trailer tells the two apart.
        if trailer.rows and not any(trailer[2:]):
            raise refused(say("これは銀行へ送る依頼のファイルで、結果のファイルではありません"))
        if not all(debit.result.isdecimal() for debit in debits):
            raise refused(say("振替結果コードが、数字でない明細があります"))
        figures = zip(_FIGURES, trailer, Trailer.of_result(debits), strict=True)
        wrong = word("{what}: 合計欄は {stated:,}、明細を足すと {summed:,}")
        if faults := [
            Fault(say(wrong, what=say(what), stated=stated, summed=summed))
            for what, stated, summed in figures
            if stated != summed
        ]:
            raise refused(say("合計欄が、明細と合いません"), faults)
    return sections


_FIGURES = (
    *(word("合計件数"), word("合計金額"), word("振替済件数")),
    *(word("振替済金額"), word("振替不能件数"), word("振替不能金額")),
)
