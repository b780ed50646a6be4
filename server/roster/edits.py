"""Changing one person."""

from collections.abc import Mapping
from dataclasses import replace
from datetime import date
from typing import Any

from sqlalchemy import select

from common.errors import Fault, Refusal, quoted
from common.holdings import cut_off, joined
from common.roster import PersonKind, person_key
from common.words import say
from schema.server.attendance import STRAY_CARD
from server.accounts.service import close_accounts_of
from server.bulk.service import begin_edit
from server.core.checks import plausible, refuse_stale
from server.core.tenant import Tenant
from server.core.transaction import Transaction
from server.files.kinds import ImportOptions
from server.files.shapes import cells_of, typed_table
from server.roster import columns
from server.roster.cards import CardChange, with_cards
from server.roster.directory import day_asked, get_person, people_shown, visible_profile
from server.roster.lookup import Numbers
from server.roster.objections import objections
from server.roster.people import merge_table
from server.roster.pins import save_pin
from server.roster.rules import Profile
from server.roster.service import save_profiles
from server.roster.store import load_facilities

RETIRED = "退職"


def add_person(tx: Transaction, tenant: Tenant, kind: PersonKind, cells: Mapping[str, str]) -> Any:
    begin_edit(tx, tenant)
    table = typed_table(columns.OF_KIND[kind], cells)
    number = table.records[0].values["number"]
    if Numbers(tx, tenant, kind, [number]).profiles:
        raise Refusal("already_exists", say("番号{number}は使われています", number=quoted(number)))
    _, profiles = merge_table(kind, tx, tenant, table, ImportOptions())
    _refuse_typed_cards(tx, tenant, None, profiles[0])
    save_profiles(tx, tenant, profiles)
    return people_shown(tx, tenant, [person_key(kind, number)])[0]


def change_person(
    tx: Transaction,
    tenant: Tenant,
    kind: PersonKind,
    public_id: str,
    version: str,
    cells: Mapping[str, str],
    starts: date | None = None,
) -> Any:
    """Dated values change from `starts`, and the others at once."""
    before = _opened(tx, tenant, public_id, version, kind)
    current = cells_of(columns.OF_KIND[kind], get_person(tx, tenant, kind, public_id, starts))
    known = {name: current[name] for name in ("facility", "number", "name", "starts")}
    table = typed_table(columns.OF_KIND[kind], known | {**cells, "number": known["number"]})
    _, profiles = merge_table(kind, tx, tenant, table, ImportOptions(starts))
    for profile in profiles:
        _refuse_typed_cards(tx, tenant, before, profile)
    save_profiles(tx, tenant, profiles)
    return people_shown(tx, tenant, [before.key], starts)[0]


def retire(tx: Transaction, tenant: Tenant, public_id: str, version: str, last_day: date) -> Any:
    """From a later day it takes effect by itself. From today or before, all ends this instant."""
    before = _opened(tx, tenant, public_id, version, PersonKind.STAFF)
    kept = {
        first: last for first, last in before.enrolments.items() if first <= plausible(last_day)
    }
    if not kept:
        raise Refusal("bad_date", say("{day} は入職日より前です", day=last_day))
    kept[max(kept)] = min(last_day, kept[max(kept)] or last_day)
    after, at_once = replace(before, enrolments=kept), last_day <= tenant.zone.day(tx.now_ms)
    if at_once:
        held = (each for each in before.cards if each.from_ms <= tx.now_ms)
        after.cards = with_cards(held, CardChange((), tx.now_ms, tx.now_ms))
    _save(tx, tenant, before, after, RETIRED)
    if at_once:
        close_accounts_of(tx, tenant, [before.key])
        save_pin(tx, tenant, after, None, tx.now_ms)
    return people_shown(tx, tenant, [before.key])[0]


def give_card(
    tx: Transaction, tenant: Tenant, public_id: str, text: str, starts: date | None = None
) -> None:
    """Its unknown reads since the start of that day become the person's."""
    begin_edit(tx, tenant)
    before = visible_profile(tx, tenant, public_id)
    cards = typed_table([replace(columns.CARDS, required=True)], {"cards": text}).records[0]
    since_ms = tenant.zone.instant(day_asked(tx, tenant, starts))
    gained = with_cards((), CardChange(cards.values["cards"], since_ms, tx.now_ms))
    after = replace(before, cards=joined([*before.cards, *gained]))
    _refuse_typed_cards(tx, tenant, before, after)
    _save(tx, tenant, before, after)


def withdraw_card(tx: Transaction, tenant: Tenant, public_id: str, card: str) -> None:
    """From this instant. Its earlier taps stay the person's."""
    begin_edit(tx, tenant)
    before = visible_profile(tx, tenant, public_id)
    if not any(held.card == card and held.until_ms > tx.now_ms for held in before.cards):
        raise Refusal("not_found", say("この人は、カード{card}を持っていません", card=quoted(card)))
    _save(tx, tenant, before, replace(before, cards=cut_off(before.cards, card, tx.now_ms)))


def _opened(
    tx: Transaction, tenant: Tenant, public_id: str, version: str, kind: PersonKind
) -> Profile:
    begin_edit(tx, tenant)
    profile = visible_profile(tx, tenant, public_id, kind)
    refuse_stale(version, profile)
    return profile


def _save(
    tx: Transaction, tenant: Tenant, before: Profile, after: Profile, reason: str = ""
) -> None:
    for _, field, cause in objections(tx, tenant, {after.key: after}, {after.key: before}, {}):
        raise Refusal("bad_values", cause, [Fault(cause, field=field)])
    save_profiles(tx, tenant, [after], reason)


def _refuse_typed_cards(
    tx: Transaction, tenant: Tenant, before: Profile | None, after: Profile
) -> None:
    """Where manual enrolment is off, a card must have been read at the facility's own kiosk."""
    gained = {held.card for held in after.cards} - {
        h.card for h in (before.cards if before else ())
    }
    if not gained:
        return
    at = after.home_on(tenant.zone.day(tx.now_ms))
    (facility,) = load_facilities(tx, tenant.whole.at(at)).values()
    read = select(STRAY_CARD.c.card).filter_by(facility_id=at).where(STRAY_CARD.c.card.in_(gained))
    if not facility.details["manual_enrolment"] and gained - set(tx.connection.scalars(read)):
        raise Refusal(
            "manual_enrolment_off",
            say(
                "この施設では、カードの手動登録はできません。端末にタッチしてから、登録してください"
            ),
        )
