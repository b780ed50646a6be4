"""What forbids saving people as they would be: another's card, or the actor's reach."""

from collections.abc import Iterator, Mapping
from datetime import date

from sqlalchemy import select

from common.words import say
from schema.server.roster import SPELL
from server.accounts.service import admins_among
from server.core.rights import Right
from server.core.tenant import Tenant
from server.core.transaction import Transaction
from server.roster.cards import hand_over
from server.roster.rules import Profile, without_zeros
from server.roster.store import keys_holding, load_profiles

Objection = tuple[str, str, str]  # the person, the field and the cause
Profiles = Mapping[str, Profile]


def is_visible(tenant: Tenant, profile: Profile, today: date) -> bool:
    """To the facility that has them, had them last, or will have them."""
    if tenant.reach is None:
        return True
    spells = list(profile.spells())
    begun = sum(first <= today for first, _, _ in spells)
    return any(tenant.reaches(terms["facility_id"]) for *_, terms in spells[max(begun - 1, 0) :])


def objections(
    tx: Transaction, tenant: Tenant, profiles: Profiles, stored: Profiles, order: Mapping[str, int]
) -> Iterator[Objection]:
    """Also hands over the cards that are free. Of two rivals, the later in `order` is at fault."""
    changed = {key: profile for key, profile in profiles.items() if profile != stored.get(key)}
    yield from _cards(tx, tenant, changed, stored, order)
    yield from _admins(tx, tenant, changed, stored)
    if tenant.reach is not None:
        yield from _other_facilities(tx, tenant, changed, stored)
        yield from _other_households(tx, tenant, changed, stored)


def _cards(
    tx: Transaction, tenant: Tenant, changed: Profiles, stored: Profiles, order: Mapping[str, int]
) -> Iterator[Objection]:
    cards = {held.card for profile in changed.values() for held in profile.cards}
    others = load_profiles(tx, tenant, keys_holding(tx, tenant, cards) - changed.keys())
    zone, today = tenant.zone, tenant.zone.day(tx.now_ms)
    for holding, *pair in hand_over({**changed, **others}, {**stored, **others}, zone, tx.now_ms):
        other, mine = sorted(pair, key=lambda p: order.get(p.key, 0) if p.key in changed else -1)
        if mine.key in changed:
            owner = other.title if is_visible(tenant, other, today) else say("ほかの施設の人")
            if holding.from_ms > 0:
                owner = say("{day} の時点で {owner}", day=zone.day(holding.from_ms), owner=owner)
            cause = say("{card} は {owner} のカードです", card=holding.card, owner=owner)
            if mine.key in stored and holding.card in {
                held.card for held in stored[mine.key].cards
            }:
                cause += say("。前のカードを使わないなら、カードIDを空欄にするか停止してください")
            yield mine.key, "cards", cause


def _admins(
    tx: Transaction, tenant: Tenant, changed: Profiles, stored: Profiles
) -> Iterator[Objection]:
    """An account ends with its employment."""
    ended = [
        key
        for key in changed.keys() & stored.keys()
        if changed[key].enrolments != stored[key].enrolments
    ]
    for key, login in admins_among(tx, tenant, ended):
        if login == tenant.actor or not tenant.may(Right.ORGANISATION):
            yield key, "ends", say("法人管理者の在籍は、ほかの法人管理者でなければ変えられません")


def _other_facilities(
    tx: Transaction, tenant: Tenant, changed: Profiles, stored: Profiles
) -> Iterator[Objection]:
    cause = say("ほかの施設にいる期間の内容は、本部でなければ変えられません")
    for key in changed.keys() & stored.keys():
        both = (stored[key], changed[key])
        before, after = (
            [s for s in p.spells() if not tenant.reaches(s[2]["facility_id"])] for p in both
        )
        if before != after:
            yield key, "facility", cause
        home = stored[key].home_on(tenant.zone.day(tx.now_ms))
        had, has = ([held for held in p.cards if held.from_ms <= tx.now_ms] for p in both)
        if had != has and not tenant.reaches(home):
            yield key, "cards", cause


def _other_households(
    tx: Transaction, tenant: Tenant, changed: Profiles, stored: Profiles
) -> Iterator[Objection]:
    """Two clubs that each count from H1 must not put two families on one invoice."""

    def households(profile: Profile | None) -> set[str]:
        return (
            {terms["household"] for terms in profile.terms.values()} - {None} if profile else set()
        )

    joined = {
        key: households(profile) - households(stored.get(key)) for key, profile in changed.items()
    }
    bare = {without_zeros(number) for numbers in joined.values() for number in numbers}
    query = select(SPELL.c.household, SPELL.c.facility_id).filter_by(organisation_id=tenant.id)
    found = tx.connection.execute(query.where(SPELL.c.bare_household.in_(bare))).all()
    foreign = {number for number, _ in found} - {
        number for number, at in found if tenant.reaches(at)
    }
    for key, numbers in joined.items():
        if numbers & foreign:
            yield (
                key,
                "household",
                say("ほかの施設の世帯の番号です。きょうだいなら、本部に頼んでください"),
            )
