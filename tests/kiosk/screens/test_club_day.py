"""The day's work with no network, each step by touch alone and by keyboard alone."""

from kiosk.sound import Cue
from tests.support.club import HANA, SORA, TEACHER
from tests.support.screen import using
from tests.support.staffed import CARDS, HELPER, REN, SPARE


async def reconnect(club, kiosk):
    club.cable.mend()
    await kiosk.sync()


async def today(club):
    children = (await club.get("/v1/facilities/AA/today"))["children"]
    return {child["number"]: (child["state"], child["reason"]) for child in children}


async def test_the_list_is_by_leaving_time_and_says_who_collects_and_who_must_not(
    club, offline, by_keyboard
):
    for card in (REN, HANA, SORA):
        club.tap(offline, card, "14:20")
    async with using(club, offline, by_keyboard) as user:
        await user.sign_in()
        await user.press("今日の児童")
        await user.sees("お迎え 17:00 祖母", "アレルギー 卵", "引き渡し不可 父（髙木 剛）")
        await user.sees("おやつ 0（目安 3）", "昼食 0（目安 0）", "夕食 0（目安 1）")
        assert sorted(["後藤 蓮", "髙木 花", "髙木 空"], key=user.text.index) == [
            *("髙木 空", "髙木 花", "後藤 蓮")
        ]
        club.move_to("17:00")
        await user.swipe(SORA)
        await user.sees("さようなら", "在室")
        await user.press("帰宅")
        await user.sees("14:20-17:00")
        assert "髙木 花" not in user.text and Cue.LEAVE in user.heard
    await reconnect(club, offline)
    assert ("0002", "14:20", "17:00", "") in await club.stays()


async def test_a_child_who_has_not_come_raises_an_alert_until_it_is_dealt_with(
    club, offline, by_keyboard
):
    club.tap(offline, REN, "14:39")
    async with using(club, offline, by_keyboard) as user:
        assert "所在の確認" not in user.text
        club.move_to("14:40")
        user.app.clear()
        await user.sees("所在の確認が必要な児童 1人")
        assert user.heard == [Cue.ALERT] and "髙木" not in user.text and "090" not in user.text
        await user.sign_in(HELPER)
        await user.press("今日の児童")
        await user.sees("予定を過ぎて未登所", "090-0000-0001")
        await user.press("髙木 花", "欠席・連絡", "連絡がつかない")
        await user.sees("登所予定", "14:50 まで")
        club.move_to("16:00")
        user.app.clear()
        await user.press("欠席・連絡", "欠席", "体調不良", "6/2", "決定", "戻る")
        await user.sees("髙木 空", "090-0000-0001")  # his sister's number, for want of his own
        await user.press("髙木 空", "欠席・連絡", "遅れて来る")
        await user.enter("1700")
        await user.sees("17:00 まで")
        assert user.app.navigator.watch.day.alerts == []
    await reconnect(club, offline)
    assert await today(club) == {
        "0001": ("absent", "体調不良"),
        "0002": ("expected", "遅れて来る"),
        "0004": ("inside", None),
    }
    register = await club.export("register", "児童番号", "1日", "2日", "3日", month="2026-06")
    assert ("0001", "欠席", "欠席", "") in register


async def test_times_are_entered_and_corrected_with_a_reason(club, offline, by_keyboard):
    club.tap(offline, SORA, "15:00")
    club.tap(offline, SORA, "15:05")
    club.move_to("15:30")
    async with using(club, offline, by_keyboard) as user:
        await user.sign_in(HELPER)
        await user.press("時刻・欠席", "た", "髙木 花", "入室")
        await user.enter("")
        await user.press("カード忘れ", "15:30  入室", "時刻を直す")
        await user.enter("240")
        await user.press("時刻の誤り")
        await user.sees("早朝です")
        await user.press("15:30  入室", "時刻を直す")
        await user.enter("1440")
        await user.press("時刻の誤り", "戻る", "今日の児童", "不明")
        await user.sees("入ってすぐのタッチ")
        await user.press("髙木 空", "15:05  退室", "この記録を取り消す", "二度タッチ")
        await user.sees("在室")
    await reconnect(club, offline)
    assert await club.stays() == [("0001", "14:40", "", ""), ("0002", "15:00", "", "")]
    day = await club.get(
        f"/v1/facilities/AA/attendance/2026-06-01/{(await club.person('0001'))['id']}"
    )
    assert {(fact["by"], fact["reason"]) for fact in day["facts"]} == {
        ("林 健", "カード忘れ"),
        ("林 健", "時刻の誤り"),
    }


async def test_a_group_comes_in_has_its_snack_and_the_day_is_closed(club, offline, by_keyboard):
    club.move_to("14:30")
    async with using(club, offline, by_keyboard) as user:
        await user.sign_in()
        await user.press("まとめて入力", "入室", "1年", "決定")
        await user.enter("1425")
        await user.press("集団での登所", "おやつ・食事", "後藤 蓮", "1人で確定する", "戻る")
        club.move_to("19:05")
        await user.press("閉所と日誌")
        await user.sees("あと3人")
        assert "閉所にする" not in user.text
        await user.press("まとめて入力", "欠席", "全員", "決定", "家の都合", "決定")
        await user.press("まとめて入力", "退室", "全員", "決定")
        await user.enter("")
        await user.press("職員が確認", "業務日誌", "天気", "雨", "活動", "工作", "読書", "決定")
        await user.press("戻る", "閉所にする")
        await user.sees("まだ記録していません: 夕食")
        await user.press("このまま閉所にする")
        await user.sees("全員の退室を確認 6/1 19:05 森 恵")
        club.move_to("15:00", 1)
        await user.press("戻る", "過去の記録")
        await user.sees("開所 2日　延べ 2人　おやつ 1", "出席 2人　欠席 1人", "閉所済み")
        await user.press("6/1", "児童")
        await user.sees("14:25-19:05")
    await reconnect(club, offline)
    columns = ("児童番号", "入室時刻", "退室時刻", "おやつ", "夕食")
    assert await club.export("attendance", *columns) == [
        ("0001", "14:25", "19:05", "あり", ""),
        ("0004", "14:25", "19:05", "", ""),  # there at the threshold, but nobody confirmed it
    ]
    columns = ("天気", "活動・児童の様子", "おやつの提供", "記入者")
    journal = await club.export("journal", *columns, month="2026-06", facility="AA")
    assert journal[0] == ("雨", "工作、読書", "1", "森 恵")


async def test_a_roll_call_is_frozen_ticked_by_tap_or_touch_and_logs_each_handover(
    club, offline, by_keyboard
):
    for card, clock in (
        (HANA, "14:00"),
        (SORA, "14:00"),
        (SORA, "14:05"),
        (CARDS[HELPER], "14:05"),
    ):
        club.tap(offline, card, clock)
    club.move_to("15:00")
    async with using(club, offline, by_keyboard) as user:
        await user.sign_in()
        await (user.keys("f5") if by_keyboard else user.press("点呼を始める"))
        await user.sees("未確認 3", "髙木 空", "林 健")  # he is unsure, and so is on it
        await user.swipe(SORA)
        await user.swipe(REN)  # arrives meanwhile
        await user.sees("未確認 2", "確認済み 3")
        assert user.text.index("髙木 花") < user.text.index("林 健") < user.text.index("髙木 空")
        club.move_to("15:20")
        await user.press("林 健", "名前を押して", "髙木 花")
        await user.sees("引き渡し不可: 父（髙木 剛）")
        assert "父" not in [box.key.name for box in user.app.board.arranged.keys]
        await user.press("母", "確かめました", "点呼を終える", "避難")
        await user.press("時刻・欠席", "髙木 花")
        await user.sees("15:20  引き渡し: 母 (森 恵)")
    await reconnect(club, offline)
    assert await club.export("roll-calls", "種類", "番号", "結果", "時刻", "引き渡した相手") == [
        ("避難", "0001", "引き渡し済み", "15:20", "母"),
        ("避難", "0002", "確認済み", "15:00", ""),
        ("避難", "0004", "確認済み", "15:00", ""),
        ("避難", "S1", "確認済み", "15:00", ""),
        ("避難", "S2", "確認済み", "15:20", ""),
    ]
    assert [stay[:3] for stay in await club.stays()] == [
        ("0001", "14:00", "15:20"),
        ("0002", "14:00", "14:05"),
        ("0004", "15:00", ""),
    ]


async def test_a_card_is_replaced_by_two_matching_taps_and_random_ids_are_refused(
    club, offline, by_keyboard
):
    club.tap(offline, SPARE, "14:10")
    club.move_to("14:30")
    async with using(club, offline, by_keyboard) as user:
        await user.sign_in()
        await user.press("カード", "名前で探す", "髙木 花", "交換する")
        await user.swipe("08A1B2C3")
        await user.sees("スマートフォン")
        user.app.read("5A11C0DE", type_b=True)
        await user.sees("Type B")
        for card in ("5A11C0DE", "5B22C0DE"):
            await user.swipe(card)
        await user.sees("2回のIDが違います", "1/2")
        for card in (SPARE, SORA):
            await user.swipe(card)
        await user.sees("髙木 空 さんのカードでした")
        club.move_to("14:45")
        for _ in range(2):  # one more than is needed
            await user.swipe(SPARE)
        await user.press("髙木 花 さんのカードにする")
        await user.sees(SPARE)
        assert HANA not in user.text
    assert club.tap(offline, HANA, "16:00").member is None
    assert club.tap(offline, SPARE, "17:00").read.shown == "leave"
    await reconnect(club, offline)
    assert (await club.person("0001"))["cards"] == [SPARE]
    assert await club.stays() == [("0001", "14:10", "17:00", ""), ("0002", "14:30", "", "")]
    [entry] = (await club.log(action="person.changed"))[:1]
    assert entry["actor"] == (await club.person("S1"))["id"]


async def test_a_card_is_lent_for_the_day_only(club, offline):
    async with using(club, offline) as user:
        await user.sign_in(HELPER)
        await user.press("カード", "名前で探す", "髙木 空")
        assert "登録する" not in user.text
        await user.press("今日だけ貸す")
        for _ in range(2):
            await user.swipe(SPARE)
        await user.press("さんのカードにする")
        await user.sees("今日だけ貸し出し")
    assert club.tap(offline, SPARE, "15:00").member.name == "髙木 空"
    assert club.tap(offline, SPARE, "15:00", 1).member is None
    await reconnect(club, offline)
    assert [stay[:2] for stay in await club.stays()] == [("0002", "15:00")]
    assert (await club.person("0002"))["cards"] == [SORA]


async def test_a_unit_that_is_short_of_staff_is_a_warning_until_it_is_not(club):
    await club.change("0004", unit="2")
    kiosk = await club.kiosk()
    club.cable.cut()
    for card in (HANA, SORA, REN, CARDS[HELPER]):
        club.tap(kiosk, card, "14:00")
    async with using(club, kiosk) as user:
        await user.sees("職員が足りません（単位 1、2）")
        await user.sign_in()
        await user.press("職員の配置")
        await user.sees("児童 2人　職員 1人（支援員 0人）", "職員が2人未満、支援員がいない")
        await user.swipe(TEACHER)
        await user.sees("配置は足りています")
        await user.press("森 恵", "単位 2")
        await user.sees("児童 1人　職員 1人（支援員 1人）")
        assert "配置は足りています" not in user.text
    await reconnect(club, kiosk)
    assert await club.export("shifts", "職員番号", "出勤時刻") == [("S1", "14:00"), ("S2", "14:00")]
