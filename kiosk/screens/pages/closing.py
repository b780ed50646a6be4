"""Closing a day, and its journal."""

from collections.abc import Sequence
from datetime import date
from functools import partial

from common.events import Topic
from common.notes import MEALS, TOPICS
from common.words import say, word
from kiosk.club import notes
from kiosk.screens.navigator import Navigator, Page
from kiosk.screens.pages import person
from kiosk.screens.pages.choices import Several, ask_words, confirm
from kiosk.screens.pages.meals import Meals
from kiosk.screens.pages.parts import club_day, day_name
from kiosk.screens.pages.today import Today, child_keys, meal_counts
from kiosk.screens.view import Key, Text, Tone, View, badge

_NOTHING = word("特になし")
_PHRASES = {
    Topic.WEATHER: (word("晴れ"), word("くもり"), word("雨"), word("雪"), word("荒天・警報")),
    Topic.SNACK: (
        *(word("市販のおやつ"), word("手作りおやつ"), word("果物")),
        *(word("アレルギー対応あり"), word("弁当持参"), word("提供なし")),
    ),
    Topic.ACTIVITIES: (
        *(word("宿題・学習"), word("室内遊び"), word("外遊び"), word("工作")),
        *(word("読書"), word("行事"), word("避難訓練"), word("外出")),
    ),
    Topic.INCIDENTS: (
        *(_NOTHING, word("軽いけが"), word("受診したけが"), word("体調不良")),
        *(word("児童間のトラブル"), word("アレルギー症状"), word("保護者に連絡済み")),
        *(word("本部に報告済み"), word("別紙に記載")),
    ),
    Topic.HANDOVER: (
        *(_NOTHING, word("忘れ物あり"), word("保護者への連絡あり"), word("学校への連絡あり")),
        *(word("設備の不具合"), word("備品の補充"), word("別紙に記載")),
    ),
}


class Closing(Page):
    def __init__(self, nav: Navigator, day: date | None = None) -> None:
        super().__init__(nav)
        self._day = day or club_day(nav, None).day  # it stays that day's past midnight

    def view(self) -> View:
        nav, day = self.nav, club_day(self.nav, self._day)
        left, closed = day.unaccounted, day.notes.journal(day.day).get(Topic.CLOSING)
        if left:
            state = badge(say("確かめる児童が、あと{count}人います", count=len(left)), Tone.WARN)
        elif closed:
            state = badge(
                " ".join([*map(say, closed.lines), day.roster.name_of(closed.by)]), Tone.GOOD
            )
        else:
            state = badge(say("残っている児童は、いません"), Tone.GOOD)
        tabs = [
            Key(say("児童"), lambda: nav.open(Today(nav, self._day))),
            Key(say("名前で探す"), partial(person.find, nav, self._day)),
            Key(say("おやつ・食事"), lambda: nav.open(Meals(nav, self._day))),
            Key(say("業務日誌"), lambda: nav.open(JournalOf(nav, day.day))),
        ]
        if left:
            actions = [Key(say("まとめて入力"), partial(person.for_a_group, nav, self._day))]
        else:
            actions = (
                [] if closed else [Key(say("閉所にする"), self._close, Tone.MAIN, default=True)]
            )
        title = f"{say('閉所と日誌')}　{day_name(nav, day.day)}"
        rows = child_keys(nav, day, left)
        lines: list[Text] = [state] if left else [state, meal_counts(day)]
        return View(title, rows, notes=lines, tabs=tabs, actions=actions)

    async def _close(self) -> None:
        day = club_day(self.nav, self._day)
        confirmed = {meal for _, meal in day.notes.meals(day.day)}
        undone = [
            say(name)
            for meal, name in MEALS.items()
            if day.suggested(meal) and meal not in confirmed
        ]
        undone += [say("業務日誌")] * (not day.notes.journal(day.day))
        if undone:
            note = say("まだ記録していません: {what}", what=say("、").join(undone))
            await confirm(self.nav, say("閉所と日誌"), say("このまま閉所にする"), "", note)
        notes.close_day(self.nav.clerk, day.day)


class JournalOf(Page):
    def __init__(self, nav: Navigator, day: date) -> None:
        super().__init__(nav)
        self._day = day

    def view(self) -> View:
        journal, rows = club_day(self.nav, self._day).notes.journal(self._day), []
        for topic in _PHRASES:
            lines = journal[topic].lines if topic in journal else ()
            said = say("、").join(map(say, lines)) or say("（未記入）")
            rows.append(Key([say(TOPICS[topic]), f"  {said}"], partial(self._write, topic, lines)))
        note = say("管理画面で印刷する業務日誌に載ります。詳しいことは、紙に書き足します。")
        return View(f"{say('業務日誌')}　{day_name(self.nav, self._day)}", rows, notes=[note])

    async def _write(self, topic: Topic, before: Sequence[str]) -> None:
        nav, title, phrases = self.nav, say(TOPICS[topic]), _PHRASES[topic]
        if topic is Topic.WEATHER:
            lines = [await ask_words(nav, title, phrases)]
        else:
            lines = await nav.ask(
                Several(nav, title, {each: say(each) for each in phrases}, before)
            )
        notes.write_journal(nav.clerk, self._day, topic, lines)
