"""What a kiosk's grant or withdrawal of a card does to a roster that may have changed since.

It never takes a stay from one child for another in silence, and never undoes a later decision.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

from msgspec.structs import replace as replace_struct
from sqlalchemy import select

from common.calendar import DAY_MS, ONE_DAY
from common.events import LAST_INSTANT_MS, CardGrant, CardWithdrawal, Read, decode_event
from common.holdings import cut_off, granted, joined, overlap
from common.roster import Holding
from common.subjects import REQUESTS
from common.words import word
from schema.server.feed import EVENT
from schema.server.sync import CARD_DISPUTE
from server.core.tenant import Tenant
from server.core.transaction import Transaction
from server.feed import log
from server.roster.cards import in_use
from server.roster.rules import Profile
from server.roster.service import save_profiles
from server.roster.store import keys_holding, load_profiles

AT_A_KIOSK = word("端末で変更")
NOT_OWN = word("ほかの施設の人なので、変更しませんでした")
_GIVEN_TWICE = word("同じカードが2人に登録されました。決めるまで、だれのカードでもありません")
_IN_DISPUTE = word("このカードは、ほかの人にも登録されていたので、登録しませんでした")
_HELD_ELSEWHERE = word("ほかの施設の人のカードなので、登録しませんでした")
_ENDED_SINCE = word("あとから停止されていたので、その時までの登録にしました")
_USED_SINCE = word("停止のあとにもタッチがあったので、最後のタッチのあとから停止しました")
_DISPUTE_LASTS_MS = 60 * DAY_MS  # less than a kiosk remembers its verdict


class Outcome(NamedTuple):
    problem: str | None = None
    rivals: tuple[Profile, ...] = ()


@dataclass(frozen=True)
class Case:
    """A request's place in its facility's log, and whom it is about."""

    tx: Transaction
    tenant: Tenant
    facility_id: int
    position: int
    kiosk_id: int
    at_ms: int
    profile: Profile

    def is_home_of(self, profile: Profile) -> bool:
        return profile.home_on(self.tenant.zone.day(self.at_ms)) == self.facility_id


def withdraw(case: Case, request: CardWithdrawal) -> Outcome:
    """Ends only the holding of that moment: the card may have been found and given again."""
    zone, profile, at_ms = case.tenant.zone, case.profile, case.at_ms
    for held in profile.cards:
        if held.card == request.card and held.from_ms <= at_ms < held.until_ms:
            is_loan = held.until_ms <= zone.instant(zone.day(at_ms) + ONE_DAY)
            if not (is_loan or case.is_home_of(profile)):
                return Outcome(NOT_OWN)
            used_ms = _last_use(case, replace_struct(held, from_ms=at_ms + 1))
            cards = cut_off(
                profile.cards, held.card, used_ms + 1 if used_ms else at_ms, held.until_ms
            )
            save_profiles(case.tx, case.tenant, [replace(profile, cards=cards)], request.reason)
            return Outcome(_USED_SINCE if used_ms else None)
    return Outcome()


def _last_use(case: Case, held: Holding) -> int | None:
    """When a kiosk that did not know of the request last greeted somebody by the card."""
    query = select(*EVENT.c["body", "at_ms"]).where(
        EVENT.c.subject == log.filed(case.facility_id, held.card),
        EVENT.c.at_ms.between(held.from_ms, held.until_ms - 1),
        (EVENT.c.kiosk_id != case.kiosk_id) | (EVENT.c.position < case.position),
    )
    reads = ((decode_event(body), at_ms) for body, at_ms in case.tx.connection.execute(query).all())
    return max((at for read, at in reads if isinstance(read, Read) and read.shown), default=None)


def grant(case: Case, request: CardGrant) -> Outcome:
    """While two people claim a card it is neither's, whichever kiosk was heard first."""
    tx, tenant, zone, taker = case.tx, case.tenant, case.tenant.zone, case.profile
    if not (request.loan or case.is_home_of(taker)):
        return Outcome(NOT_OWN)
    if _in_unseen_dispute(case, request):
        return Outcome(_IN_DISPUTE)
    holders = load_profiles(tx, tenant, keys_holding(tx, tenant, [request.card]))
    wanted = granted(
        request, case.at_ms, zone, (h for p in holders.values() for h in in_use(p, zone))
    )
    history = _History(case, request.card)
    returned_ms = history.next_withdrawal(taker.key)
    ended = (h.until_ms for h in taker.cards if h.card == wanted.card and h.until_ms > case.at_ms)
    ended_ms = max(ended, default=LAST_INSTANT_MS)
    problem = _ENDED_SINCE if ended_ms < min(wanted.until_ms, returned_ms) else None
    wanted = replace_struct(wanted, until_ms=min(wanted.until_ms, ended_ms))
    claims = in_use(replace(taker, cards=cut_off([wanted], wanted.card, returned_ms)), zone)
    taker, changed, rivals = replace(taker, cards=joined([*taker.cards, wanted])), [], []
    for other in (each for each in holders.values() if each.key != taker.key):
        for held in in_use(other, zone):
            if held.from_ms >= returned_ms and (later := overlap(held, wanted)):
                taker.cards = cut_off(taker.cards, later.card, returned_ms)
            for both in filter(None, (overlap(held, claim) for claim in claims)):
                # A grant reaches back to midnight only for the sake of unknown reads.
                disputed = returned_ms > history.made_ms(other.key, held)
                if disputed and not case.is_home_of(other):
                    return Outcome(_HELD_ELSEWHERE)
                other.cards = cut_off(other.cards, both.card, both.from_ms, both.until_ms)
                taker.cards = cut_off(
                    taker.cards, both.card, both.from_ms if disputed else returned_ms, held.until_ms
                )
                changed.append(other)
                rivals += [other] * disputed
    save_profiles(tx, tenant, [*{each.key: each for each in changed}.values(), taker], AT_A_KIOSK)
    return Outcome(_GIVEN_TWICE if rivals else problem, tuple(rivals))


def _in_unseen_dispute(case: Case, request: CardGrant) -> bool:
    """Only somebody who has heard of a dispute can settle it."""
    dispute = CARD_DISPUTE.c
    query = select(dispute.request).filter_by(facility_id=case.facility_id, card=request.card)
    query = query.where(
        dispute.reason == _GIVEN_TWICE,
        dispute.at_ms > case.at_ms - _DISPUTE_LASTS_MS,
        dispute.request.not_in(request.knows),
    )
    return case.tx.connection.scalar(query.limit(1)) is not None


class _History:
    """The facility's requests about one card, settled or not."""

    def __init__(self, case: Case, card: str) -> None:
        placed = log.read_subjects(case.tx, [(case.facility_id, REQUESTS)])[case.facility_id]
        self._at_ms = case.at_ms
        self._requests = [
            (event, at_ms)
            for event, at_ms, _ in placed
            if isinstance(event, (CardGrant, CardWithdrawal)) and event.card == card
        ]

    def next_withdrawal(self, person: str) -> int:
        times = (at_ms for at_ms in self._times(CardWithdrawal, person) if at_ms > self._at_ms)
        return min(times, default=LAST_INSTANT_MS)

    def made_ms(self, person: str, held: Holding) -> int:
        """When a holding was really granted, if that was at a kiosk."""
        times = self._times(CardGrant, person)
        return min((t for t in times if 0 <= t - held.from_ms < DAY_MS), default=held.from_ms)

    def _times(self, kind: type, person: str) -> list[int]:
        return [
            at for each, at in self._requests if isinstance(each, kind) and each.person == person
        ]
