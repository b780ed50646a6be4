"""A throw-away PostgreSQL, reachable only through a socket in its own folder."""

import os
import secrets
import shutil
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path


def find_binaries():
    on_path = shutil.which("initdb")
    debian = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"))
    initdb = Path(on_path).resolve() if on_path else debian[-1] if debian else None
    return initdb and initdb.parent


def _name_in(url):
    return url.split("/")[3].split("?")[0]


class Postgres:
    def __init__(self, folder):
        self.folder, self._binaries = folder, find_binaries()
        self._user = {"user": "nobody"} if os.geteuid() == 0 else {}  # it refuses to run as root

    def run(self, program, *args):
        command = [self._binaries / program, *args]
        subprocess.run(
            command, check=True, cwd=self.folder, stdout=subprocess.DEVNULL, **self._user
        )

    def new_database(self, copy_of=None):
        name = f"db_{secrets.token_hex(4)}"
        template = _name_in(copy_of) if copy_of else "template0"
        self.run("createdb", "-h", self.folder, "-U", "okaeri", "-T", template, name)
        return f"postgresql://okaeri@/{name}?host={self.folder}"

    def drop_database(self, url):
        self.run("dropdb", "-h", self.folder, "-U", "postgres", "--force", _name_in(url))


@contextmanager
def running_postgres(*, fsync=True):
    with tempfile.TemporaryDirectory(prefix="okaeri-pg-") as folder:
        if os.geteuid() == 0:
            shutil.chown(folder, "nobody")
        postgres = Postgres(folder)
        postgres.run(
            "initdb", "-D", "data", "-U", "postgres", "-A", "trust", "-EUTF8", "--locale=C", "-N"
        )
        options = f"-c listen_addresses= -c fsync={fsync} -k {folder}"
        postgres.run("pg_ctl", "start", "-D", "data", "-w", "-l", "log", "-o", options)
        try:
            # No superuser, so that row-level security binds every test.
            postgres.run("createuser", "-h", folder, "-U", "postgres", "--createdb", "okaeri")
            yield postgres
        finally:
            postgres.run("pg_ctl", "stop", "-D", "data", "-m", "immediate")
