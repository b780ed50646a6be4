"""Who had a snack, lunch and dinner. A suggestion is only that until somebody confirms it."""

from datetime import date
from functools import partial

from common.events import MealKind
from common.notes import MEALS
from common.words import say
from kiosk.club import notes
from kiosk.screens.navigator import Navigator, Page
from kiosk.screens.pages.choices import tick
from kiosk.screens.pages.parts import club_day, day_name, name_and_grade, times
from kiosk.screens.view import Key, Span, Tone, View, badge, fit


class Meals(Page):
    def __init__(self, nav: Navigator, day: date | None = None) -> None:
        super().__init__(nav)
        self._day, self._meal = day, MealKind.SNACK
        self._changed: dict[tuple[str, MealKind], bool] = {}

    def view(self) -> View:
        day, meal = club_day(self.nav, self._day), self._meal
        noted, suggested = day.notes.meals(day.day), day.suggested(meal)
        rows, unconfirmed, count = [], {}, 0
        for line in sorted(day.children, key=lambda c: (not c.member.care.allergies, c.reading)):
            note = noted.get(about := (line.key, meal))
            if not (line.stays or note):
                continue
            had = self._changed.get(about, note.served if note else line.key in suggested)
            first: list[Span] = [tick(had), name_and_grade(line), fit(times(day, line), 25)]
            if had != note.served if note else had or about in self._changed:
                unconfirmed[line.key] = had
                first += badge(say("未確定"), Tone.WARN)
            elif had:
                first += badge(say("確定"), Tone.GOOD)
            allergies = line.member.care.allergies
            second = badge(f"{say('アレルギー')} {allergies}", Tone.DANGER) if allergies else []
            flip = partial(self._changed.__setitem__, about, not had)
            rows.append(Key([first, ["    ", *second]], flip, name=line.key))
            count += had
        tabs = [
            Key(
                [say(name), say("確定 {count}人", count=len(day.notes.served(day.day, each)))],
                partial(self._show, each),
                Tone.CHOSEN if each is meal else None,
            )
            for each, name in MEALS.items()
        ]
        nobody = dict.fromkeys(((row.name, meal) for row in rows), False)
        actions = [
            Key(say("すべて外す"), partial(self._changed.update, nobody)),
            Key(
                say("{count}人で確定する", count=count),
                partial(self._confirm, day.day, unconfirmed),
                Tone.MAIN,
                "done",
            ),
        ]
        return View(
            f"{say('おやつ・食事')}　{day_name(self.nav, day.day)}",
            rows,
            notes=[say("印は、在室の時刻からの目安です。請求に使うのは、確定した分だけです。")],
            tabs=tabs,
            actions=actions,
            empty=say("該当なし"),
        )

    def _show(self, meal: MealKind) -> None:
        self._meal, self.sheet = meal, 0

    def _confirm(self, day: date, served: dict[str, bool]) -> None:
        notes.serve(self.nav.clerk, day, self._meal, served)
        self._changed = {
            about: had for about, had in self._changed.items() if about[1] is not self._meal
        }
        self.nav.tell(say("記録しました"))
