"""Cards and PINs that are changed at kiosks, on both databases."""

import pytest

from common.errors import Refusal
from kiosk.club import cards
from kiosk.club.clerk import look, sign_in
from server.sync import card_requests
from server.sync.requests import settle_queued
from tests.support.club import HANA, MIO, SORA, ZONE, at
from tests.support.staffed import (
    HANA_KEY,
    HELPER,
    MANAGER,
    REN_KEY,
    SORA_KEY,
    SPARE,
    clerk_at,
    new_pin,
    take_on_staff,
)


@pytest.fixture
async def club(office):
    return await take_on_staff(office)


async def disputes(club):
    items = (await club.get("/v1/review", kind="card_dispute"))["items"]["items"]
    return [(item["card"], set(item["people"].split("、")), item["why"]) for item in items]


@pytest.mark.parametrize("order", [1, -1])
async def test_one_card_given_to_two_children_is_neithers_until_somebody_decides(club, order):
    kiosks = [await club.kiosk(), await club.kiosk()]
    for kiosk, child, clock in zip(kiosks, (HANA_KEY, SORA_KEY), ("14:00", "14:10"), strict=True):
        club.move_to(clock)
        cards.give(await clerk_at(club, kiosk), child, SPARE, loan=False)
    assert club.tap(kiosks[0], SPARE, "15:00").member.key == HANA_KEY
    for kiosk in (*kiosks[::order], *kiosks):
        await kiosk.sync()

    [(card, people, why)] = await disputes(club)
    assert (card, people) == (SPARE, {"0001 髙木 花", "0002 髙木 空"}) and "2人に登録" in why
    assert await club.stays() == []
    for kiosk in kiosks:
        assert look(kiosk, lambda now: now.roster.owner(SPARE, now.now_ms)) is None
        assert len(look(kiosk, cards.problems)) == 1

    cards.give(await clerk_at(club, kiosks[1]), SORA_KEY, SPARE, loan=False)
    await kiosks[1].sync()
    assert await club.stays() == [("0002", "15:00", "", "")]
    await club.call("POST", "/v1/audit/verification")  # the stays are what the log makes them


async def test_a_kiosk_cannot_take_the_card_of_a_child_at_another_club(club):
    kiosk = await club.kiosk()
    cards.give(await clerk_at(club, kiosk), HANA_KEY, MIO, loan=False)
    await kiosk.sync()
    assert [people for _, people, _ in await disputes(club)] == [{"0001 髙木 花"}]
    assert (await club.person("0003"))["cards"] == [MIO]
    assert club.tap(kiosk, MIO, "15:00").member is None


async def test_a_card_passes_to_another_child_without_rewriting_the_day(club):
    kiosk = await club.kiosk()
    club.tap(kiosk, HANA, "14:00")
    club.move_to("15:00")
    clerk = await clerk_at(club, kiosk)
    with pytest.raises(Refusal, match="髙木 花 のカードです"):
        cards.give(clerk, SORA_KEY, HANA, loan=False)
    cards.withdraw(clerk, HANA_KEY, HANA, "返却", loan=False)
    cards.give(clerk, SORA_KEY, HANA, loan=False)
    club.tap(kiosk, HANA, "16:00")
    await kiosk.sync()
    assert await club.stays() == [("0001", "14:00", "", ""), ("0002", "16:00", "", "")]
    assert await disputes(club) == []

    # Once the server has ruled, the office's later word is not overlaid by the kiosk's.
    await club.call("DELETE", f"/v1/people/{(await club.person('0002'))['id']}/cards/{HANA}")
    await kiosk.sync()
    assert club.tap(kiosk, HANA, "17:00").member is None


async def test_a_request_made_under_a_wrong_clock_takes_effect_at_its_true_time(club):
    kiosk = await club.kiosk()
    club.move_to("14:00", 1)
    kiosk = await club.reboot(kiosk, error_ms=-at("14:00", 1))
    kiosk.tap(SORA)
    club.move_to("15:00", 1)
    clerk = await clerk_at(club, kiosk)
    cards.withdraw(clerk, SORA_KEY, SORA, "壊れた", loan=False)
    cards.give(clerk, SORA_KEY, SPARE, loan=True)
    club.tap(kiosk, SPARE, "17:00", 1)
    await kiosk.sync()
    assert await club.stays() == [("0002", "14:00", "17:00", "")]


async def test_a_request_waits_for_an_import_and_holds_at_its_kiosk_meanwhile(club):
    kiosk = await club.kiosk()
    cards.give(await clerk_at(club, kiosk), HANA_KEY, SPARE, loan=False)
    await club.sql(
        "INSERT INTO batch (organisation_id, id, actor, steps, done, touched_ms) "
        f"VALUES (1, 'b', 'x', 1, 0, {at('13:00')})"
    )
    await kiosk.sync()
    assert kiosk.tap(SPARE).member.key == HANA_KEY and kiosk.status().pending == 1
    assert (await club.person("0001"))["cards"] == [HANA]
    await club.sql("DELETE FROM batch")
    await settle_queued(club.database)
    assert set((await club.person("0001"))["cards"]) == {HANA, SPARE}


async def test_a_card_enrolled_since_the_backup_comes_back_after_a_restore(club):
    kiosk, backup = await club.kiosk(), await club.back_up()
    cards.give(await clerk_at(club, kiosk), HANA_KEY, SPARE, loan=False)
    await kiosk.sync()
    await club.restore(backup)
    await kiosk.sync()
    assert SPARE in (await club.person("0001"))["cards"] and kiosk.tap(SPARE).member


async def test_a_pin_reaches_the_other_kiosk_unless_the_office_has_changed_it_since(club):
    one, other = await club.kiosk(), await club.kiosk()
    manager = await clerk_at(club, one)
    await manager.set_pin(HELPER, "4826")
    await manager.set_pin(MANAGER, "5937")
    club.move_to("14:00")
    reset = await new_pin(club, MANAGER)
    for kiosk in (one, other):
        await kiosk.sync()
        await sign_in(kiosk, HELPER, "4826")
        await sign_in(kiosk, MANAGER, reset)
        with pytest.raises(Refusal, match="違います"):
            await sign_in(kiosk, MANAGER, "5937")
    log = await club.log(action="pin.changed")
    assert len(log) == 5 and "argon2" not in str(log)


async def test_an_account_decides_the_rank_and_stopping_it_shuts_the_kiosk(club):
    def rank(kiosk):
        return look(kiosk, lambda now: now.rank_of(HELPER))

    kiosk = await club.kiosk()
    login = (await club.account("manager", staff_number="S2")).login
    assert rank(kiosk).name == "STAFF"
    await kiosk.sync()
    assert rank(kiosk).name == "MANAGER"
    stop = {"version": (await club.get(f"/v1/accounts/{login}"))["version"], "active": False}
    await club.call("PATCH", f"/v1/accounts/{login}", stop)
    await club.call("DELETE", f"/v1/staff/{(await club.person('S1'))['id']}/pin")
    await kiosk.sync()
    assert rank(kiosk) is None
    with pytest.raises(Refusal, match="暗証番号がありません"):
        await clerk_at(club, kiosk)


async def test_a_visitor_is_expected_at_the_host_and_may_only_borrow_a_card(club):
    visit = {"host": "AA", "clubs": ["AB"], "starts": "2026-06-01", "reason": "合同"}
    await club.call("POST", "/v1/visits", visit)
    host, home = await club.kiosk(), await club.kiosk("AB")
    club.move_to("16:00")
    for kiosk, state in ((host, "late"), (home, "away")):
        assert look(kiosk, lambda now: now.day().by_key["child:0003"].state) == state
    clerk = await clerk_at(club, host)
    with pytest.raises(Refusal, match="ほかの施設の人"):
        cards.withdraw(clerk, "child:0003", MIO, "なくした", loan=False)
    cards.give(clerk, "child:0003", SPARE, loan=True)
    host.tap(SPARE)
    await host.sync()
    assert await club.stays() == [("0003", "16:00", "", "")] and await disputes(club) == []


async def two_kiosks(club, count=2):
    kiosks = [await club.kiosk() for _ in range(count)]
    return kiosks, [await clerk_at(club, kiosk) for kiosk in kiosks]


async def test_a_third_kiosk_does_not_win_a_disputed_card(club):
    kiosks, clerks = await two_kiosks(club, 3)
    for clerk, child in zip(clerks, (HANA_KEY, SORA_KEY, REN_KEY), strict=True):
        cards.give(clerk, child, SPARE, loan=False)
    club.tap(kiosks[0], SPARE, "15:00")
    for kiosk in kiosks:
        await kiosk.sync()
    assert await club.stays() == [] and len(await disputes(club)) == 2


@pytest.mark.parametrize("order", [1, -1])
async def test_a_card_lent_in_turn_at_two_kiosks_is_no_dispute(club, order):
    (one, other), (first, second) = await two_kiosks(club)
    cards.give(first, HANA_KEY, SPARE, loan=True)
    for clock in ("13:30", "15:00"):
        club.tap(one, SPARE, clock)
    club.move_to("15:01")
    cards.withdraw(first, HANA_KEY, SPARE, "返却", loan=True)
    club.move_to("16:00")
    cards.give(second, SORA_KEY, SPARE, loan=True)
    other.tap(SPARE)
    for kiosk in (one, other)[::order]:
        await kiosk.sync()
    assert await club.stays() == [("0001", "13:30", "15:00", ""), ("0002", "16:00", "", "")]
    assert await disputes(club) == []


async def test_a_late_request_does_not_undo_what_was_decided_since(club):
    (one, late), (clerk, slow) = await two_kiosks(club)
    club.move_to("14:00")
    for each in (clerk, slow):
        cards.withdraw(each, HANA_KEY, HANA, "なくした", loan=False)
    cards.give(slow, SORA_KEY, SPARE, loan=False)
    club.move_to("14:00", 1)
    cards.give(clerk, HANA_KEY, HANA, loan=False)
    one.tap(HANA)
    await one.sync()
    path = f"/v1/people/{(await club.person('0002'))['id']}/cards"
    await club.call("POST", path, {"card": SPARE})
    club.move_to("14:00", 2)
    await club.call("DELETE", f"{path}/{SPARE}")
    await late.sync()
    assert [(await club.person(n))["cards"] for n in ("0001", "0002")] == [[HANA], [SORA]]
    assert len(await club.stays()) == 1 and [card for card, *_ in await disputes(club)] == [SPARE]


@pytest.mark.parametrize("rebooted", [False, True])
async def test_a_withdrawal_under_a_mistyped_date_erases_no_stay(club, rebooted):
    kiosk = await club.kiosk()
    for day in range(3):
        club.tap(kiosk, HANA, "15:00", day)
    await kiosk.sync()
    club.move_to("14:00", 3)
    kiosk = await club.reboot(kiosk, error_ms=-at("14:00", 3))
    kiosk.confirm_time(ZONE.local(at("14:00")), "森")
    clerk = await clerk_at(club, kiosk)
    cards.withdraw(clerk, HANA_KEY, HANA, "なくした", loan=False)
    kiosk = await club.reboot(kiosk) if rebooted else kiosk
    await kiosk.sync()
    club.move_to("14:02", 3)
    await settle_queued(club.database)
    assert len(await club.stays()) == 3 and (await club.person("0001"))["cards"] == []
    assert len(await disputes(club)) == rebooted


@pytest.mark.parametrize("method", ["DELETE", "POST"])
async def test_a_pin_that_the_office_took_away_sets_no_other_at_an_offline_kiosk(club, method):
    (kiosk, _), (clerk, _) = await two_kiosks(club)
    club.move_to("14:00")
    await club.call(method, f"/v1/staff/{(await club.person('S1'))['id']}/pin")
    club.move_to("14:30")
    for person in (HELPER, MANAGER):
        await clerk.set_pin(person, "4826")
    await kiosk.sync()
    for person in (HELPER, MANAGER):
        with pytest.raises(Refusal):
            await sign_in(kiosk, person, "4826")
    assert len(await disputes(club)) == 2


async def test_a_request_that_fails_is_listed_and_holds_up_no_other(club, monkeypatch):
    (kiosk, _), (clerk, _) = await two_kiosks(club)
    monkeypatch.setattr(card_requests, "grant", lambda *_: 1 / 0)
    cards.give(clerk, HANA_KEY, SPARE, loan=False)
    cards.withdraw(clerk, SORA_KEY, SORA, "返却", loan=False)
    await kiosk.sync()
    assert [card for card, *_ in await disputes(club)] == [SPARE]
    assert (await club.person("0002"))["cards"] == []
