"""Giving and taking cards, alike at a kiosk and on the server."""

from collections.abc import Iterable

from msgspec.structs import replace

from common.calendar import ONE_DAY, Zone
from common.events import LAST_INSTANT_MS, CardGrant
from common.roster import Holding


def joined(held: Iterable[Holding]) -> tuple[Holding, ...]:
    """In order, with no empty holding and none that touches another of its card."""
    result: list[Holding] = []
    for holding in sorted([each for each in held if each.from_ms < each.until_ms]):
        if result and result[-1].card == holding.card and holding.from_ms <= result[-1].until_ms:
            result[-1] = replace(result[-1], until_ms=max(result[-1].until_ms, holding.until_ms))
        else:
            result.append(holding)
    return tuple(result)


def cut_off(
    held: Iterable[Holding], card: str, from_ms: int, until_ms: int = LAST_INSTANT_MS
) -> tuple[Holding, ...]:
    """Without the card in that time."""
    kept = []
    for each in held:
        if each.card == card:
            kept.append(replace(each, until_ms=min(each.until_ms, from_ms)))
            each = replace(each, from_ms=max(each.from_ms, until_ms))
        kept.append(each)
    return joined(kept)


def granted(grant: CardGrant, at_ms: int, zone: Zone, known: Iterable[Holding]) -> Holding:
    """From the start of the day, so that its unknown reads count, but after its last holder."""
    day = zone.day(at_ms)
    freed = (held.until_ms for held in known if held.card == grant.card and held.until_ms <= at_ms)
    until_ms = zone.instant(day + ONE_DAY) if grant.loan else LAST_INSTANT_MS
    return Holding(grant.card, max([zone.instant(day), *freed]), until_ms)


def overlap(one: Holding, other: Holding) -> Holding | None:
    from_ms, until_ms = max(one.from_ms, other.from_ms), min(one.until_ms, other.until_ms)
    return (
        Holding(one.card, from_ms, until_ms)
        if one.card == other.card and from_ms < until_ms
        else None
    )
