import asyncio
import re

import pytest

from kiosk.screens.big_text import enlarged
from kiosk.sound import Cue
from server.app.demo.stand_ins import PiClock
from tests.support.club import HANA, SORA, STRAY, TEACHER, at
from tests.support.office import until
from tests.support.screen import using
from tests.support.staffed import AIDE, HELPER, MANAGER


async def test_a_child_taps_in_the_middle_of_a_pin_and_both_count(club, offline):
    pin = club.pins[MANAGER]
    async with using(club, offline, by_keyboard=True) as user:
        await user.open_door()
        await user.swipe(SORA)
        await user.swipe(TEACHER)
        await user.swipe(TEACHER)
        await user.keys(*pin[:2])
        await user.swipe(HANA)
        await user.enter(pin[2:])
        await user.sees("今日の児童", "在室 2人")
        assert user.heard == [Cue.ARRIVE, Cue.REPEAT, Cue.REPEAT, Cue.ARRIVE]
    club.cable.mend()
    await offline.sync()
    assert [stay[0] for stay in await club.stays()] == ["0001", "0002"]
    assert await club.export("shifts") == []  # signing in is not clocking in


async def test_the_screen_locks_itself_whatever_children_do_and_shows_nothing_after(club):
    kiosk = await club.kiosk(lock_seconds=2)
    async with using(club, kiosk) as user:
        await user.sign_in()
        await user.press("時刻・欠席", "髙木 花", "入室")
        async with asyncio.timeout(10):
            while user.app.navigator.is_signed_in:
                await user.swipe(SORA)
                await asyncio.sleep(0.2)
        await user.sees("せんせい  Staff")
        await user.keys("f5", "enter", "escape")
        assert "髙木" not in user.text and "点呼" not in user.text
    assert [stay[0] for stay in await club.stays()] == ["0002"]


async def test_an_assistant_can_look_and_call_the_roll_and_a_retired_one_is_put_out(club):
    async with using(club, await club.kiosk()) as user:
        await user.sign_in(AIDE)
        await user.sees("点呼を始める")
        assert "カード" not in user.text and "まとめて" not in user.text
        await user.press("今日の児童", "未登所", "髙木 花")
        await user.sees("090-0000-0001")
        assert "欠席・連絡" not in user.text
        aide = await club.person("S3")
        last = {"version": aide["version"], "last_day": "2026-06-01"}
        await club.call("POST", f"/v1/staff/{aide['id']}/retirement", last)
        await user.sees("せんせい  Staff")


async def test_without_nfc_children_pick_their_name_and_staff_clock_in_by_pin(club, by_keyboard):
    await club.load("facilities", "施設コード,施設名,NFC\nAA,あおぞらクラブ,なし")
    kiosk = await club.kiosk()
    club.cable.cut()
    async with using(club, kiosk, by_keyboard) as user:
        for clock, way in (("15:00", "きた"), ("17:00", "かえる")):
            club.move_to(clock)
            await user.sees("なまえを えらんでね")
            await (user.keys("f2") if by_keyboard else user.touch(40, 10))
            await user.sees("みょうじの")
            assert "たかぎ" not in user.text
            await user.press("か", "ごとう れん", way)
            await user.sees(*enlarged("れん", 80))
            user.app.clear()
        await user.open_door()
        await user.press("林 健")
        await user.enter(club.pins[HELPER])
        await user.press("出勤する")
        await user.sees("林 健 さん")
        assert not user.app.navigator.is_signed_in
    club.cable.mend()
    await kiosk.sync()
    assert await club.stays() == [("0004", "15:00", "17:00", "")]
    assert await club.export("shifts", "職員番号", "出勤時刻") == [("S2", "17:00")]


async def test_a_manager_lets_somebody_choose_a_new_pin_offline(club, offline):
    async with using(club, offline) as user:
        await user.sign_in()
        for pins, outcome in (
            (["1234"], "続いた数字"),
            (["4826", "4827"], "違います"),
            (["4826"] * 2, "変えました"),
        ):
            await user.press("暗証番号", "林 健")
            for pin in pins:
                await user.enter(pin)
            await user.sees(outcome)
        await user.press("閉じる")
        club.pins[HELPER] = "4826"
        await user.sign_in(HELPER)


async def test_staff_are_asked_for_the_time_after_a_power_cut_while_taps_go_on(
    club, offline, by_keyboard
):
    club.move_to("14:00", 1)
    kiosk = await club.reboot(offline, error_ms=-at("14:00", 1))
    async with using(club, kiosk, by_keyboard) as user:
        await user.sees("時計が未確認")
        await user.swipe(HANA)
        club.move_to("14:20", 1)
        await user.sign_in(HELPER)
        await user.press("2026/6/2")
        await user.swipe(SORA)
        await user.enter("1420")
        await user.press("2026/6/2(火) 14:20 で間違いありません", "今日の児童")
        await user.sees("6/2", "14:00-", "14:20-")
    kiosk = await club.reboot(kiosk)  # so the server never dates that boot
    club.cable.mend()
    await kiosk.sync()
    assert await club.export("attendance", "日付", "入室時刻", "要確認") == [
        ("2026-06-02", "14:00", ""),
        ("2026-06-02", "14:20", ""),
    ]


async def test_a_new_kiosk_is_paired_on_its_screen_and_keeps_the_taps_from_before(
    club, by_keyboard
):
    kiosk = await club.boot(server="http://127.0.0.1:", clock=PiClock(club.clock, trusted=True))
    async with using(club, kiosk, by_keyboard) as user:
        await user.sees("サーバーのアドレス")
        await user.swipe(HANA)
        await user.enter(str(club.cable.port))
        await user.enter("x")
        await user.sees("ペアリングコードが")
        await user.enter("")
        await (user.keys("backspace") if by_keyboard else user.press("1字消す"))
        await user.enter((await club.code()).lower())
        await user.sees("あおぞらクラブ", "通信: OK")
        await user.swipe(SORA)
        await until(lambda: kiosk.status().pending == 0)
    assert [stay[0] for stay in await club.stays()] == ["0001", "0002"]


async def test_the_device_page_and_the_reader_test(club, offline, by_keyboard):
    async with using(club, offline, by_keyboard) as user:
        await user.sign_in()
        await user.press("端末")
        await user.sees("サーバーにつながりません", "2件", "GB", "0.1.0", "ABC/AA")
        await user.press("リーダーを試す")
        for card in (TEACHER, STRAY, HANA):
            await user.swipe(card)
        await user.sees(f"{TEACHER}  森 恵", f"{STRAY}  未登録", f"{HANA}  髙木 花")
    club.cable.mend()
    await offline.sync()
    assert [stay[0] for stay in await club.stays()] == ["0001"]
    assert (await club.get("/v1/review"))["items"]["items"] == await club.export("shifts") == []


@pytest.mark.parametrize("size", [(80, 24), (128, 36)])
async def test_every_page_is_in_english_with_keys_large_enough_for_a_finger(club, offline, size):
    club.tap(offline, HANA, "15:00")
    async with using(club, offline, by_keyboard=True, size=size) as user:
        await user.sign_in()
        await user.press("English")
        await user.sees("日本語")
        for label in [box.key.name for box in user.app.board.arranged.keys[:11]]:
            await user.press(label)
            names = "髙木|花|空|後藤|蓮|森|恵|林|健|岡|光|祖?母|父|剛|卵|あおぞらクラブ"
            assert re.findall("[一-龯]+", re.sub(names, "", user.text)) == [], user.text
            assert all(box.height > 1 and box.width > 4 for box in user.app.board.arranged.keys)
            await user.keys("escape")
