from collections import Counter
from datetime import date

import pytest
from hypothesis import given
from hypothesis import strategies as st

from server.billing.settings import Settings
from server.billing.settlement import Entry, settle
from tests.server.billing.books import AUGUST, JULY, JUNE


async def statuses(books, **params):
    return [each["status"] for each in await books.invoices(**params)]


async def test_payments_credit_refunds_and_arrears_always_balance(office, books):
    await books.close()
    version = (await office.get("/v1/ledger", household="H1"))["version"]
    assert (await books.pay(500, household="H1", version=version))["balance_yen"] == 1500
    await books.pay(500, household="H1", version=version, expect="stale")
    await books.pay(1, household="H2", invoice=1, expect="bad_request")
    await books.pay(1, household="H1", day="2026-12-01", expect="bad_date")
    await books.pay(1, "refunds", household="H1", expect="bad_request")
    await books.pay(12_000, household="H2", method="transfer")
    await books.pay(1000, "refunds", household="H2")
    assert await statuses(books) == ["invoiced", "paid"]

    office.move_to("13:00", 130)
    assert await books.close(JULY) == {"H1": 2500, "H2": 5500}
    assert (await books.detail("H1", JULY))["carried_yen"] == 1500
    assert await books.unpaid() == [1500, 0, 2500, 0]
    assert await statuses(books, household="H1") == ["overdue", "invoiced"]
    ageing = await office.export("ageing", "世帯番号", "期限内", "1〜30日", "前受額", "残高")
    assert ageing == [("H1", "2500", "1500", "0", "4000"), ("H2", "0", "0", "500", "-500")]

    mistake = await books.pay(2500, invoice=3)
    assert await books.unpaid() == [1500, 0, 0, 0]
    await books.post("ledger/reversals", entry=mistake["entry"], reason="別の世帯")
    await books.post("ledger/reversals", "stale", entry=mistake["entry"], reason="再")
    await books.post("ledger/write-offs", invoice=1, reason="転居先不明")
    await books.post("billing/cancellations", "in_use", invoice=1, reason="誤り")
    assert await statuses(books, household="H1") == ["written_off", "invoiced"]
    (payer,) = (await office.get("/v1/ledger", household="H1"))["payers"]
    assert [line["balance_yen"] for line in payer["lines"]] == [2000, 1500, 4000, 1500, 4000, 2500]
    chart = (await office.get("/v1/billing/collections", month=JULY))[-2:]
    assert [tuple(each.values())[1:] for each in chart] == [
        (7000, 5500, 0, 1500),
        (8000, 5500, 2500, 0),
    ]

    accounts = Counter()
    for debit, credit, yen in await office.export(
        "bookkeeping", "借方勘定科目", "貸方勘定科目", "金額"
    ):
        accounts.update({debit: int(yen), credit: -int(yen)})
    assert accounts == {
        "売掛金": 2000,
        "売上高": -15_000,
        "現金": -500,
        "普通預金": 12_000,
        "貸倒損失": 1500,
    }


async def test_when_a_family_splits_old_invoices_stay_with_their_payer(office, books):
    await office.change("0001", guardian="髙木 誠")
    await books.close()
    await books.post("ledger/payers", "in_use", household="H1", month=JUNE, name="森 香")
    await books.post("ledger/payers", household="H1", month=JULY, name="森 香")
    await office.change("0001", guardian="森 香")
    await office.change("0002", household="H3", from_="2026-07-01")
    await books.attend("0002", JUNE, "18:00")
    await books.attend("0002", JULY, "18:00", "18:00")
    assert await books.close(JULY) == {"H1": 800, "H12026-07": 2500, "H2": 5500, "H3": 1600}
    await books.pay(100, household="H1", expect="bad_request")
    await books.pay(3000, household="H1", payer=JULY)
    payers = (await office.get("/v1/ledger", household="H1"))["payers"]
    assert [(p["name"], p["balance_yen"]) for p in payers] == [("髙木 誠", 2800), ("森 香", -500)]
    await office.call("DELETE", "/v1/ledger/payers", household="H1", month=JULY, expect="in_use")


async def test_children_who_go_to_another_parent_leave_the_debts_behind(office, books):
    for child, guardian in (("0001", "母"), ("0002", "母"), ("0003", "父")):
        await office.change(child, guardian=guardian)
    await books.close()
    for child, household in (("0001", "H8"), ("0003", "H9")):
        await office.change(child, household=household, guardian="別の親", from_="2026-07-01")
    await books.attend("0001", JUNE, "18:00")
    await office.change("0003", plan="ゆうやけ", from_="2026-06-01")
    await books.close(JULY)
    names = {"H1": "母", "H2": "父", "H8": "別の親", "H9": "別の親"}
    assert dict(await office.export("invoices", "世帯番号", "支払者", month=JULY)) == names
    assert dict(await office.export("ageing", "世帯番号", "支払者")) == names
    june, july = (await office.get("/v1/billing/collections", month=JULY))[-2:]
    assert (june["collected_yen"], june["waived_yen"], july["collected_yen"]) == (0, 3000, 0)

    assert (await books.pay(4000, household="h2"))["name"] == "父"
    move = {"household": "H2", "to": "H9", "reason": "引き継ぎ"}
    await books.post("ledger/transfers", "bad_request", **move, yen=2001)
    assert (await books.post("ledger/transfers", **move, yen=2000))["balance_yen"] == 0
    assert (await books.unpaid())[-1] == 500


async def test_an_invoice_goes_to_the_guardian_of_those_who_are_there(office, books):
    async def names(month):
        await books.close(month)
        return dict(await office.export("invoices", "世帯番号", "支払者", month=month))

    for child, guardian in (("0001", "母"), ("0002", "父"), ("0003", "祖母")):
        await office.change(child, guardian=guardian)
    await office.change("0001", ends="2026-05-31")
    assert await names(JUNE) == {"H1": "父", "H2": "祖母"}
    await office.change("0002", household="H2", from_="2026-12-01")
    assert await names(JULY) == {"H1": "父", "H2": "祖母"}
    await office.change("0002", household="H2", from_="2026-08-01")
    assert await names(AUGUST) == {"H2": "祖母"}
    await office.change("0003", guardian="叔母")
    ledger = await books.post("ledger/payers", household="H2", month="2026-09", name="叔母")
    assert [payer["name"] for payer in ledger["payers"]] == ["祖母", "叔母"]


async def test_what_was_written_off_never_turns_into_a_credit(office, books):
    await books.close()
    for number in (1, 2):
        await books.post("ledger/write-offs", invoice=number, reason="不明")
    await books.pay(500, household="H1", expect="in_use")
    assert (await books.pay(500, invoice=1))["balance_yen"] == 1500
    await books.post("ledger/write-offs", invoice=1, reason="残り")
    await office.change("0003", plan="わくわく", from_="2026-06-01")
    assert await books.close(JULY) == {"H1": 2500, "H2": None}
    await books.post("billing/overrides", month=JULY, reason="確認", households=["H2"])
    await books.issue(JULY)
    await books.pay(2501, household="H1", expect="in_use")
    await books.pay(5000, "refunds", household="H2", expect="in_use")


async def test_moving_in(office, books):
    async def start(month, expect=None):
        settings = await office.get("/v1/billing/settings") | {"first_month": month}
        await office.call("PUT", "/v1/billing/settings", settings, expect=expect)

    await office.bill()
    assert len(await office.faults("balances", "世帯番号,未収額\nH1,1")) == 1
    await office.load("balances", "世帯番号,未収額,利用月\nH1,2000,2026-06")
    assert "移行時の残高" in (await office.bill())["held"][0]["message"]
    await office.load("balances", "世帯番号,未収額,利用月\nH1,0,2026-06")
    assert await office.call("DELETE", "/v1/billing/drafts", month=JUNE) == {"drafts": 2}

    await start(JULY)
    await books.post("billing/runs", "bad_month", month=JUNE)
    file = "世帯番号,児童番号,未収額,前受額,利用月\nH1,,3000,,2026年4月\nH1,,1000,,\n,3,,6000,\n"
    assert [(await office.load("balances", file))["added"] for _ in range(2)] == [2, 0]
    faults = await office.faults(
        "balances", file + "H9,,1,,\nH2,0001,1,,\nH1,,5,,\n,,1,,\nH2,,1,,2026-07"
    )
    assert [line for line, *_ in faults] == [5, 6, 7, 8, 9]
    await books.attend("0001", JUNE, "18:00")
    assert await books.close(JULY) == {"H1": 2500, "H2": 5500}
    assert await books.unpaid() == [0, 0, 3000, 1000, 0, 2500, 0]
    await office.call("DELETE", "/v1/billing/drafts", month=JULY, expect="in_use")
    await office.load("balances", "児童番号,未収額,支払済みの年額料金\n0001,,なし")
    await start(AUGUST, "in_use")

    assert (await office.load("balances", file.replace("3000", "2000")))["changed"] == 1
    assert await books.unpaid() == [0, 0, 0, 1000, 0, 2500, 0, 0, 2000]
    assert {row[0] for row in await office.export("bookkeeping", "請求番号")} == {"6", "7"}


@given(st.lists(st.tuples(st.integers(-9, 9), st.sampled_from([None, 1, 2]), st.booleans())))
def test_what_is_open_sums_to_the_balance_and_never_both_ways(rows):
    entries = []
    for yen, invoice, undone in rows:
        entries.append(Entry(len(entries) + 1, yen, invoice, None, yen % 2 == 0))
        if undone:
            entries.append(Entry(len(entries) + 1, -yen, invoice, len(entries), False))
    settled, balance = settle(entries), sum(entry.yen for entry in entries)
    left = {at: each.open_yen for at, each in settled.items()}
    assert all(0 <= settled[e.id].waived_yen <= max(0, e.yen - left[e.id]) for e in entries)
    assert sum(left.values()) == balance
    assert sum(map(abs, left.values())) == abs(balance)
    assert all(min(0, e.yen) <= left[e.id] <= max(0, e.yen) for e in entries)


@pytest.mark.parametrize(
    ("due_day", "issued", "due"),
    [
        (31, "02-01", "02-28"),
        (31, "01-25", "02-28"),
        (27, "07-20", "07-27"),
        (10, "07-04", "08-10"),
    ],
)
def test_an_invoice_leaves_a_week_to_pay(due_day, issued, due):
    assert str(Settings(due_day=due_day).due_after(date.fromisoformat(f"2026-{issued}")))[5:] == due
