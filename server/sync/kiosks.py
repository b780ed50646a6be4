"""Adding, pairing, listing and revoking kiosks."""

import re
from collections.abc import Iterator
from datetime import datetime
from enum import StrEnum
from itertools import compress
from typing import Any, Literal

from msgspec import Struct
from sqlalchemy import select

from common.calendar import MINUTE_MS
from common.clock import DISPUTE_MS
from common.errors import Refusal
from common.japanese import fold, tidy
from common.protocol import PairReply
from common.words import say, word
from schema.server.accounts import ORGANISATION
from schema.server.roster import FACILITY
from schema.server.sync import KIOSK, REFUSED_EVENT
from server.audit.chain import note
from server.core.checks import could_be_id, not_found
from server.core.database import streamed
from server.core.facilities import facility_codes, narrowed, place_of
from server.core.paging import Page, Window
from server.core.rights import Right
from server.core.secrets import digest, new_token, random_code
from server.core.tenant import Tenant
from server.core.transaction import Transaction
from server.files.kinds import Exporter, Selection
from server.files.writer import Cell

CODE_MINUTES = 30
SILENT_MS = 5 * MINUTE_MS  # a kiosk gives a sign of life every minute

State = Literal["waiting", "expired", "paired", "revoked"]


class Trouble(StrEnum):
    SILENT = "silent"
    BEHIND = "behind"
    CLOCK = "clock"
    READER = "reader"
    CLONED = "cloned"


STATES = {
    "waiting": word("ペアリング待ち"),
    "expired": word("コード期限切れ"),
    "paired": word("使用中"),
    "revoked": word("解除済み"),
}
TROUBLES = {
    Trouble.SILENT: word("通信が途絶えています"),
    Trouble.BEHIND: word("未送信の記録があります"),
    Trouble.CLOCK: word("時計がずれています"),
    Trouble.READER: word("カードリーダーが使えません"),
    Trouble.CLONED: word("SDカードの複製が動いています"),
}


class PairingCode(Struct):
    kiosk: int
    code: str
    expires: datetime


class KioskStatus(Struct):
    id: int
    facility: str
    name: str
    state: State
    last_seen: datetime | None
    pending: int | None
    clock_minutes: int | None  # how far its clock is ahead
    troubles: list[Trouble]


def add_kiosk(tx: Transaction, tenant: Tenant, facility: str, name: str = "") -> PairingCode:
    if len(name := tidy(name)) > 50 or not name.isprintable():
        raise Refusal("bad_name", say("端末の名前は、制御文字を含まない50文字までにしてください"))
    # 12 characters are 59 bits: beyond guessing in half an hour, with no need to throttle.
    parts, place = [random_code(4) for _ in range(3)], place_of(tx, tenant, facility)
    expires_ms = tx.now_ms + CODE_MINUTES * MINUTE_MS
    insert = KIOSK.insert().values(
        organisation_id=tenant.id,
        facility_id=place.id,
        name=name,
        code_digest=digest("".join(parts)),
        code_expires_ms=expires_ms,
    )
    kiosk_id = tx.connection.execute(insert.returning(KIOSK.c.id)).scalar_one()
    after = {"state": "waiting"}
    note(tx, tenant, "kiosk.added", kiosk_id, facility=place.code, about=name, after=after)
    return PairingCode(kiosk_id, "-".join(parts), tenant.zone.local(expires_ms))


def pair(tx: Transaction, code: str) -> PairReply:
    token = new_token()
    kiosk = tx.connection.execute(
        KIOSK.update()
        .where(
            KIOSK.c.code_digest == digest(re.sub(r"[\W_ー]", "", fold(code).upper())),
            KIOSK.c.code_expires_ms > tx.now_ms,
        )
        .values(code_digest=None, token_digest=digest(token))
        .returning(*KIOSK.c["id", "name", "facility_id"])
    ).first()
    if kiosk is None:
        raise Refusal(
            "unauthorised",
            "ペアリングコードが違うか、使用済みか、期限切れです。管理画面で発行し直してください",
        )
    query = select(FACILITY.c.code, *ORGANISATION.c["id", "code", "zone_name"]).join(ORGANISATION)
    facility, tenant_id, code, zone_name = tx.connection.execute(
        query.where(FACILITY.c.id == kiosk.facility_id)
    ).one()
    tenant = Tenant(tenant_id, code, zone_name, f"kiosk {kiosk.id}")
    _note(tx, tenant, "kiosk.paired", kiosk, facility, ("waiting", "paired"))
    return PairReply(token, tenant.code, facility)


def _note(
    tx: Transaction, tenant: Tenant, action: str, kiosk: Any, code: str, states: tuple[State, State]
) -> None:
    before, after = ({"state": state} for state in states)
    note(tx, tenant, action, kiosk.id, facility=code, about=kiosk.name, before=before, after=after)


def revoke_kiosk(tx: Transaction, tenant: Tenant, kiosk_id: int) -> None:
    mine = _kiosks(tenant).where(KIOSK.c.id == kiosk_id)
    if not could_be_id(kiosk_id) or (kiosk := tx.connection.execute(mine).first()) is None:
        raise not_found(word("端末"), kiosk_id)
    if not kiosk.revoked_ms:
        revoked = {"revoked_ms": tx.now_ms, "code_digest": None, "token_digest": None}
        tx.connection.execute(KIOSK.update().filter_by(id=kiosk_id).values(revoked))
        _note(
            tx,
            tenant,
            "kiosk.revoked",
            kiosk,
            kiosk.code,
            (_status(tx, tenant, kiosk).state, "revoked"),
        )


def _kiosks(tenant: Tenant) -> Any:
    paired = KIOSK.c.token_digest.is_not(None)
    query = select(
        *(KIOSK.c.id, FACILITY.c.code, KIOSK.c.name, FACILITY.c.nfc),
        *KIOSK.c["seen_ms", "pending", "clock_minutes", "reader", "cloned_ms"],
        *(KIOSK.c.revoked_ms, paired, KIOSK.c.code_expires_ms),
    ).join_from(KIOSK, FACILITY)
    query = query.where(tenant.within(KIOSK.c.facility_id))
    return query.order_by(KIOSK.c.revoked_ms.is_not(None), FACILITY.c.code, KIOSK.c.id)


def list_kiosks(
    tx: Transaction, tenant: Tenant, facility: str | None, window: Window
) -> Page[KioskStatus]:
    rows, total = window.rows(tx, _kiosks(narrowed(tx, tenant, facility)))
    return window.page([_status(tx, tenant, row) for row in rows], total)


def paired_kiosks(tx: Transaction, tenant: Tenant) -> list[KioskStatus]:
    rows = tx.connection.execute(_kiosks(tenant).where(KIOSK.c.token_digest.is_not(None))).all()
    return [_status(tx, tenant, row) for row in rows]


def _status(tx: Transaction, tenant: Tenant, row: Any) -> KioskStatus:
    number, code, name, nfc, seen_ms, pending, minutes, reader, cloned_ms, *life = row
    found = (  # in the order of TROUBLES
        tx.now_ms - (seen_ms or 0) > SILENT_MS,
        pending,
        abs(minutes or 0) * MINUTE_MS >= DISPUTE_MS,
        nfc and reader not in (None, "", "ready", "starting"),
        cloned_ms,
    )
    state = _state(tx.now_ms, *life)
    troubles = list(compress(TROUBLES, found)) if state == "paired" else []
    seen = tenant.zone.local(seen_ms) if seen_ms else None
    return KioskStatus(number, code, name, state, seen, pending, minutes, troubles)


def _state(now_ms: int, revoked_ms: int | None, paired: bool, code_expires_ms: int) -> State:
    if revoked_ms:
        return "revoked"
    if paired:
        return "paired"
    return "waiting" if code_expires_ms > now_ms else "expired"


def readable(body: bytes) -> str:
    """Without control characters, or the hash from which a PIN could be guessed."""
    return re.sub(r'[\x00-\x1f\x7f-\x9f]|\$argon2[^"]*', " ", body.decode(errors="replace"))


def refused_rows(tx: Transaction, tenant: Tenant, selection: Selection) -> Iterator[list[Cell]]:
    codes, refused = facility_codes(tx, tenant), REFUSED_EVENT.c
    query = select(REFUSED_EVENT).where(
        tenant.within(refused.facility_id), refused.day.between(*selection.days)
    )
    for row in streamed(tx, query.order_by("received_ms")):
        when = (row.day, tenant.zone.clock(row.received_ms))
        yield [codes[row.facility_id], row.kiosk_id, *when, row.reason, readable(row.body)]


REFUSED = Exporter(
    word("受け付けなかった記録"),
    Right.KIOSKS,
    ("施設コード", "端末", "受信日", "受信時刻", "理由", "内容"),
    refused_rows,
)
