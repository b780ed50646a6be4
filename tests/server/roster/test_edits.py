import asyncio

from tests.support.club import HANA, MIO, STRAY


async def found(office, search, path="/v1/children"):
    return sorted(each["number"] for each in await office.items(path, q=search))


async def test_search_takes_kana_or_kanji_in_any_width_and_form(office):
    for search in ("たかぎ", "ﾀｶｷﾞ", "髙木", "高木", "H1", "ｈ１"):
        assert await found(office, search) == ["0001", "0002"], search
        assert await found(office, search, "/v1/households") == ["H1"]
    for search in ("髙木花", "はな　たかぎ", "0001", (await office.person("0001"))["id"].lower()):
        assert await found(office, search) == ["0001"], search
    assert await found(office, "吉川") == ["0003"] and await found(office, "%") == []
    assert await found(office, "めぐみ", "/v1/staff") == ["S1"]
    assert (
        await found(office, "a1:00:00", "/v1/cards")
        == await found(office, "みお", "/v1/cards")
        == ["0003"]
    )


async def test_of_two_edits_from_one_version_the_second_is_stale(office):
    child = await office.person("0001")
    edits = ({"version": child["version"], "allergies": each} for each in ("卵", "乳"))
    replies = await asyncio.gather(
        *(office.api.patch(f"/v1/children/{child['id']}", json=e) for e in edits)
    )
    assert sorted(reply.status_code for reply in replies) == [200, 409]


async def test_a_child_who_changes_club_keeps_identity_card_household_and_past(office):
    before, old = await office.person("0001"), await office.kiosk()
    office.tap(old, HANA, "15:00")
    await old.sync()
    after = await office.change("0001", facility="AB", from_="2026-07-01")
    assert [after[name] for name in ("id", "cards", "household")] == [before["id"], [HANA], "H1"]
    assert (await office.person("0001"))["facility"] == "AA"
    history = await office.items(f"/v1/people/{before['id']}/history")
    assert [(each["ends"], each["values"]["facility"]) for each in history] == [
        ("2026-06-30", "AA"),
        (None, "AB"),
    ]
    assert office.tap(await office.kiosk("AB"), HANA, "15:00", 30).member.name == "髙木 花"
    assert await office.export("attendance", "施設コード", month="2026-06") == [("AA",)]


async def test_a_manager_changes_only_the_time_at_their_own_club(office):
    await office.change("0001", facility="AB", from_="2026-07-01")
    new = await office.account("manager", postings=[{"facility": "AB", "role": "manager"}])
    await office.change("0001", by=new, plan="ほしぞら", from_="2026-07-01")
    await office.change(
        "0001", by=new, starts="2026-05-01", from_="2026-07-01", expect="bad_values"
    )
    await office.change("0003", by=new, facility="AA", expect="bad_values")
    refusal = await office.change("0003", by=new, cards=["04000000000280"], expect="bad_values")
    assert "ほかの施設の人" in refusal["faults"][0]["message"]


async def test_a_form_leaves_alone_what_is_already_set_for_later(office):
    await office.change("0001", plan="ほしぞら", from_="2026-09-01")
    admin, child = await office.account("admin"), await office.person("0001")
    form = {name: value or "" for name, value in child.items() if name != "cards"}
    form |= admin.form | {"grade": "２年", "from": "2026-10-01"}
    assert (await admin.post(f"/children/{child['id']}", data=form)).status_code == 303
    october = await office.person("0001", day="2026-10-01")
    assert (october["plan"], october["grade"]) == ("ほしぞら", 2)


async def test_a_households_contact_changes_for_all_its_children(office):
    change = {
        "version": (await office.get("/v1/households/H1"))["version"],
        "emergency_phone": "０９０-1111-2222",
    }
    household = await office.call("PATCH", "/v1/households/H1", change)
    assert [child["emergency_phone"] for child in household["children"]] == ["090-1111-2222"] * 2
    await office.call("PATCH", "/v1/households/H1", change, expect="stale")


async def test_a_card_is_withdrawn_and_reused_without_rewriting_history(office):
    first, second = [f"/v1/people/{(await office.person(n))['id']}/cards" for n in ("0001", "0002")]
    kiosk = await office.kiosk()
    office.tap(kiosk, HANA, "14:00")
    await office.call("POST", second, {"card": HANA}, expect="bad_values")
    office.move_to("14:30")
    await office.call("DELETE", f"{first}/{HANA}")
    await office.call("POST", second, {"card": HANA.lower()})
    await kiosk.sync()
    office.tap(kiosk, HANA, "15:00")
    await kiosk.sync()
    assert await office.export("attendance", "児童番号", "入室時刻") == [
        ("0001", "14:00"),
        ("0002", "15:00"),
    ]
    cards = await office.items("/v1/cards", q=HANA, status="all")
    assert [(card["number"], card["in_use"]) for card in cards if card["card"] == HANA] == [
        ("0002", True),
        ("0001", False),
    ]


async def test_where_manual_enrolment_is_off_a_card_must_have_been_read(office):
    await office.load("facilities", "施設コード,施設名,カードの手動登録\nAA,あおぞらクラブ,なし")
    cards, kiosk = f"/v1/people/{(await office.person('0001'))['id']}/cards", await office.kiosk()
    await office.call("POST", cards, {"card": STRAY}, expect="manual_enrolment_off")
    await office.change("0001", cards=[STRAY], expect="manual_enrolment_off")
    office.tap(kiosk, STRAY, "15:00")
    await kiosk.sync()
    await office.call("POST", cards, {"card": STRAY})
    assert await office.export("attendance", "児童番号") == [("0001",)]


async def test_card_numbers_are_read_in_a_previous_products_format(office):
    for form, written in (
        ("decimal-reversed", "563537489"),
        ("decimal", "1374066209"),
        ("hex-reversed", "2196E651"),
    ):
        row = f"施設コード,児童番号,氏名,入所日,カードID\nAB,0003,𠮷川 澪,2026-04-01,{written}"
        await office.load("children", row, card_format=form)
        assert (await office.person("0003"))["cards"] == ["51E69621"] != [MIO]


async def test_until_a_move_the_child_is_the_old_clubs_and_after_it_no_longer(office):
    await office.change("0001", facility="AB", from_="2026-06-15")
    old, new = [
        await office.account("manager", postings=[{"facility": c, "role": "manager"}])
        for c in ("AA", "AB")
    ]
    cards = f"/v1/people/{(await office.person('0001'))['id']}/cards/{HANA}"
    await office.call("DELETE", cards, by=new, expect="bad_values")
    assert (await office.change("0001", by=old, collected_by="祖母"))["collected_by"] == "祖母"
    office.move_to("13:00", 20)
    assert (await office.change("0001", by=new, allergies="そば"))["collected_by"] is None
    assert [c["number"] for c in await office.items("/v1/children", by=old, day="2026-06-01")] == [
        "0002"
    ]
    june = (await old.get("/v1/exports/children?month=2026-06")).text
    assert "AA,0001,髙木 花" in june and "そば" not in june


async def test_a_manager_cannot_put_a_child_on_another_clubs_invoice(office):
    manager = await office.account("manager", postings=[{"facility": "AB", "role": "manager"}])
    await office.change("0003", by=manager, household="H1", expect="bad_values")
    await office.change("0003", by=manager, household="H9")
    await office.change("0003", household="H1")


async def test_a_sibling_with_no_number_borrows_one_and_the_household_says_they_differ(office):
    await office.change("0001", emergency_phone="090-1111-2222")
    today = await office.get("/v1/facilities/AA/today")
    assert [child["emergency_phone"] for child in today["children"]] == ["090-1111-2222"] * 2
    assert not (await office.get("/v1/households/H1"))["agreed"]


async def test_of_two_siblings_numbers_the_console_borrows_the_first_as_a_kiosk_does(office):
    await office.change("0001", emergency_phone="090-1111-2222")
    await office.change("0003", household="H1", emergency_phone="090-3333-4444")
    children = (await office.get("/v1/facilities/AA/today"))["children"]
    assert {c["number"]: c["emergency_phone"] for c in children}["0002"] == "090-1111-2222"


async def test_a_form_keeps_the_end_that_it_shows_and_says_when_it_would_change_nothing(office):
    child = await office.change("0001", exemption="非課税", exemption_ends="2027-03-31")
    admin = await office.account("admin")
    form = admin.form | {name: value or "" for name, value in child.items() if name != "cards"}
    reply = await admin.post(f"/children/{child['id']}", data=form | {"from": "2026-05-01"})
    assert "どの項目も変わっていません" in reply.text
    await admin.post(f"/children/{child['id']}", data=form | {"exemption": "ひとり親"})
    changed = await office.person("0001")
    assert (changed["exemption"], changed["exemption_ends"]) == ("ひとり親", "2027-03-31")


async def test_a_preview_says_when_taps_would_lose_their_owner_and_lists_a_rows_faults_together(
    office,
):
    kiosk = await office.kiosk()
    office.tap(kiosk, HANA, "15:00")
    await kiosk.sync()
    rows = "施設コード,児童番号,氏名,入所日,謎\n{},0001,髙木 花,{},"
    report = await office.load("children", rows.format("AA", "2026-06-03"), dry_run=True)
    assert "1日分のタッチ" in report["notices"][-1]
    refusal = (await office.try_import("children", rows.format("ZZ", "近日"))).json()
    assert {fault["field"] for fault in refusal["faults"]} == {"facility", "starts"}
    assert "「謎」" in refusal["message"]
