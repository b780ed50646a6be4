"""Whose card is whose, to the instant: replacing a card at four must not undo a tap at three."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from datetime import date
from itertools import pairwise

from msgspec.structs import replace

from common.calendar import DAY_MS, ONE_DAY, Zone
from common.events import LAST_INSTANT_MS
from common.holdings import joined
from common.roster import Holding
from server.roster.rules import Profile


@dataclass(frozen=True)
class CardChange:
    """A file's word on which cards a person has."""

    cards: Collection[str]
    since_ms: int  # a card that they gain is theirs from here, its earlier unknown reads included
    now_ms: int  # a card that they lose was theirs until here
    misassigned: Collection[str] = ()  # unless it was really somebody else's from `since_ms`


def with_cards(held: Iterable[Holding], change: CardChange) -> tuple[Holding, ...]:
    result, gained = [], set(change.cards)
    for holding in held:
        if holding.from_ms <= change.now_ms < holding.until_ms:
            if holding.card in change.cards:
                gained.discard(holding.card)
                holding = replace(holding, from_ms=min(holding.from_ms, change.since_ms))
            elif holding.card in change.misassigned:
                holding = replace(holding, until_ms=change.since_ms)
            else:
                holding = replace(holding, until_ms=change.now_ms)
        result.append(holding)
    return joined([*result, *(Holding(card, change.since_ms, LAST_INSTANT_MS) for card in gained)])


def in_use(profile: Profile, zone: Zone, facility_id: int | None = None) -> tuple[Holding, ...]:
    """A card counts only while its holder is enrolled, so a leaver's card is free again."""
    usable = []
    spells = list(profile.spells())
    firsts = {first for first, _, _ in spells}
    for first, last, terms in spells:
        if facility_id in (None, terms["facility_id"]):
            # On the day of a move the old club still knows the child, who may have been in already.
            if last < date.max and last + ONE_DAY in firsts:
                last += ONE_DAY
            from_ms = zone.instant(first)
            until_ms = zone.instant(last + ONE_DAY) if last.year < 2100 else LAST_INSTANT_MS
            for held in profile.cards:
                usable.append(
                    Holding(held.card, max(held.from_ms, from_ms), min(held.until_ms, until_ms))
                )
    return joined(usable)


def hand_over(
    profiles: dict[str, Profile], stored: dict[str, Profile], zone: Zone, now_ms: int
) -> Iterator[tuple[Holding, Profile, Profile]]:
    """Starts each newly gained card no earlier than its last holder gave it up.

    Yields what that cannot settle: (the holding, its holder, another who has the card then).
    """
    holders: dict[str, list[tuple[Holding, Profile]]] = defaultdict(list)
    holdings = Counter(each.card for profile in profiles.values() for each in profile.cards)
    for profile in profiles.values():
        if any(holdings[each.card] > 1 for each in profile.cards):
            for holding in in_use(profile, zone):
                holders[holding.card].append((holding, profile))
    for rivals in holders.values():
        rivals.sort(key=lambda each: (each[0].until_ms, each[0].from_ms))
        for (old, giver), (new, taker) in pairwise(rivals):
            if giver is taker or old.until_ms <= new.from_ms:
                continue
            before = stored.get(taker.key)
            gained = before is None or taker.cards != before.cards
            # For a newcomer, a longer overlap is more likely a row copied with its card.
            plausible = before is not None or old.until_ms - new.from_ms < DAY_MS
            if gained and plausible and old.until_ms <= now_ms < new.until_ms:
                taker.cards = joined(
                    replace(held, from_ms=max(held.from_ms, old.until_ms))
                    if held.card == new.card and held.until_ms > now_ms
                    else held
                    for held in taker.cards
                )
            else:
                yield replace(new, from_ms=max(new.from_ms, old.from_ms)), taker, giver
