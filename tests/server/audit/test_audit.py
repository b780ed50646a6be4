import asyncio
import shutil

import pytest

from common.errors import Refusal
from server.app import wiring
from server.app.audit.service import verify
from server.audit.chain import note
from server.audit.verify import accept_gap
from tests.support.club import HANA, SORA


@pytest.fixture
async def office(office):
    kiosk = await office.kiosk()
    for card, clock in ((HANA, "15:00"), (SORA, "15:01"), (HANA, "17:30")):
        office.tap(kiosk, card, clock)
        await kiosk.sync()
    await office.change("0001", plan="ほしぞら")
    await office.change("0002", allergies="卵")
    return office


async def tamper(office, *statements):
    """Whoever has the database can take its triggers off first."""
    triggers = [
        (t, f"{t}_no_{change}") for t in ("event", "audit_entry") for change in ("update", "delete")
    ]
    drops = (
        f"DROP TRIGGER IF EXISTS {name}{f' ON {t}' * bool(office.postgres)}" for t, name in triggers
    )
    await office.sql(*drops, *statements)


async def finding(office):
    return (await office.call("POST", "/v1/audit/verification", expect="tampered"))["message"]


async def count(office):
    return (await office.sql("SELECT max(number) FROM audit_entry"))[0][0]


async def test_an_entry_says_who_when_and_what_changed(office):
    child = await office.person("0001")
    entry = (await office.log(target=child["id"]))[0]
    assert (entry["actor"], entry["at"], entry["action"], entry["facility"], entry["about"]) == (
        office.admin.login, "2026-06-01T17:30:00+09:00", "person.changed", "AA", "0001 髙木 花",
    )  # fmt: skip
    assert entry["before"] == {"plan": {"2026-04-01": "ゆうやけ"}}
    assert entry["after"] == {"plan": {"2026-04-01": "ゆうやけ", "2026-06-01": "ほしぞら"}}
    await office.export("children", facility="AB")
    assert [(await office.log())[0][name] for name in ("action", "target", "facility")] == [
        "export",
        "children",
        "AB",
    ]
    found = await office.call("POST", "/v1/audit/verification")
    assert (found["entries"], found["stays"]) == (await count(office), 2)


async def test_a_change_and_its_entry_stand_or_fall_together(office):
    before = await count(office)
    await office.change("0001", cards=[SORA], expect="bad_values")
    await office.load(
        "children", "施設コード,児童番号,氏名,入所日\nAA,0009,新 人,2026-06-01", dry_run=True
    )
    assert await count(office) == before
    office.database.vault.audit_key = "no key"  # so that the entry cannot be written
    await office.change("0001", plan="わくわく", expect="internal")
    assert (await office.person("0001"))["plan"] == "ほしぞら"


@pytest.mark.parametrize(
    ("statements", "number"),
    [
        (["UPDATE audit_entry SET actor = 'someone' WHERE number = 7"], 7),
        (["UPDATE audit_entry SET at_ms = at_ms - 1 WHERE number = 7"], 7),
        (["UPDATE audit_entry SET facility = 'XX' WHERE number = 7"], 7),
        (["UPDATE audit_entry SET details = salt WHERE number = 7"], 7),
        (["DELETE FROM audit_entry WHERE number = 1"], 1),
        (["DELETE FROM audit_entry WHERE number = 7"], 7),
        (["DELETE FROM audit_entry WHERE number > 9"], 10),
        (["DELETE FROM audit_entry"], 1),
        (
            [
                f"UPDATE audit_entry SET number = {b} WHERE number = {a}"
                for a, b in ((7, 99), (8, 7), (99, 8))
            ],
            7,
        ),
    ],
)
async def test_an_edited_removed_reordered_or_cut_off_entry_is_named(office, statements, number):
    await tamper(office, *statements)
    assert (await finding(office)).startswith(f"監査ログ {number} 番")


@pytest.mark.parametrize(
    ("statement", "found"),
    [
        (
            "UPDATE event SET body = (SELECT body FROM event WHERE position = 2) "
            "WHERE position = 4",
            "4〜4 番",
        ),
        ("UPDATE event SET subject = '1/x' WHERE position = 2", "2〜2 番"),
        ("DELETE FROM event WHERE position = 4", "4〜4 番"),
        (
            "INSERT INTO event SELECT organisation_id, facility_id, 9, stamp, sender, kiosk_id, "
            "received_ms, 'x', subject, boot, body, at_ms, known FROM event WHERE position = 2",
            "書き足されて",
        ),
        ("UPDATE event SET at_ms = at_ms - 3600000 WHERE position = 4", "の時刻が"),
        ("UPDATE stay SET end_ms = end_ms - 3600000", "2026-06-01 の出席（番号 0001）"),
        ("DELETE FROM stay WHERE person = 'child:0002'", "2026-06-01 の出席（番号 0002）"),
    ],
)
async def test_an_event_or_a_stay_altered_in_the_database_is_found(office, statement, found):
    await tamper(office, statement)
    assert found in await finding(office)


async def test_a_cut_is_not_hidden_by_the_entries_that_follow_and_only_a_reason_settles_it(office):
    last = await count(office)
    await tamper(office, f"DELETE FROM audit_entry WHERE number >= {last}")
    for _ in range(3):
        await office.export("staff")
    assert (await finding(office)).startswith(f"監査ログ {last} 番")
    await office.database.write(accept_gap, office.tenant, "バックアップから復元")
    await office.call("POST", "/v1/audit/verification")
    assert (await office.log(action="audit.cut"))[0]["before"] == {"entries": last}


async def test_the_kept_head_cannot_be_forged_or_done_without(office):
    (file,) = (office.settings.data / "audit").iterdir()
    number, *rest = file.read_text().split(" ")
    file.write_text(" ".join([f"{int(number) - 1:020}", *rest]))
    assert "末尾の控え" in await finding(office)
    shutil.rmtree(file.parent)
    assert "末尾の控え" in await finding(office)
    await office.export("staff")
    assert len(await office.log(action="audit.head_missing")) == 1


async def test_the_database_is_refused_under_another_key(office):
    office.settings.key_file.write_text("00" * 32)
    with pytest.raises(Refusal, match="このデータベースの鍵ではありません"):
        async with wiring.connect(office.settings):
            pass


async def test_concurrent_writers_never_fork_the_chain(office):
    async def write(database):
        for _ in range(15):
            await database.write(note, office.tenant, "login")

    async def tap(kiosk):
        for _ in range(15):
            kiosk.tap(SORA)
            await kiosk.sync()

    kiosks, before = [await office.kiosk(), await office.kiosk("AB")], await count(office)
    async with wiring.connect(office.settings) as one, wiring.connect(office.settings) as two:
        writers = map(write, [one, two, office.database] * 2)
        await asyncio.gather(
            *writers, *map(tap, kiosks), *(verify(one, office.tenant) for _ in "abc")
        )
    assert (await verify(office.database, office.tenant)).entries >= before + 90 + 15
    assert not await office.log(action="audit.cut")


def test_the_commands_verify_and_name_the_first_bad_entry(commands, tmp_path):
    commands.run("okaeri init --org ABC --name 見本")
    assert "監査ログ 3件" in commands.run("okaeri audit verify")
    kept = shutil.copytree(tmp_path / "server", tmp_path / "kept")
    login = commands.run("okaeri account add --role admin --name 次郎").split()[1]
    assert commands.run(f"okaeri account reset {login}").startswith("/reset?token=")
    if not commands.env["OKAERI_DATABASE_URL"]:
        shutil.copy(kept / "okaeri.db", tmp_path / "server")
        assert "監査ログ 4 番" in commands.refusal("okaeri audit verify")
        commands.run("okaeri audit accept --reason 復元")
        commands.run("okaeri audit verify")
        (tmp_path / "server/okaeri.db").unlink()  # starting over in the same folder
        commands.run("okaeri init --org ABC --name 見本")
        commands.run("okaeri audit verify")
