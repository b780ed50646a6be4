"""Which of a schedule's rules apply to a child, worked out once for all who are alike."""

from dataclasses import dataclass
from typing import NamedTuple

from common.errors import quoted
from server.fees.schedule import (
    NO_EXEMPTION,
    ByUse,
    Cap,
    Discount,
    Fee,
    Reduction,
    Rule,
    Schedule,
    Season,
)

_COUNTED = {"oldest": "上から{}人目", "youngest": "下から{}人目", "birth_order": "第{}子"}
_PERIODS = ("day", "month", "season")


class Held(Exception):
    """The fee cannot be known. It is never taken to be zero."""


class Situation(NamedTuple):
    """All that a rule's conditions can ask."""

    month: int
    plan: str  # the one that decides the month
    exemption: str | None
    income_band: str | None
    grade: int | None
    weekdays: str | None
    order: int  # among the siblings


class Applied(NamedTuple):
    rule: Reduction
    who: str  # the conditions that were met, in words
    lacking: str | None  # what the roster would have to say before anyone can tell if it applies


@dataclass(frozen=True, eq=False, slots=True)
class Offer:
    """A fee, with what reduces it, in the order in which that happens."""

    fee: Fee
    schedule: Schedule
    who: str
    lacking: str | None
    reductions: list[Applied]
    waiver: Applied | None  # a discount that leaves nothing, whatever is lacking


@dataclass(frozen=True, eq=False, slots=True)
class Tariff:
    schedule: Schedule
    fixed: list[Offer]  # by the month or the year
    by_use: list[Offer]


def tariff_of(schedule: Schedule, situation: Situation) -> Tariff:
    offers = list(filter(None, (_offer(fee, schedule, situation) for fee in schedule.fees)))
    return Tariff(
        schedule,
        [offer for offer in offers if not isinstance(offer.fee, ByUse)],
        [offer for offer in offers if isinstance(offer.fee, ByUse)],
    )


def _offer(fee: Fee, schedule: Schedule, situation: Situation) -> Offer | None:
    if not (met := _met(fee, schedule, situation)):
        return None
    reductions = [
        Applied(rule, *also)
        for rule in sorted(schedule.reductions, key=_turn)
        if fee.item in rule.on and (also := _met(rule, schedule, situation))
    ]
    sure = [each for each in reductions if not each.lacking]
    waiver = next((a for a in sure if isinstance(a.rule, Discount) and a.rule.waives), None)
    who = f"{situation.plan} {met[0]}".strip()
    return Offer(fee, schedule, who, met[1], sure if waiver else reductions, waiver)


def _turn(rule: Reduction) -> tuple[int, int]:
    """Lower prices, the lowest first; caps; the other discounts as written; the town."""
    if isinstance(rule, Cap):
        return 1, _PERIODS.index(rule.per)
    if isinstance(rule, Discount):
        return (2, 0) if rule.price is None else (0, rule.price)
    return 3, 0


def _met(rule: Rule, schedule: Schedule, child: Situation) -> tuple[str, str | None] | None:
    """The conditions in words and what is lacking to judge them, unless one is known to fail."""
    head, seasons = schedule.head, rule.seasons if isinstance(rule, ByUse | Cap) else None
    if not (
        rule.in_month(child.month)
        and Season.of(child.month) in (seasons or Season)
        and child.plan in (rule.plans or head.plans)
        and rule.from_child <= child.order <= rule.to_child
        and (not rule.exemptions or (child.exemption or NO_EXEMPTION) in rule.exemptions)
    ):
        return None
    who, lacking = [child.exemption] if rule.exemptions and child.exemption else [], None
    if rule.income_bands:
        if child.income_band is None:
            lacking = "所得区分が名簿にありません"
        elif child.income_band not in (head.income_bands or ()):
            lacking = f"所得区分{quoted(child.income_band)}は料金表{quoted(head.name)}にありません"
        elif child.income_band in rule.income_bands:
            who.append(f"所得区分{child.income_band}")
        else:
            return None
    if rule.grades:
        if child.grade is None:
            lacking = lacking or "学年が名簿にありません"
        elif child.grade in rule.grades:
            who.append(f"{child.grade}年生")
        else:
            return None
    if rule.weekdays:
        if child.weekdays is None:
            lacking = lacking or "利用曜日が名簿にありません"
        elif days := "".join(day for day in rule.weekdays if day in child.weekdays):
            who.append(f"{days}曜の登録")
        else:
            return None
    if rule.counts_siblings:
        who.append(_COUNTED[head.sibling_order].format(child.order))
    return " ".join(who), lacking
