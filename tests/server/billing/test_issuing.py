import asyncio

import pytest
from sqlalchemy.exc import DBAPIError

from server.billing import drafting, issuing
from server.bulk import service as bulk
from tests.server.billing.books import AUGUST, JULY, JUNE, Books
from tests.support.club import HANA


async def test_two_admins_issue_once_and_what_is_issued_is_frozen(office, books):
    await books.issue(expect="not_found")
    await books.issue("2026-10", expect="bad_month")
    await office.bill()
    await books.attend("0001", JUNE, "18:00")
    refused = await books.issue(expect="stale")
    assert "H1" in refused["message"] and await office.export("invoices") == []
    await books.issue(total_yen=7000, expect="stale")

    reports = await asyncio.gather(books.issue(total_yen=7400), books.issue(), books.issue())
    assert sorted(report["invoices"] for report in reports) == [0, 0, 2]
    assert await office.export("invoices", "請求番号", "世帯番号", "請求額", "支払期限") == [
        ("1", "H1", "2400", "2026-09-30"),
        ("2", "H2", "5000", "2026-09-30"),
    ]
    await books.attend("0001", JUNE, "17:00")
    assert (await office.bill())["issued_before"] == 2
    assert await books.totals(JUNE) == {"H1": 2400, "H2": 5000}
    for change in (
        *("UPDATE invoice SET total_yen = 1", "DELETE FROM charge", "UPDATE charge SET yen = 1"),
        *("UPDATE ledger_entry SET yen = yen + 1", "DELETE FROM ledger_entry"),
    ):
        with pytest.raises(DBAPIError, match="never changes"):
            await office.sql(change)
    assert len(await office.log(action="invoice.issued")) == 2


async def test_late_facts_become_adjustments_exactly_once(office):
    kiosk = await office.kiosk()
    for clock in ("15:00", "18:00"):
        office.tap(kiosk, HANA, clock, 2)
    books = Books(office)
    await office.bill()
    await books.post("billing/overrides", month=JUNE, reason="端末の故障")
    await books.issue()
    await office.bill(JULY)  # which finds June settled, and forgets it
    await kiosk.sync()
    await office.call("DELETE", "/v1/kiosks/1")
    await office.change("0003", plan="ゆうやけ", from_="2026-06-01")

    await office.bill(JULY), await office.bill(AUGUST)
    june = await office.export("charges", "児童番号", "金額", "精算", month=JUNE)
    assert [(n, int(yen), bool(a)) for n, yen, a in june] == [
        *(("0001", 2000, False), ("0001", 400, True)),
        *(("0003", 5000, False), ("0003", -3000, True)),
    ]
    await books.issue(JULY)
    assert await books.totals(JULY) == {"H1": 2900, "H2": -500}
    (adjusted,) = (e for e in (await books.detail("H2", JULY))["lines"] if e["adjusts"])
    assert "正しくは 2,000円、請求済みは 5,000円（請求番号 2）" in adjusted["explanation"]
    await books.issue(AUGUST, expect="stale")
    await books.issue(AUGUST)
    assert await books.totals(AUGUST) == {"H1": 2500, "H2": 2500}

    await office.bill("2026-09")
    assert await office.sql("SELECT * FROM recheck") == []
    await books.attend("0001", JUNE, "17:00", "17:00", "17:00")
    await office.change("0003", ends="2026-07-31")
    assert await books.close("2026-09") == {"H1": 1600, "H2": -2500}
    assert await books.unpaid() == [2000, 2000, 2900, 0, 2500, 2500, 1600, 0]


async def test_cancelling_is_a_second_document_and_the_month_is_billed_afresh(office, books):
    await books.close()
    await books.pay(2000, invoice=1)
    second = await books.post("billing/cancellations", invoice=1, reason="宛名の誤り")
    assert (second["invoice"]["number"], second["invoice"]["total_yen"]) == (3, -2000)
    assert second["counterpart"][1] == 1 and second["lines"][0]["yen"] == -2000
    for number in (1, 3):
        await books.post("billing/cancellations", "stale", invoice=number, reason="再")
    await books.pay(1, invoice=1, expect="stale")

    assert await books.close(JULY) == {"H1": 2500, "H2": 5500}
    await office.change("0001", guardian="髙木 誠")
    assert await books.close() == {"H1": 2000, "H2": 5000}
    assert (await books.detail("H1", JUNE))["invoice"]["name"] == "髙木 誠"
    assert await books.close(AUGUST) == {"H1": 2500, "H2": 5500}
    assert (await books.unpaid())[:6] == [0, 5000, 0, 500, 5500, 2000]
    assert await office.export("charges", "金額", month=JUNE) == [("2000",), ("5000",)]


async def test_a_crash_while_issuing_leaves_whole_invoices_and_is_finished_later(
    office, books, monkeypatch
):
    monkeypatch.setattr(issuing, "INVOICES_A_STEP", 1)
    monkeypatch.setattr(drafting, "INVOICES_A_STEP", 1)
    await office.bill()
    add = issuing._add_to_month

    def fail_the_second(tx, tenant, month, yen):
        add(tx, tenant, month, yen)
        assert yen != 5000

    with monkeypatch.context() as patch:
        patch.setattr(issuing, "_add_to_month", fail_the_second)
        await books.issue(expect="internal")
    booked = "SELECT number, (SELECT count(*) FROM ledger_entry WHERE invoice_id = invoice.id) "
    assert await office.sql(booked + "FROM invoice ORDER BY id") == [(1, 1), (None, 0)]
    await books.pay(1, invoice=1, expect="busy")
    await bulk.finish(office.database, office.tenant)
    assert await books.unpaid() == [2000, 5000]
