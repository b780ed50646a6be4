"""The shipped Caddyfile in a real Caddy, between a real server and a real kiosk."""

import json
import socket
import ssl
from pathlib import Path

import httpx

from server.files.cells import MAX_BYTES
from tests.support.club import FILES
from tests.support.commands import Commands, Running
from tests.support.needs import program

CADDYFILE = Path(__file__).parents[2] / "systemd/Caddyfile"


def start_caddy(commands, upstream):
    """On loopback and a free port, with Caddy's own CA. Gives its URL and that CA's file."""
    caddy, folder = program("caddy", "caddy"), commands.folder
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    text = CADDYFILE.read_text().replace("127.0.0.1:8000", f"127.0.0.1:{upstream}")
    confined = "admin off\ndefault_bind 127.0.0.1\nauto_https disable_redirects"
    (folder / "Caddyfile").write_text(text.replace("admin off", confined))
    env = {"HOME": folder, "OKAERI_DOMAIN": f"localhost:{port}", "OKAERI_TLS": "tls internal"}
    running = Running([caddy, "run", "--config", folder / "Caddyfile"], env)
    commands.callback(running.kill)
    running.says("certificate obtained successfully")
    return f"https://localhost:{port}", folder / ".local/share/caddy/pki/authorities/local/root.crt"


def test_a_kiosk_pairs_and_the_office_imports_through_caddy(tmp_path):
    with Commands(tmp_path) as commands:
        token = commands.run("okaeri init --org ABC --name 見本").split()[-1]
        url, ca = start_caddy(commands, commands.serve().port)
        trust = ssl.create_default_context(cafile=ca)
        with httpx.Client(base_url=url, verify=trust, trust_env=False, timeout=60) as browser:
            assert "secure" in browser.get("/login").headers["set-cookie"].lower()
            browser.headers["Authorization"] = f"Bearer {token}"
            # As large as a file may be, with the club that the kiosk needs at its very end.
            heading, clubs = FILES["facilities"].encode().split(b"\n", 1)
            blank_rows = (b" " * 99_998 + b",\n") * 1000
            file = heading + b"\n" + blank_rows[len(heading + clubs) + 1 :] + clubs
            assert len(file) == MAX_BYTES
            imported = browser.post("/v1/imports/facilities", content=file)
            assert imported.status_code == 200, imported.text

        code = commands.run("okaeri kiosk add --facility AA").splitlines()[-1]
        commands.run(f"okaeri-kiosk pair {url} {code} --ca", ca)
        status = json.loads(commands.run("okaeri-kiosk status --json"))
        assert (status["server"], status["facility"]) == (url, "AA")
