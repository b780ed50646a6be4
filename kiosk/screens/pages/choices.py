"""Asking by lists, so that nothing needs an IME."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from functools import partial
from typing import Generic, TypeVar

from common.japanese import KANA_ROWS, hiragana, kana_row, searchable
from common.roster import Member
from common.words import say
from kiosk.screens.navigator import Navigator, Question
from kiosk.screens.view import Key, Text, Tone, View

T = TypeVar("T")

_ALL, _OTHERS = "*", None


def tick(ticked: bool) -> str:
    return "[x] " if ticked else "[ ] "


class Choice(Question[T]):
    def __init__(
        self, nav: Navigator, title: str, options: Mapping[T, str], notes: Sequence[Text] = ()
    ) -> None:
        super().__init__(nav)
        self._title, self._options, self._notes = title, options, notes

    def view(self) -> View:
        keys = [Key(words, partial(self.answer, value)) for value, words in self._options.items()]
        return View(self._title, keys, 2 if len(keys) > 3 else 1, self._notes)


async def ask_words(nav: Navigator, title: str, options: Iterable[str]) -> str:
    """The answer is in Japanese, whichever language shows it, because the records are."""
    return await nav.ask(Choice(nav, title, {each: say(each) for each in options}))


async def confirm(nav: Navigator, title: str, words: str, *notes: Text) -> None:
    await nav.ask(Choice(nav, title, {True: words}, notes))


class Several(Question[list[T]], Generic[T]):
    columns = 3

    def __init__(
        self, nav: Navigator, title: str, options: Mapping[T, str], ticked: Collection[T] = ()
    ) -> None:
        super().__init__(nav)
        self._title, self._options, self._ticked = title, options, set(ticked) & options.keys()

    def view(self) -> View:
        keys = [
            Key(
                tick(value in self._ticked) + words,
                partial(self._ticked.symmetric_difference_update, [value]),
                Tone.CHOSEN if value in self._ticked else None,
                (value,),
            )
            for value, words in self._options.items()
        ]
        chosen = [value for value in self._options if value in self._ticked]
        done = say("決定（{count}）", count=len(chosen))
        everything = len(chosen) == len(self._options)
        flip = self._ticked.clear if everything else partial(self._ticked.update, self._options)
        actions = [
            Key(say("すべて外す") if everything else say("すべて選ぶ"), flip, name="all"),
            Key(done, partial(self.answer, chosen), Tone.MAIN, "done", default=bool(chosen)),
        ]
        return View(self._title, keys, self.columns, actions=actions)


def by_reading(members: Iterable[Member]) -> list[Member]:
    return sorted(members, key=lambda member: searchable(member.kana or member.name))


def in_kana(member: Member) -> str:
    return hiragana(member.kana) or member.name


class PickName(Question[Member]):
    """By the kana row of the family name. In public, no name shows until a row is chosen."""

    def __init__(
        self,
        nav: Navigator,
        title: str,
        members: Iterable[Member],
        *,
        public: bool = False,
        label: Callable[[Member], Sequence[str]] | None = None,
    ) -> None:
        super().__init__(nav)
        self._title, self._public = title, public
        self._label = label or (lambda member: [member.name, hiragana(member.kana)])
        self._rows: dict[str | None, list[Member]] = {} if public else {_ALL: []}
        self._rows |= {row: [] for row in KANA_ROWS}
        for member in by_reading(members):
            for row in (kana_row(member.kana or member.name), *([] if public else [_ALL])):
                self._rows.setdefault(row, []).append(member)
        self._row: str | None = "" if public else _ALL

    def view(self) -> View:
        names = {_ALL: say("全員"), _OTHERS: say("ほか")}
        tabs = [
            Key(
                names.get(row) or str(row),
                partial(self._show, row),
                Tone.CHOSEN if row == self._row else None if members else Tone.BAR,
                default=row == self._row and self._public,
            )
            for row, members in self._rows.items()
        ]
        keys = [
            Key(self._label(member), partial(self.answer, member), name=member.key)
            for member in self._rows.get(self._row, ())
        ]
        hint = (
            "みょうじの さいしょの もじの ぎょうを おしてね" if self._row == "" else say("該当なし")
        )
        return View(self._title, keys, 3, tabs=tabs, empty=hint)

    def _show(self, row: str | None) -> None:
        self._row, self.sheet = row, 0
