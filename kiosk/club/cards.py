"""Giving, lending and withdrawing cards at the kiosk."""

from collections.abc import Iterator

from common.attendance.scope import Days
from common.calendar import DAY_MS
from common.cards import is_random
from common.errors import Refusal
from common.events import (
    LAST_INSTANT_MS,
    CardGrant,
    CardWithdrawal,
    Event,
    Request,
    Verdict,
)
from common.holdings import granted, overlap
from common.protocol import KEEP_MS
from common.roster import Rank
from common.subjects import REQUESTS, VERDICTS
from common.words import say, word
from kiosk import log
from kiosk.club.clerk import Clerk, Moment, Pen

REPLACED = word("カードの交換")
_PROBLEMS_SHOWN_MS = 7 * DAY_MS


def refuse_unsteady(card: str, *, type_b: bool) -> None:
    if type_b:
        cause = say("マイナンバーカードや免許証など（Type B）は、IDが毎回変わるので使えません")
    elif is_random(card):
        cause = say("スマートフォンや一部の銀行カードは、IDが毎回変わるので使えません")
    else:
        return
    raise Refusal("random_id", cause)


def refuse_mismatch(first: str, second: str) -> None:
    if first != second:
        cause = say("2回のIDが違います。別のカードか、IDが毎回変わるもの（スマホ、Type B）です")
        raise Refusal("random_id", cause)


def loans(moment: Moment) -> set[tuple[str, str]]:
    """Today's, each as (person, card), whether or not it has come back."""
    today = (REQUESTS, *Days(moment.today, moment.today).instants(moment.roster.zone))
    made = (event for event, *_ in log.read_slices(moment.connection, [today]))
    last = {(each.person, each.card): each.loan for each in made if isinstance(each, CardGrant)}
    return {key for key, loan in last.items() if loan}


def give(clerk: Clerk, person: str, card: str, *, loan: bool, replacing: bool = False) -> None:
    def make(pen: Pen) -> Iterator[Event]:
        if not loan:
            pen.refuse_visitor(person)
        heard = (each for each, _ in problems(pen, KEEP_MS) if isinstance(each, CardGrant))
        knows = tuple(each.id for each in heard if each.card == card)
        grant = CardGrant(**pen.made(), person=person, card=card, loan=loan, knows=knows)
        holders = [
            (m, held) for m in pen.roster.members for held in m.holdings if held.card == card
        ]
        wanted = granted(grant, pen.now_ms, pen.roster.zone, (held for _, held in holders))
        for member, held in holders:
            if overlap(held, wanted):
                cause = say("{card} は {owner} のカードです", card=card, owner=member.name)
                raise Refusal("card_taken", cause)
        for held in pen.roster.by_key[person].cards_at(pen.now_ms) if replacing else ():
            yield CardWithdrawal(**pen.made(), person=person, card=held.card, reason=REPLACED)
        yield grant

    clerk.write(Rank.STAFF if loan else Rank.MANAGER, make)


def withdraw(clerk: Clerk, person: str, card: str, reason: str, *, loan: bool) -> None:
    """From this instant. Its earlier taps stay the person's."""

    def make(pen: Pen) -> Iterator[Event]:
        held = [h for h in pen.roster.by_key[person].cards_at(pen.now_ms) if h.card == card]
        if not held or (loan and (person, card) not in loans(pen)):
            raise Refusal("stale", say("この記録は、ほかの人が先に直しました"))
        if not loan:
            pen.refuse_visitor(person)
        yield CardWithdrawal(**pen.made(), person=person, card=card, reason=reason)

    clerk.write(Rank.STAFF if loan else Rank.MANAGER, make)


def problems(moment: Moment, within_ms: int = _PROBLEMS_SHOWN_MS) -> list[tuple[Request, str]]:
    """Recent requests that the server did not carry out as they were made."""
    recent = (moment.now_ms - within_ms, LAST_INSTANT_MS)
    verdicts = (event for event, *_ in log.read_slices(moment.connection, [(VERDICTS, *recent)]))
    found = {v.request: v.problem for v in verdicts if isinstance(v, Verdict) and v.problem}
    requests = log.read_subject(moment.connection, REQUESTS) if found else ()
    return [
        (each, found[each.id])
        for each in requests
        if isinstance(each, Request) and each.id in found
    ]
