"""Cards and PINs that were changed at a kiosk, brought into the organisation's roster.

A push holds its facility's lock, and the roster needs the organisation's first. So a request is
queued with its push, and settled in a transaction of its own.
"""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

from sqlalchemy import and_, select

from common import pins
from common.calendar import MINUTE_MS
from common.clock import Timeline
from common.errors import Refusal
from common.events import CardGrant, CardWithdrawal, PinChange, Request, TimeSource, decode_event
from common.roster import PersonKind, kind_of
from common.subjects import REQUESTS, ties_of
from common.words import word
from schema.bulk import InsertMany
from schema.server.accounts import ORGANISATION
from schema.server.feed import EVENT
from schema.server.sync import CARD_DISPUTE, KIOSK_REQUEST
from server.attendance.office import Office, record_office
from server.audit.chain import SERVER
from server.bulk.service import begin_edit, lock_organisation, running
from server.core.database import Database
from server.core.faults import log_fault
from server.core.tenant import Tenant
from server.core.transaction import Transaction
from server.feed import log
from server.feed.heads import lock_heads
from server.roster.pins import save_pin, stored_pin
from server.roster.store import load_names, load_profiles
from server.sync import card_requests
from server.sync.card_requests import Case, Outcome

# A boot's first push comes before the server's tie. Its requests wait this long for that.
_WAIT_FOR_TIE_MS = MINUTE_MS

_OUTDATED_PIN = word("あとから暗証番号が変わっていたので、変更しませんでした")
_NO_ACCESS = word("操作した職員の暗証番号が、先に停止か変更されていたので、変更しませんでした")
_FAILED = word("サーバーで処理できなかったので、変更しませんでした。やり直してください")

_QUEUE = InsertMany(KIOSK_REQUEST)
_QUEUED = (
    select(*EVENT.c["organisation_id", "facility_id", "position"])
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
        tenant, at = Tenant(row.organisation_id, row.code, row.zone_name, SERVER), row.facility_id
        try:
            settled = at not in held_up and await database.write(_settle, tenant, at, row.position)
        except Refusal:  # the database is away
            raise
        except Exception as error:  # one request must not hold up those behind it
            log_fault("request_failed", error)
            settled = await database.write(_settle, tenant, at, row.position, failed=True)
        if not settled:
            held_up.add(at)


def _settle(
    tx: Transaction, tenant: Tenant, at: int, position: int, *, failed: bool = False
) -> bool:
    lock_organisation(tx, tenant)
    place = {"facility_id": at, "position": position}
    row = tx.connection.execute(select(EVENT).filter_by(**place)).one()
    request, at_ms = decode_event(row.body), min(row.at_ms, tx.now_ms)
    assert isinstance(request, Request)
    waited = abs(tx.now_ms - row.received_ms) > _WAIT_FOR_TIE_MS
    if running(tx, tenant) or not (waited or _is_dated(tx, at, request)):
        return False
    if not tx.connection.execute(KIOSK_REQUEST.delete().filter_by(**place)).rowcount:
        return True  # another process got there first
    begin_edit(tx, tenant)
    tenant = replace(
        tenant, actor=load_names(tx, tenant, [request.by]).get(request.by, (SERVER,))[0]
    )
    profile = load_profiles(tx, tenant, [request.person])[request.person]
    case = Case(tx, tenant, at, position, row.kiosk_id, at_ms, profile)
    problem, rivals = Outcome(_FAILED) if failed else _apply(case, request)
    if problem:
        dispute = CARD_DISPUTE.insert().values(
            organisation_id=tenant.id,
            facility_id=at,
            request=request.id,
            day=tenant.zone.day(at_ms),
            at_ms=at_ms,
            card=request.card if isinstance(request, (CardGrant, CardWithdrawal)) else "",
            people="、".join(dict.fromkeys(each.title for each in (*rivals, profile))),
            reason=problem,
            dismissed=False,
        )
        tx.connection.execute(dispute)
    office = Office(tx, tenant, at, [], card_requests.AT_A_KIOSK)
    office.judge(request.id, problem)
    record_office(tx, lock_heads(tx, [at])[at], office.take())
    return True


def _is_dated(tx: Transaction, at: int, request: Request) -> bool:
    """Not by a manager's word alone, which the server's tie may be about to correct."""
    ties = (tie for tie, *_ in log.read_subjects(tx, [(at, ties_of(request.boot))])[at])
    return Timeline(ties).source(request.boot) in (TimeSource.SERVER, TimeSource.SYSTEM)


def _apply(case: Case, request: Request) -> Outcome:
    stored, changed_ms = stored_pin(case.tx, case.tenant, request.by)
    stale = stored and isinstance(request, PinChange) and pins.label(stored) != request.under
    if 0 < changed_ms <= case.at_ms and (stale or not stored):
        return Outcome(_NO_ACCESS)
    match request:
        case CardGrant():
            return card_requests.grant(case, request)
        case CardWithdrawal():
            return card_requests.withdraw(case, request)
        case PinChange() if (
            case.is_home_of(case.profile) and kind_of(request.person) is PersonKind.STAFF
        ):
            saved = save_pin(case.tx, case.tenant, case.profile, request.pin, case.at_ms)
            return Outcome(None if saved else _OUTDATED_PIN)
    return Outcome(card_requests.NOT_OWN)
