"""The kiosk itself, and PINs."""

import shutil
from functools import partial
from importlib.metadata import version

from common import pins
from common.errors import Refusal
from common.events import Purpose
from common.roster import Rank
from common.words import say
from kiosk.club import cards
from kiosk.core import NOT_PAIRED
from kiosk.readers.report import STATE_WORDS
from kiosk.screens.navigator import Navigator, Page
from kiosk.screens.pages import entrance
from kiosk.screens.pages.choices import PickName
from kiosk.screens.pages.pads import ask_pin
from kiosk.screens.pages.parts import club_day
from kiosk.screens.view import Key, Tone, View, fit

_LOW_DISK = 200 * 2**20


class Device(Page):
    def view(self) -> View:
        nav, kiosk, health = self.nav, self.nav.kiosk, self.nav.health
        status, disk = kiosk.status(), shutil.disk_usage(kiosk.settings.data)
        trouble = kiosk.link.trouble if kiosk.link else NOT_PAIRED
        reader = say(STATE_WORDS[health.reader]) if health.reader else say("キーボード式")
        free = say(
            "空き {free:.1f} GB / {total:.1f} GB", free=disk.free / 1e9, total=disk.total / 1e9
        )
        known = say("確認済み") if status.time_known else say("未確認")
        facts = (
            (
                say("通信"),
                say(trouble.message) if trouble else "OK",
                kiosk.pairing and kiosk.pairing.url,
                trouble,
            ),
            (
                say("未送信"),
                say("{count:,}件", count=status.pending),
                "",
                status.pending and trouble,
            ),
            (say("リーダー"), reader, "", not health.reader_works),
            (say("時刻"), f"{status.now:%Y/%m/%d %H:%M}  {known}", "", not status.time_known),
            (say("ディスク"), free, "", disk.free < _LOW_DISK),
            (say("バージョン"), version("okaeri"), "", False),
        )
        rows = [
            Key([fit(name, 12) + value, " " * 12 + (more or "")], None, Tone.WARN if bad else None)
            for name, value, more, bad in facts
        ]
        actions = [
            Key(say("リーダーを試す"), lambda: nav.open(ReaderTest(nav))),
            Key(say("今すぐ送る"), kiosk.send_soon),
        ]
        if nav.may(Rank.STAFF):
            actions.append(
                Key(say("時刻の確認"), partial(entrance.confirm_time, nav, nav.clerk.key))
            )
        if nav.may(Rank.MANAGER):
            actions.append(Key(say("ペアリング"), partial(entrance.pair, nav, nav.clerk.key)))
        return View(
            f"{say('この端末')}　{kiosk.pairing.owner if kiosk.pairing else ''}",
            rows,
            actions=actions,
        )


class ReaderTest(Page):
    """Only the tester's own card and cards of nobody's are kept out of the attendance."""

    def __init__(self, nav: Navigator) -> None:
        super().__init__(nav)
        self._reads: list[Key] = []

    def view(self) -> View:
        note = say(
            "自分のカードと未登録のカードは、出席になりません。ほかの人のタッチは記録します。"
        )
        return View(
            say("リーダーを試す"),
            self._reads,
            notes=[note],
            empty=say("カードをタッチしてください"),
        )

    def read(self, card: str, type_b: bool) -> bool:
        owner, name = self.nav.look(
            lambda now: (key := now.roster.owner(card, now.now_ms), key and now.roster.name_of(key))
        )
        remark = ""
        try:
            cards.refuse_unsteady(card, type_b=type_b)
        except Refusal as refusal:
            remark = refusal.message
        self._reads = [Key([f"{card}  {name or say('未登録のカード')}", remark]), *self._reads[:7]]
        if testing := owner in (None, self.nav.clerk.key):
            self.nav.note_read(card, Purpose.TEST)
            self.nav.stir()
        return testing


async def change_pin(nav: Navigator) -> None:
    """A manager hands the screen to the person, who types their new PIN themselves."""
    day = club_day(nav, None)
    member = day.roster.by_key[nav.clerk.key]
    if nav.may(Rank.MANAGER):
        staff = (line.member for line in day.staff if not line.spell.visitor)
        member = await nav.ask(PickName(nav, say("だれの暗証番号ですか"), staff))
    pins.refuse_weak(
        pin := await ask_pin(nav, say("{name} さんの新しい暗証番号（4〜6桁）", name=member.name))
    )
    if pin != await ask_pin(nav, say("もう一度、入れてください")):
        raise Refusal("bad_values", say("2回の暗証番号が違います。やり直してください"))
    await nav.clerk.set_pin(member.key, pin)
    nav.tell(say("暗証番号を変えました"))
