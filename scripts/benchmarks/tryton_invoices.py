"""Run by Tryton's own Python: prints the invoices created and posted a second, by batch size."""

import json
import sys
import time
from collections.abc import Callable
from decimal import Decimal
from typing import TypeVar

from trytond.pool import Pool
from trytond.transaction import Transaction, TransactionError

T = TypeVar("T")

database, count, *batches = sys.argv[1], *map(int, sys.argv[2:])
Pool.start()
(pool := Pool(database)).init()
with Transaction().start(database, 0):
    admin = pool.get("res.user").search([("login", "=", "admin")])[0].id


def committed(work: Callable[[], T], context: dict[str, object]) -> T:
    """Tryton asks for a transaction to be begun again with the locks that it needs."""
    locks = {}
    while True:
        try:
            with Transaction().start(database, admin, context=context, **locks):
                return work()
        except TransactionError as error:
            error.fix(locks)


def open_books() -> list[dict[str, object]]:
    from trytond.modules.account.tests import create_chart, get_fiscalyear
    from trytond.modules.account_invoice.tests import set_invoice_sequences
    from trytond.modules.company.tests import create_company, set_company

    def first(model: str, *condition: str) -> int:
        return pool.get(model).search([condition], limit=1)[0].id

    with set_company(company := create_company()):
        create_chart(company)
        (year := set_invoice_sequences(get_fiscalyear(company))).save()
        year.create_period([year])
        payers = [{"name": f"H{n}", "addresses": [("create", [{}])]} for n in range(count)]
        shared = {"company": company.id, "currency": company.currency.id}
        revenue = pool.get("account.account").search(
            [("type.revenue", "=", True), ("closed", "=", False)], limit=1
        )[0]
        line = shared | {"account": revenue.id, "quantity": 1, "description": "fee"}
        lines = [line | {"unit_price": Decimal(yen)} for yen in (5000, 2000, 400)]
        shared |= {
            "type": "out",
            "invoice_date": pool.get("ir.date").today(),
            "lines": [("create", lines)],
        }
        shared["journal"] = first("account.journal", "type", "=", "revenue")
        return [
            shared
            | {"party": payer.id, "invoice_address": payer.addresses[0].id}
            | {"account": payer.account_receivable_used.id}
            for payer in pool.get("party.party").create(payers)
        ]


invoices, rates = committed(open_books, {}), {}
Invoice, context = pool.get("account.invoice"), {"company": invoices[0]["company"]}
context["_skip_warnings"] = True  # that a payer has a similar invoice from the batch size before
for batch in batches:
    start = time.perf_counter()
    for at in range(0, count, batch):
        committed(
            lambda some=invoices[at : at + batch]: Invoice.post(Invoice.create(some)), context
        )
    rates[batch] = count / (time.perf_counter() - start)
posted = committed(lambda: Invoice.search_count([("state", "=", "posted")]), context)
assert posted == count * len(batches)
print(json.dumps(rates))
