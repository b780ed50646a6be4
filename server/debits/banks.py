"""Banks, their branches and their days, and an account at one of them."""

import re
from collections.abc import Callable
from datetime import date
from functools import cache
from importlib.metadata import distribution
from pathlib import Path
from typing import NamedTuple

import msgspec

from common.calendar import ONE_DAY
from common.errors import Refusal
from common.japanese import fold
from common.words import say, word
from server.calendar.days import public_holidays
from server.core.checks import plausible
from server.debits.kana import office_name
from server.debits.zengin import OFFICE_WIDTH
from server.files import values

YUCHO = "9900"
ORDINARY = "1"
KINDS = {word("普通"): ORDINARY, word("当座"): "2", word("納税準備"): "3", word("その他"): "9"}
_SHOWN_DIGITS = 3


class _Office(msgspec.Struct):
    name: str
    kana: str


@cache
def _listed(file: str) -> dict[str, _Office]:
    # Importing the package would read the branches of every bank, over a thousand files.
    path = distribution("zengin-code").locate_file(f"zengin_code/source-data/data/{file}.json")
    return msgspec.json.decode(Path(str(path)).read_bytes(), type=dict[str, _Office])


def _office(bank: str, branch: str | None) -> _Office | None:
    found = _listed("banks").get(bank)
    return _listed(f"branches/{bank}").get(branch) if found and branch else found


def name_of(bank: str, branch: str | None = None) -> str:
    """Empty if the list does not have it."""
    return fold(office.name) if (office := _office(bank, branch)) else ""


@cache
def _kana_of(bank: str, branch: str | None = None) -> str:
    return office_name(office.kana, OFFICE_WIDTH) if (office := _office(bank, branch)) else ""


def digits(most: int) -> Callable[[str], str]:
    """The cell is never quoted, since it may be an account's number."""

    def parse(cell: str) -> str:
        if re.fullmatch(r"[0-9](\.[0-9]+)?E\+[0-9]+", number := values.squeezed(cell)):
            raise ValueError(
                say("指数表記になっています。列の書式を「文字列」にして入れ直してください")
            )
        if not (found := re.fullmatch(rf"([0-9]{{1,{most}}})(?:\.00?)?", number)):
            raise ValueError(say("{most}桁までの数字で書いてください", most=most))
        return found[1]

    return parse


def bank_code(cell: str) -> str:
    if not name_of(code := digits(4)(cell).zfill(4)):
        raise ValueError(say("{code} は、金融機関の一覧にないコードです", code=code))
    return code


parse_kind = values.choice(
    KINDS
    | {f"{name}預金": KINDS[name] for name in ("普通", "当座")}
    | {"総合": ORDINARY, "通常": ORDINARY}
    | {code: code for code in KINDS.values()}
)


class Unusable(ValueError):
    def __init__(self, field: str, message: str) -> None:
        super().__init__(message)
        self.field = field


class Account(NamedTuple):
    """At ゆうちょ, the branch is the passbook's 記号 and the number its 番号."""

    bank: str
    branch: str
    kind: str
    number: str

    @classmethod
    def checked(cls, bank: str, branch: str, kind: str, number: str) -> "Account":
        """Puts back the leading zeros that a spreadsheet drops."""
        if not int(number):
            raise Unusable("number", say("口座番号が 0 です"))
        if bank == YUCHO:
            _check_yucho(branch, number)
            return cls(bank, branch, kind, number.zfill(8))
        if len(branch) > 3:
            raise Unusable("branch", say("{most}桁までの数字で書いてください", most=3))
        if len(number) > 7:
            raise Unusable("number", say("{most}桁までの数字で書いてください", most=7))
        return cls(bank, branch.zfill(3), kind, number.zfill(7))

    @property
    def fields(self) -> tuple[str, str, str, str, str, str]:
        """As a header and a debit both have them, from the bank's code to the number."""
        bank, branch, kind, number = self
        if bank != YUCHO:
            return bank, _kana_of(bank), branch, _kana_of(bank, branch), kind, number
        # Not the rule for transfers, which would make branch 238 of 記号 12340.
        number = number[:-1] if branch.startswith("1") else number[1:]
        return bank, _kana_of(bank), branch[1:4], "", kind, number

    @property
    def masked_number(self) -> str:
        return self.number[-_SHOWN_DIGITS:].rjust(len(self.number), "*")

    @property
    def kind_name(self) -> str:
        return next(name for name, code in KINDS.items() if code == self.kind)

    @property
    def branch_name(self) -> str:
        return "" if self.bank == YUCHO else name_of(self.bank, self.branch)

    @property
    def masked(self) -> str:
        branch = self.branch_name or self.branch
        return f"{name_of(self.bank) or self.bank} {branch} {self.kind_name} {self.masked_number}"

    def audited(self, old: "Account | None") -> dict[str, object]:
        """The log learns that the number changed, and none of its digits."""
        renumbered = {"renumbered": True} if old and old.number != self.number else {}
        return {
            "bank": self.bank,
            "branch": self.branch,
            "account_kind": self.kind_name,
            **renumbered,
        }

    @property
    def warning(self) -> str | None:
        if self.bank == YUCHO or self.branch_name:
            return None
        return say(
            "支店コード {branch} は、{bank}の支店の一覧にありません。"
            "新しい支店でなければ、通帳と見比べてください",
            branch=self.branch,
            bank=name_of(self.bank),
        )


def _check_yucho(symbol: str, number: str) -> None:
    if not re.fullmatch("[01][0-9]{3}0", symbol):
        raise Unusable(
            "branch",
            say("ゆうちょ銀行は、振込用の店番ではなく、通帳の記号（12340 の形）を書いてください"),
        )
    if symbol.startswith("1") and (not number.endswith("1") or int(number) == 1):
        raise Unusable(
            "number",
            say("ゆうちょ銀行は、振込用の口座番号ではなく、通帳の番号（末尾は 1）を書いてください"),
        )
    if symbol.startswith("0") and int(number) >= 10**7:
        raise Unusable("number", say("{most}桁までの数字で書いてください", most=7))


def is_bank_day(day: date) -> bool:
    new_year = not (1, 3) < (day.month, day.day) < (12, 31)
    return day.weekday() < 5 and not new_year and day not in public_holidays(day.year)


def bank_day_from(day: date) -> date:
    while not is_bank_day(day):
        day += ONE_DAY
    return day


def refuse_closed(day: date) -> None:
    if not is_bank_day(plausible(day)):
        message = say(
            "{day} は銀行の休業日です。次の営業日は {next} です", day=day, next=bank_day_from(day)
        )
        raise Refusal("bad_date", message)
