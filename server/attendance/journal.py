"""The 業務日誌: a page a day, with what staff noted at the kiosk and room to write more."""

from collections.abc import Iterator
from datetime import date, time

from common.events import Finding, Topic
from common.notes import MEALS, TOPICS, present_at
from common.opening import WEEK
from common.roll import FINDINGS
from common.roster import PersonKind
from server.attendance.month_book import COUNTS, OPENING, MonthBook, opening
from server.calendar.days import Day
from server.files.pdf import Grid, Sheet
from server.files.writer import Cell
from server.roster.store import load_names

_MEALS = ["昼食時の在室", "夕食時の在室", *(f"{meal}の提供" for meal in MEALS.values())]
HEADINGS = [
    *("施設コード", "日付", *OPENING, *COUNTS, *_MEALS),
    *("職員の勤務", *TOPICS.values(), "点呼", "記入者"),
]


def _worked_days(book: MonthBook) -> Iterator[Day]:
    """The open days so far, and any other on which somebody was there."""
    today = book.tenant.zone.day(book.tx.now_ms)
    return (d for d in book.days if (d.is_open and d.day <= today) or any(book.counts(d.day)))


def _present_at(book: MonthBook, day: date, clock: time) -> int:
    at_ms = book.tenant.zone.instant(day, clock)
    return sum(present_at(stays, at_ms) for _, stays in book.present(day, PersonKind.CHILD))


def _meals(book: MonthBook, day: date) -> list[int]:
    hours = book.facility.hours_on(day)
    present = (_present_at(book, day, clock) for clock in (hours.lunch_at, hours.dinner_at))
    return [*present, *(len(book.notes.served(day, meal)) for meal in MEALS)]


def _noted(book: MonthBook, day: date) -> dict[Topic, str | None]:
    journal = book.notes.journal(day)
    return {
        topic: "、".join(journal[topic].lines) if topic in journal else None for topic in TOPICS
    }


def _writers(book: MonthBook, day: date) -> str:
    keys = {entry.by for entry in book.notes.journal(day).values()}
    return "、".join(sorted(name for *_, name in load_names(book.tx, book.tenant, keys).values()))


def _roll_calls(book: MonthBook, day: date) -> str:
    zone = book.tenant.zone
    return "／".join(
        f"{zone.clock(call.started_ms)} {call.occasion or '終了の記録なし'} "
        + "、".join(
            f"{FINDINGS[each]} {call.count(each)}人" for each in Finding if call.count(each)
        )
        for call in book.roll_calls
        if zone.day(call.started_ms) == day
    )


def _staff(book: MonthBook, day: date) -> list[list[Cell]]:
    rows: list[list[Cell]] = []
    for line, stays in book.present(day, PersonKind.STAFF):
        terms = line.profile.terms_on(day)
        unit = terms["unit"] if line.own else f"応援（{book.codes[terms['facility_id']]}）"
        if placed := book.notes.placements(day).get(line.profile.key):
            unit = placed.unit if line.own else f"{placed.unit} {unit}"
        rows.append(
            [
                line.profile.details["name"],
                terms["role"],
                terms["qualification"],
                unit,
                book.times(stays),
            ]
        )
    return rows


def journal_rows(book: MonthBook) -> Iterator[list[Cell]]:
    for day in _worked_days(book):
        staff = "／".join(f"{row[0]} {row[-1]}" for row in _staff(book, day.day))
        yield [
            book.code,
            day.day,
            *opening(day),
            *book.counts(day.day),
            *_meals(book, day.day),
            staff,
            *_noted(book, day.day).values(),
            _roll_calls(book, day.day),
            _writers(book, day.day),
        ]


def journal_sheets(book: MonthBook) -> Iterator[Sheet]:
    for day in _worked_days(book):
        date_line = f"{book.heading}{day.day.day}日（{WEEK[day.day.weekday()]}）"
        staff = _staff(book, day.day) or [["記録なし", None, None, None, None]]
        noted, writers = _noted(book, day.day), _writers(book, day.day)
        short, long = (
            list[list[Cell]]([TOPICS[topic], noted[topic]] for topic in topics)
            for topics in ((Topic.SNACK, Topic.HANDOVER), (Topic.ACTIVITIES, Topic.INCIDENTS))
        )
        if calls := _roll_calls(book, day.day):
            short.append(["点呼", calls])
        grids = [
            Grid(
                [*OPENING, "備考", "天気", "記入者", "閉所の確認"],
                [[*opening(day), day.note, noted[Topic.WEATHER], writers, noted[Topic.CLOSING]]],
                widths=[2, 1, 1, 3, 1.5, 2, 2],
                height=8,
            ),
            Grid(
                COUNTS[:-1],
                [[*book.counts(day.day)[:-1]]],
                "児童",
                [1] * 8 + [1.5, 1.2],
                centred_from=0,
            ),
            Grid(_MEALS, [[*_meals(book, day.day)]], widths=[1] * 5, centred_from=0),
            Grid(["氏名", "役割", "資格", "単位", "勤務時間"], staff, "職員", [2, 1, 1, 1.2, 4]),
            Grid([], short, "記録", [1, 5], height=16),
            Grid([], long, widths=[1, 5], height=34),
        ]
        yield Sheet("業務日誌", date_line, grids)
