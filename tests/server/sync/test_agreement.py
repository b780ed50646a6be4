"""Kiosk and server keep attendance up to date piece by piece. Both must equal the whole."""

import asyncio
import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from common.attendance import attendance, stays_from
from common.attendance.scope import ALL_DAYS, Days, needed
from common.calendar import DAY_MS, MINUTE_MS
from common.errors import Refusal
from common.events import Direction, encode_event
from common.roster import PersonKind
from kiosk import log as kiosk_log
from kiosk.store import Store
from server.attendance.service import read_stays, record
from server.attendance.verify import verify_stays
from server.feed.heads import lock_heads, roster_of
from server.feed.log import Batch
from tests.support.club import HANA, SORA, STRAY, TEACHER
from tests.support.events import CHILD, STAFF, event_sets

PEOPLE = (CHILD, "child:0002", STAFF)


def on_server(tx, tenant):
    stays = [stay for kind in PersonKind for _, stay in read_stays(tx, tenant, kind)]
    return sorted(stays, key=lambda stay: stay.person)


def in_batches(events, chance):
    pile = [(event, encode_event(event)) for event in events + chance.choices(events, k=3)]
    chance.shuffle(pile)
    while pile:
        yield [pile.pop() for _ in range(chance.randint(1, min(4, len(pile))))]


@pytest.mark.parametrize("night_shifts", ["なし", "あり"])
async def test_any_arrival_order_gives_the_stays_of_the_whole_set(office, tmp_path, night_shifts):
    hours = f"施設コード,施設名,夜勤\nAA,あおぞらクラブ,{night_shifts}"
    await office.load("facilities", hours, from_="1950-01-01")
    loop = asyncio.get_running_loop()

    @settings(max_examples=60)
    @given(event_sets(PEOPLE), st.randoms(use_true_random=True))
    def check(events, chance):
        def through_server(tx):
            rehearsal = tx.connection.begin_nested()
            head = lock_heads(tx, [1])[1]
            for batch in in_batches(events, chance):
                record(tx, [Batch(head, batch)])
            verify_stays(tx, office.tenant)
            found = roster_of(tx, head), on_server(tx, office.tenant)
            rehearsal.rollback()
            return found

        work = office.database.write_all_tenants(through_server)
        roster, stored = asyncio.run_coroutine_threadsafe(work, loop).result()
        assert stored == attendance(events, roster)

        def through_kiosk(connection):
            kiosk_log.forget_facility(connection)
            for batch in in_batches(events, chance):
                kiosk_log.append(connection, batch, acknowledged_ms=1)
            for stay in stored:
                slices = needed(stay.person, Days(stay.day, stay.day), roster)
                assert stay in stays_from(kiosk_log.read_slices(connection, slices), roster)

        store.run(through_kiosk)

    store = Store(tmp_path / "kiosk")
    await asyncio.to_thread(check)


@pytest.mark.parametrize(("night_shifts", "chosen"), [("なし", Direction.LEAVE), ("あり", None)])
async def test_a_late_tap_redraws_a_shift_on_both_sides_of_midnight(office, night_shifts, chosen):
    await office.load("facilities", f"施設コード,施設名,夜勤\nAA,あおぞらクラブ,{night_shifts}")
    front, back = await office.kiosk(), await office.kiosk()
    office.tap(front, TEACHER, "16:00")
    office.tap(back, TEACHER, "01:00", 1, chosen)
    for kiosk in (back, front):
        await kiosk.sync()
    assert await office.export("shifts", "日付", "出勤時刻", "退勤時刻") == [
        ("2026-06-01", "16:00", "01:00")
    ]


@pytest.mark.parametrize("seed", range(3))
async def test_two_kiosks_and_the_server_agree_after_a_rough_week(office, seed):
    chance = random.Random(seed)
    kiosks, greeted, backup = [await office.kiosk(), await office.kiosk()], [], None
    for step in range(120):
        office.clock.move_to(office.clock.now_ms() + chance.choice([1, 5, 40, 200]) * MINUTE_MS)
        index, luck = chance.randrange(2), chance.random()
        if step == 40:
            backup = await office.back_up()
        elif step == 80:
            await office.restore(backup)
        elif luck < 0.65:
            greeting = kiosks[index].tap(chance.choice([HANA, SORA, TEACHER, STRAY]))
            greeted.append(greeting.read.id)
            if greeting.doubt and chance.random() < 0.5:
                kiosks[index].answer(greeting, chance.choice(list(Direction)))
        elif luck < 0.72:
            error_ms = chance.choice([0, -DAY_MS, -office.clock.now_ms()])
            kiosks[index] = await office.reboot(kiosks[index], error_ms=error_ms)
        else:
            office.cable.drops_replies = chance.random() < 0.3
            try:
                await kiosks[index].sync()
            except Refusal as trouble:
                assert trouble.code == "unreachable"
    office.cable.drops_replies = False
    for kiosk in kiosks * 2:
        await kiosk.sync()

    assert sorted(await office.export("punches", "ID")) == sorted((each,) for each in greeted)
    stored = await office.database.read(on_server, office.tenant)
    assert len(stored) > 15
    assert (await office.api.post("/v1/audit/verification")).json()["stays"] == len(stored)
    for kiosk in kiosks:

        def whole(connection, kiosk=kiosk):
            roster = kiosk.store.roster(connection)
            slices = [each for person in PEOPLE for each in needed(person, ALL_DAYS, roster)]
            return stays_from(kiosk_log.read_slices(connection, slices), roster)

        assert kiosk.store.run(whole) == stored
