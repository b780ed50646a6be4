"""A fee schedule: a dated TOML file of a few general kinds of rule."""

import re
import tomllib
from datetime import date, time
from itertools import combinations
from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from common.errors import Fault, Refusal, quoted
from common.japanese import tidy
from common.words import say, word
from server.files import values

MAX_CHARACTERS = 100_000


def _from_text(parse: Any) -> BeforeValidator:
    return BeforeValidator(lambda value: parse(value) if isinstance(value, str) else value)


def _one_line(text: str) -> str:
    if not tidy(text).isprintable():
        raise ValueError(say("制御文字は使えません"))
    return tidy(text)


Words = Annotated[str, Field(min_length=1, max_length=300), _from_text(_one_line)]
Plan = Annotated[Words, _from_text(values.label)]
Plans = Annotated[list[Plan], Field(min_length=1, max_length=100)]
Months = Annotated[list[Annotated[int, Field(ge=1, le=12)]], Field(min_length=1)]
ALL_MONTHS = list(range(1, 13))


class _Strict(BaseModel):
    model_config = ConfigDict(strict=True, frozen=True, extra="forbid")


class _Fee(_Strict):
    item: Words
    yen: Annotated[int, Field(ge=0, le=1_000_000)]
    plans: Plans | None = None  # None: every plan
    months: Months = ALL_MONTHS

    def applies(self, plan: str, month: int) -> bool:
        return month in self.months and (self.plans is None or plan in self.plans)


class Monthly(_Fee):
    kind: Literal["monthly"]


class Extension(_Fee):
    kind: Literal["extension"]
    after: Annotated[time, _from_text(values.daytime)]
    grace_minutes: Annotated[int, Field(ge=0, le=120)] = 0


class Schedule(_Strict):
    name: Words
    source: Words
    starts: Annotated[date, _from_text(values.day)]
    plans: Plans
    plan_change: Literal["next_month", "same_month"] = "next_month"
    fee: Annotated[
        list[Annotated[Monthly | Extension, Field(discriminator="kind")]],
        Field(min_length=1, max_length=200),
    ]


_TOML_HINT = word(
    'TOML の書き方が違います。金額はカンマなしの半角数字で、文字は " で囲んで書きます'
)
_CAUSES = {
    "missing": word("この項目が必要です"),
    "extra_forbidden": word("この項目は使えません。つづりを確かめてください"),
    "int_type": word("整数を、引用符やカンマなしで書いてください"),
    "string_type": word('文字を " で囲んで書いてください'),
    "list_type": word("[ ] で囲んだ一覧で書いてください"),
    "date_type": word("日付を 2026-04-01 の形で書いてください"),
    "time_type": word('時刻を "17:00" の形で書いてください'),
    "greater_than_equal": word("{ge:,} 以上にしてください"),
    "less_than_equal": word("{le:,} 以下にしてください"),
    "too_short": word("空にはできません"),
    "string_too_short": word("空にはできません"),
    "too_long": word("多すぎます（{max_length} まで）"),
    "string_too_long": word("長すぎます（{max_length}文字まで）"),
    "literal_error": word("{expected} と書いてください"),
    "union_tag_invalid": word("kind は {expected_tags} のどれかです"),
    "union_tag_not_found": word("kind が必要です"),
    "value_error": word("{error}"),
}


def parse_schedule(text: str) -> Schedule:
    if len(text) > MAX_CHARACTERS:
        raise Refusal(
            "too_large",
            say(
                "料金表が大きすぎます（{max_characters:,}文字まで）", max_characters=MAX_CHARACTERS
            ),
        )
    try:
        schedule = Schedule.model_validate(tomllib.loads(text))
        problems = _contradictions(schedule)
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        line = re.search(r"line (\d+)", str(error))
        fault = Fault(f"{say(_TOML_HINT)}（{error}）", int(line[1]) if line else None)
        raise Refusal("bad_schedule", say("料金表を読めません"), [fault]) from None
    except ValidationError as error:
        problems = [
            (each["loc"], say(_CAUSES[each["type"]], **each.get("ctx", {})))
            if each["type"] in _CAUSES
            else (each["loc"], each["msg"])
            for each in error.errors()
        ]
    if problems:
        faults = [_located(text, place, cause) for place, cause in problems]
        raise Refusal("bad_schedule", say("料金表に誤りがあるため、取り込んでいません"), faults)
    return schedule


Place = tuple[int | str, ...]


def _contradictions(schedule: Schedule) -> list[tuple[Place, str]]:
    problems: list[tuple[Place, str]] = []
    for index, fee in enumerate(schedule.fee):
        for plan in fee.plans or ():
            if plan not in schedule.plans:
                cause = say("プラン{plan}は、先頭の plans にありません", plan=quoted(plan))
                problems.append((("fee", index, fee.kind, "plans"), cause))
    # The same item twice is a pasted block, and would charge a family double.
    for (_, one), (index, other) in combinations(enumerate(schedule.fee), 2):
        plans = set(one.plans or schedule.plans) & set(other.plans or schedule.plans)
        if one.item == other.item and plans and set(one.months) & set(other.months):
            cause = say(
                "{item}がプラン{plan}に二重にかかります",
                item=quoted(one.item),
                plan=quoted(min(plans)),
            )
            problems.append((("fee", index, other.kind, "item"), cause))
    return problems


def _located(text: str, place: Place, cause: str) -> Fault:
    """Finds the line of a key, which tomllib does not keep."""
    lines = text.splitlines()
    headers = [at for at, line in enumerate(lines) if re.match(r"\s*\[\[\s*fee\s*\]\]", line)]
    starts = [0, *headers, len(lines)]
    in_fee = place[0] == "fee" and len(place) > 1 and int(place[1]) < len(headers)
    block = int(place[1]) + 1 if in_fee else 0
    key = str((place[3:] or ("kind",))[0] if in_fee else place[0])
    found = (
        at + 1
        for at in range(starts[block], starts[block + 1])
        if re.match(rf"\s*{re.escape(key)}\s*=", lines[at])
    )
    return Fault(cause, next(found, starts[block] + 1), quoted(key)[1:-1])
