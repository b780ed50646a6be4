"""The real pyscard, pcscd and nfcpy, under the real command, with stand-in cards."""

import asyncio
import json
import time

import psutil
import pytest

from kiosk.readers.supervisor import supervise
from tests.support.club import HANA, MIO, SORA, STRAY
from tests.support.office import until

READY = "カードリーダーは使えます"


def next_card(door):
    return json.loads(door.out.get(timeout=30))["card"]


def swap(field, card):
    field.remove()
    field.insert(card)


@pytest.fixture(params=["pcsc_bay", "udp_field"])
def field(request):
    field = request.getfixturevalue(request.param)
    if request.param == "pcsc_bay":
        field.do("start")
    return field


def open_door(commands, field, reader=None):
    line = f"okaeri-kiosk run --headless --reader {reader or field.reader}"
    return commands.start(line, getattr(field, "env", {}))


def test_every_kind_of_card_has_its_one_id_and_a_lying_card_is_one_read(commands, field):
    field.insert(HANA)
    door = open_door(commands, field)
    assert next_card(door) == HANA
    time.sleep(2.5)  # several polls of either driver
    for card in (SORA, MIO):
        swap(field, card)
        assert next_card(door) == card
    swap(field, HANA)
    assert next_card(door) == HANA
    assert door.out.empty()
    field.remove()
    time.sleep(1.5 if field.reader == "pcsc" else 6)  # on udp, one empty round takes 4 s
    field.insert(HANA)
    assert json.loads(door.out.get(timeout=30))["card"] == HANA


def test_a_hung_driver_is_replaced_and_the_lying_card_is_not_read_again(commands, field):
    field.insert(HANA)
    door = open_door(commands, field)
    assert next_card(door) == HANA
    [driver] = psutil.Process(door.process.pid).children()
    driver.suspend()
    door.says("応答しません")
    door.says(READY)
    time.sleep(1.5)
    swap(field, STRAY)
    assert next_card(door) == STRAY

    [replacement] = psutil.Process(door.process.pid).children()
    assert not driver.is_running()
    door.kill()
    replacement.wait(10)


@pytest.mark.parametrize("reader", ["pcsc", "auto"])
def test_pcsc_recovers_from_no_reader_and_from_losing_pcscd(commands, pcsc_bay, reader):
    pcsc_bay.do("start-empty")
    door = open_door(commands, pcsc_bay, reader)
    door.says("見つかりません")
    for card in (HANA, SORA):
        pcsc_bay.do("kill")
        if reader == "pcsc" or card == SORA:
            door.says("pcscd|見つかりません")
        pcsc_bay.do("start")
        door.says(READY)
        pcsc_bay.insert(card)
        assert next_card(door) == card


def test_nfcpy_recovers_from_broken_frames(commands, udp_field):
    udp_field.garbled = True
    door = open_door(commands, udp_field)
    door.says("応答しません")
    udp_field.garbled = False
    udp_field.insert(HANA)
    assert next_card(door) == HANA


def test_an_unplugged_usb_reader_is_a_message_not_a_crash(commands):
    door = commands.start("okaeri-kiosk run --headless --reader nfcpy:usb:054c:06c3")
    door.says("見つかりません|入っていません")
    assert door.process.poll() is None


def test_a_felica_card_with_several_systems_gives_its_first_systems_id(commands, udp_field):
    udp_field.transit_idm = bytes.fromhex("1" + HANA[1:])
    udp_field.insert(HANA)
    assert next_card(open_door(commands, udp_field)) == HANA


async def test_a_type_b_card_is_known_for_one(field, monkeypatch):
    for name, value in getattr(field, "env", {}).items():
        monkeypatch.setenv(name, value)
    reads = []
    reading = asyncio.create_task(
        supervise(field.reader, "a,b", lambda *read: reads.append(read), lambda state: None)
    )
    field.insert("5A11C0DE", type_b=True)
    await until(lambda: reads)
    swap(field, MIO)
    await until(lambda: len(reads) == 2)
    reading.cancel()
    await asyncio.wait([reading])
    assert reads == [("5A11C0DE", True), (MIO, False)]
