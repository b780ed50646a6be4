"""The installed commands, run as users run them."""

import os
import queue
import re
import subprocess
import sys
import threading
from contextlib import ExitStack
from pathlib import Path

from tests.support.club import FILES
from tests.support.office import rows_of

BIN = Path(sys.executable).parent


class Running:
    """A process, and the lines that it has printed."""

    def __init__(self, command, env):
        pipe = subprocess.PIPE
        self.process = subprocess.Popen(command, env=env, stdin=pipe, stdout=pipe, stderr=pipe)
        self.out, self.err = queue.Queue(), queue.Queue()
        self._threads = [
            threading.Thread(target=self._collect, args=pair, daemon=True)
            for pair in ((self.process.stdout, self.out), (self.process.stderr, self.err))
        ]
        for thread in self._threads:
            thread.start()

    @staticmethod
    def _collect(stream, lines):
        with stream:
            for line in stream:
                lines.put(line.decode())

    def type(self, text):
        os.write(self.process.stdin.fileno(), text.encode())

    def says(self, pattern, timeout_s=40):
        """Waits for a matching line on standard error."""
        while not (found := re.search(pattern, self.err.get(timeout=timeout_s))):
            pass
        return found

    def kill(self):
        self.process.kill()
        self.process.wait()
        self.process.stdin.close()
        for thread in self._threads:
            thread.join(5)


class Commands(ExitStack):
    timeout_s = 120

    def __init__(self, folder, database_url=None):
        super().__init__()
        self.folder = folder
        self.env = {name: v for name, v in os.environ.items() if not name.startswith("OKAERI_")} | {
            "OKAERI_DATA": str(folder / "server"),
            "OKAERI_DATABASE_URL": database_url or "",
            "OKAERI_KIOSK_DATA": str(folder / "kiosk"),
            "OKAERI_KIOSK_SOUND": "false",
        }

    def attempt(self, line, *more, typed="", env=None, before=()):
        name, *args = line.split()
        return subprocess.run(
            [*before, BIN / name, *args, *more],
            env=self.env | (env or {}),
            input=typed.encode(),
            capture_output=True,
            timeout=self.timeout_s,
        )

    def run(self, line, *more, **options):
        done = self.attempt(line, *more, **options)
        assert done.returncode == 0, done.stderr.decode()
        return done.stdout.decode()

    def refusal(self, line, *more, **options):
        done = self.attempt(line, *more, **options)
        assert done.returncode != 0
        assert b"Traceback" not in done.stderr, done.stderr.decode()
        return done.stderr.decode()

    def start(self, line, env=None):
        name, *args = line.split()
        running = Running([BIN / name, *args], self.env | (env or {}))
        self.callback(running.kill)
        return running

    def serve(self, port=0):
        server = self.start(f"okaeri serve --port {port}")
        server.url, port = server.says(r"(http://127.0.0.1:(\d+))").groups()
        server.port = int(port)
        return server

    def load(self, kind, text, *options):
        (file := self.folder / f"{kind}.txt").write_text(text, "utf-8")
        return self.run(f"okaeri import {kind}", file, *options)

    def export(self, line):
        return rows_of(self.run(f"okaeri export {line}").encode())

    def open_club(self, files=FILES, zone="Asia/Tokyo"):
        """From nothing to a running server and a paired kiosk."""
        self.token = self.run(f"okaeri init --org ABC --name 見本 --timezone {zone}").split()[-1]
        for kind, text in files.items():
            self.load(kind, text)
        server = self.serve()
        code = self.run("okaeri kiosk add --facility AA").splitlines()[-1]
        self.run(f"okaeri-kiosk pair {server.url} {code}")
        return server
