"""Lays a file's row over a stored profile, and says what that changes."""

from dataclasses import replace
from datetime import date, timedelta

from common.errors import quoted
from server.core.database import Transaction
from server.core.tenant import Tenant
from server.files.kinds import ImportOptions
from server.files.reader import Table
from server.roster.cards import CardChange, with_cards
from server.roster.lookup import without_zeros
from server.roster.rules import Profile, Values, value_on, with_change, with_enrolment
from server.roster.service import DATED, DETAILS, facility_codes

# Stands for a staff member's 入職日 when the file has none: they have always been here.
ALWAYS = date(1900, 1, 1)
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
        stored: dict[str, Profile],
    ) -> None:
        self._table, self._asked, self._codes = table, options.starts, facility_codes(tx, tenant)
        self._zone, self._now_ms, self._today = tenant.zone, tx.now_ms, tenant.today(tx)
        self._listed = {card for _, row in table.records for card in row.get("cards") or ()}
        # The stored household that a number means once a spreadsheet has dropped its zeros.
        known = {t["household"] for p in stored.values() for t in p.terms.values()} - {None}
        self._households = {without_zeros(h): h for h in sorted(known)} | {h: h for h in known}

    def profile(self, key: str, before: Profile | None, line: int, row: Values) -> Profile:
        starts = row.get("starts") or (max(before.enrolments) if before else ALWAYS)
        if row.get("cancel"):
            return self._without_enrolment(before, line, starts)
        if (ends := row.get("ends")) and ends < starts:
            raise BadRow("ends", f"{ends} は開始の日（{starts}）より前です")
        if starts > self._today + _FURTHEST_AHEAD:
            raise BadRow("starts", f"{starts} は2年より先です。年を確かめてください")
        if household := row.get("household"):
            row = row | {"household": self._households.get(household, household)}
        if before:
            return self._changed(before, line, row, starts)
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
        _refuse_stranger(old, row | {"starts": starts})

        cards = before.cards
        if "cards" in row:
            misassigned = self._listed if self._asked or renewed else ()
            cards = with_cards(cards, CardChange(row["cards"] or (), since_ms, now_ms, misassigned))
        after = Profile(
            before.key,
            before.details | {name: row[name] for name in DETAILS if name in row},
            enrolments,
            with_change(before.terms, since, {name: row[name] for name in DATED if name in row}),
            cards,
        )
        if after != before:
            new = self._as_row(after, starts, since, now_ms)
            changes = [
                f"{column.heading} {_shown(old[column.field])}→{_shown(new[column.field])}"
                for column in self._table.columns
                if old.get(column.field) != new.get(column.field)
            ]
            if renewed:
                changes.append(
                    "これまでの在籍は残します（誤りなら、元の行を 取消「あり」で取り込みます）"
                )
            elif since != self._today:
                changes.append(
                    f"{since} {'にさかのぼります' if since < self._today else 'からです'}"
                )
            self._note(line, before, "、".join(changes))
        return after

    def _as_row(self, profile: Profile, starts: date, day: date, at_ms: int) -> Values:
        starts = starts if starts in profile.enrolments else max(profile.enrolments)
        return as_row(profile, starts, day, at_ms, self._codes)

    def _without_enrolment(self, before: Profile | None, line: int, starts: date) -> Profile:
        if before is None or list(before.enrolments) == [starts]:
            raise BadRow("cancel", "取り消せるのは、在籍が2つ以上ある人の1つだけです")
        if starts in before.enrolments:
            self._note(line, before, f"{starts} からの在籍を取り消します")
        kept = {first: last for first, last in before.enrolments.items() if first != starts}
        return replace(before, enrolments=kept)

    def _note(self, line: int, profile: Profile, words: str) -> None:
        who = f"{profile.details['number']} {profile.details['name']}"
        self._table.notices.append(f"{line}行目 {who}: {words}")


def as_row(profile: Profile, starts: date, day: date, at_ms: int, codes: dict[int, str]) -> Values:
    """A profile as a file would have it: one enrolment, a day's terms, an instant's cards."""
    terms = value_on(profile.terms, day)
    cards = ";".join(h.card for h in profile.cards if h.from_ms <= at_ms < h.until_ms)
    enrolment = {"starts": None if starts == ALWAYS else starts, "ends": profile.enrolments[starts]}
    return (
        profile.details | terms | enrolment | {"code": codes[terms["facility_id"]], "cards": cards}
    )


def _refuse_stranger(old: Values, new: Values) -> None:
    """Two clubs that each count from 0001 must not turn one child into another."""
    renamed = not set(old["name"].split()) & set(new["name"].split())
    renamed &= old["name"].replace(" ", "") != new["name"].replace(" ", "")
    others = ("code", "starts", "born")
    if renamed and any(old[name] and new.get(name) not in (None, old[name]) for name in others):
        raise BadRow(
            "number",
            f"{quoted(new['number'])}は {old['code']} の {old['name']} の番号です。"
            "番号は法人の中で重ならないようにしてください",
        )


def _shown(value: object) -> str:
    return "（空欄）" if value in (None, "") else str(value)
