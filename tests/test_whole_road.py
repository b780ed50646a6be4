"""Real processes from end to end."""

import json
import random
import time
from datetime import datetime
from zoneinfo import ZoneInfo

import pytest

from tests.support.club import HANA, SORA, STRAY


@pytest.mark.parametrize("engine", ["sqlite"], indirect=True)
@pytest.mark.parametrize("fixture", ["pcsc_bay", "udp_field"])
def test_a_roster_goes_in_a_card_is_tapped_offline_and_the_server_charges(
    commands, fixture, request
):
    field = request.getfixturevalue(fixture)
    if fixture == "pcsc_bay":
        field.do("start")
    # The taps are at the real time, so the club is put where it is now early afternoon.
    zone = f"Etc/GMT{(time.gmtime().tm_hour - 14 + 12) % 24 - 12:+}"
    server = commands.open_club(zone=zone)
    plan = commands.run("okaeri template plan yokohama")
    commands.load("plan", plan.replace('"17:00"', '"13:00"'))
    today = datetime.now(ZoneInfo(zone))
    commands.load(
        "attendance", f"施設コード,児童番号,日付,入室時刻,退室時刻\nAA,0001,{today:%F},09:00,"
    )
    commands.run("okaeri-kiosk sync")
    server.kill()

    door = commands.start(
        f"okaeri-kiosk run --headless --reader {field.reader}", getattr(field, "env", {})
    )
    door.says("つながりません")
    greetings = []
    for card in (HANA, SORA):
        field.insert(card)
        greetings.append(json.loads(door.out.get(timeout=30)))
        field.remove()
    assert [(g["name"], g["result"]) for g in greetings] == [
        ("髙木 花", "leave"),
        ("髙木 空", "arrive"),
    ]

    commands.serve(server.port)
    door.says("つながっています")
    while json.loads(commands.run("okaeri-kiosk status --json"))["pending"]:
        pass
    stays = commands.export("attendance")
    assert [(s["児童番号"], bool(s["退室時刻"]), s["要確認"]) for s in stays] == [
        ("0001", True, ""),
        ("0002", False, ""),
    ]
    commands.run(f"okaeri billing run --month {today:%Y-%m}")
    [late] = [row for row in commands.export("charges") if row["項目"] == "延長料"]
    assert (late["金額"], stays[0]["退室時刻"] in late["根拠"]) == ("400", True)


def test_every_greeted_tap_is_on_the_server_once_after_kill_9_of_either(commands):
    chance, greeted = random.Random(9), []
    server = commands.open_club()
    for turn in range(6):
        door = commands.start("okaeri-kiosk run --headless --reader keyboard")
        door.says("つながっています")
        door.type("".join(f"{chance.choice([HANA, SORA, STRAY])}\n" for _ in range(3000)))
        for victim in (server, door) if turn % 2 else (door,):
            for _ in range(chance.randrange(20, 150)):
                greeted.append(json.loads(door.out.get(timeout=30))["id"])
            victim.kill()
        greeted += [json.loads(line)["id"] for line in door.out.queue]
        assert len(greeted) < 3000 * (turn + 1)  # it really was in mid-stream
        if turn % 2:
            server = commands.serve(server.port)
    assert set(greeted) & {row["ID"] for row in commands.export("punches")}  # and so was the server
    commands.run("okaeri-kiosk sync")
    stored = [row["ID"] for row in commands.export("punches")]
    assert len(stored) == len(set(stored))
    assert set(greeted) <= set(stored)
    assert len(stored) - len(greeted) <= 6  # committed, and killed before the greeting
