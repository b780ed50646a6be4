"""Making a request from the invoices that are issued, unpaid and in no open request."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from datetime import date, timedelta
from typing import NamedTuple

from msgspec import Struct, field
from sqlalchemy import func, select

from common.calendar import Month
from common.errors import Fault, Refusal
from common.words import say, word
from schema.bulk import InsertMany
from schema.server.billing import LEDGER_ENTRY
from schema.server.debits import AWAITED, DEBIT_ITEM, DEBIT_REQUEST, DEBIT_ROW
from server.billing.ledger import unpaid_invoices
from server.billing.payers import PayerKey, Payers, payer_names
from server.bulk.service import Plan, carry_out, chunks
from server.core import progress
from server.core.checks import Name
from server.core.database import Database, streamed
from server.core.tenant import Tenant
from server.core.transaction import Transaction
from server.debits import banks, zengin
from server.debits.collectors import Collector, choose_collector, collectors
from server.debits.concerns import ITEM_BOOKED
from server.debits.requests import DebitRequest, State, owner, standing_on
from server.debits.rules import MANDATES, NOT_IN_FORCE, VOUCHING, Debtor, Share, less_surplus
from server.debits.store import debtors_of
from server.files.reader import MAX_FAULTS

_ROWS_A_STEP = 400
_INSERT_ROWS, _INSERT_ITEMS = InsertMany(DEBIT_ROW), InsertMany(DEBIT_ITEM)


class NewDebitRequest(Struct, forbid_unknown_fields=True):
    month: Name  # arrears from earlier months are included
    day: date
    bank: Name | None = None  # needed if several collect
    dry_run: bool = False


class LeftOut(Struct):
    household: str
    name: str
    yen: int
    reason: str

    def __str__(self) -> str:
        return say(
            "{household} {name} {yen:,}円: {reason}",
            household=self.household,
            name=self.name,
            yen=self.yen,
            reason=self.reason,
        )


class DebitRun(Struct):
    request: DebitRequest
    repeated: bool = False  # it had been made before, and nothing was changed
    left_out: list[LeftOut] = field(default_factory=list)
    notices: list[str] = field(default_factory=list)


class _Row(Struct, array_like=True):
    position: int
    payer: PayerKey
    name: str
    account: str
    stamp: str
    sealed: bytes
    shares: list[Share]


class OpenRequest(Struct):
    request: DebitRequest
    code: str
    crlf: bool
    sealed: bytes


class AddDebits(Struct):
    request_id: int
    rows: list[_Row]


class _Owing(NamedTuple):
    payer: PayerKey
    name: str
    shares: list[Share]

    @property
    def yen(self) -> int:
        return sum(share.yen for share in self.shares)


async def make_request(database: Database, tenant: Tenant, new: NewDebitRequest) -> DebitRun:
    """Asked again for the same bank, month and day, it gives the request that it made."""
    return await carry_out(database, tenant, lambda tx, t: _plan(tx, t, new), dry_run=new.dry_run)


def _plan(tx: Transaction, tenant: Tenant, new: NewDebitRequest) -> Plan[DebitRun]:
    month, known = Month.parse(new.month), collectors(tx, tenant)
    banks.refuse_closed(new.day)
    if new.day < month.shifted(-3).first:  # the file has no year, so the bank would not notice
        message = say(
            "引落日 {day} は {month} よりずっと前です。年を確かめてください",
            day=new.day,
            month=month,
        )
        raise Refusal("bad_date", message)
    collector = choose_collector(known, new.bank)
    bank = collector.account.bank
    made = _made_before(tx, tenant, bank, month, new.day)
    last = select(func.max(DEBIT_REQUEST.c.id)).filter_by(organisation_id=tenant.id)
    number = (tx.connection.scalar(last) or 0) + 1
    request = DebitRequest(number, bank, banks.name_of(bank), str(month), new.day, State.OPEN, 0, 0)
    run = DebitRun(made or request, repeated=made is not None)
    chosen = list(_choose(tx, tenant, run, list(known)))
    if made:
        late = say("この依頼を作ったあとの分です。別の引落日にするか、取り下げて作り直してください")
        run.left_out += [LeftOut(o.payer.household, o.name, o.yen, late) for o, _ in chosen]
        return Plan(run)
    request.debits, request.yen = len(chosen), sum(owing.yen for owing, _ in chosen)
    if not chosen and not new.dry_run:
        message = say("{month} までの発行済みの請求に、引き落とせるものがありません", month=month)
        causes = [*run.notices, *map(str, run.left_out[:MAX_FAULTS])]
        raise Refusal("nothing_to_debit", message, [Fault(cause) for cause in causes])
    zengin.TRAILER.write(zengin.Trailer(request.debits, request.yen))  # refuses what is too large
    return Plan(run, () if new.dry_run else _steps(tx, tenant, request, collector, chosen))


def _made_before(
    tx: Transaction, tenant: Tenant, bank: str, month: Month, day: date
) -> DebitRequest | None:
    made = standing_on(tx, tenant, bank, day)
    if made and made.state is State.ANSWERED:
        message = word("{request}は、結果まで済んでいます。次の振替は、別の引落日にしてください")
    elif made and made.month != str(month):
        message = word(
            "{request}が {month} の分で作ってあります。別の引落日にするか、取り下げてください"
        )
    else:
        return made
    raise Refusal("already_exists", say(message, request=made, month=made.month))


def _choose(
    tx: Transaction, tenant: Tenant, run: DebitRun, collecting: list[str]
) -> Iterator[tuple[_Owing, Debtor]]:
    """Those for this request. The run is told of everyone else who owes something."""
    request, payers, elsewhere = run.request, Payers(tx, tenant), Counter[str]()
    debts = _debts(tx, tenant, run)
    debtors = debtors_of(tx, tenant, {owing.payer.household for owing in debts})
    latest = max(request.month, str(Month.of(request.day)))
    renamed = [o.payer for o in debts if o.payer in debtors and not debtors[o.payer].is_of(o.name)]
    names, results = payer_names(tx, tenant, renamed), _last_results(tx, tenant, request.day)
    for owing in debts:
        debtor = debtors.get(owing.payer)
        if payers.on(owing.payer.household, latest) != owing.payer:
            reason = say("支払者が変わったため、前の支払者の口座からは引き落としません")
        elif debtor is None:
            reason = say("振替口座の登録がありません")
        elif owing.payer in names and not debtor.is_of(names[owing.payer]):
            reason = say(
                "口座は {old} さんのときに登録したものです。払う人が変わったなら支払者を変え、"
                "同じ口座でよければ、世帯の口座の画面で保存し直してください",
                old=debtor.addressee,
            )
        elif debtor.mandate in NOT_IN_FORCE:
            reason = say("振替の状態が「{state}」です", state=say(MANDATES[debtor.mandate]))
        elif (bank := debtor.collected_by(collecting)) is None:
            reason = say("この口座を扱う収納銀行の登録がありません")
        else:
            if bank == request.bank:
                if (code := results.get(debtor.stamp, VOUCHING[0])) not in VOUCHING:
                    again = word("{who}: 前回は「{reason}」でした。同じ口座で、もう一度依頼します")
                    who = f"{owing.payer.household} {owing.name}"
                    run.notices.append(say(again, who=who, reason=zengin.reason_for(code)))
                yield owing, debtor
            else:
                elsewhere[bank] += 1
            continue
        run.left_out.append(LeftOut(owing.payer.household, owing.name, owing.yen, reason))
    other = word("{bank}（{code}）で引き落とす {count:,}件は、別のファイルにしてください")
    for bank, count in elsewhere.items():
        run.notices.append(say(other, bank=banks.name_of(bank), code=bank, count=count))


def _last_results(tx: Transaction, tenant: Tenant, day: date) -> dict[str, str]:
    """The latest result of each account in the last two months or so, by its stamp."""
    query = select(*DEBIT_ROW.c["stamp", "result"]).join_from(DEBIT_REQUEST, DEBIT_ROW)
    query = query.where(
        DEBIT_REQUEST.c.organisation_id == tenant.id, DEBIT_ROW.c.result.is_not(None)
    )
    query = query.where(DEBIT_REQUEST.c.day > day - timedelta(days=70)).order_by(
        DEBIT_REQUEST.c.day
    )
    return {row[0]: row[1] for row in streamed(tx, query)}


def _debts(tx: Transaction, tenant: Tenant, run: DebitRun) -> list[_Owing]:
    """By household, each with its oldest invoice first."""
    query = (
        select(*DEBIT_ITEM.c["request_id", "invoice_id", "yen"])
        .add_columns(*LEDGER_ENTRY.c["household", "since", "open_yen"])
        .join_from(DEBIT_ITEM, LEDGER_ENTRY, ITEM_BOOKED)
        .where(DEBIT_ITEM.c.organisation_id == tenant.id, AWAITED)
    )
    awaited, surplus = dict[int, int](), Counter[PayerKey]()
    for request_id, invoice_id, yen, household, since, open_yen in streamed(tx, query):
        awaited[invoice_id] = request_id
        surplus[PayerKey(household, since)] += yen - open_yen
    shares, names, waiting = defaultdict[PayerKey, list[Share]](list), {}, Counter[int]()
    for unpaid in unpaid_invoices(tx, tenant, Month.parse(run.request.month)):
        if unpaid.invoice_id in awaited:
            waiting[awaited[unpaid.invoice_id]] += 1
        else:
            shares[unpaid.payer].append(Share(unpaid.invoice_id, unpaid.unpaid_yen))
            names[unpaid.payer] = unpaid.name
    held = word("請求 {count:,}件は、依頼 {id} の結果を待っているため、入れていません")
    run.notices += [say(held, count=n, id=at) for at, n in waiting.items() if at != run.request.id]
    debts = []
    for payer in sorted(shares):
        debts.append(
            owing := _Owing(payer, names[payer], less_surplus(shares[payer], surplus[payer]))
        )
        if covered := sum(share.yen for share in shares[payer]) - owing.yen:
            reason = say("結果待ちの依頼で多く引き落とす分を、これに充てます")
            run.left_out.append(LeftOut(payer.household, owing.name, covered, reason))
    return [owing for owing in debts if owing.shares]


def _steps(
    tx: Transaction,
    tenant: Tenant,
    request: DebitRequest,
    collector: Collector,
    chosen: list[tuple[_Owing, Debtor]],
) -> Iterator[Struct]:
    def row(position: int, owing: _Owing, debtor: Debtor) -> _Row:
        what = (debtor.holder, owing.yen, debtor.novelty(request.bank), debtor.customer)
        record = zengin.DEBIT.write(zengin.Debit(*debtor.account.fields, *what))
        sealed = tx.vault.encrypt(record, owner(tenant, request.id, position))
        shown = (owing.payer, owing.name, debtor.account.masked)
        return _Row(position, *shown, debtor.stamp, sealed, owing.shares)

    header = zengin.Header(
        "0", collector.code, collector.name, f"{request.day:%m%d}", *collector.account.fields
    )
    sealed = tx.vault.encrypt(zengin.HEADER.write(header), owner(tenant, request.id))
    yield OpenRequest(request, collector.code, collector.crlf, sealed)
    numbered = enumerate(progress.counted(chosen, word("計算しています"), len(chosen)), 1)
    for some in chunks(numbered, _ROWS_A_STEP):
        yield AddDebits(request.id, [row(position, *each) for position, each in some])


def open_request(tx: Transaction, tenant: Tenant, step: OpenRequest) -> None:
    request = step.request
    shown = {
        name: getattr(request, name) for name in ("id", "bank", "month", "day", "debits", "yen")
    }
    kept = {"code": step.code, "crlf": step.crlf, "sealed": step.sealed, "state": State.OPEN.value}
    tx.connection.execute(DEBIT_REQUEST.insert().values(organisation_id=tenant.id, **shown, **kept))
    figures = {"period": request.month, "debits": request.debits, "total_yen": request.yen}
    request.note(tx, tenant, "debit.requested", "", **figures)


def add_debits(tx: Transaction, tenant: Tenant, step: AddDebits) -> None:
    rows, items = [], []
    for row in step.rows:
        key, yen = (tenant.id, step.request_id, row.position), sum(s.yen for s in row.shares)
        rows.append((*key, *row.payer, row.name, yen, row.account, row.stamp, row.sealed, None))
        items += [(*key, *share, True) for share in row.shares]
    _INSERT_ROWS(tx.connection, rows)
    _INSERT_ITEMS(tx.connection, items)
