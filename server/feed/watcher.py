"""Wakes waiting pulls. One query serves them all, and sees other processes' writes too."""

import asyncio
from collections.abc import Callable
from contextlib import suppress

from server.core.database import Database
from server.core.faults import log_fault
from server.feed.heads import Head, read_heads

INTERVAL_S = 0.5


class Watcher:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._waiting: dict[asyncio.Event, tuple[int, Callable[[Head], bool]]] = {}
        self._stopping = False

    async def wait(self, facility_id: int, wanted: Callable[[Head], bool], wait_s: float) -> None:
        """Holds no database connection meanwhile."""
        if self._stopping:
            return
        woken = asyncio.Event()
        self._waiting[woken] = (facility_id, wanted)
        try:
            with suppress(TimeoutError):
                await asyncio.wait_for(woken.wait(), wait_s)
        finally:
            del self._waiting[woken]

    def stop(self) -> None:
        """Lets every waiter go, so that a shutdown does not wait for them."""
        self._stopping = True
        for woken in self._waiting:
            woken.set()

    async def run(self) -> None:
        while True:
            await asyncio.sleep(INTERVAL_S)
            # Only those already waiting: to a later one, these heads could be older than its own.
            waiting = dict(self._waiting)
            if not waiting:
                continue
            try:
                found = await self._database.read_all_tenants(
                    read_heads, {at for at, _ in waiting.values()}
                )
            except Exception as error:
                log_fault("watcher_failed", error)
                continue
            heads = {head.facility_id: head for head in found}
            for woken, (at, wanted) in waiting.items():
                if at not in heads or wanted(heads[at]):
                    woken.set()
