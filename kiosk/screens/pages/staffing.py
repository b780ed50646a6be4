"""Each 支援の単位's staff, now."""

from functools import partial

from common.roster import Rank
from common.standing import State
from common.words import say
from kiosk.club import notes
from kiosk.club.day import Line
from kiosk.club.staffing import unit_of, units_of
from kiosk.screens.navigator import Page
from kiosk.screens.pages.choices import Choice
from kiosk.screens.pages.parts import club_day
from kiosk.screens.view import Key, Span, Tone, View, badge, fit


class Staffing(Page):
    def view(self) -> View:
        day = club_day(self.nav, None)
        units, rows = units_of(day), []
        for unit in units.values():
            name = say("単位 {unit}", unit=unit.name) if unit.name else day.roster.name
            counts = say(
                "児童 {children}人　職員 {staff}人（支援員 {qualified}人）",
                children=unit.children,
                staff=len(unit.staff),
                qualified=unit.qualified,
            )
            verdict = unit.shortfall or say("配置は足りています")
            rows.append(
                Key(
                    [f"{name}　{counts}", f"  {verdict}"],
                    None,
                    Tone.WARN if unit.shortfall else Tone.GOOD,
                )
            )
        placing = len(units) > 1 and self.nav.may(Rank.STAFF)
        for line in sorted(
            (each for each in day.staff if each.may_be_inside), key=lambda e: e.reading
        ):
            found = unit_of(day, line, units)
            text: list[Span] = [
                fit(line.member.name, 20),
                fit(say("支援員") if line.spell.qualified else say("補助員"), 12),
            ]
            if line.state is State.UNSURE:
                text += badge(say("出勤が要確認のため、数えません"), Tone.WARN)
            elif found is None:
                text += badge(say("単位が未定のため、数えません"), Tone.WARN)
            elif found.name:
                text.append(say("単位 {unit}", unit=found.name))
            press = partial(self._place, line, list(units)) if placing else None
            rows.append(
                Key([text, "  " + say("（押すと直せます）") * placing], press, name=line.key)
            )
        rule = say("単位ごとに職員2人以上、うち1人は支援員。足りない日は、補助の対象外です。")
        return View(say("職員の配置"), rows, notes=[rule])

    async def _place(self, line: Line, units: list[str]) -> None:
        title = say("{name} さんの今日の単位", name=line.member.name)
        options = {unit: say("単位 {unit}", unit=unit) for unit in units}
        notes.place(self.nav.clerk, line.key, await self.nav.ask(Choice(self.nav, title, options)))
