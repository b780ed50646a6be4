"""Drafting a month: for each payer, its fees, those billed ahead, and earlier months' changes."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import count
from operator import attrgetter

from msgspec import Struct
from sqlalchemy import select

from common.calendar import Month
from common.words import say
from schema.server.billing import CHARGE, INVOICE
from server.billing.differences import Difference
from server.billing.drafts import Charge, Draft, SaveDrafts, next_after, same_to_issue
from server.billing.dues import STANDING, Dues
from server.billing.holds import LateKiosks, load_overrides
from server.billing.ledger import written_off
from server.billing.months import unfinished_before
from server.billing.payers import PayerKey, Payers, payer_names
from server.billing.rechecks import Marks, is_over, load_marks
from server.billing.settings import (
    billing_start,
    invoiced_months,
    load_settings,
    refuse_before_start,
)
from server.bulk.service import chunks
from server.core import progress
from server.core.tenant import Tenant
from server.core.transaction import Transaction
from server.fees.lines import Priced
from server.fees.month import bills_ahead

INVOICES_A_STEP = 150


@dataclass(frozen=True)
class Remark:
    child: str
    name: str
    message: str


@dataclass(frozen=True)
class Hold:
    message: str
    households: list[str]


@dataclass
class RunReport:
    month: str
    invoices: int = 0  # drafts that can be issued
    total_yen: int = 0
    adjustments: int = 0  # lines of those that correct what was billed before
    issued_before: int = 0
    held: list[Hold] = field(default_factory=list)
    to_review: list[Remark] = field(default_factory=list)
    unfinished: list[str] = field(default_factory=list)  # earlier months


@dataclass(slots=True)
class _Bill:
    """One payer's, while it is put together."""

    children: dict[str, tuple[str, str, int]] = field(default_factory=dict)
    charges: list[Charge] = field(default_factory=list)
    holds: dict[str, bool] = field(default_factory=dict)  # whether each leaves a fee unknown
    remarks: list[str] = field(default_factory=list)

    def name(self, child: Priced) -> "_Bill":
        who = (child.number, child.name, child.facility_ids[-1])
        self.children.setdefault(child.person, who)
        return self


class Drafting:
    """It only reads. `steps` make the stored drafts equal to `drafts`."""

    def __init__(self, tx: Transaction, tenant: Tenant, month: Month) -> None:
        self._tx, self._tenant, self.month = tx, tenant, month
        self.settings, invoiced = load_settings(tx, tenant), invoiced_months(tx, tenant)
        refuse_before_start(self.settings, month)
        first = min(month, billing_start(self.settings, invoiced) or month)
        self.report, self._renewals = RunReport(str(month)), list[Struct]()
        self._payers = Payers(tx, tenant)
        self._dues = Dues(tx, tenant, first, self._payers)
        self._bills: dict[PayerKey, _Bill] = defaultdict(_Bill)
        self._issued, self.stored = self._invoices_of(month)
        self.report.issued_before = len(self._issued)
        self.report.unfinished = unfinished_before(tx, tenant, month)

        self._marks, self._unsettled = load_marks(tx, tenant), set[str | None]()
        self._bill_the_month()
        following = month.shifted(1)
        if bills_ahead(tx, tenant, following):
            for child, owed in self._dues.of(following, ahead=True):
                self._add(child, following, owed)
        for earlier in invoiced:
            if earlier < month and str(earlier) in self._marks:
                self._adjust(earlier, self._marks[str(earlier)])
        self.drafts = list(self._drafts())

    def _invoices_of(self, month: Month) -> tuple[set[PayerKey], dict[PayerKey, tuple[int, str]]]:
        """Who has been invoiced, and the others' drafts."""
        query = select(*INVOICE.c["household", "since", "number", "id", "digest"])
        query = query.filter_by(organisation_id=self._tenant.id, month=str(month)).where(*STANDING)
        rows = self._tx.connection.execute(query).all()
        issued = {PayerKey(*row[:2]) for row in rows if row[2]}
        return issued, {PayerKey(*row[:2]): (row[3], row[4]) for row in rows if not row[2]}

    def _bill_the_month(self) -> None:
        late, month = LateKiosks(self._tx, self._tenant, self.month), self.month
        for child, owed in progress.counted(self._dues.of(month), say("計算しています")):
            payer = self._payers.on(child.household, month)
            if payer not in self._issued:
                self.report.to_review += [
                    Remark(child.number, child.name, r) for r in child.remarks
                ]
            if child.enrolled or payer in self._bills:
                bill = self._bills[payer].name(child)
                bill.remarks += [f"{child.name}: {remark}" for remark in child.remarks]
                bill.holds |= dict.fromkeys(late.of(child), False)
                if child.held:
                    bill.holds[f"{child.number} {child.name}: {child.held}"] = True
            if child.held or (self._issued and any(each.payer in self._issued for each in owed)):
                self._unsettled.add(child.person)
            self._add(child, month, owed)

    def marks_once_issued(self) -> Iterator[Struct]:
        """Whatever else is owed for the month is then invoiced, or waits in its own held draft."""
        over = is_over(self._tx, self._tenant, self.month)
        return self._marks[str(self.month)].narrowed(
            self.month, self._unsettled if over else {None}
        )

    def _adjust(self, month: Month, marks: Marks) -> None:
        _, waiting = self._invoices_of(month)
        unsettled = set()
        for child, owed in self._dues.of(month, marks.people):
            if not (owed or child.held):
                continue
            unsettled.add(child.person)
            payer = self._payers.on(child.household, month)
            if not waiting.keys().isdisjoint([payer, *(each.payer for each in owed)]):
                self._remark(child, f"{month} の請求が未発行です。その月の分は、そちらに載ります")
            elif child.held:
                self._remark(child, f"{month} の料金が決まらないため、未精算です（{child.held}）")
            else:
                self._add(child, month, owed)
        if is_over(self._tx, self._tenant, month):
            self._renewals += marks.narrowed(month, unsettled)

    def _remark(self, child: Priced, message: str) -> None:
        self.report.to_review.append(Remark(child.number, child.name, message))
        if bill := self._bills.get(self._payers.on(child.household, self.month)):
            bill.remarks.append(f"{child.name}: {message}")

    def _add(self, child: Priced, month: Month, owed: Iterable[Difference]) -> None:
        used, earlier = str(month), month < self.month
        for line, payer, corrects in owed:
            bill = self._bills[payer].name(child)
            at, category, item, yen, explanation, rule, days, tax_percent = line
            bill.charges.append(
                Charge(
                    *(child.person, child.name, used, at, category, item, yen, tax_percent),
                    *(corrects or earlier, explanation, rule, " ".join(map(str, days))),
                )
            )

    def _hold_doubles(self) -> None:
        """Where the ledger has already dealt with what a draft would bill or give back."""
        for payer, number, invoice_id in written_off(self._tx, self._tenant):
            if (bill := self._bills.get(payer)) and self._gives_back(bill, invoice_id):
                hold = f"請求（番号 {number}）の貸倒れを、減額の精算の前に取り消してください"
                bill.holds[hold] = False
        openings = select(*INVOICE.c["household", "since", "number"]).filter_by(
            organisation_id=self._tenant.id, month=str(self.month), kind="opening", cancelled=False
        )
        for *key, number in self._tx.connection.execute(openings.where(INVOICE.c.total_yen > 0)):
            if bill := self._bills.get(PayerKey(*key)):
                bill.holds[
                    f"この月の未収を、移行時の残高（番号 {number}）として取り込んであります"
                ] = False

    def _gives_back(self, bill: _Bill, invoice_id: int) -> bool:
        lines = select(*CHARGE.c["person", "month"])
        lines = lines.filter_by(organisation_id=self._tenant.id, invoice_id=invoice_id)
        return any(
            sum(each.yen for each in bill.charges if (each.person, each.month) == (*row,)) < 0
            for row in self._tx.connection.execute(lines).all()
        )

    def _drafts(self) -> Iterator[Draft]:
        ids, report = count(next_after(self._tx, self._tenant, "id")), self.report
        overrides, held = load_overrides(self._tx, self._tenant, self.month), defaultdict(list)
        addressees = payer_names(self._tx, self._tenant, self._bills.keys() - self._issued)
        self._hold_doubles()
        for payer in sorted(addressees):
            bill = self._bills.pop(payer)
            lifted, why = overrides.get(payer.household, ((), ""))
            bill.remarks += [
                f"保留を解除（{why}）: {hold}" for hold in bill.holds if hold in lifted
            ]
            holds = {hold: unknown for hold, unknown in bill.holds.items() if hold not in lifted}
            for hold in holds:
                held[hold].append(payer.household)
            children = sorted(bill.children.values())
            names = "、".join(child[1] for child in children)
            # A part of a family's fees would look like all of them.
            charges = [] if any(holds.values()) else sorted(bill.charges, key=attrgetter("person"))
            total = sum(charge.yen for charge in charges)
            if not holds:
                report.invoices += 1
                report.total_yen += total
                report.adjustments += sum(charge.adjusts for charge in charges)
            yield Draft(
                id=self.stored[payer][0] if payer in self.stored else next(ids),
                kind="invoice",
                month=report.month,
                household=payer.household,
                since=payer.since,
                name=addressees[payer],
                children=names,
                facility_id=children[0][2],
                total_yen=None if holds else total,
                held="\n".join(holds) or None,
                remarks="\n".join(bill.remarks),
                charges=charges,
            ).digested()
        report.held = [Hold(*each) for each in held.items()]

    def changed_since_review(self) -> list[str]:
        """The households that issuing would now treat otherwise than their stored drafts say."""
        digests = {draft.payer: draft.digest for draft in self.drafts}
        return sorted(
            payer.household
            for payer in digests.keys() | self.stored.keys()
            if not same_to_issue(digests.get(payer, ""), self.stored.get(payer, (0, ""))[1])
        )

    def steps(self) -> Iterator[Struct]:
        gone = self.stored.keys() - {draft.payer for draft in self.drafts}
        for part in chunks((self.stored[payer][0] for payer in gone), INVOICES_A_STEP):
            yield SaveDrafts([], part)
        changed = (d for d in self.drafts if self.stored.get(d.payer) != (d.id, d.digest))
        for drafts in chunks(changed, INVOICES_A_STEP):
            yield SaveDrafts(drafts, [d.id for d in drafts if d.payer in self.stored])
        yield from self._renewals
