"""Money that an admin records: paid, handed back, given up, or entered by mistake."""

from datetime import date, timedelta
from typing import Annotated

from msgspec import Meta, Struct
from sqlalchemy import select

from common.errors import Refusal
from common.japanese import tidy
from common.words import say, word
from schema.server.billing import LEDGER_ENTRY, OPEN
from server.audit.chain import note
from server.billing.issuing import find_invoice, refuse_cancelled, reverse_first
from server.billing.ledger import Kind, Ledgers, Method, Posting, is_reversed, written_off
from server.billing.payers import PayerKey, Payers, household_named, payer_name, payer_names
from server.billing.settings import Words
from server.billing.statements import ledger_version
from server.bulk.service import begin_edit
from server.core.checks import Name, Why, could_be_id, filled, not_found, plausible, refuse_stale
from server.core.tenant import Tenant
from server.core.transaction import Transaction
from server.files import values

MOST_YEN = 10_000_000
YEN = values.yen(1, MOST_YEN)
_LONGEST_AGO = timedelta(days=2 * 365)


class NewPayment(Struct, forbid_unknown_fields=True):
    """A payment or a refund. The invoice's number says whose it is, or else the household."""

    yen: Annotated[int, Meta(ge=1, le=MOST_YEN)]
    method: Method
    household: Name | None = None
    invoice: int | None = None
    payer: Annotated[Name, Meta(description='Their first month, or "first"')] | None = None
    day: date | None = None
    memo: Words = ""
    version: Annotated[Name, Meta(description="The ledger's; 409 if it has moved on")] | None = None


class AboutEntry(Why):
    entry: int


class NewTransfer(Why):
    """Of a credit, to the latest payer of a household."""

    household: Name
    to: Name
    yen: Annotated[int, Meta(ge=1, le=MOST_YEN)]
    payer: Name | None = None
    version: Name | None = None


class Posted(Struct):
    entry: int
    household: str
    name: str
    balance_yen: int  # the payer's; a credit is negative


def record_payment(tx: Transaction, tenant: Tenant, new: NewPayment) -> Posted:
    """What is more than the debt stays as a credit, and pays the next invoice."""
    payer, invoice_id = _whose(tx, tenant, new)
    if invoice_id is None:  # so that the receipt can say what it was for
        debts = select(*LEDGER_ENTRY.c["invoice_id", "open_yen"]).where(OPEN)
        debts = debts.filter_by(organisation_id=tenant.id, **payer._asdict())
        oldest = tx.connection.execute(debts.order_by(LEDGER_ENTRY.c.id).limit(1)).first()
        invoice_id = oldest.invoice_id if oldest and oldest.open_yen >= new.yen else None
    return _post(tx, tenant, _posting(tx, tenant, payer, Kind.PAYMENT, new, invoice_id))


def record_refund(tx: Transaction, tenant: Tenant, new: NewPayment) -> Posted:
    payer, _ = _whose(tx, tenant, new)
    _refuse_beyond_credit(tx, tenant, payer, new.yen)
    return _post(tx, tenant, _posting(tx, tenant, payer, Kind.REFUND, new, None))


def _refuse_beyond_credit(tx: Transaction, tenant: Tenant, payer: PayerKey, yen: int) -> None:
    if yen > (credit := max(0, -Ledgers(tx, tenant, [payer]).balance(payer))):
        message = say("前受額は {credit:,}円です。それより多くは動かせません", credit=credit)
        raise Refusal("bad_request", message)
    _refuse_written_off(tx, tenant, payer)


def _refuse_written_off(tx: Transaction, tenant: Tenant, payer: PayerKey) -> None:
    for whose, number, _ in written_off(tx, tenant):
        if whose == payer:
            raise reverse_first(number)


def transfer_credit(tx: Transaction, tenant: Tenant, new: NewTransfer) -> Posted:
    begin_edit(tx, tenant)
    source = _payer(tx, tenant, household_named(tx, tenant, new.household), new.payer)
    target = Payers(tx, tenant).of(household_named(tx, tenant, new.to))[-1]
    if source == target:
        raise Refusal("bad_request", say("振り替える先は、別の世帯か支払者にしてください"))
    if new.version:
        refuse_stale(new.version, ledger_version(tx, tenant, source.household))
    _refuse_beyond_credit(tx, tenant, source, new.yen)
    memo = f"{source.household} → {target.household} {filled(new.reason, word('理由'))}"
    today, names = tenant.zone.day(tx.now_ms), payer_names(tx, tenant, [source, target])
    _post(tx, tenant, Posting(target, names[target], today, Kind.TRANSFER, -new.yen, memo=memo))
    return _post(
        tx, tenant, Posting(source, names[source], today, Kind.TRANSFER, new.yen, memo=memo)
    )


def _posting(
    tx: Transaction,
    tenant: Tenant,
    payer: PayerKey,
    kind: Kind,
    new: NewPayment,
    invoice_id: int | None,
) -> Posting:
    today = tenant.zone.day(tx.now_ms)
    if (day := plausible(new.day or today)) > today:
        raise Refusal("bad_date", say("{day} は、まだ先の日付です", day=day))
    if day < today - _LONGEST_AGO:
        raise Refusal("bad_date", say("{day} は2年より前です。年を確かめてください", day=day))
    yen = -new.yen if kind is Kind.PAYMENT else new.yen
    name = payer_name(tx, tenant, payer)
    return Posting(payer, name, day, kind, yen, invoice_id, new.method, tidy(new.memo))


def _whose(tx: Transaction, tenant: Tenant, new: NewPayment) -> tuple[PayerKey, int | None]:
    begin_edit(tx, tenant)
    if new.invoice is not None:
        invoice = find_invoice(tx, tenant, new.invoice)
        payer, invoice_id = PayerKey(invoice.household, invoice.since), invoice.id
        refuse_cancelled(invoice)
        if new.household and household_named(tx, tenant, new.household) != payer.household:
            message = say(
                "請求（番号 {number}）は、世帯 {household} のものです", **invoice._asdict()
            )
            raise Refusal("bad_request", message)
    elif new.household:
        payer, invoice_id = (
            _payer(tx, tenant, household_named(tx, tenant, new.household), new.payer),
            None,
        )
    else:
        raise Refusal("bad_request", say("世帯番号か請求番号を指定してください"))
    if new.version:
        refuse_stale(new.version, ledger_version(tx, tenant, payer.household))
    return payer, invoice_id


def _payer(tx: Transaction, tenant: Tenant, household: str, since: str | None) -> PayerKey:
    payers = {payer.label: payer for payer in Payers(tx, tenant).of(household)}
    if (chosen := since or (len(payers) == 1 and "first")) not in payers:
        message = say(
            "世帯 {household} の支払者（{payers}）か、請求番号を指定してください",
            household=household,
            payers="、".join(payers),
        )
        raise Refusal("bad_request", message)
    return payers[str(chosen)]


def write_off(tx: Transaction, tenant: Tenant, number: int, reason: str) -> Posted:
    """Gives up what is unpaid of an invoice."""
    begin_edit(tx, tenant)
    invoice = find_invoice(tx, tenant, number)
    if (invoice.open_yen or 0) <= 0:
        raise Refusal("stale", say("請求（番号 {number}）に、未収はありません", number=number))
    payer, today = PayerKey(invoice.household, invoice.since), tenant.zone.day(tx.now_ms)
    given_up = (Kind.WRITE_OFF, -invoice.open_yen, invoice.id, None, filled(reason, word("理由")))
    return _post(tx, tenant, Posting(payer, invoice.name, today, *given_up))


def reverse_entry(tx: Transaction, tenant: Tenant, entry_id: int, reason: str) -> Posted:
    """The mistaken entry stays, and a second one undoes it."""
    begin_edit(tx, tenant)
    query = select(LEDGER_ENTRY, is_reversed(LEDGER_ENTRY).label("undone"))
    query = query.where(LEDGER_ENTRY.c.organisation_id == tenant.id, LEDGER_ENTRY.c.id == entry_id)
    if not could_be_id(entry_id) or (old := tx.connection.execute(query).first()) is None:
        raise not_found(word("入出金の記録"), entry_id)
    if old.undone or old.kind not in (Kind.PAYMENT, Kind.REFUND, Kind.WRITE_OFF):
        raise Refusal("stale", say("取り消せるのは、まだ取り消していない入金・返金・貸倒れです"))
    payer, today = PayerKey(old.household, old.since), tenant.zone.day(tx.now_ms)
    undoing = (Kind.REVERSAL, -old.yen, old.invoice_id, old.method, filled(reason, word("理由")))
    return _post(tx, tenant, Posting(payer, old.name, today, *undoing, entry_id))


def _post(tx: Transaction, tenant: Tenant, posting: Posting) -> Posted:
    ledgers, household = Ledgers(tx, tenant, [posting.payer]), posting.payer.household
    *_, entry_id = ledgers.post([posting])
    if posting.yen < 0 and ledgers.balance(posting.payer) < 0 and posting.kind is not Kind.REVERSAL:
        _refuse_written_off(tx, tenant, posting.payer)  # a debt that is recovered is no credit
    after = {name: getattr(posting, name) for name in ("kind", "yen", "method", "day")}
    note(
        tx, tenant, "ledger.posted", household, about=posting.name, reason=posting.memo, after=after
    )
    return Posted(entry_id, household, posting.name, ledgers.balance(posting.payer))
