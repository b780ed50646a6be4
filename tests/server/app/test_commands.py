import json

from python_calamine import CalamineWorkbook

from tests.support.club import FILES, HANA, STRAY
from tests.support.commands import Commands


def test_from_nothing_to_charges_by_the_commands_alone(commands, tmp_path):
    assert "okaeri init" in commands.refusal("okaeri export children")
    server = commands.open_club()
    commands.load("plan", commands.run("okaeri template plan yokohama"))
    server.kill()

    typed = f"{HANA}\n\nnonsense\n{HANA.lower()}\r\n{STRAY}"
    done = commands.attempt("okaeri-kiosk run --reader keyboard --headless", typed=typed)
    lines = [json.loads(line) for line in done.stdout.splitlines()]
    assert (done.returncode, "「nonsense」" in done.stderr.decode()) == (0, True)
    assert [(line["card"], line["result"], line["repeat"]) for line in lines] == [
        (HANA, "arrive", False),
        (HANA, "arrive", True),
        (STRAY, "unknown", False),
    ]
    assert "つながりません" in commands.refusal("okaeri-kiosk sync")
    assert json.loads(commands.run("okaeri-kiosk status --json"))["pending"] == 3

    commands.serve(server.port)
    commands.run("okaeri-kiosk sync")
    assert "未送信: 0件" in commands.run("okaeri-kiosk status")
    assert [row["ID"] for row in commands.export("punches")] == [line["id"] for line in lines]

    commands.load(
        "attendance", "施設コード,児童番号,日付,入室時刻,退室時刻\nAA,0001,2026/6/1,14:30,17:01"
    )
    assert "7,400円" in commands.run("okaeri billing run --month 2026-06")
    commands.run("okaeri export charges --facility AA --output", file := tmp_path / "料金.XLSX")
    sheet = (
        CalamineWorkbook.from_path(file).get_sheet_by_index(0, load_merged_cells=False).to_python()
    )
    assert [row[6] for row in sheet] == ["金額", 2000, 400]

    commands.run("okaeri kiosk revoke 1")
    assert "解除済み" in commands.run("okaeri kiosk list")
    assert "解除" in commands.refusal("okaeri-kiosk sync")


def test_refusals_name_their_cause(tmp_path):
    commands = Commands(tmp_path)
    assert "I・L・O" in commands.refusal("okaeri init --org A01 --name x")
    assert not (tmp_path / "server").exists()
    commands.run("okaeri init --org ABC --name 見本")
    assert {file.stat().st_mode & 0o077 for file in (tmp_path / "server").iterdir()} == {0}
    (bad := tmp_path / "bad.csv").write_text(FILES["facilities"] + "A,短い\n", "utf-8")
    ascii_locale = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    for line, env, cause in (
        ("okaeri init --org ABC --name x", {}, "すでに登録"),
        (f"okaeri import facilities {bad}", ascii_locale, "4行目「施設コード」"),
        ("okaeri import facilities /no/such.csv", {}, "/no/such.csv"),
        (f"okaeri export nothing --output {bad}", {}, "punches"),
        ("okaeri export punches --output x.doc", {}, ".xlsx"),
        ("okaeri kiosk add --facility ZZ", {}, "ZZ"),
        ("okaeri billing run --month 2026-06", {}, "import plan"),
        ("okaeri serve --port 99999", {}, "待ち受け"),
        ("okaeri export staff", {"OKAERI_DATABASE_URL": "mysql://x"}, "postgresql://"),
        (
            "okaeri export staff",
            {"OKAERI_DATABASE_URL": f"postgresql:///x?host={tmp_path}"},
            "使えません",
        ),
        ("okaeri-kiosk sync", {}, "ペアリング"),
        ("okaeri-kiosk run --reader usb", {}, "--reader"),
        ("okaeri-kiosk run", {}, "--headless"),
        (
            "okaeri-kiosk status",
            {"OKAERI_KIOSK_REPEAT_SECONDS": "x"},
            "OKAERI_KIOSK_REPEAT_SECONDS",
        ),
        ("okaeri-kiosk confirm-time soon --by 森", {}, "日時"),
    ):
        assert cause in commands.refusal(line, env=env), line
    assert bad.read_text("utf-8").startswith("施設コード,施設名\n")

    commands.run("okaeri init --org XYZ --name 別")
    assert "--org" in commands.refusal("okaeri export staff")
    assert commands.export("staff --org xyz") == []


def test_the_demo_plays_without_a_terminal_and_leaves_real_data_alone(tmp_path):
    printed = Commands(tmp_path, "postgresql://must-not-be-used").run("okaeri demo")
    assert "端末でのタッチ 14回、サーバーの記録 14件" in printed
    assert "延長料" in printed
    assert list(tmp_path.iterdir()) == []
