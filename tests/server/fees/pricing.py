"""The engine without a database. 1 June 2026 is a Monday; the summer holiday is 21 July on."""

from collections import Counter
from datetime import date, time
from functools import cache

from msgspec.structs import asdict

from common.calendar import Month
from common.events import MealKind
from common.opening import DayKind, Hours, Period
from server.fees.charges import Usage
from server.fees.facts import club_month
from server.fees.households import price_household
from server.fees.plans import shipped_schedule
from server.fees.reading import parse_schedule
from server.fees.rules import Child, Pricer, Schedules
from server.roster.rules import ALWAYS, Profile
from server.roster.store import DATED, HOURS, Facility

CLUB = Facility(1, {}, {ALWAYS: {name: asdict(Hours(ALWAYS))[name] for name in HOURS}})
HOLIDAYS = [
    Period(date(2026, 7, 21), date(2026, 8, 31), DayKind.VACATION),
    Period(date(2026, 12, 25), date(2027, 1, 7), DayKind.VACATION),
    Period(date(2027, 3, 25), date(2027, 4, 5), DayKind.VACATION),
]
SCHOOL_DAYS = [day for day in range(1, 31) if day % 7 not in (6, 0)]  # of June
_parsed = cache(parse_schedule)


def example(name):
    return shipped_schedule(name).decode()


def schedule(*blocks, head="", plans='["通年"]', starts="2025-04-01"):
    """Each block is its section and keys on one line, parted by semicolons."""
    lines = ['name = "試し"', 'source = "-"', f"starts = {starts}", f"plans = {plans}"]
    lines += head.split("; ")
    for block in blocks:
        section, *keys = block.split("; ")
        is_fee = section not in ("cap", "discount", "town")
        lines += ["[[fee]]", f'kind = "{section}"'] if is_fee else [f"[[{section}]]"]
        lines += keys
    return "\n".join(lines)


def child(plan="通年", *, came=(), arrived=None, left=None, lunch=(), snack=(), **more):
    """`changes` holds later terms by date, `enrolled` the (first, last) days."""

    def minutes(clocks):
        times = {day: time.fromisoformat(clock) for day, clock in (clocks or {}).items()}
        return {day: at.hour * 60 + at.minute for day, at in times.items()}

    def day(text):
        return text and date.fromisoformat(text)

    born, changes = day(more.pop("born", None)), more.pop("changes", {})
    enrolments = {day(a): day(b) for a, b in more.pop("enrolled", [("2026-04-01", None)])}
    terms = {ALWAYS: dict.fromkeys(DATED) | {"facility_id": 1, "plan": plan} | more}
    for starts, values in changes.items():
        terms[day(starts)] = terms[max(terms)] | values
    usage = Usage(
        dict.fromkeys(came, 15 * 60) | minutes(arrived),
        minutes(left),
        {MealKind.LUNCH: lunch, MealKind.SNACK: snack},
    )
    return {"born": born}, enrolments, terms, usage


@cache
def _calendar(month):
    return club_month(month, CLUB, HOLIDAYS)


def outcomes(texts, *children, month="2026-06", first_month="2026-04", carried=None, **options):
    month = Month.parse(month)
    parsed = map(_parsed, [texts] if isinstance(texts, str) else texts)
    schedules = Schedules([(None, each.head.starts, each) for each in parsed])
    pricer = Pricer(
        month,
        schedules,
        lambda _: _calendar(month),
        first_month=Month.parse(first_month),
        **options,
    )
    family = []
    for number, (*facts, usage) in enumerate(children, 1):
        profile = Profile(f"child:{number}", *facts)
        family.append(Child(profile, list(profile.spells(month.first, month.last)), usage))
    found = price_household(pricer, family, {"child:1": carried or {}})
    return [found[each.profile.key] for each in family if each.spells]


def totals(*args, **options):
    """Each child's yen, or why it is held."""
    return [
        each.held or sum(line.yen for line in each.lines) for each in outcomes(*args, **options)
    ]


def total(*args, **options):
    (only,) = totals(*args, **options)
    return only


def by_item(lines):
    amounts = Counter()
    for line in lines:
        amounts[line.item] += line.yen
    return dict(amounts)


def items(*args, **options):
    return by_item(outcomes(*args, **options)[-1].lines)
