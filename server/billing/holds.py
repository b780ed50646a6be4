"""Kiosks that may still hold a month's taps, and an admin's word to bill all the same."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Annotated

from msgspec import Meta, Struct
from sqlalchemy import or_, select

from common.calendar import ONE_DAY, Month
from common.errors import Refusal
from common.words import say, word
from schema.server.billing import HOLD_OVERRIDE, INVOICE
from schema.server.roster import FACILITY, VISIT
from schema.server.sync import KIOSK
from server.audit.chain import note
from server.bulk.service import Plan, chunks
from server.core.checks import Name, Reason, filled
from server.core.tenant import Tenant
from server.core.transaction import Transaction
from server.fees.lines import Priced

_KIOSK_HOLD = "{code} の端末{name}が、月末までの記録をまだ送り終えていません"


def is_about_a_kiosk(hold: str) -> bool:
    return hold.endswith(_KIOSK_HOLD.rpartition("}")[2])


class LateKiosks:
    """The words are stored, and an override names them, so they hold no time or count."""

    def __init__(self, tx: Transaction, tenant: Tenant, month: Month) -> None:
        ended_ms = tenant.zone.instant(month.last + ONE_DAY)
        late = or_(KIOSK.c.seen_ms.is_(None), KIOSK.c.seen_ms < ended_ms, KIOSK.c.pending > 0)
        query = select(KIOSK.c.facility_id, FACILITY.c.code, *KIOSK.c["id", "name"]).join_from(
            KIOSK, FACILITY
        )
        query = query.where(tenant.owns(KIOSK), KIOSK.c.token_digest.is_not(None), late)
        own = defaultdict(list)
        for at, code, number, name in tx.connection.execute(query.order_by(KIOSK.c.id)):
            own[at].append(_KIOSK_HOLD.format(code=code, name=f"「{name or number}」"))
        self._holds: dict[int | str, list[str]] = {at: [*holds] for at, holds in own.items()}
        visits = select(*VISIT.c["facility_id", "home_id", "person"]).where(
            tenant.owns(VISIT), VISIT.c.starts <= month.last, VISIT.c.ends >= month.first
        )
        for host, home, person in tx.connection.execute(visits.order_by(VISIT.c.id)):
            self._holds.setdefault(person or home, []).extend(own[host])

    def of(self, child: Priced) -> Iterator[str]:
        for at in child.facility_ids:
            yield from self._holds.get(at, ())
        yield from self._holds.get(child.person, ())


def load_overrides(
    tx: Transaction, tenant: Tenant, month: Month
) -> dict[str, tuple[set[str], str]]:
    """By household: the holds that were overridden, and why."""
    query = select(HOLD_OVERRIDE).filter_by(organisation_id=tenant.id, month=str(month))
    rows = tx.connection.execute(query)
    return {row.household: (set(row.holds.split("\n")), row.reason) for row in rows}


class NewOverride(Struct, forbid_unknown_fields=True):
    """Without households, it is for all that wait for nothing but a kiosk."""

    month: Name
    reason: Reason
    households: Annotated[list[Name], Meta(max_length=200)] = []


class SaveOverrides(Struct):
    month: str
    reason: str
    holds: dict[str, str]  # by household


def plan_override(new: NewOverride, tx: Transaction, tenant: Tenant) -> Plan[None]:
    month, reason = Month.parse(new.month), filled(new.reason, word("理由"))
    query = select(INVOICE.c.household, INVOICE.c.held).where(INVOICE.c.held.is_not(None))
    query = query.filter_by(organisation_id=tenant.id, month=str(month))
    held: dict[str, set[str]] = defaultdict(set)
    for household, holds in tx.connection.execute(query):
        held[household].update(holds.split("\n"))
    chosen = new.households or [h for h, holds in held.items() if all(map(is_about_a_kiosk, holds))]
    if missing := [household for household in chosen if household not in held]:
        message = say("世帯 {household} の請求は、保留になっていません", household=missing[0])
        raise Refusal("not_found", message)
    if not chosen:
        raise Refusal("not_found", say("端末の同期だけを待っている請求はありません"))
    earlier = load_overrides(tx, tenant, month)
    texts = ((h, "\n".join(sorted(held[h].union(*earlier.get(h, ())[:1])))) for h in chosen)
    return Plan(
        None, [SaveOverrides(str(month), reason, dict(part)) for part in chunks(texts, 300)]
    )


def save_overrides(tx: Transaction, tenant: Tenant, step: SaveOverrides) -> None:
    key = {"organisation_id": tenant.id, "month": step.month}
    theirs = HOLD_OVERRIDE.c.household.in_(step.holds)
    tx.connection.execute(HOLD_OVERRIDE.delete().filter_by(**key).where(theirs))
    rows = [{"household": household, "holds": holds} for household, holds in step.holds.items()]
    tx.connection.execute(HOLD_OVERRIDE.insert().values(**key, reason=step.reason), rows)
    for household, holds in step.holds.items():
        after = {"month": step.month, "holds": holds.split("\n")}
        note(tx, tenant, "hold.overridden", household, reason=step.reason, after=after)
