import asyncio
import shutil

import pytest
from sqlalchemy import text

from common.calendar import DAY_MS, HOUR_MS
from common.errors import Refusal
from common.events import Direction
from server.app import wiring
from server.app.files.service import import_file
from server.files.kinds import ImportOptions
from tests.support.club import HANA, MIO, SORA, STRAY, TEACHER, ZONE, at
from tests.support.office import until
from tests.support.staffed import states

NEW_CARD = f"施設コード,児童番号,氏名,入所日,カードID\nAA,0001,髙木 花,2026-04-01,{STRAY}"


def event_count(kiosk):
    return kiosk.store.run(lambda c: c.scalar(text("SELECT count(*) FROM event")))


async def test_offline_taps_become_a_stay_and_a_charge(office):
    kiosk = await office.kiosk()
    office.cable.cut()
    assert office.tap(kiosk, HANA, "15:00").member.name == "髙木 花"
    assert office.tap(kiosk, HANA, "17:20").read.shown == "leave"
    with pytest.raises(Refusal, match="つながりません"):
        await kiosk.sync()
    assert kiosk.status().pending == 2

    office.cable.mend()
    office.move_to("18:00")
    await kiosk.sync()
    assert kiosk.status().pending == 0
    assert await office.stays() == [("0001", "15:00", "17:20", "")]
    await office.bill()
    assert ("0001", "延長料", "400") in await office.export("charges", "児童番号", "項目", "金額")


async def test_an_offline_kiosk_says_who_is_inside_and_of_whom_it_is_unsure(office):
    kiosk = await office.kiosk()
    for card, clock in ((HANA, "15:00"), (SORA, "15:00"), (SORA, "15:05")):
        office.tap(kiosk, card, clock)
    assert states(kiosk) == {"child:0001": "inside", "child:0002": "unsure"}


async def test_a_lost_reply_is_sent_again_and_stored_once(office):
    kiosk = await office.kiosk()
    tap = office.tap(kiosk, HANA, "15:00")
    office.cable.drops_replies = True
    with pytest.raises(Refusal):
        await kiosk.sync()
    assert kiosk.status().pending == 1
    assert await office.export("punches", "ID") == [(tap.read.id,)]
    office.cable.drops_replies = False
    await kiosk.sync()
    assert await office.export("punches", "ID") == [(tap.read.id,)]


async def test_a_child_comes_in_at_one_door_and_leaves_by_the_other(office):
    front, back = await office.kiosk(), await office.kiosk()
    office.tap(front, HANA, "15:00")
    office.tap(front, SORA, "15:00")
    await front.sync()
    await back.sync()
    assert office.tap(back, HANA, "15:01").repeat
    assert office.tap(front, SORA, "16:00").read.shown == "leave"
    assert office.tap(back, HANA, "17:00").read.shown == "leave"
    assert office.tap(back, SORA, "17:00").read.shown == "leave"  # it has not heard of that
    await front.sync()
    await back.sync()
    assert [row[3] for row in await office.stays()] == ["", "", "端末の表示と入退の向きが違う"]


async def test_running_kiosks_hear_of_changes_by_themselves_also_from_another_process(office):
    front, back = await office.kiosk(), await office.kiosk()
    await front.sync()
    async with asyncio.TaskGroup() as tasks:
        links = [tasks.create_task(kiosk.keep_in_sync()) for kiosk in (front, back)]
        await until(lambda: not back.link.trouble)
        await asyncio.sleep(0.2)  # so that the pull is waiting
        before = event_count(back)
        office.tap(front, HANA, "15:00")
        await until(lambda: event_count(back) > before, timeout_s=10)
        async with wiring.connect(office.settings, now_ms=office.clock.now_ms) as other:
            row = "施設コード,児童番号,氏名,入所日\nAA,0009,新井 光,2026-06-01".encode()
            await import_file(other, office.tenant, "children", row, ImportOptions())
        await until(lambda: back.status().people == 4, timeout_s=10)

        office.cable.cut()
        office.tap(front, SORA, "15:10")
        await until(lambda: front.link.trouble)
        office.cable.mend()
        await until(lambda: front.status().pending == 0 and not front.link.trouble)
        for link in links:
            link.cancel()


async def test_an_unknown_card_counts_for_its_owner_once_enrolled(office):
    kiosk = await office.kiosk()
    assert office.tap(kiosk, STRAY, "15:00").member is None
    await kiosk.sync()
    assert await office.stays() == []
    office.move_to("16:00")
    await office.load("children", NEW_CARD)
    assert await office.stays() == [("0001", "15:00", "", "")]
    await kiosk.sync()
    assert office.tap(kiosk, STRAY, "17:00").read.shown == "leave"


async def test_a_restored_server_is_refilled_without_anyone_asking(office):
    front, back = await office.kiosk(), await office.kiosk()
    office.tap(front, HANA, "15:00")
    await front.sync()
    backup = await office.back_up()
    office.tap(front, HANA, "17:00")
    await front.sync()
    await office.load(
        "attendance", "施設コード,児童番号,日付,入室時刻,退室時刻\nAA,0002,2026-06-01,14:00,"
    )
    await front.sync()

    await office.restore(backup)
    for clock in ("17:10", "17:11", "17:12"):  # the log grows past the first kiosk's cursor
        office.tap(back, TEACHER, clock)
        await back.sync()
    assert await office.stays() == [("0001", "15:00", "", "")]
    await front.sync()
    assert await office.stays() == [("0001", "15:00", "17:00", "")]
    assert len(await office.export("punches")) == 5
    assert (
        office.tap(front, SORA, "17:20").read.shown == "arrive"
    )  # the lost entry is gone here too


async def test_an_answer_for_a_child_newer_than_the_backup_waits_for_the_roster(office):
    kiosk = await office.kiosk()
    backup = await office.back_up()
    await office.load("children", newcomer := NEW_CARD.replace("0001", "0009"))
    await kiosk.sync()
    kiosk.answer(office.tap(kiosk, STRAY, "18:30"), Direction.LEAVE)
    await kiosk.sync()
    await office.restore(backup)
    await kiosk.sync()
    assert len(await office.export("refused")) == 1
    await office.load("children", newcomer)
    assert await office.stays() == [("0009", "", "18:30", "入室の記録がない")]
    assert await office.export("refused") == []


async def test_a_kiosk_that_lost_its_pairing_still_knows_whose_taps_it_holds(office):
    kiosk = await office.kiosk()
    office.tap(kiosk, HANA, "15:00")
    (kiosk.settings.data / "pairing.json").write_bytes(b"\0")
    kiosk = await office.reboot(kiosk)
    with pytest.raises(Refusal, match="ABC/AA の記録"):
        await kiosk.pair(office.url, await office.code("AB"))
    assert await office.export("punches") == []


async def test_a_kiosk_newer_than_the_backup_pairs_again_and_loses_nothing(office):
    backup = await office.back_up()
    kiosk = await office.kiosk()
    office.tap(kiosk, HANA, "15:00")
    await kiosk.sync()
    await office.restore(backup)
    with pytest.raises(Refusal, match="ペアリングし直して"):
        await kiosk.sync()
    await kiosk.pair(office.cable.url, await office.code())
    assert await office.stays() == [("0001", "15:00", "", "")]


async def test_a_cloned_sd_card_is_reported_and_keeps_syncing(office, tmp_path):
    first = await office.kiosk()
    office.tap(first, TEACHER, "13:30")
    first = await office.reboot(first)
    clone = await office.boot(shutil.copytree(first.settings.data, tmp_path / "clone"))
    office.tap(first, HANA, "15:00")
    await first.sync()
    assert ["cloned" in k["troubles"] for k in await office.items("/v1/kiosks")] == [False]
    office.tap(clone, SORA, "15:05")
    await clone.sync()
    await first.sync()
    assert ["cloned" in k["troubles"] for k in await office.items("/v1/kiosks")] == [True]
    assert first.link.cloned and clone.link.cloned
    assert await office.export("punches", "カードID") == [(TEACHER,), (HANA,), (SORA,)]
    assert office.tap(clone, HANA, "17:00").read.shown == "leave"
    assert office.tap(first, SORA, "17:00").read.shown == "leave"


@pytest.mark.parametrize("error_ms", [-at("13:00", 1), -DAY_MS, 3000 * DAY_MS])
async def test_taps_under_a_wrong_clock_are_greeted_and_later_put_right(office, error_ms):
    kiosk = await office.kiosk()
    office.move_to("13:00", 1)
    kiosk = await office.reboot(kiosk, error_ms=error_ms)
    came = office.tap(kiosk, HANA, "15:00", 1)
    assert (came.member.name, came.doubt) == ("髙木 花", "time_unknown")
    assert not kiosk.status().time_known
    kiosk.recorder.clock.error_ms += 5 * HOUR_MS  # and then it jumps
    assert office.tap(kiosk, HANA, "17:20", 1).read.shown == "leave"
    office.move_to("09:00", 2)
    await kiosk.sync()
    columns = ("日付", "入室時刻", "退室時刻", "要確認")
    assert await office.export("attendance", *columns) == [("2026-06-02", "15:00", "17:20", "")]
    assert kiosk.status().now == ZONE.local(at("09:00", 2))


async def test_a_jump_after_the_tie_changes_no_time(office):
    kiosk = await office.kiosk()
    kiosk.recorder.clock.error_ms = -DAY_MS
    assert office.tap(kiosk, HANA, "15:00").doubt is None
    await kiosk.sync()
    assert await office.export("punches", "日付", "時刻") == [("2026-06-01", "15:00")]


@pytest.mark.parametrize("help_came", ["nobody", "manager", "ntp"])
async def test_a_boot_that_never_met_the_server(office, help_came):
    kiosk = await office.reboot(await office.kiosk(), error_ms=-at("13:00"))
    office.tap(kiosk, HANA, "15:00")
    office.move_to("16:00")
    if help_came == "manager":
        kiosk.confirm_time(ZONE.local(at("16:00")), "森")
    elif help_came == "ntp":
        kiosk.recorder.clock.error_ms, kiosk.recorder.clock.trusted = 0, True
    office.tap(kiosk, HANA, "17:20")
    await (await office.reboot(kiosk)).sync()
    await office.bill()
    fees = [item for (item,) in await office.export("charges", "項目", facility="AA")]
    if help_came == "nobody":
        assert [row[3] for row in await office.stays()] == ["端末の時計が未確認"]
        assert fees == ["月額利用料"]
    else:
        assert await office.stays() == [("0001", "15:00", "17:20", "")]
        assert fees == ["月額利用料", "延長料"]


async def test_a_confirmation_that_is_refused_stores_nothing(office):
    kiosk = await office.kiosk()
    with pytest.raises(Refusal, match="確認済み（2026-06-01 13:00）"):
        kiosk.confirm_time(ZONE.local(at("16:00")), "森")
    assert kiosk.status().pending == 0


async def test_events_are_kept_until_acknowledged_and_then_for_90_days(office):
    kiosk = await office.kiosk()
    office.tap(kiosk, HANA, "15:00")
    office.move_to("15:00", 200)
    await kiosk.sync()
    assert await office.export("punches", "日付") == [("2026-06-01",)]
    office.move_to("15:00", 289)
    await kiosk.sync()
    assert event_count(kiosk) == 2  # with the boot's tie
    office.move_to("15:00", 291)
    await kiosk.sync()
    assert event_count(kiosk) == 1
    assert kiosk.status().time_known


async def test_a_long_backlog_goes_up_and_comes_down_in_batches(office, monkeypatch):
    monkeypatch.setattr("kiosk.link.BATCH_EVENTS", 100)
    front, back = await office.kiosk(), await office.kiosk()
    front = await office.reboot(front, error_ms=-DAY_MS)
    for _ in range(620):
        front.tap(STRAY)
    await front.sync()
    await back.sync()
    await front.sync()
    assert set(await office.export("punches", "時刻", "要確認")) == {
        ("13:00", "持ち主のないカード")
    }
    assert event_count(back) == event_count(front) == 624


async def test_a_pairing_code_works_once_and_expires(office):
    kiosk, code, late = await office.boot(), await office.code(), await office.code()
    await kiosk.pair(office.url, code.lower().replace("-", " "))
    with pytest.raises(Refusal, match="使用済み"):
        await kiosk.pair(office.url, code)
    office.move_to("13:31")
    with pytest.raises(Refusal, match="期限切れ"):
        await kiosk.pair(office.url, late)


async def test_a_revoked_kiosk_keeps_its_taps_until_it_is_paired_again(office):
    kiosk = await office.kiosk()
    assert (await office.api.delete("/v1/kiosks/1")).status_code == 204
    office.tap(kiosk, HANA, "15:00")
    for step in (kiosk.link.push, kiosk.link.pull):
        with pytest.raises(Refusal, match="解除"):
            await step()
    assert await office.export("punches") == []
    with pytest.raises(Refusal, match="1 件、未送信"):
        await kiosk.pair(office.url, await office.code("AB"))
    await kiosk.pair(office.url, await office.code("AA"))
    assert await office.export("punches", "施設コード") == [("AA",)]


async def test_a_kiosk_moved_to_another_club_takes_nothing_along(office):
    kiosk = await office.kiosk()
    office.tap(kiosk, HANA, "15:00")
    await kiosk.sync()
    await kiosk.pair(office.url, await office.code("AB"))
    assert office.tap(kiosk, HANA, "16:00").member is None
    assert office.tap(kiosk, MIO, "16:00").member.name == "𠮷川 澪"
    assert await office.export("punches", "施設コード") == [("AA",)]
