from common.events import Direction
from tests.support.club import HANA, TEACHER

HEAD = "施設コード,児童番号,日付,入室時刻,退室時刻,昼食"


def day(*times, child="0001"):
    return "\n".join([HEAD, *(f"AA,{child},2026-06-01,{each}" for each in times)])


async def test_rows_become_stays_once_however_often_they_are_imported(office):
    office.move_to("13:00", 2)
    file = (
        day("17:10,18:20,", "08:20,08:25,あり", "08:25,12:00,")
        + "\nAB,0002,2026-06-02,18:30,18:40,"
    )
    assert (await office.load("attendance", file))["added"] == 4
    exported = (await office.api.get("/v1/exports/attendance")).content
    for again in (file, exported):
        assert (await office.load("attendance", again))["unchanged"] == 4
    assert await office.export(
        "attendance", "施設コード", "入室時刻", "退室時刻", "昼食", "要確認"
    ) == [
        ("AA", "08:20", "08:25", "あり", ""),
        ("AA", "08:25", "12:00", "", ""),
        ("AA", "17:10", "18:20", "", ""),
        ("AB", "18:30", "18:40", "", ""),
    ]


async def test_a_changed_row_replaces_the_stay_that_it_overlaps_and_no_other(office):
    office.move_to("13:00", 2)
    await office.load("attendance", day("14:00,15:00,あり", "16:00,17:30,"))
    for clock, left in (("13:01", "17:00"), ("13:02", "16:45")):
        office.move_to(clock, 2)
        assert (await office.load("attendance", day(f"16:00,{left},")))["changed"] == 1
    assert await office.export("attendance", "入室時刻", "退室時刻", "昼食", "要確認") == [
        ("14:00", "15:00", "あり", ""),
        ("16:00", "16:45", "", ""),
    ]
    await office.load("attendance", day("14:00,15:00,"))
    assert await office.export("attendance", "昼食") == [("",), ("",)]


async def test_a_missing_tap_is_flagged_and_mended_by_editing_the_export(office):
    kiosk = await office.kiosk()
    office.tap(kiosk, HANA, "15:00:20")
    forgot_to_tap_in = office.tap(kiosk, HANA, "18:10", 1)
    kiosk.answer(forgot_to_tap_in, Direction.LEAVE)
    await kiosk.sync()
    assert [row[3] for row in await office.stays()] == ["退室の記録がない", "入室の記録がない"]
    office.move_to("19:00", 1)
    await office.load("attendance", day("15:00,17:00,") + "\nAA,0001,2026-06-02,14:30,18:10,")
    assert await office.stays() == [("0001", "15:00", "17:00", ""), ("0001", "14:30", "18:10", "")]
    assert len(await office.export("punches")) == 2


async def test_an_unsure_stay_is_confirmed_by_emptying_its_remark(office):
    kiosk = await office.kiosk()
    for clock in ("18:10", "18:40"):
        office.tap(kiosk, HANA, clock)
    await kiosk.sync()
    exported = (await office.api.get("/v1/exports/attendance")).text
    assert (await office.load("attendance", exported))["unchanged"] == 1
    [(*_, remark)] = await office.stays()
    report = await office.load("attendance", exported.replace(remark, ""))
    assert (report["changed"], report["notices"]) == (1, [])
    assert await office.stays() == [("0001", "18:10", "18:40", "")]


async def test_a_stay_on_the_wrong_day_can_be_cancelled(office):
    office.move_to("19:00")
    await office.load("attendance", day("14:00,15:00,", "16:00,18:00,あり"))
    office.move_to("19:01")
    file = day("16:00,18:00,あり,あり").replace("昼食", "昼食,取消")
    assert [(await office.load("attendance", file))["changed"] for _ in range(2)] == [1, 0]
    assert await office.export("attendance", "入室時刻", "昼食") == [("14:00", "")]


async def test_a_row_beside_a_cancelled_one_is_not_lost_with_it(office):
    office.move_to("19:00")
    await office.load("attendance", day("14:00,18:00,"))
    await office.load("attendance", day("14:00,18:00,あり", "14:00,,").replace("昼食", "取消"))
    assert await office.stays() == [("0001", "14:00", "", "")]


async def test_slips_that_would_bill_wrongly_are_refused(office):
    office.move_to("19:00")
    file = day("2:40,17:30,", "午前5:30,08:00,髙木 空").replace("昼食", "氏名")
    assert [f[:2] for f in await office.faults("attendance", file)] == [
        (2, "入室時刻"),
        (3, "氏名"),
    ]


async def test_an_export_made_before_the_child_left_does_not_erase_the_departure(office):
    kiosk = await office.kiosk()
    office.tap(kiosk, HANA, "15:00")
    office.tap(kiosk, HANA, "17:20")
    await kiosk.sync()
    assert (await office.load("attendance", day("15:00,,")))["unchanged"] == 1
    await office.load("attendance", day("14:50,,"))
    assert await office.stays() == [("0001", "14:50", "17:20", "")]


async def test_the_kiosk_goes_on_from_an_imported_arrival(office):
    kiosk = await office.kiosk()
    office.move_to("15:00")
    await office.load("attendance", day("15:00,,"))
    await kiosk.sync()
    assert office.tap(kiosk, HANA, "15:01").repeat
    assert office.tap(kiosk, HANA, "17:00").read.shown == "leave"
    await kiosk.sync()
    assert await office.stays() == [("0001", "15:00", "17:00", "")]


async def test_bad_rows_are_named_and_nothing_is_written(office):
    office.move_to("18:30")
    file = (
        day("14:00,16:00,", "15:00,17:00,", "18:00,17:00,", ",,", "25:00,,")
        + "\nAA,0099,2026-06-01,14:00,,\nAA,0002,2026-06-01,14:00,18:31,"
    )
    faults = await office.faults("attendance", file)
    assert [fault[:2] for fault in faults] == [
        (3, "入室時刻"), (4, "退室時刻"), (5, "入室時刻"), (6, "入室時刻"), (7, "児童番号"),
        (8, "退室時刻"),
    ]  # fmt: skip
    assert await office.stays() == []


async def test_exports_narrow_by_facility_and_local_month(office):
    kiosk = await office.kiosk()
    for days, clock in ((29, "23:59"), (30, "00:01")):
        office.tap(kiosk, HANA, clock, days)
    office.tap(kiosk, TEACHER, "09:00", 30)
    await kiosk.sync()
    assert await office.export("punches", "日付", "時刻", month="2026-06") == [
        ("2026-06-30", "23:59")
    ]
    assert await office.export("attendance", "日付", month="2026-07") == [("2026-07-01",)]
    assert await office.export("shifts", "職員番号", "出勤時刻") == [("S1", "09:00")]
    assert await office.export("attendance", facility="AB") == []
