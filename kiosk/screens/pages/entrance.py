"""Getting in, and the steps that need nobody to be signed in."""

from datetime import date, datetime
from functools import partial

from common.calendar import ONE_DAY
from common.errors import Refusal
from common.events import Direction, Purpose
from common.roster import Member, PersonKind, kind_of
from common.words import say
from kiosk.client import Trouble, checked_url
from kiosk.club.clerk import Clerk, no_pin, sign_in, who_may_sign_in
from kiosk.folder import read_ca
from kiosk.screens.navigator import Navigator, Page, Question
from kiosk.screens.pages.choices import Choice, PickName, by_reading, confirm, in_kana
from kiosk.screens.pages.pads import TextPad, ask_date, ask_pin, ask_time
from kiosk.screens.pages.parts import day_name
from kiosk.screens.view import Key, Tone, View

_DAYS_OFFERED = 5


def language_key(nav: Navigator) -> Key:
    return Key("日本語" if nav.is_english else "English", nav.switch_language, name="language")


class WhoAreYou(Question[Member]):
    card: str | None = None
    _said_broken = False

    def view(self) -> View:
        works = self.nav.health.reader_works and not self._said_broken
        nfc, anyone, members = self.nav.look(
            lambda now: (
                now.roster.nfc,
                any(now.rank_of(member.key) for member in now.roster.members),
                who_may_sign_in(now, reader_works=works),
            )
        )
        keys = [Key(m.name, partial(self.answer, m), name=m.key) for m in by_reading(members)]
        prompt = (
            say("職員のカードをタッチしてください")
            if nfc and works
            else say("名前を選んでください")
        )
        prompt = prompt if anyone else no_pin().message
        notes, actions = [prompt] if keys else [], [language_key(self.nav)]
        if nfc and works and self.nav.health.reader is None:  # a keyboard reader cannot be asked
            broken = partial(setattr, self, "_said_broken", True)
            actions.append(Key(say("リーダーが使えないとき"), broken))
        return View(say("職員の画面"), keys, 3, notes, actions=actions, empty=prompt)

    def read(self, card: str, type_b: bool) -> bool:
        member, rank = self.nav.look(
            lambda now: (
                now.roster.by_key.get(key := now.roster.owner(card, now.now_ms) or ""),
                now.rank_of(key),
            )
        )
        if (
            self.nav.pages[-1] is not self
            or not member
            or kind_of(member.key) is not PersonKind.STAFF
        ):
            return False
        self.card = card
        self.nav.note_read(card, Purpose.SIGN_IN)
        if rank:
            self.answer(member)
        else:
            self.nav.refuse(no_pin())
        return True


async def admit_somebody(nav: Navigator) -> Clerk:
    member = await nav.ask(asking := WhoAreYou(nav))
    while True:
        pin = await ask_pin(nav, say("{name} さんの暗証番号", name=member.name), asking.card)
        nav.open(waiting := Waiting(nav, say("確かめています")))
        try:
            return await sign_in(nav.kiosk, member.key, pin)
        except Refusal as refusal:
            nav.refuse(refusal)
        finally:
            nav.leave(waiting)


class Waiting(Page):
    def __init__(self, nav: Navigator, words: str) -> None:
        super().__init__(nav)
        self._words = words

    def view(self) -> View:
        return View("", empty=self._words)


async def pick_own_name(nav: Navigator) -> None:
    """For children, at a facility without cards."""
    children = nav.look(
        lambda now: [
            member
            for member in now.roster.members
            if kind_of(member.key) is PersonKind.CHILD and member.spell_on(now.today)
        ]
    )
    picking = PickName(
        nav, "なまえを えらんでね", children, public=True, label=lambda m: [in_kana(m)]
    )
    child = await nav.ask(picking)
    # Asked, not worked out: a finger that slipped must not send another child home.
    ways = {Direction.ARRIVE: "きた", Direction.LEAVE: "かえる"}
    question = f"{in_kana(child)} さん"
    direction = await nav.ask(
        Choice(nav, question, ways, ["", f"{question} ですか？ きたの？ かえるの？"])
    )
    nav.greet(child.key, direction)


async def confirm_time(nav: Navigator, by: str) -> None:
    guess, title = nav.kiosk.status().now.date(), say("今日は何日ですか")
    offered = [guess + n * ONE_DAY for n in range(_DAYS_OFFERED) if guess.year >= 2020]
    days: dict[date | None, str] = {day: f"{day.year}/{day_name(nav, day)}" for day in offered}
    why = say("端末の時計が合っているか分かりません。タッチは、この間も記録しています。")
    asking = Choice(nav, title, days | {None: say("ほかの日")}, [why])
    picked = await nav.ask(asking) if days else None
    day = picked or await ask_date(nav, title)
    clock = await ask_time(nav, say("今は何時何分ですか"))
    assert clock is not None
    told = f"{day.year}/{day_name(nav, day)} {clock:%H:%M}"
    await confirm(nav, say("時刻の確認"), say("{time} で間違いありません", time=told))
    nav.kiosk.confirm_time(datetime.combine(day, clock), by)
    nav.tell(say("時刻を合わせました。起動してからの記録も直りました"))


async def pair(nav: Navigator, by: str) -> None:
    """Asks again after each refusal, with what was typed."""
    kiosk, code = nav.kiosk, ""
    url = kiosk.pairing.url if kiosk.pairing else kiosk.settings.server
    while True:
        try:
            url = await nav.ask(TextPad(nav, say("ペアリング: サーバーのアドレス"), url))
            checked_url(url)
            where = [say("コードは、管理画面の「端末」で発行します。")]
            code = await nav.ask(TextPad(nav, say("ペアリングコード"), code, where))
            await _try_pairing(nav, url, code, by)
            return
        except Refusal as refusal:
            nav.refuse(refusal)


async def _try_pairing(nav: Navigator, url: str, code: str, by: str) -> None:
    kiosk, before = nav.kiosk, nav.kiosk.pairing
    ca = before.ca if before and before.url == url else None
    nav.open(waiting := Waiting(nav, say("サーバーにつないでいます")))
    try:
        with nav.pausing_sync():
            await kiosk.pair(url, code, read_ca(kiosk.settings.ca) or ca)
    except OSError as error:
        raise Refusal("bad_ca", f"{error.filename}: {error.strerror}") from None
    except Refusal as refusal:
        if kiosk.pairing is not before:  # the code is spent; the roster will follow by itself
            return
        if refusal.code != Trouble.CLOCK or kiosk.status().time_known:
            raise
        await confirm_time(nav, by)
        await _try_pairing(nav, url, code, by)
    finally:
        nav.leave(waiting)
    nav.tell(say("ペアリングしました"), Tone.GOOD)
