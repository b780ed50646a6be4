"""PouchDB to CouchDB, with the same records as Okaeri's taps."""

import asyncio
import json
import os
import secrets
import socket
import statistics
import subprocess
import tempfile
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import msgspec

from common.events import Direction, EventIds, Read
from scripts.benchmarks.rig import Bench, afternoons, invent_children, past_days, peak_mb, show
from server.app.demo.stand_ins import Cable

HOME = Path(".bench").resolve()
TAPS, LIVE_TAPS = 20_000, 200


@asynccontextmanager
async def _couchdb(folder: Path) -> AsyncIterator[tuple[int, int]]:
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    (folder / "local.ini").write_text(
        f"[couchdb]\nsingle_node=true\ndatabase_dir={folder}\nview_index_dir={folder}\n"
        f"[chttpd]\nbind_address=127.0.0.1\nport={port}\n[admins]\nbench=bench\n[log]\nlevel=error\n"
    )
    # No node name, so that Erlang opens no port of its own.
    (folder / "vm.args").write_text("+K true\n+A 16\n+Bd -noinput\n")
    env = os.environ | {
        "PATH": f"{HOME}/couchdb/bin:{os.environ['PATH']}",
        "COUCHDB_ARGS_FILE": str(folder / "vm.args"),
        "COUCHDB_INI_FILES": f"{HOME}/couchdb/lib/couchdb/etc/default.ini {folder}/local.ini",
    }
    quiet = subprocess.DEVNULL
    process = subprocess.Popen([HOME / "couchdb/bin/couchdb"], env=env, stdout=quiet, stderr=quiet)
    try:
        async with asyncio.timeout(60):
            while True:
                await asyncio.sleep(1)
                with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
                    break
        yield port, process.pid
    finally:
        process.terminate()
        process.wait()


def _records(count: int) -> bytes:
    ids, boot, records = EventIds(), secrets.token_hex(16), []
    for at_ms, child in afternoons(invent_children(1, 200), past_days(50)):
        clocks = {"wall_ms": at_ms, "boot": boot, "uptime_ms": at_ms % 10**10, "trusted": True}
        read = Read(id=ids.next(), **clocks, card=child.card, repeat_s=180, shown=Direction.ARRIVE)
        record = msgspec.to_builtins(read)
        records.append({"_id": record.pop("id")} | record)
    return msgspec.json.encode(records[:count])


async def _pouch(bench: Bench, port: int, mode: str, options: dict[str, object]) -> list[float]:
    folder = Path(tempfile.mkdtemp(dir=bench.folder))
    (folder / "records").write_bytes(_records(TAPS if mode == "backlog" else LIVE_TAPS))
    url = f"http://bench:bench@127.0.0.1:{port}/db{secrets.token_hex(4)}"
    node = await asyncio.create_subprocess_exec(
        *("node", Path(__file__).with_name("pouch.js"), url, folder / "db", folder / "records"),
        *(mode, json.dumps(options)),
        env=os.environ | {"NODE_PATH": str(HOME / "node_modules")},
        stdout=subprocess.PIPE,
    )
    return json.loads((await node.communicate())[0])


@dataclass
class Peer:
    bench: Bench
    port: int
    best_batch: int = 0

    async def backlog_rate(self, size: int = 0) -> float:
        options = {"batch_size": size or self.best_batch}
        [ms] = await _pouch(self.bench, self.port, "backlog", options)
        return TAPS * 1000 / ms

    async def live_ms(self) -> float:
        """The better of its default and of replicating without checkpoints."""
        runs = [await _pouch(self.bench, self.port, "live", o) for o in ({}, {"checkpoint": False})]
        return min(map(statistics.median, runs))


@asynccontextmanager
async def running_peer(bench: Bench) -> AsyncIterator[Peer | None]:
    if not (HOME / "couchdb/bin/couchdb").exists() or not (HOME / "node_modules/pouchdb").exists():
        print("CouchDB is not measured: it needs micromamba and npm.")
        yield None
        return
    async with _couchdb(Path(tempfile.mkdtemp(dir=bench.folder))) as (port, pid):
        peer, rates = Peer(bench, port), {}
        for size in (500, 1_000, 2_000, 5_000):
            runs = [await peer.backlog_rate(size) for _ in range(2)]
            rates[size] = show(f"CouchDB: backlog in batches of {size:,}", runs, "taps/s")
        peer.best_batch = max(rates, key=rates.get)
        async with Cable(port) as cable:
            await Peer(bench, cable.port).backlog_rate(peer.best_batch)
            show("CouchDB: backlog on the wire, both ways", cable.bytes_carried / TAPS, "bytes/tap")
        yield peer
        show("CouchDB: peak memory", peak_mb(pid), "MB")
