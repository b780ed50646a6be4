"""Doubled touches, readers that stutter, and a disk that is full."""

import asyncio

import pytest
from sqlalchemy import text

from common.cards import CardFormat
from kiosk.club import roll
from kiosk.club.clerk import look
from kiosk.readers import wedge
from kiosk.screens import board
from kiosk.screens.pages import roll as roll_page
from tests.support.club import HANA, SORA, STRAY
from tests.support.screen import using
from tests.support.staffed import CARDS, HANA_KEY, HELPER, MANAGER, REN, SORA_KEY, states


def findings(kiosk):
    [call] = look(kiosk, roll.recent_calls).values()
    return sorted(mark.finding for mark, _ in call.marks.values() if mark.person != MANAGER)


@pytest.fixture
def crowded(club, offline):
    for card in (HANA, SORA, REN):
        club.tap(offline, card, "14:00")
    club.move_to("15:00")
    return offline


async def test_a_key_that_has_just_come_under_the_finger_is_not_pressed(club, crowded, by_keyboard):
    async with using(club, crowded, by_keyboard) as user:
        await user.sign_in()
        await user.press("点呼を始める")
        await user.swipe(REN)  # the top row, so the others move up
        board.SETTLE_S = 60
        await user.press("髙木 空")
        assert findings(crowded) == ["found", "missing", "missing"]
        board.SETTLE_S, roll_page.STILL_S = 0, 60
        await user.press("髙木 空")
        await user.sees("未確認 1")
        assert user.text.rindex("髙木 空") < user.text.index("髙木 花")  # for now


async def test_a_reader_never_presses_a_key(club, crowded):
    async with using(club, crowded, by_keyboard=True) as user:
        await user.sign_in()
        await user.keys("f5")
        wedge.TRAILER_S = 60
        for keys in ([*SORA, "enter", "ctrl+j"], [*STRAY, "enter", "enter"], [*"04A1", "enter"]):
            await user.keys(*keys)
        assert findings(crowded) == ["found", "missing", "missing"]


async def test_taps_answer_a_roll_call_at_a_locked_screen_until_it_goes_quiet(club, crowded):
    async with using(club, crowded) as user:
        await user.sign_in()
        await user.press("点呼を始める", "戻る")
        timer = user.app.navigator._timers["lock"]
        assert timer.when() - asyncio.get_running_loop().time() <= 90
        await user.press("閉じる")
        await user.sees("点呼中です")
        for clock in ("15:02", "15:08"):
            club.move_to(clock)
            await user.swipe(HANA)
            await user.sees("てんこ できたよ")
        await user.swipe(CARDS[HELPER])  # comes in, which does not keep the call going
        club.move_to("15:13")
        await user.swipe(SORA)
    assert findings(crowded) == ["found", "found", "missing", "missing"]
    assert (states(crowded)[HANA_KEY], states(crowded)[SORA_KEY]) == ("inside", "left")


async def test_with_a_full_disk_and_a_dead_reader_staff_still_reach_the_phone_numbers(
    club, crowded
):
    def fill(connection):
        connection.execute(text("CREATE TABLE filler (x)"))
        pages = connection.scalar(text("PRAGMA page_count"))
        connection.execute(text(f"PRAGMA max_page_count = {pages}"))
        connection.execute(
            text(
                "CREATE TEMP TRIGGER full BEFORE INSERT ON event "
                "BEGIN INSERT INTO filler VALUES (zeroblob(9000000)); END"
            )
        )

    crowded.store.run(fill)
    crowded.store.close = lambda: None  # a new connection would have room again
    async with using(club, crowded) as user:
        await user.open_door()
        await user.press("リーダーが使えないとき", "森 恵")
        await user.enter("0000")
        await user.sees("違います")
        await user.enter(club.pins[MANAGER])
        await user.press("点呼を始める")
        await user.sees("ディスクがいっぱい")
        await user.press("髙木 花")
        await user.sees("090-0000-0001")
    assert [attempt.right for attempt, *_ in crowded.unstored_sign_ins] == [False, True]
    del crowded.store.close


async def test_closing_stays_on_its_day_past_midnight_and_the_menu_says_what_is_left(club, crowded):
    async with using(club, crowded) as user:
        await user.sign_in()
        await user.press("閉所と日誌")
        club.move_to("00:01", 1)
        user.app.clear()
        await user.sees("6/1(月)", "退室の記録がない", "あと3人")
        await user.press("戻る")
        await user.sees("要確認")


@pytest.mark.parametrize(
    ("form", "keys", "gap_s", "known", "card"),
    [
        ("decimal", "1374066209", 0.06, True, "51E69621"),
        ("decimal", "1374066209", 0.06, False, "51E69621"),
        ("hex", HANA, 0.4, True, HANA),
        ("hex", SORA, 0.07, False, SORA),
    ],
)
def test_a_slow_readers_keys_are_told_from_the_pin_before_them(form, keys, gap_s, known, card):
    reader = wedge.Wedge(CardFormat(form))
    for index, key in enumerate("48"):
        reader.key(key, 10 + index * 0.3)
    for index, key in enumerate(keys):
        reader.key(key, now_s := 10.6 + index * gap_s)
    assert reader.drop_fingers(now_s, str.isdigit, lambda each: known and each == card) == len(keys)
    assert reader.enter(now_s) == card
