"""The last word on each thing that staff note about a day: meals, absences, units, the journal."""

from collections.abc import Hashable, Iterable, Sequence
from datetime import date
from typing import Any

from common.attendance.stays import Stay
from common.calendar import Zone
from common.clock import Placed
from common.events import DayNote, Expectation, Journal, Meal, MealKind, Placement, Topic
from common.words import word

MEALS = {
    MealKind.SNACK: word("おやつ"),
    MealKind.LUNCH: word("昼食"),
    MealKind.DINNER: word("夕食"),
}
TOPICS = {
    Topic.WEATHER: word("天気"),
    Topic.SNACK: word("おやつ・食事"),
    Topic.ACTIVITIES: word("活動・児童の様子"),
    Topic.INCIDENTS: word("けが・事故・対応"),
    Topic.HANDOVER: word("連絡・引き継ぎ"),
    Topic.CLOSING: word("閉所の確認"),
}


def _about(note: DayNote) -> Hashable:
    match note:
        case Meal():
            return note.person, note.meal
        case Expectation() | Placement():
            return note.person
    assert isinstance(note, Journal)
    return note.topic


class Notes:
    def __init__(self, placed: Iterable[Placed], zone: Zone) -> None:
        self._last: dict[tuple[type, date], dict[Any, Any]] = {}
        notes = (event for event, _, _ in placed if isinstance(event, DayNote))
        for note in sorted(notes, key=lambda each: (each.revision, each.wall_ms, each.id)):
            self._last.setdefault((type(note), zone.day(note.at_ms)), {})[_about(note)] = note

    def meals(self, day: date) -> dict[tuple[str, MealKind], Meal]:
        return self._last.get((Meal, day), {})

    def expectations(self, day: date) -> dict[str, Expectation]:
        return self._last.get((Expectation, day), {})

    def placements(self, day: date) -> dict[str, Placement]:
        return self._last.get((Placement, day), {})

    def journal(self, day: date) -> dict[Topic, Journal]:
        return self._last.get((Journal, day), {})

    def served(self, day: date, meal: MealKind) -> set[str]:
        """Those for whom somebody confirmed it. Nothing else may be billed."""
        return {
            each.person for each in self.meals(day).values() if each.meal is meal and each.served
        }

    def meals_of(self, day: date, person: str) -> set[MealKind]:
        if not (meals := self.meals(day)):
            return set()
        return {meal for meal in MEALS if (note := meals.get((person, meal))) and note.served}


def next_revision(last: DayNote | None) -> int:
    return last.revision + 1 if last else 0


def present_at(stays: Sequence[Stay], at_ms: int, expected_end_ms: int = 0) -> bool:
    """A stay that is still open is taken to last until `expected_end_ms`."""
    return any(s.start_ms and s.start_ms <= at_ms <= (s.end_ms or expected_end_ms) for s in stays)
