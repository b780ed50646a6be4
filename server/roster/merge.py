"""Lays a file's row over a stored profile, and says what that changes."""

from collections.abc import Collection
from dataclasses import replace
from datetime import date, timedelta

from common.calendar import ONE_DAY
from common.errors import quoted
from common.roster import PersonKind
from common.words import say
from server.core.facilities import facility_codes
from server.core.tenant import Tenant
from server.core.transaction import Transaction
from server.files.kinds import ImportOptions
from server.files.reader import Table
from server.roster.cards import CardChange, with_cards
from server.roster.rules import (
    ALWAYS,
    History,
    Profile,
    Values,
    value_on,
    with_change,
    with_enrolment,
    without_zeros,
)
from server.roster.store import DATED, DETAILS, days_left_out, households_like

_FURTHEST_AHEAD = timedelta(days=2 * 365)


class BadRow(Exception):
    """Its arguments are the field and the cause."""


class Merge:
    def __init__(
        self,
        tx: Transaction,
        tenant: Tenant,
        table: Table,
        options: ImportOptions,
    ) -> None:
        self._table, self._asked, self._codes = (
            table,
            options.starts,
            facility_codes(tx, tenant.whole),
        )
        self._tx, self._tenant = tx, tenant
        self._zone, self._now_ms, self._today = tenant.zone, tx.now_ms, tenant.zone.day(tx.now_ms)
        self._listed = {card for _, row in table.records for card in row.get("cards") or ()}
        # The stored household that a number means once a spreadsheet has dropped its zeros.
        named = {without_zeros(row.get("household") or "") for _, row in table.records}
        known = households_like(tx, tenant, {number for number in named if number.isdigit()})
        self._households = {without_zeros(h): h for h in sorted(known)} | {h: h for h in known}

    def profile(self, key: str, before: Profile | None, line: int, row: Values) -> Profile:
        starts = row.get("starts") or (max(before.enrolments) if before else ALWAYS)
        if row.get("cancel"):
            return self._without_enrolment(before, line, starts)
        if (ends := row.get("ends")) and ends < starts:
            raise BadRow(
                "ends", say("{ends} は開始の日（{starts}）より前です", ends=ends, starts=starts)
            )
        if starts > self._today + _FURTHEST_AHEAD:
            raise BadRow(
                "starts", say("{starts} は2年より先です。年を確かめてください", starts=starts)
            )
        if (born := row.get("born")) and born > self._today:
            raise BadRow("born", say("{day} は、これから先の日です", day=born))
        if household := row.get("household"):
            row = row | {"household": self._households.get(household, household)}
        if before:
            return self._changed(before, line, row, starts)
        row = _with_exemption_end({"exemption": None}, row, starts)
        return Profile(
            key,
            {name: row.get(name) for name in DETAILS},
            {starts: ends},
            {starts: {name: row.get(name) for name in DATED}},
            with_cards((), CardChange(row.get("cards") or (), 0, self._now_ms)),
        )

    def _changed(self, before: Profile, line: int, row: Values, starts: date) -> Profile:
        enrolments = with_enrolment(before.enrolments, starts, row)
        renewed = len(enrolments) > len(before.enrolments)
        # A new enrolment's values are its first values.
        since = starts if renewed else max(starts, self._asked or self._today)
        since_ms = self._zone.instant(since)
        now_ms = max(since_ms, self._now_ms)
        old = self._as_row(before, starts, since, now_ms)
        if not self._table.typed:  # a form is opened on the person whom it means
            _refuse_stranger(old, row | {"starts": starts})
        if not renewed:
            self._refuse_move(before, enrolments, row, starts)
        if (row.get("ends") or date.max) < since and any(
            starts < day <= since for day in enrolments
        ):
            # It speaks of an enrolment that is over, and not of the one that has followed.
            row = {name: value for name, value in row.items() if name not in (*DATED, "cards")}
        row = _with_exemption_end(old, row, since)
        # A form always sends a date, and today's is its default.
        dated = self._asked not in (None, self._today if self._table.typed else None)
        if (left := old["ends"]) and dated and not renewed and enrolments[starts] != left:
            _refuse_return(left, enrolments[starts], since)

        cards = before.cards
        if "cards" in row:
            misassigned = self._listed if self._asked or renewed else ()
            cards = with_cards(cards, CardChange(row["cards"] or (), since_ms, now_ms, misassigned))
        terms = with_change(before.terms, since, {name: row[name] for name in DATED if name in row})
        after = Profile(
            before.key,
            before.details | {name: row[name] for name in DETAILS if name in row},
            enrolments,
            terms | self._out_of_reach(before.terms, since),
            cards,
        )
        if after != before:
            new = self._as_row(after, starts, since, now_ms)
            changes = [
                f"{say(column.heading)} {_shown(old[column.field])}→{_shown(new[column.field])}"
                for column in self._table.columns
                if old.get(column.field) != new.get(column.field)
            ]
            if renewed:
                changes.append(
                    say("これまでの在籍は残します（誤りなら、元の行を 取消「あり」で取り込みます）")
                )
            elif (after.terms, after.cards) != (before.terms, before.cards):
                changes.append(
                    say("今日からです")
                    if since == self._today
                    else say("{since} にさかのぼります", since=since)
                    if since < self._today
                    else say("{since} からです", since=since)
                )
            differs = replace(before, enrolments=enrolments).differs_from(before)
            if differs and differs < self._today.replace(day=1) and old["kind"] == PersonKind.CHILD:
                words = say("在籍は {day} にさかのぼって変わり、料金も精算します", day=differs)
                changes.append(words)
            if days := days_left_out(self._tx, before, after):
                changes.append(
                    say("在籍の外になる {days}日分のタッチは、未登録のカードになります", days=days)
                )
            self._note(line, before, "、".join(changes))
        return after

    def _refuse_move(
        self, before: Profile, enrolments: Collection[date], row: Values, starts: date
    ) -> None:
        """A later first day at another club would erase the time at the first."""
        for first in before.enrolments.keys() - {ALWAYS, *enrolments}:
            erased = before.spells(first, min(starts, self._today) - ONE_DAY)
            if any(terms["facility_id"] != row["facility_id"] for *_, terms in erased):
                cause = say(
                    "{first} からの、ほかの施設での在籍が消えてしまいます。移るのなら、"
                    "ここは {first} のままにして、適用開始日を {starts} にしてください",
                    first=first,
                    starts=starts,
                )
                raise BadRow("starts", cause)

    def _out_of_reach(self, terms: History, since: date) -> History:
        """A manager's change ends where the person moves on to another facility."""
        later = ((day, each) for day, each in terms.items() if day > since)
        return {day: each for day, each in later if not self._tenant.reaches(each["facility_id"])}

    def _as_row(self, profile: Profile, starts: date, day: date, at_ms: int) -> Values:
        starts = starts if starts in profile.enrolments else max(profile.enrolments)
        return as_row(profile, starts, day, at_ms, self._codes)

    def _without_enrolment(self, before: Profile | None, line: int, starts: date) -> Profile:
        if before is None or list(before.enrolments) == [starts]:
            raise BadRow("cancel", say("取り消せるのは、在籍が2つ以上ある人の1つだけです"))
        if starts in before.enrolments:
            self._note(line, before, say("{starts} からの在籍を取り消します", starts=starts))
        kept = {first: last for first, last in before.enrolments.items() if first != starts}
        return replace(before, enrolments=kept)

    def _note(self, line: int, profile: Profile, words: str) -> None:
        self._table.notices.append(f"{say('{line}行目', line=line)} {profile.title}: {words}")


def as_row(profile: Profile, starts: date, day: date, at_ms: int, codes: dict[int, str]) -> Values:
    """A profile as a file would have it: one enrolment, a day's terms, an instant's cards."""
    terms = value_on(profile.terms, day)
    cards = [h.card for h in profile.cards if h.from_ms <= at_ms < h.until_ms]
    enrolment = {"starts": None if starts == ALWAYS else starts, "ends": profile.enrolments[starts]}
    return (
        profile.details
        | terms
        | enrolment
        | {"facility": codes[terms["facility_id"]], "cards": cards}
    )


def _with_exemption_end(old: Values, row: Values, since: date) -> Values:
    """A new exemption does not inherit the end of the one before it."""
    if row.get("exemption", old["exemption"]) == old["exemption"] and "exemption_ends" not in row:
        return row
    ends = row.get("exemption_ends")
    if not row.get("exemption", old["exemption"]):
        if ends and ends != old.get("exemption_ends"):
            raise BadRow("exemption_ends", say("減免のない児童に、終了日があります"))
        ends = None
    elif (
        ends
        and ends < since
        and old["exemption"]
        and row.get("exemption", old["exemption"]) != old["exemption"]
    ):
        raise BadRow(
            "exemption_ends",
            say("{ends} は適用開始日（{since}）より前です", ends=ends, since=since),
        )
    return row | {"exemption_ends": ends}


def _refuse_return(left: date, ends: date | None, since: date) -> None:
    """Taking a last day away from some later date would enrol them for the time between."""
    if left + ONE_DAY < since <= (ends or date.max):
        raise BadRow(
            "ends",
            say(
                "{left} から {since} までの間も、在籍になってしまいます。"
                "戻ってきたのなら、開始の日をその日にしてください。"
                "やめていなかったのなら、適用開始日を指定しないでください",
                left=left,
                since=since,
            ),
        )


def _refuse_stranger(old: Values, new: Values) -> None:
    """Two clubs that each count from 0001 must not turn one child into another."""
    renamed = not set(old["name"].split()) & set(new["name"].split())
    renamed &= old["name"].replace(" ", "") != new["name"].replace(" ", "")
    others = ("facility", "starts", "born")
    if renamed and any(old[name] and new.get(name) not in (None, old[name]) for name in others):
        raise BadRow(
            "number",
            say(
                "{number}は {facility} の {name} の番号です。"
                "番号は法人の中で重ならないようにしてください",
                number=quoted(new["number"]),
                facility=old["facility"],
                name=old["name"],
            ),
        )


def _shown(value: object) -> str:
    value = ";".join(value) if isinstance(value, list) else value
    return say("（空欄）") if value in (None, "") else str(value)
