"""A disk that fails never shows success, and a damaged database is never overwritten."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from common.errors import Refusal
from tests.support.club import HANA, SORA, STRAY
from tests.support.commands import BIN, Running
from tests.support.needs import need_namespaces
from tests.virtual.pcsc import UNSHARE


@pytest.fixture
def on_small_disk(commands):
    """A headless kiosk whose data is on a real file system of 1 MB, and a way to reach into it."""
    need_namespaces()
    (folder := Path(commands.env["OKAERI_KIOSK_DATA"])).mkdir()

    def start(then="true"):
        kiosk = f"{BIN}/okaeri-kiosk"
        script = (
            f"mount -t tmpfs -o size=1m none {folder} && {kiosk} status >/dev/null && {then} && "
            f"exec {kiosk} run --headless --reader keyboard"
        )
        door = Running([*UNSHARE, "sh", "-c", script], commands.env)
        commands.callback(door.kill)
        return door

    return start, folder


def inside(door, *command):
    enter = ["nsenter", "-t", str(door.process.pid), "-m"]
    as_user = ["-U", "--preserve-credentials"] if "-rnm" in UNSHARE else []
    return subprocess.run([*enter, *as_user, *command], capture_output=True, text=True)


def test_a_full_disk_shows_no_success_and_recovers_when_there_is_room(on_small_disk):
    start, folder = on_small_disk
    door = start()
    door.type(f"{HANA}\n")
    assert json.loads(door.out.get(timeout=30))["card"] == HANA
    inside(door, "dd", "if=/dev/zero", f"of={folder}/filler", "bs=1k")
    door.type(f"{SORA}\n")
    door.says("記録できません。ディスクがいっぱい")
    inside(door, "rm", f"{folder}/filler")
    door.type(f"{STRAY}\n")
    assert json.loads(door.out.get(timeout=30))["card"] == STRAY
    query = "import sqlite3,sys; print(*sqlite3.connect(sys.argv[1]).execute(sys.argv[2]))"
    reads = "SELECT subject FROM event WHERE subject NOT LIKE 'tie/%' ORDER BY number"
    stored = inside(door, sys.executable, "-c", query, f"{folder}/kiosk.db", reads).stdout
    assert stored.split() == [str((HANA,)), str((STRAY,))]
    door.process.stdin.close()
    assert door.process.wait(30) == 1


def test_a_read_only_disk_shows_no_success_and_recovers_when_it_is_writable(on_small_disk):
    start, folder = on_small_disk
    door = start(f"mount -o remount,ro {folder}")
    door.says("読み取り専用")
    door.type(f"{HANA}\n")
    door.says("記録できません。.*読み取り専用")
    assert inside(door, "mount", "-o", "remount,rw", str(folder)).returncode == 0
    door.type(f"{SORA}\n")
    assert json.loads(door.out.get(timeout=30))["card"] == SORA


def scribble(data, how):
    if how == "header":
        return b"garbage!" * 20 + data[160:]
    if how == "cut short":
        return data[:-4096]
    middle = data.index(b'"card"', len(data) // 2) // 4096 * 4096
    return data[:middle] + b"\xff" * 4096 + data[middle + 4096 :]


@pytest.mark.parametrize("how", ["header", "cut short", "page"])
async def test_a_damaged_database_is_set_aside_and_the_door_goes_on(office, how):
    kiosk = await office.kiosk()
    office.tap(kiosk, SORA, "14:00")
    await kiosk.sync()
    waiting = [kiosk.tap(STRAY).read.id for _ in range(300)]
    await kiosk.aclose()
    file = kiosk.settings.data / "kiosk.db"
    file.write_bytes(damaged := scribble(file.read_bytes(), how))

    kiosk = await office.reboot(kiosk)
    greeting = office.tap(kiosk, HANA, "15:00")
    [aside] = kiosk.store.set_aside()
    assert (aside / "kiosk.db").read_bytes() == damaged
    await kiosk.sync()
    stored = {each for (each,) in await office.export("punches", "ID")}
    assert greeting.read.id in stored
    if how != "header":
        assert greeting.member.name == "髙木 花"
        assert len(stored & set(waiting)) > 270
    assert office.tap(kiosk, SORA, "17:00").read.shown == "leave"


async def test_damage_met_while_running_is_handled_the_same(office):
    kiosk = await office.kiosk()
    office.tap(kiosk, HANA, "15:00")
    await kiosk.sync()
    await kiosk.aclose()
    file = kiosk.settings.data / "kiosk.db"
    file.write_bytes(
        file.read_bytes().replace(b'"repeat_s"', b'"rep\x00at_s"')
    )  # passes SQLite's check
    kiosk = await office.reboot(kiosk)
    assert kiosk.status().pending == 0
    assert not kiosk.store.set_aside()
    office.tap(kiosk, HANA, "17:00")
    assert kiosk.store.set_aside()
    await kiosk.sync()
    assert len(await office.export("punches")) == 2


async def test_a_damaged_unsent_row_does_not_block_those_behind_it(office):
    kiosk = await office.kiosk()
    for card in (STRAY, HANA):
        kiosk.tap(card)
    await kiosk.aclose()
    file, spot = kiosk.settings.data / "kiosk.db", f'"{STRAY}"'.encode()
    file.write_bytes(file.read_bytes().replace(spot, b"\x00" + spot[1:]))
    kiosk = await office.reboot(kiosk)
    with pytest.raises(Refusal):
        await kiosk.sync()
    await kiosk.sync()
    assert kiosk.store.set_aside()
    assert await office.export("punches", "カードID") == [(HANA,)]


async def test_a_running_kiosk_follows_when_another_command_sets_its_database_aside(office):
    running = await office.kiosk()
    other = await office.boot(running.settings.data)
    other.store._set_aside()
    tap = running.tap(HANA)
    await other.sync()
    assert await office.export("punches", "ID") == [(tap.read.id,)]


async def test_a_new_database_gets_back_what_this_same_process_had_sent(office):
    kiosk = await office.kiosk()
    office.tap(kiosk, HANA, "15:00")
    await kiosk.sync()
    kiosk.store.close()
    (kiosk.settings.data / "kiosk.db").write_bytes(b"garbage" * 999)
    await kiosk.sync()
    assert office.tap(kiosk, HANA, "17:20").read.shown == "leave"


def test_a_second_kiosk_on_the_same_data_is_refused(commands):
    door = commands.start("okaeri-kiosk run --headless --reader keyboard")
    door.says("ペアリングされていません")
    assert "すでに動いています" in commands.refusal("okaeri-kiosk run --headless --reader keyboard")
