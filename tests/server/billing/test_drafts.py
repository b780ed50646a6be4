from tests.server.billing.books import AUGUST, JULY, JUNE
from tests.support.club import HANA


async def test_a_draft_explains_itself_and_a_rerun_keeps_what_was_entered(office, books):
    await books.attend("0001", JUNE, "17:01", "17:00:59", "18:00")
    await books.attend("0002", JULY, "17:00")
    outing = {"month": JUNE, "item": "遠足代", "yen": 1100, "reason": "動物園", "tax_percent": 10}
    assert (await books.post("billing/extras", **outing, attended="2026-06-02"))["added"] == 1
    report = await office.bill()
    assert (report["invoices"], report["total_yen"]) == (2, 8900)
    before = await books.invoices()
    assert (await office.bill(), await books.invoices()) == (report, before)

    detail = await books.detail("H1", JUNE)
    assert detail["invoice"]["name"] == "髙木 花 の保護者"
    assert {name: yen for name, yen in detail["subtotals"].items() if yen} == {
        "base": 2000,
        "extension": 800,
        "other": 1100,
    }
    assert detail["taxes"][1] == {"percent": 10, "yen": 1100, "tax_yen": 100}
    (late,) = (line for line in detail["lines"] if line["category"] == "extension")
    assert [(s["day"], s["left"]) for s in late["stays"]] == [
        ("2026-06-01", "17:01"),
        ("2026-06-03", "18:00"),
    ]
    assert "400" in late["rule"]

    await books.attend("0001", JUNE, "17:00", "17:00", "17:00")
    await office.bill()
    assert await books.lines("H1", JUNE) == [(JUNE, "月額利用料", 2000), (JUNE, "遠足代", 1100)]
    await office.bill(JULY)
    changes = (await books.detail("H1", JULY))["changes"]
    assert {(c["item"], c["last_month_yen"], c["yen"]) for c in changes} == {
        ("7・8月の割増", 0, 500),
        ("遠足代", 1100, 0),
        ("スポット利用料", 0, 800),
    }
    assert (await office.bill(AUGUST))["unfinished"] == [JUNE, JULY]
    assert [each["household"] for each in await books.invoices(AUGUST, look="changed")] == ["H1"]
    assert [each["household"] for each in await books.invoices(JUNE, q="よしかわ")] == ["H2"]
    assert await office.export("invoices") == []


async def test_a_fee_that_cannot_be_known_holds_only_its_household(office, books):
    await books.attend("0002", JUNE, "18:00")
    await office.change("0001", plan=None, from_="2026-06-01")
    (hold,) = (await office.bill())["held"]
    assert hold["households"] == ["H1"] and "0001" in hold["message"]
    assert await office.export("charges", "世帯番号") == [("H2",)]
    assert (await books.issue())["invoices"] == 1
    assert await books.totals(JUNE) == {"H1": None, "H2": 5000}

    # June waits for its own invoice, and an override bills what can be known.
    await office.change("0001", plan="ゆうやけ", from_="2026-07-01")
    assert await books.close(JULY) == {"H1": 2500, "H2": 5500}
    await books.post("billing/overrides", "not_found", month=JUNE, reason="急ぎ")
    await books.post("billing/overrides", month=JUNE, reason="急ぎ", households=["H1"])
    await books.issue()
    assert await books.lines("H1", JUNE) == [(JUNE, "スポット利用料", 800)]
    assert (await office.log(action="hold.overridden"))[0]["reason"] == "急ぎ"
    assert "未精算" in (await office.bill(AUGUST))["to_review"][0]["message"]
    await office.change("0001", plan="ゆうやけ", from_="2026-06-01")
    await books.close(AUGUST)
    assert (JUNE, "月額利用料", 2000) in await books.lines("H1", AUGUST)


async def test_a_kiosk_that_has_not_synced_past_the_month_holds_its_families(office):
    home, host = await office.kiosk(), await office.kiosk("AB")
    for clock, day in (("15:00", 0), ("17:05", 2), ("17:10", 2)):
        office.tap(home, HANA, clock, day)
    office.move_to("08:00", 30)
    await host.sync()
    assert [hold["households"] for hold in (await office.bill())["held"]] == [["H1"]]
    visit = {"host": "AA", "children": ["0003"], "starts": "2026-06-06", "reason": "土曜"}
    await office.call("POST", "/v1/visits", visit)
    assert [hold["households"] for hold in (await office.bill())["held"]] == [["H1", "H2"]]
    assert await office.export("charges", "状態") == [("保留",)] * 2

    override = {"month": JUNE, "reason": "故障"}
    assert (await office.call("POST", "/v1/billing/overrides", override))["invoices"] == 2
    await office.change("0003", plan=None, from_="2026-06-01")
    await home.sync()
    report = await office.bill()
    assert [hold["households"] for hold in report["held"]] == [["H2"]]
    assert report["total_yen"] == 2000
    assert [remark["child"] for remark in report["to_review"]] == ["0001"] * 2


async def test_one_off_items_in_bulk_and_by_file(office, books):
    closure = {"month": JUNE, "item": "休所の返金", "yen": -300, "reason": "台風"}
    for added in (2, 0):
        assert (await books.post("billing/extras", **closure, facilities=["AA"]))["added"] == added
    await books.post("billing/extras", "already_exists", **closure | {"yen": -1}, children=["1"])
    await books.post("billing/extras", "not_found", **closure, children=["9"])
    await books.post("billing/extras", "bad_request", **closure)
    assert await books.close() == {"H1": 1400, "H2": 5000}

    await office.change("0003", ends="2026-06-30")
    file = "児童番号,氏名,利用月,項目,金額\n3,𠮷川　澪,Jul-26,教材費の返金,▲１，２００円\n"
    assert [(await office.load("extras", file))["added"] for _ in range(2)] == [1, 0]
    exported = (await office.api.get("/v1/exports/extras")).content
    assert (await office.load("extras", exported))["unchanged"] == 3
    faults = await office.faults(
        "extras", file + "0001,髙木 空,2026-07,a,1\n3,,2026/7/1,教材費の返金,5"
    )
    assert [fault[:2] for fault in faults] == [(3, "児童番号"), (4, "項目")]
    await office.call("DELETE", "/v1/billing/extras", month=JUNE, item="休所の返金", child="0002")
    assert await books.close(JULY) == {"H1": 2800, "H2": -1200}
    assert await books.unpaid() == [1400, 3800, 2800, 0]
