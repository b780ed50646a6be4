import pytest

from tests.support.club import FILES, HANA, SORA, STRAY


def rows(headings, *lines):
    return "\n".join([f"施設コード,児童番号,氏名,入所日,{headings}", *lines])


def hana(rest, joined="2026-04-01"):
    return f"AA,0001,髙木 花,{joined},{rest}"


def sora(rest):
    return f"AA,0002,髙木 空,2026-04-01,{rest}"


async def plan_in(office, month):
    return (await office.export("children", "料金プラン", month=month))[0][0]


@pytest.mark.parametrize("kind", ["facilities", "children", "staff"])
async def test_a_file_again_and_an_export_change_nothing(office, kind):
    exported = (await office.api.get(f"/v1/exports/{kind}")).content
    as_xlsx = (await office.api.get(f"/v1/exports/{kind}?format=xlsx")).content
    for file in (FILES[kind], exported, as_xlsx):
        report = await office.load(kind, file)
        assert (report["added"], report["changed"], report["notices"]) == (0, 0, [])
    assert (await office.api.get(f"/v1/exports/{kind}")).content == exported


async def test_every_template_can_be_imported(empty_office):
    empty_office.move_to("19:00")
    for kind in ("facilities", "children", "staff", "attendance", "plan?name=yokohama"):
        template = await empty_office.api.get(f"/v1/templates/{kind}")
        assert (await empty_office.load(kind.split("?")[0], template.content))["added"] == 1


async def test_all_faults_are_listed_by_line_and_column_and_nothing_is_written(office):
    faults = await office.faults(
        "children",
        rows(
            "退所日,カードID",
            "AA,0010,良い 行,2026-04-01,,",
            "AA,0011,,2026-02-30,,",
            "ZZ,0012,施設 違い,2026-04-01,,",
            "AA,0010,番号 重複,2026-04-01,,",
            "AA,0013,日付 逆,2026-04-01,2026-03-31,",
            "AA,0014,指数 表記,2026-04-01,,1.2E+15",
            f"AA,0015,他人の カード,2026-04-01,,{HANA}",
            "AA,0016,列 ずれ,2026-04-01,,,余り",
        ),
    )
    expected = [
        (3, "氏名", "空欄"), (3, "入所日", "日はありません"), (4, "施設コード", "登録"),
        (5, "児童番号", "2行目と同じ"), (6, "退所日", "より前"), (7, "カードID", "指数表記"),
        (8, "カードID", "0001 髙木 花"), (9, None, "ずれて"),
    ]  # fmt: skip
    assert [fault[:2] for fault in faults] == [each[:2] for each in expected]
    assert all(cause in fault[2] for fault, (*_, cause) in zip(faults, expected, strict=True))
    assert len(await office.export("children")) == 3


async def test_a_dry_run_reports_and_writes_nothing(office):
    report = await office.load("children", rows("備考", "AA,0010,新 人,2026-04-01,x"), dry_run=True)
    assert (report["added"], report["notices"]) == (1, ["見出し「備考」の列は取り込みません"])
    assert len(await office.export("children")) == 3


async def test_a_column_left_out_changes_nothing_and_an_empty_cell_clears(office):
    report = await office.load("children", rows("フリガナ", hana("")))
    assert report["notices"] == ["2行目 0001 髙木 花: フリガナ タカギ ハナ→（空欄）"]
    assert (await office.export("children", "フリガナ", "料金プラン", "カードID"))[0] == (
        "",
        "ゆうやけ",
        HANA,
    )


async def test_changes_apply_from_today_or_the_given_date_until_the_next_change(office):
    await office.load("children", rows("料金プラン", hana("ほしぞら")))
    await office.load("children", rows("料金プラン", hana("わくわく")), from_="2026-09-01")
    report = await office.load("children", rows("料金プラン", hana("別")), from_="2026-05-01")
    assert report["notices"] == [
        "2行目 0001 髙木 花: 料金プラン ゆうやけ→別、2026-05-01 にさかのぼります"
    ]
    plans = [await plan_in(office, f"2026-{month:02}") for month in (4, 5, 6, 8, 9)]
    assert plans == ["ゆうやけ", "別", "ほしぞら", "ほしぞら", "わくわく"]


async def test_next_years_roster_renews_and_leaves_this_year_alone(office):
    await office.load("children", rows("料金プラン", hana("ほしぞら", joined="2027-04-01")))
    assert [await plan_in(office, month) for month in ("2027-03", "2027-04")] == [
        "ゆうやけ",
        "ほしぞら",
    ]
    assert (await office.load("children", FILES["children"]))["changed"] == 0


async def test_a_first_day_in_the_same_school_year_is_a_correction(office):
    await office.load("children", rows("学年", hana("", joined="2026-05-10")))
    assert await office.export("children", "児童番号", month="2026-04", facility="AA") == [
        ("0002",)
    ]


async def test_a_mistyped_year_is_refused_or_can_be_taken_back(office):
    [(_, column, _)] = await office.faults("children", rows("学年", hana("", joined="2062-04-01")))
    assert column == "入所日"
    for joined in ("2025-04-01", "2026-04-01"):
        await office.load("children", rows("学年", hana("", joined=joined)))
    assert len(await office.export("children", month="2026-03")) == 1
    await office.load("children", rows("取消", hana("あり", joined="2025-04-01")))
    assert await office.export("children", month="2026-03") == []
    assert [fault[1] for fault in await office.faults("children", rows("取消", hana("あり")))] == [
        "取消"
    ]


async def test_a_number_used_again_does_not_turn_one_child_into_another(office):
    for row in ("AB,0001,別人 太郎,2026-04-01,", "AA,0001,別人 太郎,2026-06-01,"):
        [(_, _, cause)] = await office.faults("children", rows("学年", row))
        assert "AA の 髙木 花 の番号" in cause
    assert (await office.load("children", rows("学年", "AB,0001,新姓 花,2026-04-01,")))[
        "changed"
    ] == 1


async def test_numbers_whose_zeros_a_spreadsheet_dropped_find_their_child(office):
    report = await office.load("children", rows("料金プラン", "AA,1,髙木 花,2026/4/1,ゆうやけ"))
    assert report["unchanged"] == 1
    [(_, _, cause)] = await office.faults("children", rows("学年", "AA,1,別 人,2026/4/1,1"))
    assert "先頭の 0" in cause


async def test_replacing_a_card_keeps_the_taps_made_with_the_old_one(office):
    kiosk = await office.kiosk()
    office.tap(kiosk, HANA, "15:00")
    office.move_to("16:00")
    await office.load("children", rows("カードID", hana(STRAY)), from_="2026-04-01")
    await kiosk.sync()
    assert office.tap(kiosk, HANA, "16:30").member is None
    office.tap(kiosk, STRAY, "17:00")
    await kiosk.sync()
    assert await office.stays() == [("0001", "15:00", "17:00", "")]


async def test_a_card_handed_on_does_not_rewrite_history(office):
    kiosk = await office.kiosk()
    office.tap(kiosk, HANA, "15:00")
    office.move_to("16:00")
    handed_on = rows("カードID", hana(""), sora(HANA))
    await office.load("children", handed_on)
    await kiosk.sync()
    office.tap(kiosk, HANA, "17:00")
    await kiosk.sync()
    assert (await office.load("children", handed_on))["changed"] == 0
    assert (await office.load("children", handed_on, from_="2026-04-01"))["changed"] == 0
    assert [row[:2] for row in await office.stays()] == [("0001", "15:00"), ("0002", "17:00")]


async def test_cards_that_were_mixed_up_are_put_right_with_a_date(office):
    kiosk = await office.kiosk()
    office.tap(kiosk, HANA, "15:00")
    await kiosk.sync()
    office.move_to("10:00", 1)
    await office.load("children", rows("カードID", hana(SORA), sora(HANA)), from_="2026-04-01")
    assert [row[:2] for row in await office.stays()] == [("0002", "15:00")]


async def test_a_leavers_card_is_unknown_and_then_free_for_a_newcomer(office):
    kiosk = await office.kiosk()
    await office.load("children", rows("退所日", hana("2026-06-01")))
    await office.load("children", rows("カードID", f"AA,0010,新井 光,2026-06-03,{HANA}"))
    await kiosk.sync()
    greeted = [office.tap(kiosk, HANA, "15:00", day).member for day in range(3)]
    assert [member and member.name for member in greeted] == ["髙木 花", None, "新井 光"]


async def test_a_child_who_changes_club_moves_between_kiosks_on_the_day(office):
    old, new = await office.kiosk("AA"), await office.kiosk("AB")
    await office.load("children", rows("学年", "AB,0001,髙木 花,2026-04-01,1"), from_="2026-06-02")
    for kiosk in (old, new):
        await kiosk.sync()
    known = [
        bool(office.tap(k, HANA, "15:00", day).member) for day in (0, 1, 2) for k in (old, new)
    ]
    assert known == [True, False, True, True, False, True]


async def test_new_hours_do_not_change_past_days(office):
    kiosk = await office.kiosk()
    office.tap(kiosk, HANA, "17:30")
    office.tap(kiosk, HANA, "17:30", 1)
    await kiosk.sync()
    await office.load("facilities", "施設コード,施設名,閉所時刻\nAA,あおぞらクラブ,18:00")
    assert [row[3] for row in await office.stays()] == [
        "退室の記録がない",
        "最初のタッチが閉所間際",
    ]
