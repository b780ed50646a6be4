from datetime import time

import pytest

from common.errors import Refusal
from common.events import Direction, Finding, MealKind, Outlook, Topic
from common.japanese import kana_row
from kiosk import log
from kiosk.club import cards, notes, roll, times
from kiosk.club.clerk import Moment, look, sign_in, who_may_sign_in
from kiosk.club.staffing import understaffed
from server.roster.members import is_qualified
from tests.support.club import HANA, MONDAY, SORA, TEACHER, ZONE, at
from tests.support.staffed import (
    AIDE,
    CARDS,
    HANA_KEY,
    HELPER,
    MANAGER,
    REN,
    REN_KEY,
    SORA_KEY,
    SPARE,
    clerk_at,
    new_pin,
    states,
)

IN, OUT = Direction


async def test_guesses_are_slowed_across_a_restart_and_a_new_pin_starts_afresh(club):
    kiosk = await club.kiosk()
    for _ in range(5):
        with pytest.raises(Refusal, match="違います"):
            await sign_in(kiosk, MANAGER, "0000")
    kiosk = await club.reboot(kiosk, trusted=True)
    with pytest.raises(Refusal, match="1分ほど"):
        await clerk_at(club, kiosk)
    await clerk_at(club, kiosk, HELPER)
    club.move_to("13:01")
    with pytest.raises(Refusal, match="違います"):
        await sign_in(kiosk, MANAGER, "0000")
    with pytest.raises(Refusal, match="待って"):
        await clerk_at(club, kiosk)
    club.pins[MANAGER] = await new_pin(club, MANAGER)
    await kiosk.sync()
    await clerk_at(club, kiosk)


async def test_a_name_will_do_only_where_a_card_cannot(club, offline):
    def names(works):
        return [m.key for m in look(offline, lambda now: who_may_sign_in(now, reader_works=works))]

    assert names(True) == [] and len(names(False)) == 3
    cards.withdraw(await clerk_at(club, offline), HELPER, CARDS[HELPER], "なくした", loan=False)
    assert names(True) == [HELPER]


async def test_each_rank_may_do_its_own_work_and_no_more(club, offline):
    aide, helper = [await clerk_at(club, offline, key) for key in (AIDE, HELPER)]
    before = offline.status().pending
    for attempt in (
        lambda: times.enter(aide, [HANA_KEY], IN, None, "職員が確認"),
        lambda: notes.serve(aide, MONDAY, MealKind.LUNCH, {HANA_KEY: True}),
        lambda: cards.give(aide, HANA_KEY, SPARE, loan=True),
        lambda: times.enter(helper, [HELPER], IN, None, "職員が確認"),
        lambda: cards.give(helper, HANA_KEY, SPARE, loan=False),
        lambda: cards.withdraw(helper, HANA_KEY, HANA, "なくした", loan=False),
    ):
        with pytest.raises(Refusal, match="権限"):
            attempt()
    with pytest.raises(Refusal, match="権限"):
        await helper.set_pin(MANAGER, "4826")
    assert offline.status().pending == before


async def test_an_outing_is_not_going_home_and_not_coming_back_is_an_alert(club):
    kiosk = await club.kiosk()
    club.tap(kiosk, HANA, "14:00")
    notes.expect(
        await clerk_at(club, kiosk), [HANA_KEY], [MONDAY], Outlook.OUTING, "習い事", at("17:00")
    )
    for clock, taps, state in (
        ("14:30", False, "inside"),
        ("15:30", True, "stepped_out"),
        ("17:00", False, "not_back"),
        ("17:10", True, "inside"),
        ("18:00", True, "left"),
    ):
        club.tap(kiosk, HANA, clock) if taps else club.move_to(clock)
        await kiosk.sync()
        children = (await club.get("/v1/facilities/AA/today"))["children"]
        assert states(kiosk) == {f"child:{child['number']}": child["state"] for child in children}
        assert states(kiosk)[HANA_KEY] == state


@pytest.mark.parametrize(("day", "alerts"), [(0, 3), (1, 0), (5, 2), (6, 0), (49, 0)])
async def test_nobody_is_missed_on_a_closure_a_sunday_a_holiday_or_their_day_off(club, day, alerts):
    await club.change("0004", weekdays="月火")
    closure = {"facilities": ["AA"], "starts": "2026-06-02", "reason": "台風"}
    await club.call("POST", "/v1/closures", closure)
    kiosk = await club.kiosk()
    club.move_to("16:00", day)
    assert len(look(kiosk, Moment.day).alerts) == alerts
    assert bool(understaffed(look(kiosk, Moment.day))) == bool(alerts)


async def test_the_last_word_holds_whichever_clock_is_behind(club):
    ahead = await club.reboot(await club.kiosk(), error_ms=3_600_000)
    other = await club.kiosk()
    for kiosk, served in ((ahead, True), (other, False)):
        await kiosk.sync()
        notes.serve(await clerk_at(club, kiosk), MONDAY, MealKind.LUNCH, {HANA_KEY: served})
        await kiosk.sync()
    await ahead.sync()
    assert look(ahead, Moment.day).notes.served(MONDAY, MealKind.LUNCH) == set()


async def test_notes_made_apart_lose_no_injury_alert_or_handover(club):
    kiosks = [await club.kiosk(), await club.kiosk()]
    club.tap(kiosks[0], SORA, "13:00")
    one, other = [await clerk_at(club, kiosk) for kiosk in kiosks]
    call = roll.begin(one)
    for kiosk in kiosks:
        await kiosk.sync()
    notes.write_journal(one, MONDAY, Topic.INCIDENTS, ["受診したけが"])
    notes.expect(one, [HANA_KEY], [MONDAY], Outlook.COMING, "遅れて来る", at("15:00"))
    roll.mark(one, call, SORA_KEY, Finding.HANDED, "母")
    club.move_to("14:00")
    for finding in (Finding.FOUND, Finding.MISSING):
        notes.write_journal(other, MONDAY, Topic.INCIDENTS, ["特になし"])
        notes.expect(other, [HANA_KEY], [MONDAY], Outlook.ABSENT, "体調不良")
        roll.mark(other, call, SORA_KEY, finding)
    for kiosk in (*kiosks, kiosks[0]):
        await kiosk.sync()
    club.move_to("16:00")
    assert [states(kiosk)[HANA_KEY] for kiosk in kiosks] == ["late", "late"]
    journal = await club.export("journal", "けが・事故・対応", month="2026-06", facility="AA")
    assert journal == [("受診したけが、特になし",)]
    assert ("0002", "母") in await club.export("roll-calls", "番号", "引き渡した相手")
    notes.expect(other, [HANA_KEY], [MONDAY], Outlook.ABSENT, "体調不良")
    assert states(kiosks[1])[HANA_KEY] == "absent"


async def test_todays_notes_follow_the_taps_when_a_mistyped_date_is_put_right(club):
    kiosk = await club.kiosk()
    club.move_to("15:00", 1)
    kiosk = await club.reboot(kiosk, error_ms=-at("15:00", 1))
    kiosk.confirm_time(ZONE.local(at("15:00")), "森")
    kiosk.tap(HANA)
    notes.serve(await clerk_at(club, kiosk), MONDAY, MealKind.SNACK, {HANA_KEY: True})
    await kiosk.sync()
    assert await club.export("attendance", "日付", "おやつ") == [("2026-06-02", "あり")]


async def test_a_sign_in_dated_in_the_future_does_not_stop_the_throttle(club, offline):
    kiosk = await club.reboot(offline, error_ms=30 * 86_400_000)
    await clerk_at(club, kiosk)
    kiosk = await club.reboot(kiosk, trusted=True)
    for cause in ["違います"] * 5 + ["待って"]:
        with pytest.raises(Refusal, match=cause):
            await sign_in(kiosk, MANAGER, "0000")


async def test_unsent_card_changes_outlive_a_damaged_database(club, offline):
    cards.give(await clerk_at(club, offline), HANA_KEY, SPARE, loan=False, replacing=True)
    offline.store._set_aside()
    assert offline.tap(SPARE).member and not offline.tap(HANA).member


async def test_a_kiosk_forgets_how_to_reach_a_child_who_has_left(club):
    await club.change("0001", ends="2026-06-01")
    kiosk = await club.kiosk()
    club.move_to("15:00", 2)
    await kiosk.sync()
    await kiosk.sync()
    stored = repr(kiosk.store.run(log.read_roster))
    assert "髙木 花" in stored and "090-0000-0001" not in stored and "090-0000-0004" in stored


async def test_meals_are_suggested_by_the_thresholds(club, offline):
    for card, clock in ((HANA, "08:30"), (SORA, "08:30"), (SORA, "12:00"), (REN, "12:30")):
        club.tap(offline, card, clock, 5)
    club.move_to("19:10", 5)
    day = look(offline, Moment.day)
    assert day.suggested(MealKind.LUNCH) == {HANA_KEY}
    assert day.suggested(MealKind.DINNER) == {HANA_KEY, REN_KEY}


async def test_a_time_that_is_out_of_order_is_refused_and_in_a_group_left_out(club, offline):
    clerk = await clerk_at(club, offline)
    club.tap(offline, HANA, "14:00")
    club.tap(offline, SORA, "16:00")
    for direction, when, cause in (
        (OUT, (MONDAY, time(15)), "入室より前"),
        (OUT, (MONDAY, time(17)), "これから先"),
        (IN, (MONDAY, time(13)), "もうあります"),
        (IN, None, "もうあります"),
    ):
        with pytest.raises(Refusal, match=cause):
            times.enter(clerk, [SORA_KEY], direction, when, "職員が確認")
    both = [HANA_KEY, SORA_KEY]
    assert times.enter(clerk, both, OUT, (MONDAY, time(15)), "職員が確認") == ["髙木 空"]
    assert [states(offline)[key] for key in both] == ["left", "inside"]


async def test_going_by_name_without_coming_or_an_outing_without_a_tap_is_an_alert(club, offline):
    club.tap(offline, SORA, "14:00")
    clerk = await clerk_at(club, offline)
    notes.expect(clerk, [SORA_KEY], [MONDAY], Outlook.OUTING, "習い事", at("15:00"))
    club.tap(offline, REN, "14:00")
    club.tap(offline, HANA_KEY, "15:00", chosen=OUT)
    alerts = look(offline, Moment.day).alerts
    assert [(each.key, each.state) for each in alerts] == [
        (HANA_KEY, "unsure"),
        (SORA_KEY, "unsure"),
    ]
    times.enter(clerk, [HANA_KEY], IN, (MONDAY, time(14)), "タッチ忘れ")
    notes.expect(clerk, [SORA_KEY], [MONDAY], Outlook.USUAL)
    assert look(offline, Moment.day).alerts == []


@pytest.mark.parametrize(("clock", "listed"), [("00:30", True), ("15:00", False)])
async def test_a_roll_call_at_night_has_those_who_never_left(club, offline, clock, listed):
    club.tap(offline, HANA, "14:00")
    club.move_to(clock, 1)
    call = roll.begin(await clerk_at(club, offline))
    assert (HANA_KEY in look(offline, roll.recent_calls)[call].marks) is listed


async def test_voiding_an_entry_voids_the_tap_that_had_merged_into_it(club, offline):
    clerk = await clerk_at(club, offline)
    club.move_to("15:00")
    times.enter(clerk, [HANA_KEY], IN, None, "カード忘れ")
    club.tap(offline, HANA, "15:02")
    [mark] = look(offline, lambda now: times.marks_of(now, HANA_KEY, MONDAY))
    times.correct(clerk, HANA_KEY, MONDAY, mark.id, None, None, "別の人のカード")
    assert states(offline)[HANA_KEY] == "late"


async def test_a_shift_that_was_never_ended_can_be_ended_after_midnight(club):
    kiosk = await club.kiosk()
    club.tap(kiosk, TEACHER, "17:00")
    club.move_to("10:00", 1)
    times.enter(await clerk_at(club, kiosk), [MANAGER], OUT, (MONDAY, time(0, 30)), "タッチ忘れ")
    await kiosk.sync()
    assert await club.export("shifts", "日付", "退勤時刻", "要確認") == [
        ("2026-06-01", "00:30", "")
    ]


async def test_a_roll_call_needs_no_clock_and_a_handover_can_be_taken_back(club, offline):
    club.tap(offline, HANA, "14:00")
    notes.expect(await clerk_at(club, offline), [SORA_KEY], [MONDAY.replace(day=9)], Outlook.ABSENT)
    club.move_to("15:00")
    kiosk = await club.reboot(offline, error_ms=-at("15:00"))
    aide = await clerk_at(club, kiosk, AIDE)
    with pytest.raises(Refusal, match="日時を確かめて"):
        notes.expect(await clerk_at(club, kiosk), [SORA_KEY], [MONDAY], Outlook.ABSENT)
    call = roll.begin(aide)
    for clock, finding, state in (
        ("15:10", Finding.HANDED, "unsure"),
        ("15:20", Finding.FOUND, "inside"),
        ("15:30", Finding.HANDED, "unsure"),
    ):
        club.move_to(clock)
        roll.mark(aide, call, HANA_KEY, finding, "母")
        assert states(kiosk)[HANA_KEY] == state
    club.cable.mend()
    await kiosk.sync()
    assert await club.stays() == [("0001", "14:00", "15:30", "")]
    assert ("15:00", "0001", "15:30") in await club.export("roll-calls", "開始時刻", "番号", "時刻")


async def test_a_roll_call_dated_in_the_future_takes_no_taps(club, offline):
    club.tap(offline, HANA, "14:00")
    kiosk = await club.reboot(offline, error_ms=3_600_000)
    roll.begin(await clerk_at(club, kiosk))
    assert look(kiosk, roll.live_call)
    assert roll.answer(await club.reboot(kiosk, trusted=True), HANA, None) is None


def test_kana_rows():
    readings = "アオキ オカ ｺﾞﾄｳ ぱく ヴァン ヨシダ ワダ ンゴ"
    assert "".join(map(kana_row, readings.split())) == "ああかはあやわわ"
    assert not any(map(kana_row, ("Lee", "森", "")))


def test_which_qualifications_make_a_shienin():
    assert all(map(is_qualified, ("支援員", "放課後児童支援員", "保育士・支援員", "みなし支援員")))
    assert not any(map(is_qualified, (None, "補助員", "子育て支援員", "支援員補助", "保育士")))
