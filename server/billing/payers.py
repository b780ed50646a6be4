"""Who pays a household's fees. When a family splits, each payer keeps a ledger of their own."""

import re
from collections import defaultdict
from collections.abc import Collection
from datetime import date
from operator import itemgetter
from typing import Any, NamedTuple

from msgspec import Struct
from sqlalchemy import select

from common.calendar import Month
from common.errors import Refusal
from common.japanese import fold, tidy
from common.roster import PersonKind
from common.words import say, word
from schema.server.billing import INVOICE, LEDGER_ENTRY, PAYER
from server.audit.chain import note
from server.bulk.service import begin_edit, chunks
from server.core.checks import Name, filled, not_found
from server.core.past import PastChanged
from server.core.tenant import Tenant
from server.core.transaction import Transaction
from server.fees.lines import household_of
from server.roster.rules import without_zeros
from server.roster.store import families, households_like, load_names

FIRST = ""  # the `since` of a household's first payer, whom the roster names as its guardian
UNNAMED = " の保護者"  # after the name of a child whose guardian the roster lacks


class PayerKey(NamedTuple):
    household: str
    since: str = FIRST


class NewPayer(Struct, forbid_unknown_fields=True):
    household: Name
    month: Name  # the first month of use that they pay for
    name: Name
    former_name: Name | None = None  # the first payer's; by default as on their last invoice


class Payers:
    def __init__(self, tx: Transaction, tenant: Tenant) -> None:
        query = select(*PAYER.c["household", "since", "name"]).filter_by(organisation_id=tenant.id)
        self.names: dict[PayerKey, str] = {}
        self._changes: dict[str, list[str]] = {}
        for household, since, name in tx.connection.execute(query):
            self.names[PayerKey(household, since)] = name
            if since != FIRST:
                self._changes.setdefault(household, []).append(since)

    def on(self, household: str, month: Month | str) -> PayerKey:
        begun = [since for since in self._changes.get(household, ()) if since <= str(month)]
        return PayerKey(household, max(begun, default=FIRST))

    def of(self, household: str) -> list[PayerKey]:
        changes = sorted(self._changes.get(household, ()))
        return [PayerKey(household, since) for since in (FIRST, *changes)]


def known_households(tx: Transaction, tenant: Tenant, numbers: Collection[str]) -> set[str]:
    """Those that a child has or once had, or that have a ledger."""
    found = households_like(tx, tenant, set(map(without_zeros, numbers))).intersection(numbers)
    alone = {key: number for number in numbers if (key := only_child(number))}
    found.update(alone[key] for key in load_names(tx, tenant, alone))
    booked = select(LEDGER_ENTRY.c.household).filter_by(organisation_id=tenant.id)
    for some in chunks(set(numbers) - found, 1_000):
        found.update(tx.connection.scalars(booked.where(LEDGER_ENTRY.c.household.in_(some))))
    return found


def households_meant(tx: Transaction, tenant: Tenant, typed: Collection[str]) -> dict[str, str]:
    """A spreadsheet saves 0012 as 12. What fits no household, or several, is left out."""
    meant = {number: number for number in known_households(tx, tenant, typed)}
    respelt = {number: _respelt(number) for number in typed if number not in meant}
    known = known_households(tx, tenant, set(respelt.values()))
    meant |= {number: other for number, other in respelt.items() if other in known}
    rest = {number: without_zeros(fold(number)) for number in typed if number not in meant}
    alike = defaultdict(list)
    for household in households_like(tx, tenant, set(rest.values())):
        alike[without_zeros(household)].append(household)
    return meant | {n: alike[bare][0] for n, bare in rest.items() if len(alike[bare]) == 1}


def _respelt(typed: str) -> str:
    alone = re.fullmatch(r"\(児童\s*(.+)\)", fold(typed))
    return household_of(None, alone[1]) if alone else fold(typed).upper()


def household_named(tx: Transaction, tenant: Tenant, typed: str) -> str:
    if not (meant := households_meant(tx, tenant, [typed])):
        raise not_found(word("世帯"), typed)
    return meant[typed]


def change_payer(tx: Transaction, tenant: Tenant, new: NewPayer) -> PayerKey:
    """The same month again corrects the name."""
    begin_edit(tx, tenant)
    payer = PayerKey(household_named(tx, tenant, new.household), str(Month.parse(new.month)))
    name = filled(new.name, word("支払者の氏名"))
    known = Payers(tx, tenant).names
    old = known.get(payer)
    if old is None:
        _refuse_invoiced(tx, tenant, payer)
    # The roster's guardian changes too, and the first payer must not take their name.
    first = PayerKey(payer.household)
    former = known.get(first) or _last_booked(tx, tenant, [first.household]).get(first.household)
    former = former or payer_name(tx, tenant, first)
    for each, before, after in (
        (first, former, tidy(new.former_name or "") or former),
        (payer, old, name),
    ):
        key = {"organisation_id": tenant.id, **each._asdict()}
        tx.connection.execute(PAYER.delete().filter_by(**key))
        tx.connection.execute(PAYER.insert().values(**key, name=after))
        if before != after:
            _note(tx, tenant, each, before, after)
    _recheck(tx, tenant, payer)
    return payer


def _recheck(tx: Transaction, tenant: Tenant, payer: PayerKey) -> None:
    """What was billed ahead, or given back, may now be somebody else's."""
    alone, since = only_child(payer.household), Month.parse(payer.since).first
    tx.publish(tenant, PastChanged(since, date.max, [alone] if alone else [], [payer.household]))


def payer_name(tx: Transaction, tenant: Tenant, payer: PayerKey) -> str:
    return payer_names(tx, tenant, [payer])[payer]


def payer_names(
    tx: Transaction, tenant: Tenant, payers: Collection[PayerKey]
) -> dict[PayerKey, str]:
    """A child's guardian has no dates, so it speaks only for a household that they stay in.

    Where the children disagree, or all have moved on, the name that was last booked stands.
    """
    households, today = {payer.household for payer in payers}, tenant.zone.day(tx.now_ms)
    rows = families(tx, tenant, households, list(filter(None, map(only_child, households))))
    now_in = {row[0]: row[1] for row in rows if row[5] <= today <= row[6]}
    present = {row[1] for row in rows if row[5] <= today <= row[7]}
    staying, others = defaultdict[str, list[Any]](list), dict[str, str]()
    for person, own, number, name, guardian, _, until, ends in sorted(rows, key=itemgetter(2)):
        household, latest = household_of(own, number), until == date.max
        if latest and now_in.get(person, "") == own:
            staying[household].append((min(ends, today), guardian, name))
        others.setdefault(household, (latest and guardian) or name + UNNAMED)
    named = {}
    for household, children in staying.items():
        last = max(ends for ends, *_ in children)  # those who left count only after the others
        if last < today and household in present:
            continue
        guardians = [guardian for ends, guardian, _ in children if guardian and ends == last]
        guardians = guardians or [guardian for _, guardian, _ in children if guardian]
        named[household] = list(dict.fromkeys(guardians)) or [children[0][2] + UNNAMED]
    booked = _last_booked(tx, tenant, {h for h in households if len(named.get(h, ())) != 1})
    names = others | booked
    names |= {h: booked[h] if booked.get(h) in each else each[0] for h, each in named.items()}
    given = Payers(tx, tenant).names
    return {p: given.get(p) or names.get(p.household, p.household) for p in payers}


def _last_booked(tx: Transaction, tenant: Tenant, households: Collection[str]) -> dict[str, str]:
    """The first payer's name on their latest invoice."""
    query = select(*LEDGER_ENTRY.c["household", "name"]).order_by(LEDGER_ENTRY.c.id)
    query = query.filter_by(organisation_id=tenant.id, since=FIRST, kind="invoice")
    return {
        household: name
        for some in chunks(households, 1_000)
        for household, name in tx.connection.execute(
            query.where(LEDGER_ENTRY.c.household.in_(some))
        )
    }


def only_child(household: str) -> str | None:
    """The key of the child whose lack of a 世帯番号 this name stands for."""
    before, _, after = household_of(None, "\0").partition("\0")
    number = household.removeprefix(before).removesuffix(after)
    return f"{PersonKind.CHILD}:{number}" if household_of(None, number) == household else None


def remove_payer(tx: Transaction, tenant: Tenant, household: str, month: Month) -> None:
    """For a change that was entered by mistake."""
    begin_edit(tx, tenant)
    payer = PayerKey(household, str(month))
    key = {"organisation_id": tenant.id, **payer._asdict()}
    if tx.connection.scalar(select(LEDGER_ENTRY.c.id).filter_by(**key).limit(1)):
        raise Refusal("in_use", say("この支払者には請求か入金があるため、取り消せません"))
    name = tx.connection.scalar(PAYER.delete().filter_by(**key).returning(PAYER.c.name))
    if name is None:
        raise not_found(word("支払者の変更"), f"{household} {month}")
    if len(Payers(tx, tenant).of(household)) == 1:
        tx.connection.execute(PAYER.delete().filter_by(**key | {"since": FIRST}))
    tx.publish(tenant, PayerRemoved(payer))
    _recheck(tx, tenant, payer)
    _note(tx, tenant, payer, name, None)


class PayerRemoved(NamedTuple):
    payer: PayerKey


def _refuse_invoiced(tx: Transaction, tenant: Tenant, payer: PayerKey) -> None:
    standing = select(INVOICE.c.month, INVOICE.c.number).filter_by(
        organisation_id=tenant.id, household=payer.household, kind="invoice", cancelled=False
    )
    later = standing.where(INVOICE.c.month >= payer.since, INVOICE.c.number.is_not(None))
    if found := tx.connection.execute(later.order_by(INVOICE.c.month.desc())).first():
        message = say(
            "{month} の請求（番号 {number}）は、今の支払者あてに発行済みです。"
            "その翌月からにするか、先にその請求を取り消してください",
            **found._asdict(),
        )
        raise Refusal("in_use", message)


def _note(
    tx: Transaction, tenant: Tenant, payer: PayerKey, old: str | None, new: str | None
) -> None:
    before, after = ({"name": name} if name else None for name in (old, new))
    note(
        tx, tenant, "payer.changed", payer.household, about=payer.since, before=before, after=after
    )
