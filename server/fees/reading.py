"""From a schedule's TOML to a `Schedule`, or to all of its faults, each with its line."""

import re
import tomllib
import unicodedata
from collections.abc import Iterator
from itertools import pairwise
from typing import Any, NamedTuple, TypeVar

from pydantic import BaseModel, ValidationError

from common.errors import Fault, Refusal, quoted
from common.japanese import tidy
from common.words import say, word
from server.fees.contradictions import Problem, contradictions
from server.fees.schedule import FEE_KINDS, REDUCTIONS, Head, Rule, Schedule, keyword

M = TypeVar("M", bound=BaseModel)

MAX_CHARACTERS = 100_000
MAX_BLOCKS = 300
_MOST_BROKEN_LINES = 20
_SECTIONS = ("fee", *REDUCTIONS)
_HEADER = re.compile(r"[ \t]*\[\[? *([\w-]+) *\]\]?[ \t]*(#[^\x00-\x08\x0a-\x1f\x7f]*)?$")
_TOKEN = re.compile(
    r"""(?P<kept>"(?:[^"\\\n]|\\.)*"|'[^'\n]*'|[#].*)"""
    r"""|[“”＂"](?P<quoted>[^“”＂"\n]*)[“”＂"]|＃(?P<comment>.*)|[^\x00-\x7f]"""
)
_TOML_HINT = word(
    "TOML の書き方が違います。金額はカンマなしの半角数字で、日付は 2026-04-01 の形で、"
    '文字は " で囲んで書きます'
)
_CAUSES = {
    "missing": word("この項目が必要です"),
    "extra_forbidden": word("この項目は使えません。つづりを確かめてください"),
    "int_type": word("整数を、引用符やカンマなしで書いてください"),
    "bool_type": word("true か false を、引用符なしで書いてください"),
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
    "value_error": word("{error}"),
}


class _Block(NamedTuple):
    section: str
    lines: range


def parse_schedule(text: str) -> Schedule:
    if len(text) > MAX_CHARACTERS:
        message = say(
            "料金表が大きすぎます（{max_characters:,}文字まで）", max_characters=MAX_CHARACTERS
        )
        raise Refusal("too_large", message)
    lines = _TOKEN.sub(_half_width, text).split("\n")
    blocks = _blocks(lines)
    if len(blocks) > MAX_BLOCKS + 1:
        raise Refusal("too_large", say("料金表の項目が多すぎます（{most} まで）", most=MAX_BLOCKS))

    faults: list[Fault] = []
    problems: list[Problem] = []
    head: Head | None = None
    rules: dict[int, Rule] = {}
    fee_items = []
    # Each block is read alone, so that a fault in one hides none in another.
    for number, block in enumerate(blocks):
        given, broken = _table(lines, block.lines[1:] if number else block.lines)
        faults += broken
        if given is None:
            continue
        if block.section == "fee" and isinstance(given.get("item"), str):
            fee_items.append(tidy(given["item"]))
        found: list[tuple[str, str]] = []
        if not number:
            head = _validated(Head, given, found, complete=not broken)
        elif model := _model(block.section, given, found, complete=not broken):
            given["as_written"] = _as_written(lines, block)
            if rule := _validated(model, given, found, complete=not broken):
                rules[number] = rule
        problems += [Problem(number, *each) for each in found]
    if not any(block.section == "fee" for block in blocks):
        problems.append(Problem(0, "", say("[[fee]] が1つもありません")))
    problems += contradictions(head, rules, fee_items)
    faults += [_located(lines, blocks[block], key, cause) for block, key, cause in problems]
    if faults or head is None:
        faults = sorted(dict.fromkeys(faults), key=lambda fault: fault.line or 0)
        raise Refusal("bad_schedule", say("料金表に誤りがあるため、取り込んでいません"), faults)
    return Schedule(head, list(rules.values()))


def _half_width(token: re.Match[str]) -> str:
    """What a Japanese keyboard or a word processor makes of TOML's signs, outside of texts."""
    if token["kept"]:
        return token[0]
    if token["quoted"] is not None:
        return f'"{token["quoted"]}"'
    if token["comment"] is not None:
        return f"#{token['comment']}"
    return {"、": ",", "\ufeff": ""}.get(token[0], unicodedata.normalize("NFKC", token[0]))


def _blocks(lines: list[str]) -> list[_Block]:
    """The head, then each block."""
    headers = [(at, found[1]) for at, line in enumerate(lines) if (found := _HEADER.match(line))]
    edges = [(0, ""), *headers, (len(lines), "")]
    return [_Block(name, range(first, end)) for (first, name), (end, _) in pairwise(edges)]


def _table(lines: list[str], span: range) -> tuple[dict[str, Any] | None, list[Fault]]:
    """A line that is not TOML is reported and left out, so that the rest can be checked."""
    own, faults = lines[span.start : span.stop], list[Fault]()
    while len(faults) < _MOST_BROKEN_LINES:
        try:
            return tomllib.loads("\n".join(own) + "\n"), faults
        except (ValueError, RecursionError) as error:
            place = re.search(r"line (\d+)", str(error))
            at = min(int(place[1]) if place else len(own), len(own)) - 1
            twice = "Cannot overwrite" in str(error)
            if "array" in str(error) or not place or own[at].count("=") != 1:
                at = next((n for n in range(at, -1, -1) if _unclosed(own[n])), at)
            cause = say("同じ項目が2回あります") if twice else say(_TOML_HINT)
            faults.append(Fault(f"{cause}: {quoted(own[at].strip())}", span.start + at + 1))
            if not own[at].strip() or _unclosed(own[at]):
                break
            own[at] = ""
    return None, faults


def _unclosed(line: str) -> bool:
    bare = _TOKEN.sub("", line)
    return bare.count("[") > bare.count("]")


def _model(
    section: str, given: dict[str, Any], found: list[tuple[str, str]], *, complete: bool
) -> type[Rule] | None:
    if section in REDUCTIONS:
        return REDUCTIONS[section]
    if section != "fee":
        sections = "、".join(f"[[{each}]]" for each in _SECTIONS)
        found.append(("", say("見出しは {sections} のどれかです", sections=sections)))
    elif (kind := keyword(str(given.pop("kind", "")))) in FEE_KINDS:
        return FEE_KINDS[kind]
    elif kind or complete:
        found.append(("kind", say("kind は {kinds} のどれかです", kinds="、".join(FEE_KINDS))))
    return None


def _validated(
    model: type[M], given: dict[str, Any], found: list[tuple[str, str]], *, complete: bool
) -> M | None:
    """Of a block that has lost a line, nothing is said to be missing."""
    try:
        valid = model.model_validate(given)
    except ValidationError as error:
        found += _causes(error, complete=complete)
        return None
    return valid if complete else None


def _causes(error: ValidationError, *, complete: bool) -> Iterator[tuple[str, str]]:
    for each in error.errors():
        key, kind = str(each["loc"][0]), each["type"]
        if kind == "extra_forbidden" and key in Head.model_fields:
            yield key, say("この項目は、最初の [[fee]] より前に書いてください")
        elif kind == "literal_error":
            options = re.sub(", | or ", "、", each["ctx"]["expected"]).replace("'", '"')
            yield key, say("{keys} のどれかが必要です", keys=options)
        elif kind not in _CAUSES:
            yield key, each["msg"]
        elif complete or kind != "missing":
            yield key, say(_CAUSES[kind], **each.get("ctx", {}))


def _as_written(lines: list[str], block: _Block) -> str:
    """The comments that follow a block introduce the next."""
    own = lines[block.lines.start : block.lines.stop]
    while own[-1].lstrip()[:1] in ("", "#"):
        own.pop()
    return "\n".join(own)


def _located(lines: list[str], block: _Block, key: str, cause: str) -> Fault:
    """Finds the line of a key, which tomllib does not keep."""
    starts = re.compile(rf"""\s*["']?{re.escape(key)}["']?\s*[=.]""")
    at = next((at for at in block.lines if starts.match(lines[at])), block.lines.start)
    return Fault(cause, at + 1, quoted(key)[1:-1] or None)
