"""A request to a bank, once made: finding it, its file, and withdrawing it."""

from collections.abc import Iterator
from datetime import date
from enum import StrEnum
from typing import Any

from msgspec import Struct
from sqlalchemy import select

from common.errors import Refusal
from common.words import say, word
from schema.server.debits import DEBIT_ITEM, DEBIT_REQUEST, DEBIT_ROW
from server.audit.chain import note
from server.bulk import service as bulk
from server.core.checks import could_be_id, not_found
from server.core.database import Database, streamed
from server.core.paging import Page, Window
from server.core.tenant import Tenant
from server.core.transaction import Transaction
from server.debits import banks, zengin

_RELEASED_A_STEP = 1_000


class State(StrEnum):
    OPEN = "open"
    ANSWERED = "answered"
    WITHDRAWN = "withdrawn"


STATES = {
    State.OPEN: word("結果待ち"),
    State.ANSWERED: word("結果あり"),
    State.WITHDRAWN: word("取り下げ"),
}


class DebitRequest(Struct):
    id: int
    bank: str
    bank_name: str
    month: str  # the last month of use that it asks for
    day: date
    state: State
    debits: int
    yen: int
    failed: int | None = None
    collected_yen: int | None = None

    def __str__(self) -> str:
        return say(
            "依頼 {id}（{bank}、引落日 {day}）", id=self.id, bank=self.bank_name, day=self.day
        )

    @property
    def file_name(self) -> str:
        return f"zengin-{self.day:%Y%m%d}-{self.bank}.txt"

    def note(
        self, tx: Transaction, tenant: Tenant, action: str, reason: str = "", **after: Any
    ) -> None:
        about = f"{self.day} {self.bank_name}"
        note(tx, tenant, action, self.id, about=about, reason=reason, after=after or None)


class Withdraw(Struct):
    request: DebitRequest
    reason: str


class Release(Struct):
    """Lets the invoices of these rows go into another request."""

    request_id: int
    first: int
    last: int


def owner(tenant: Tenant, request_id: int, position: int = 0) -> str:
    """Of a sealed record. The header is at position 0."""
    return f"debit record:{tenant.id}:{request_id}:{position}"


def _shown(row: Any) -> DebitRequest:
    figures = (row.debits, row.yen, row.failed, row.collected_yen)
    name = banks.name_of(row.bank) or row.bank
    return DebitRequest(row.id, row.bank, name, row.month, row.day, State(row.state), *figures)


def _newest_first(tenant: Tenant) -> Any:
    mine = select(DEBIT_REQUEST).filter_by(organisation_id=tenant.id)
    return mine.order_by(DEBIT_REQUEST.c.id.desc())


def requests_with(tx: Transaction, tenant: Tenant, **values: object) -> list[DebitRequest]:
    return [_shown(row) for row in tx.connection.execute(_newest_first(tenant).filter_by(**values))]


def standing_on(tx: Transaction, tenant: Tenant, bank: str, day: date) -> DebitRequest | None:
    found = requests_with(tx, tenant, bank=bank, day=day)
    return next((each for each in found if each.state is not State.WITHDRAWN), None)


def list_requests(tx: Transaction, tenant: Tenant, window: Window) -> Page[DebitRequest]:
    rows, total = window.rows(tx, _newest_first(tenant))
    return window.page([_shown(row) for row in rows], total)


def get_request(tx: Transaction, tenant: Tenant, request_id: int) -> DebitRequest:
    for found in requests_with(tx, tenant, id=request_id) if could_be_id(request_id) else ():
        return found
    raise not_found(word("口座振替の依頼"), request_id)


def rows_of(tx: Transaction, tenant: Tenant, request_id: int) -> Iterator[tuple[Any, bytes]]:
    """Each row, with the record that was sent for it."""
    query = select(DEBIT_ROW).filter_by(organisation_id=tenant.id, request_id=request_id)
    for row in streamed(tx, query.order_by(DEBIT_ROW.c.position)):
        yield row, tx.vault.decrypt(row.sealed, owner(tenant, request_id, row.position))


async def request_file(
    database: Database, tenant: Tenant, request_id: int
) -> tuple[DebitRequest, bytes]:
    """The same bytes each time, whatever has changed since. It is in the audit log first."""

    def record(tx: Transaction, tenant: Tenant) -> DebitRequest:
        request = get_request(tx, tenant, request_id)
        if request.state is State.WITHDRAWN:
            raise Refusal("in_use", say("{request}は、取り下げてあります", request=request))
        request.note(tx, tenant, "debit.downloaded")
        return request

    def write(tx: Transaction, tenant: Tenant) -> bytes:
        bulk.refuse_halfway(tx, tenant)
        row = tx.connection.execute(_newest_first(tenant).filter_by(id=request_id)).one()
        header = tx.vault.decrypt(row.sealed, owner(tenant, request_id))
        records = (record for _, record in rows_of(tx, tenant, request_id))
        return zengin.join(header, records, zengin.Trailer(row.debits, row.yen), crlf=row.crlf)

    request = await database.write(record, tenant)
    await bulk.finish(database, tenant)
    return request, await database.study(write, tenant)


async def withdraw(
    database: Database, tenant: Tenant, request_id: int, reason: str
) -> DebitRequest:
    """For a request that never reached the bank."""

    def plan(tx: Transaction, tenant: Tenant) -> bulk.Plan[DebitRequest]:
        request = get_request(tx, tenant, request_id)
        if request.state is State.ANSWERED:
            message = say("{request}には結果があるため、取り下げられません", request=request)
            raise Refusal("in_use", message)
        if request.state is State.WITHDRAWN:
            return bulk.Plan(request)
        request.state = State.WITHDRAWN
        firsts = range(1, request.debits + 1, _RELEASED_A_STEP)
        releases = (Release(request.id, at, at + _RELEASED_A_STEP - 1) for at in firsts)
        return bulk.Plan(request, [Withdraw(request, reason), *releases])

    return await bulk.carry_out(database, tenant, plan)


def set_state(tx: Transaction, tenant: Tenant, request: DebitRequest) -> None:
    mine = DEBIT_REQUEST.update().filter_by(organisation_id=tenant.id, id=request.id)
    outcome = {"failed": request.failed, "collected_yen": request.collected_yen}
    tx.connection.execute(mine.values(state=request.state.value, **outcome))


def apply_withdrawal(tx: Transaction, tenant: Tenant, step: Withdraw) -> None:
    set_state(tx, tenant, step.request)
    step.request.note(tx, tenant, "debit.withdrawn", step.reason)


def release(tx: Transaction, tenant: Tenant, step: Release) -> None:
    items = DEBIT_ITEM.update().filter_by(organisation_id=tenant.id, request_id=step.request_id)
    within = DEBIT_ITEM.c.position.between(step.first, step.last)
    tx.connection.execute(items.where(within).values(awaited=False))
