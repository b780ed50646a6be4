"""Tryton's invoices a second, on the benchmark's own PostgreSQL."""

import json
import os
import secrets
import subprocess
from pathlib import Path

from scripts.benchmarks.peer import HOME
from scripts.benchmarks.rig import Bench, show

_BIN = HOME / "tryton/bin"
INVOICES, BATCHES = 200, (20, 200)


def invoices_a_second(bench: Bench) -> float | None:
    """At its better batch size, inside its own process, and with no document made."""
    if not (postgres := bench.databases.get("PostgreSQL")) or not (_BIN / "trytond").exists():
        print("Tryton is not measured: it needs PostgreSQL, and scripts/bench to install it.")
        return None
    database = postgres.new_database().split("/")[3].partition("?")[0]
    (password := bench.folder / "tryton-password").write_text(secrets.token_hex())
    env = os.environ | {
        "TRYTOND_DATABASE__URI": f"postgresql://okaeri@/?host={postgres.folder}",
        "TRYTOND_DATABASE__PATH": str(bench.folder),
        "TRYTONPASSFILE": str(password),
    }

    def run(program: str, *args: object) -> bytes:
        command = [_BIN / program, *map(str, args)]
        return subprocess.run(command, env=env, stdout=subprocess.PIPE, check=True).stdout

    modules = ("-u", "account_invoice", "--activate-dependencies")
    run("trytond-admin", "-d", database, "--email", "bench@example.com", *modules)
    script = Path(__file__).with_name("tryton_invoices.py")
    rates = json.loads(run("python", "-P", script, database, INVOICES, *BATCHES))
    return max(
        show(f"Tryton: invoices created and posted, in batches of {batch}", rate, "a second")
        for batch, rate in rates.items()
    )
