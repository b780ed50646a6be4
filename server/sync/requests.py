"""Cards and PINs that were changed at a kiosk, brought into the organisation's roster.

A push holds its facility's lock, and the roster needs the organisation's first. So a request is
queued with its push, and settled in a transaction of its own.
"""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

from sqlalchemy import and_, select

from common.calendar import MINUTE_MS, ONE_DAY
from common.events import CardGrant, CardWithdrawal, PinChange, Request, decode_event
from common.holdings import cut_off, granted, joined, overlap
from common.roster import PersonKind, kind_of
from common.subjects import REQUESTS
from common.words import word
from schema.bulk import InsertMany
from schema.server.accounts import ORGANISATION
from schema.server.feed import EVENT
from schema.server.sync import CARD_DISPUTE, KIOSK_REQUEST
from server.attendance.office import Office, record_office
from server.audit.chain import SERVER
from server.bulk.service import begin_edit, lock_organisation, running
from server.core.database import Database
from server.core.tenant import Tenant
from server.core.transaction import Transaction
from server.feed.heads import lock_heads
from server.roster.cards import in_use
from server.roster.pins import save_pin
from server.roster.rules import Profile
from server.roster.service import save_profiles
from server.roster.store import keys_holding, load_names, load_profiles

# A boot's first push comes before its tie. Its requests wait this long for their true time.
_WAIT_FOR_TIE_MS = MINUTE_MS

_AT_A_KIOSK = word("端末で変更")
_GIVEN_TWICE = word("同じカードが2人に登録されました。決めるまで、だれのカードでもありません")
_HELD_ELSEWHERE = word("ほかの施設の人のカードなので、登録しませんでした")
_NOT_OWN = word("ほかの施設の人なので、変更しませんでした")
_OUTDATED_PIN = word("あとから暗証番号が変わっていたので、変更しませんでした")

_QUEUE = InsertMany(KIOSK_REQUEST)
_QUEUED = (
    select(*EVENT.c["organisation_id", "facility_id", "position", "known", "received_ms"])
    .add_columns(*ORGANISATION.c["code", "zone_name"])
    .join_from(
        KIOSK_REQUEST,
        EVENT,
        and_(*(KIOSK_REQUEST.c[name] == EVENT.c[name] for name in ("facility_id", "position"))),
    )
    .join(ORGANISATION, ORGANISATION.c.id == KIOSK_REQUEST.c.organisation_id)
    .order_by(*KIOSK_REQUEST.primary_key)
)
_SUBJECT, _FILED = EVENT.columns.keys().index("subject"), f"/{REQUESTS}"


def queue(tx: Transaction, rows: Iterable[Sequence[Any]]) -> None:
    """From the rows that were just added to the event log."""
    asking = (row for row in rows if row[_SUBJECT].endswith(_FILED))
    _QUEUE(
        tx.connection, [tuple(row[:3]) for row in asking if row[_SUBJECT] == f"{row[1]}{_FILED}"]
    )


async def settle_queued(database: Database) -> None:
    """Each facility's in order. What cannot be settled yet stays for the next call."""
    held_up = set()
    for row in await database.read_all_tenants(lambda tx: tx.connection.execute(_QUEUED).all()):
        tenant = Tenant(row.organisation_id, row.code, row.zone_name, SERVER)
        dated = row.known or abs(database.now_ms() - row.received_ms) > _WAIT_FOR_TIE_MS
        ready = dated and row.facility_id not in held_up
        if not (ready and await database.write(_settle, tenant, row.facility_id, row.position)):
            held_up.add(row.facility_id)


def _settle(tx: Transaction, tenant: Tenant, at: int, position: int) -> bool:
    lock_organisation(tx, tenant)
    if running(tx, tenant):
        return False
    place = {"facility_id": at, "position": position}
    if not tx.connection.execute(KIOSK_REQUEST.delete().filter_by(**place)).rowcount:
        return True  # another process got there first
    begin_edit(tx, tenant)
    body, at_ms = tx.connection.execute(select(*EVENT.c["body", "at_ms"]).filter_by(**place)).one()
    request, at_ms = decode_event(body), min(at_ms, tx.now_ms)
    assert isinstance(request, Request)
    actor = load_names(tx, tenant, [request.by]).get(request.by, (SERVER,))[0]
    tenant = replace(tenant, actor=actor)
    profile = load_profiles(tx, tenant, [request.person])[request.person]
    problem, rivals = _apply(tx, tenant, at, request, at_ms, profile)
    if problem and isinstance(request, (CardGrant, CardWithdrawal)):
        dispute = CARD_DISPUTE.insert().values(
            organisation_id=tenant.id,
            facility_id=at,
            request=request.id,
            day=tenant.zone.day(at_ms),
            at_ms=at_ms,
            card=request.card,
            people="、".join(each.title for each in (*rivals, profile)),
            reason=problem,
            dismissed=False,
        )
        tx.connection.execute(dispute)
    office = Office(tx, tenant, at, [], _AT_A_KIOSK)
    office.judge(request.id, problem)
    record_office(tx, lock_heads(tx, [at])[at], office.take())
    return True


def _apply(
    tx: Transaction, tenant: Tenant, at: int, request: Request, at_ms: int, profile: Profile
) -> tuple[str | None, list[Profile]]:
    """What went wrong, if anything, and who else at the facility claims the card."""
    zone = tenant.zone
    day = zone.day(at_ms)
    own = profile.home_on(day) == at  # a visitor may only borrow a card and give it back
    match request:
        case PinChange() if own and kind_of(profile.key) is PersonKind.STAFF:
            return None if save_pin(tx, tenant, profile, request.pin, at_ms) else _OUTDATED_PIN, []
        case CardGrant() if own or request.loan:
            return _grant(tx, tenant, at, request, at_ms, profile)
        case CardWithdrawal():
            cards = cut_off(profile.cards, request.card, at_ms)
            after_today = zone.instant(day + ONE_DAY)
            if own or cut_off(profile.cards, request.card, at_ms, after_today) == cards:
                save_profiles(tx, tenant, [replace(profile, cards=cards)], request.reason)
                return None, []
    return _NOT_OWN, []


def _grant(
    tx: Transaction, tenant: Tenant, at: int, grant: CardGrant, at_ms: int, taker: Profile
) -> tuple[str | None, list[Profile]]:
    """While two people claim a card it is neither's, whichever kiosk was heard first."""
    zone = tenant.zone
    holders = load_profiles(tx, tenant, keys_holding(tx, tenant, [grant.card]))
    wanted = granted(grant, at_ms, zone, (h for p in holders.values() for h in in_use(p, zone)))
    claims = in_use(replace(taker, cards=(wanted,)), zone)
    taker = replace(taker, cards=joined([*taker.cards, wanted]))
    rivals = []
    for rival in holders.values():
        found = (overlap(held, claim) for held in in_use(rival, zone) for claim in claims)
        if rival.key == taker.key or not (disputed := [each for each in found if each]):
            continue
        if rival.home_on(zone.day(at_ms)) != at:
            return _HELD_ELSEWHERE, []
        for each in disputed:
            for profile in (rival, taker):
                profile.cards = cut_off(profile.cards, each.card, each.from_ms, each.until_ms)
        rivals.append(rival)
    save_profiles(tx, tenant, [*rivals, taker], _AT_A_KIOSK)
    return _GIVEN_TWICE if rivals else None, rivals
