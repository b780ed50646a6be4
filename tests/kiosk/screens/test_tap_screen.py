import pytest
from rich.cells import cell_len
from sqlalchemy import text

from kiosk.readers.report import STATE_WORDS
from kiosk.screens import health
from kiosk.screens.app import KioskApp
from kiosk.screens.big_text import enlarged
from kiosk.screens.messages import COLOURS
from kiosk.sound import Cue
from tests.support.club import HANA, SORA, STRAY, TEACHER
from tests.support.office import until
from tests.support.screen import SIZE, shown


def shows_big(app, words):
    return all(line in shown(app) for line in enlarged(words, app.size.width))


async def swipe(pilot, card):
    await pilot.press(*card, "enter")


async def test_each_result_has_its_words_and_colour_and_replaces_the_last_at_once(office):
    app = KioskApp(await office.kiosk(), "keyboard")
    async with app.run_test(size=SIZE) as pilot:
        assert all(line in shown(app) for line in enlarged("13:00", 80, 2))
        for clock, card, cue, big, small in (
            ("13:10", TEACHER, Cue.ARRIVE, ("出勤", "もり"), "森 恵 さん"),
            ("15:00", HANA, Cue.ARRIVE, ("おかえり", "はな"), "たかぎ はな さん"),
            ("15:00", STRAY, Cue.UNKNOWN, ("だれかな？",), "せんせいに みせてね"),
            ("15:02", HANA, Cue.REPEAT, ("おかえり", "はな"), "もう タッチ できているよ"),
            ("17:00", TEACHER, Cue.LEAVE, ("退勤",), "森 恵 さん"),
            ("17:00", HANA, Cue.LEAVE, ("さようなら", "はな"), "たかぎ はな さん"),
            ("17:01", "12", Cue.FAILED, ("もういちど",), "よめなかったよ"),
        ):
            office.move_to(clock)
            await swipe(pilot, card)
            assert all(shows_big(app, words) for words in big) and small in shown(app)
            assert app.doorway.stage.colours == COLOURS[cue]
        await until(lambda: app.kiosk.status().pending == 0)
    assert await office.stays() == [("0001", "15:00", "17:00", "")]
    assert len(set(COLOURS.values())) == len(Cue)


async def test_the_question_does_not_hold_up_the_queue_and_its_answer_is_stored(office):
    kiosk = await office.kiosk()
    office.tap(kiosk, SORA, "15:00")
    app = KioskApp(kiosk, "keyboard")
    async with app.run_test(size=SIZE) as pilot:
        office.move_to("18:10")
        await swipe(pilot, HANA)
        await swipe(pilot, SORA)
        assert shows_big(app, "そら") and "きたの？" not in shown(app)
        await pilot.press("left", "left")  # the next child's fingers answer nothing
        await swipe(pilot, HANA)
        assert "たかぎ はな さん" in shown(app) and "きたの？ かえるの？" in shown(app)
        await pilot.click("#leave")
        assert shows_big(app, "さようなら") and shows_big(app, "はな")
        assert "きたの？" not in shown(app)
    await kiosk.sync()
    assert await office.stays() == [
        ("0001", "", "18:10", "入室の記録がない"),
        ("0002", "15:00", "18:10", ""),
    ]


async def test_a_direction_chosen_beforehand_serves_one_tap(office):
    app = KioskApp(await office.kiosk(), "keyboard")
    async with app.run_test(size=SIZE) as pilot:
        await pilot.press("right")
        await swipe(pilot, HANA)
        assert shows_big(app, "さようなら")
        await swipe(pilot, SORA)
        assert shows_big(app, "おかえり")


async def test_the_status_line_follows_the_link_and_the_queue(office):
    app = KioskApp(await office.kiosk(), "keyboard")
    async with app.run_test(size=SIZE) as pilot:
        await until(lambda: "通信: OK" in shown(app))
        office.cable.cut()
        await swipe(pilot, HANA)
        await until(lambda: "オフライン" in shown(app) and "未送信: 1件" in shown(app))
        office.cable.mend()
        await until(lambda: "通信: OK" in shown(app) and "未送信: 0件" in shown(app))
        await office.api.delete("/v1/kiosks/1")
        await swipe(pilot, SORA)
        await until(lambda: "登録されていません" in shown(app))


async def test_the_screen_says_when_the_reader_is_down_and_greets_when_it_is_back(
    office, udp_field
):
    udp_field.garbled = True
    app = KioskApp(await office.kiosk(), udp_field.reader)
    async with app.run_test(size=SIZE):
        await until(lambda: "応答しません" in shown(app) and "せんせいに しらせてね" in shown(app))
        udp_field.garbled = False
        udp_field.insert(HANA)
        await until(lambda: shows_big(app, "はな"))
        assert "リーダー: OK" in shown(app) and "応答しません" not in shown(app)


async def test_a_tap_that_is_not_stored_is_not_greeted(office):
    kiosk = await office.kiosk()
    app = KioskApp(kiosk, "keyboard")
    async with app.run_test(size=SIZE) as pilot:
        kiosk.store.run(lambda connection: connection.execute(text("PRAGMA query_only = ON")))
        app.tap(HANA)
        await pilot.pause()
        assert shows_big(app, "せんせいを") and "たかぎ" not in shown(app)
        await until(lambda: "読み取り専用" in shown(app))
    await kiosk.sync()
    assert await office.export("punches") == []


async def test_a_damaged_database_is_explained(office):
    kiosk = await office.kiosk()
    await kiosk.aclose()
    (kiosk.settings.data / "kiosk.db").write_bytes(b"garbage" * 999)
    office.cable.cut()
    app = KioskApp(await office.reboot(kiosk), "keyboard")
    async with app.run_test(size=SIZE):
        await until(lambda: "SDカードを捨てずに" in shown(app))


@pytest.mark.parametrize("size", [SIZE, (100, 30), (60, 17)])
async def test_a_name_is_never_markup_and_shows_at_any_size(office, size):
    row = "施設コード,児童番号,氏名,フリガナ,入所日\nAA,0001,[b]Ann[/] Lee,,2026-04-01"
    await office.load("children", row)
    app = KioskApp(await office.kiosk(), "keyboard")
    async with app.run_test(size=size) as pilot:
        await swipe(pilot, HANA)
        assert "[b]Ann[/] Lee さん" in shown(app) and shows_big(app, "おかえり")


def test_every_notice_fits_80_columns():
    fixed = (health.SET_ASIDE, health.CLONED, *health._LINK_NOTICES.values(), *STATE_WORDS.values())
    assert [words for words in fixed if cell_len(words) > 80] == []
