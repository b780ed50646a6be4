"""Adding, pairing, listing and revoking kiosks."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Literal

from sqlalchemy import select

from common.calendar import MINUTE_MS
from common.errors import Refusal
from common.japanese import fold, tidy
from common.protocol import PairReply
from schema.server.accounts import ORGANISATION
from schema.server.roster import FACILITY
from schema.server.sync import KIOSK, REFUSED_EVENT
from server.core.database import Transaction
from server.core.secrets import digest, new_token, random_code
from server.core.tenant import Tenant
from server.files.kinds import Exporter, Selection, streamed
from server.files.writer import Cell
from server.roster.service import facility_codes, facility_id_of

CODE_MINUTES = 30

State = Literal["waiting", "expired", "paired", "revoked"]


@dataclass(frozen=True)
class PairingCode:
    kiosk: int
    code: str
    expires: datetime


@dataclass(frozen=True)
class KioskStatus:
    id: int
    facility: str
    name: str
    state: State
    last_seen: datetime | None
    pending: int | None
    cloned: bool


def add_kiosk(tx: Transaction, tenant: Tenant, facility: str, name: str = "") -> PairingCode:
    if len(name := tidy(name)) > 50 or not name.isprintable():
        raise Refusal("bad_name", "端末の名前は、制御文字を含まない50文字までにしてください")
    # 12 characters are 59 bits: beyond guessing in half an hour, with no need to throttle.
    parts = [random_code(4) for _ in range(3)]
    expires_ms = tx.now_ms + CODE_MINUTES * MINUTE_MS
    insert = KIOSK.insert().values(
        organisation_id=tenant.id,
        facility_id=facility_id_of(tx, tenant, facility),
        name=name,
        code_digest=digest("".join(parts)),
        code_expires_ms=expires_ms,
    )
    kiosk_id = tx.connection.execute(insert.returning(KIOSK.c.id)).scalar_one()
    return PairingCode(kiosk_id, "-".join(parts), tenant.zone.local(expires_ms))


def pair(tx: Transaction, code: str) -> PairReply:
    token = new_token()
    facility_id = tx.connection.scalar(
        KIOSK.update()
        .where(
            KIOSK.c.code_digest == digest(re.sub(r"[\W_ー]", "", fold(code).upper())),
            KIOSK.c.code_expires_ms > tx.now_ms,
        )
        .values(code_digest=None, token_digest=digest(token))
        .returning(KIOSK.c.facility_id)
    )
    if facility_id is None:
        raise Refusal(
            "unauthorised",
            "ペアリングコードが違うか、使用済みか、期限切れです。"
            "okaeri kiosk add で発行し直してください",
        )
    codes = select(ORGANISATION.c.code, FACILITY.c.code).join_from(FACILITY, ORGANISATION)
    return PairReply(token, *tx.connection.execute(codes.where(FACILITY.c.id == facility_id)).one())


def revoke_kiosk(tx: Transaction, tenant: Tenant, kiosk_id: int) -> None:
    if kiosk_id not in {kiosk.id for kiosk in list_kiosks(tx, tenant)}:
        raise Refusal("not_found", f"端末 {kiosk_id} はありません")
    active = KIOSK.update().where(KIOSK.c.id == kiosk_id, KIOSK.c.revoked_ms.is_(None))
    tx.connection.execute(active.values(revoked_ms=tx.now_ms, code_digest=None, token_digest=None))


def list_kiosks(tx: Transaction, tenant: Tenant) -> list[KioskStatus]:
    codes = facility_codes(tx, tenant)
    query = select(KIOSK).where(KIOSK.c.organisation_id == tenant.id).order_by(KIOSK.c.id)
    return [
        KioskStatus(
            id=row.id,
            facility=codes[row.facility_id],
            name=row.name,
            state=_state(row, tx.now_ms),
            last_seen=tenant.zone.local(row.seen_ms) if row.seen_ms else None,
            pending=row.pending,
            cloned=row.cloned_ms is not None,
        )
        for row in tx.connection.execute(query)
    ]


def _state(kiosk: Any, now_ms: int) -> State:
    if kiosk.revoked_ms:
        return "revoked"
    if kiosk.token_digest:
        return "paired"
    return "waiting" if kiosk.code_expires_ms > now_ms else "expired"


def refused_rows(tx: Transaction, tenant: Tenant, selection: Selection) -> Iterator[list[Cell]]:
    codes, zone = facility_codes(tx, tenant), tenant.zone
    query = select(REFUSED_EVENT).filter_by(organisation_id=tenant.id).order_by("received_ms")
    for row in streamed(tx, query):
        day, month = zone.day(row.received_ms), selection.month
        in_month = month is None or month.first <= day <= month.last
        if in_month and selection.facility_id in (None, row.facility_id):
            body = re.sub("[\x00-\x1f\x7f-\x9f]", " ", row.body.decode(errors="replace"))
            when = (day, zone.clock(row.received_ms))
            yield [codes[row.facility_id], row.kiosk_id, *when, row.reason, body]


REFUSED = Exporter(("施設コード", "端末", "受信日", "受信時刻", "理由", "内容"), refused_rows)
