from tests.support.club import HANA

CALENDAR = (
    "施設コード,開始日,終了日,区分\n"
    "AA,2026-07-21,2026-08-31,長期休暇\nAA,2026-08-13,2026-08-15,休所\nAA,2026-10-05,,学校休業日\n"
)


async def day(office, date, facility="AA"):
    days = await office.get(f"/v1/facilities/{facility}/days", month=date[:7])
    return next(each for each in days if each["day"] == date)


async def test_each_kind_of_day_has_its_hours(office):
    await office.load("calendar", CALENDAR + "AA,2026-08-11,,臨時開所\nAA,2026-08-21,,平日\n")
    hours = "施設コード,施設名,土曜の閉所時刻,休業日の開所時刻\nAA,あおぞらクラブ,17:00,7:30"
    await office.load("facilities", hours, from_="2026-07-01")
    for date, expected in {
        "2026-06-06": ("saturday", "08:00", "19:00"),
        "2026-07-04": ("saturday", "08:00", "17:00"),
        "2026-07-17": ("school_day", "13:00", "19:00"),
        "2026-07-20": ("closed", None, None),  # 海の日
        "2026-07-21": ("vacation", "07:30", "19:00"),
        "2026-07-25": ("saturday", "08:00", "17:00"),
        "2026-07-26": ("closed", None, None),
        "2026-08-11": ("special_opening", "07:30", "19:00"),  # 山の日
        "2026-08-14": ("closed", None, None),
        "2026-08-21": ("school_day", "13:00", "19:00"),
        "2026-10-05": ("no_school", "07:30", "19:00"),
        "2026-12-28": ("school_day", "13:00", "19:00"),
        "2026-12-29": ("closed", None, None),
        "2027-01-04": ("school_day", "13:00", "19:00"),
    }.items():
        found = await day(office, date)
        assert (found["kind"], found["opens"], found["closes"]) == expected, date
    assert (await day(office, "2026-07-20"))["note"] == "海の日"
    assert (await day(office, "2026-07-21", "AB"))["kind"] == "school_day"


async def test_the_file_goes_in_once_and_comes_back_the_same(office):
    assert (await office.load("calendar", CALENDAR))["added"] == 3
    exported = (await office.api.get("/v1/exports/calendar")).content
    for again in (CALENDAR, exported):
        assert (await office.load("calendar", again))["unchanged"] == 3
    gone = "施設コード,開始日,区分,取消\nAA,2026-10-05,学校休業日,あり"
    assert [(await office.load("calendar", gone))["changed"] for _ in "ab"] == [1, 0]
    bad = "AA,2026-09-02,2026-09-01,休所\nAA,2026-09-01,2062-09-01,休所\n"
    bad += "AA,2026-09-01,,夏\nZZ,2026-09-01,,休所"
    faults = await office.faults("calendar", f"施設コード,開始日,終了日,区分\n{bad}")
    assert [fault[:2] for fault in faults] == [
        (2, "終了日"),
        (3, "終了日"),
        (4, "区分"),
        (5, "施設コード"),
    ]


async def test_one_action_closes_chosen_clubs_and_can_be_taken_back(office):
    await office.load("calendar", CALENDAR)
    closure = {
        "facilities": ["AA", "AB"],
        "starts": "2026-10-04",
        "ends": "2026-10-05",
        "counted": True,
    }
    await office.call("POST", "/v1/closures", closure, expect="bad_values")
    await office.call(
        "POST",
        "/v1/closures",
        closure | {"facilities": ["AA", "ZZ"], "reason": "x"},
        expect="not_found",
    )
    assert (await office.call("POST", "/v1/closures", closure | {"reason": "台風"}))["added"] == 2
    for facility in ("AA", "AB"):
        sunday, monday = [await day(office, f"2026-10-0{n}", facility) for n in (4, 5)]
        assert (monday["kind"], monday["note"], monday["counted"], sunday["counted"]) == (
            "closed",
            "台風",
            True,
            False,
        )
    row = next(r for r in await office.items("/v1/calendar", facility="AA") if r["reason"])
    await office.call("DELETE", f"/v1/calendar/{row['id']}")
    assert (await day(office, "2026-10-05"))["kind"] == "no_school"


async def test_the_most_specific_arrival_holds_and_a_terms_times_stop_in_the_holidays(office):
    await office.load("calendar", CALENDAR)
    await office.load(
        "arrivals",
        "施設コード,開始日,終了日,学年,曜日,登所予定\nAA,2026-04-01,2027-03-31,1,,14:40\n"
        "AA,2026-04-01,2027-03-31,1,水,13:30\nAA,2026-06-10,,1,,12:10\nAA,2026-07-21,2026-07-31,2,,8:30",
    )
    dates = ("2026-06-02", "2026-06-03", "2026-06-10", "2026-06-06", "2026-07-22")
    assert [(await day(office, date))["arrivals"] for date in dates] == [
        {"1": "14:40"}, {"1": "13:30"}, {"1": "12:10"}, {}, {"2": "08:30"},
    ]  # fmt: skip


async def test_a_days_own_closing_time_decides_what_is_near_closing_on_both_sides(office):
    await office.load("facilities", "施設コード,施設名,休業日の閉所時刻\nAA,あおぞらクラブ,16:00")
    kiosk = await office.kiosk()
    assert office.tap(kiosk, HANA, "15:30").doubt is None
    await kiosk.sync()
    await office.load(
        "calendar", "施設コード,開始日,終了日,区分\nAA,2026-06-01,2026-06-02,学校休業日"
    )
    assert await office.stays() == [("0001", "15:30", "", "最初のタッチが閉所間際")]
    await kiosk.sync()
    assert office.tap(kiosk, HANA, "15:30", 1).doubt == "near_closing"


async def test_adding_replaces_nothing_and_a_rule_must_cover_a_day(office):
    await office.load("calendar", CALENDAR)
    period = {"facilities": ["AB", "AA"], "starts": "2026-10-05", "kind": "school_day"}
    await office.call("POST", "/v1/calendar", period, expect="already_exists")
    assert await office.items("/v1/calendar", facility="AB") == []
    saturday = {"facilities": ["AA"], "starts": "2026-06-06", "grade": 1, "arrives": "09:00"}
    await office.call("POST", "/v1/arrivals", saturday, expect="bad_values")
    await office.call("POST", "/v1/arrivals", saturday | {"weekdays": "Sat"})

    admin = await office.account("admin")
    form = admin.form | {
        "facilities": "AA",
        "kind": "休所",
        "starts": "令和8年8月3日",
        "reason": "台風",
    }
    reply = await admin.post("/calendar/calendar", data=form)
    assert reply.headers["location"] == "/calendar?facility=AA&month=2026-08&done=1"
