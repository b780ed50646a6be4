"""In this process, since each start of a command costs more than all its work here."""

import shlex
from contextvars import copy_context

import pytest

from common.errors import Refusal
from server.app.cli import app
from server.app.files.service import template
from tests.support.club import FILES


def test_a_month_by_commands(tmp_path, monkeypatch, capfd):
    monkeypatch.setenv("OKAERI_DATA", str(tmp_path / "server"))
    monkeypatch.delenv("OKAERI_DATABASE_URL", raising=False)
    monkeypatch.setattr("gc.freeze", lambda: None)

    def okaeri(line):
        copy_context().run(app, shlex.split(line), exit_on_error=False)
        return " ".join(capfd.readouterr().out.split())

    okaeri("init --org ABC --name 見本")
    for kind, text in (FILES | {"plan": template("plan", "yokohama").decode()}).items():
        (file := tmp_path / kind).write_text(text, "utf-8")
        okaeri(f"import {kind} {file}")
    june = "--month 2026-06"
    for line, said in (
        ("settings --first-month 2026/6 --registration ｔ1234-5678-90123", "T1234567890123"),
        (f"extra {june} --item 返金 --yen -300 --facility AA AB", "3人に、合計 -900円"),
        (f"extra {june} --item 返金 --remove --child 0003", "1人から削除"),
        (f"run {june}", "2世帯、合計 6,400円"),
        (f"issue {june}", "請求番号 1〜2"),
        (f"issue {june}", "0世帯、合計 0円、発行済み 2世帯"),
        (f"show {june} --household H1", "髙木 空 2026-06 返金 -300"),
        ("pay --household H1 --yen 2,000円 --method cash", "前受 600円"),
        ("pay --household H1 --yen 600 --method transfer --refund", "未収 0円"),
        ("reverse --entry 4 --reason 誤り", "前受 600円"),
        ("cancel --invoice 1 --reason 宛名", "取消の番号 3"),
        ("write-off --invoice 2 --reason 不明", "未収 0円"),
        (f"review {june}", "貸倒れ 5,000 0"),
        (f"payer --household H1 {june} --name 森香", "2026-06 から"),
        ("ledger --household H1", "残高 -2,000円"),
        ("transfer --household H1 --payer first --to H1 --yen 500 --reason 引継", "前受 1,500円"),
        ("run --month 2026-08", "2世帯"),
        ("discard --month 2026-08", "2件"),
        (f"preview {file} {june}", "H2"),
        ("schedules", "1 2025-04-01 共通"),
        ("schedules 1", "[[fee]]"),
    ):
        assert said in okaeri(f"billing {line}"), line
    assert "2026-06,5000,0,0,5000" in okaeri(f"export collections {june}")
    for line, cause in (
        ("run --month 2026-05", "開始月"),
        ("pay --household H9 --yen 1 --method cash", "H9"),
        ("settings --due-day 32", "due_day"),
        (f"override {june} --reason x", "端末の同期だけを待っている請求はありません"),
    ):
        with pytest.raises(Refusal, match=cause):
            okaeri(f"billing {line}")
