"""People's cards."""

from functools import partial

from common.errors import Refusal
from common.events import CardGrant, CardWithdrawal, Purpose
from common.roster import Holding, Rank
from common.words import say, word
from kiosk.club import cards
from kiosk.screens.navigator import Navigator, Page, Question
from kiosk.screens.pages.choices import Choice, PickName, ask_words
from kiosk.screens.pages.parts import club_day
from kiosk.screens.pages.person import Person
from kiosk.screens.view import Key, Tone, View, rows_of
from kiosk.sound import Cue

_WITHDRAWN = (word("なくした"), word("壊れた"), word("返却"), word("登録の誤り"))
_RETURNED = word("返却")


class Cards(Page):
    """What needs doing comes first: the server's objections, loans, and people with no card."""

    def view(self) -> View:
        nav, day, rows = self.nav, club_day(self.nav, None), []
        for request, problem in nav.look(cards.problems):
            card = request.card if isinstance(request, (CardGrant, CardWithdrawal)) else ""
            text = f"{day.roster.name_of(request.person)} {card}: {say(problem)}"
            rows += rows_of(text, nav.size[0], Tone.WARN, partial(self._open, request.person))
        lent = nav.look(cards.loans)
        for line in sorted(day.by_key.values(), key=lambda each: each.reading):
            held = line.member.cards_at(day.now_ms)
            loans = [each.card for each in held if (line.key, each.card) in lent]
            if loans or not held:
                what = f"{say('今日だけ貸し出し')} {' '.join(loans)}" if held else say("カードなし")
                rows.append(
                    Key(
                        [line.member.name, f"  {what}"],
                        partial(self._open, line.key),
                        name=line.key,
                    )
                )
        actions = [Key(say("名前で探す"), self._find, Tone.MAIN, default=True)]
        return View(say("カード"), rows, actions=actions, empty=say("全員に、カードがあります"))

    async def _find(self) -> None:
        members = (line.member for line in club_day(self.nav, None).by_key.values())
        self._open((await self.nav.ask(PickName(self.nav, say("だれのカードですか"), members))).key)

    def _open(self, person: str) -> None:
        self.nav.open(CardsOf(self.nav, person))


class CardsOf(Page):
    def __init__(self, nav: Navigator, person: str) -> None:
        super().__init__(nav)
        self._person = person

    def view(self) -> View:
        day, manager = club_day(self.nav, None), self.nav.may(Rank.MANAGER)
        member, rows = day.roster.by_key.get(self._person), []
        held = member.cards_at(day.now_ms) if member else []
        for each in held:
            loan = (self._person, each.card) in self.nav.look(cards.loans)
            press = partial(self._withdraw, each, loan) if loan or manager else None
            what = say("今日だけ貸し出し") if loan else say("使用中")
            rows.append(
                Key(
                    [f"{each.card}  {what}", "  " + say("（押すと停止できます）") * bool(press)],
                    press,
                )
            )
        actions = [Key(say("今日だけ貸す"), partial(self._give, loan=True))]
        if manager and held:
            actions.append(Key(say("交換する"), partial(self._give, replacing=True)))
        if manager:
            actions.append(Key(say("登録する"), self._give, Tone.MAIN, default=True))
        title = say("{name} さんのカード", name=day.roster.name_of(self._person))
        return View(title, rows, actions=actions, empty=say("カードなし"))

    async def _give(self, *, loan: bool = False, replacing: bool = False) -> None:
        nav = self.nav
        name = club_day(nav, None).roster.name_of(self._person)
        card = await nav.ask(TwoTaps(nav, say("{name} さんのカード", name=name)))
        # Another child's new card may have been tapped twice meanwhile.
        notes = [say("今までのカードは、使えなくなります。")] * replacing
        asking = Choice(nav, card, {True: say("{name} さんのカードにする", name=name)}, notes)
        asking.just_read = card, Purpose.ENROL
        await nav.ask(asking)
        cards.give(nav.clerk, self._person, card, loan=loan, replacing=replacing)
        nav.tell(say("登録しました。今日の、このカードのタッチも出席になります"))

    async def _withdraw(self, held: Holding, loan: bool) -> None:
        title = say("{card} を停止する理由", card=held.card)
        reason = await ask_words(self.nav, title, [_RETURNED] if loan else _WITHDRAWN)
        cards.withdraw(self.nav.clerk, self._person, held.card, reason, loan=loan)
        self.nav.tell(say("停止しました。これまでのタッチは残ります"))


class TwoTaps(Question[str]):
    """Takes only cards that are nobody's: a child who walks in meanwhile is recorded as ever."""

    def __init__(self, nav: Navigator, title: str) -> None:
        super().__init__(nav)
        self._title, self._first, self._taken = title, "", ""

    def view(self) -> View:
        step = (
            say("2/2　いちど離して、もう一度タッチしてください")
            if self._first
            else say("1/2　カードをタッチしてください")
        )
        notes, actions = ["", say("ほかの人が使っているカードは、先に停止してください。")], []
        if self._taken:
            name = club_day(self.nav, None).roster.name_of(self._taken)
            notes.append(
                say("今のは {name} さんのカードでした。入退室として記録しました。", name=name)
            )
            mend = partial(self.nav.open, Person(self.nav, self._taken))
            actions.append(Key(say("そのタッチを直す"), mend, Tone.WARN))
        return View(self._title, notes=notes, actions=actions, empty=step)

    def read(self, card: str, type_b: bool) -> bool:
        self._taken = self.nav.look(lambda now: now.roster.owner(card, now.now_ms)) or ""
        if self._taken or self.nav.pages[-1] is not self:
            return False
        self.nav.kiosk.tap(card, purpose=Purpose.ENROL)
        self.nav.stir()
        first, self._first = self._first, ""
        try:
            cards.refuse_unsteady(card, type_b=type_b)
            cards.refuse_mismatch(first or card, card)
        except Refusal as refusal:
            self.nav.refuse(refusal)
            self.nav.sound(Cue.UNKNOWN)
            return True
        self.nav.tell("")
        self.nav.sound(Cue.REPEAT)
        if first:
            self.answer(card)
        else:
            self._first = card
        return True
