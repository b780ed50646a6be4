"""A real server in this process, with a clock that tests move, and kiosks cabled to it."""

import asyncio
import csv
import io
import itertools
import shutil
from contextlib import AsyncExitStack, aclosing

import httpx

from kiosk.core import Kiosk
from kiosk.settings import Settings as KioskSettings
from server.accounts.service import create_organisation, tenant_named
from server.app import wiring
from server.app.demo.stand_ins import Cable, MovableClock, PiClock
from server.app.http import serving
from tests.support.club import FILES, at


def rows_of(data):
    return list(csv.DictReader(io.StringIO(data.decode("utf-8-sig"))))


async def until(condition, timeout_s=20):
    async with asyncio.timeout(timeout_s):
        while not condition():
            await asyncio.sleep(0.01)


class Office:
    def __init__(self, settings, folder, postgres):
        self.settings, self.folder, self.postgres = settings, folder, postgres
        self.clock = MovableClock(at("13:00"), running=False)
        self._others, self._numbers = AsyncExitStack(), itertools.count(1)

    async def __aenter__(self):
        await self._start()
        self.cable = await self._others.enter_async_context(Cable(self.port))
        self.admin = await self.database.write(create_organisation, "ABC", "見本", "Asia/Tokyo")
        self.tenant = await self.database.read(tenant_named, "ABC")
        self.api = await self._others.enter_async_context(self.client(self.admin.token))
        return self

    async def __aexit__(self, *_):
        await self._others.aclose()
        await self._server.aclose()

    async def _start(self, port=0):
        self._server = AsyncExitStack()
        opened = wiring.connect(self.settings, create=True, now_ms=self.clock.now_ms)
        self.database = await self._server.enter_async_context(opened)
        self.port = await self._server.enter_async_context(serving(self.database, port=port))
        self.url = f"http://127.0.0.1:{self.port}"

    def client(self, token=None):
        headers = {"Authorization": f"Bearer {token}"} if token else {}
        return httpx.AsyncClient(base_url=self.url, headers=headers, trust_env=False, verify=False)

    async def back_up(self):
        """A copy of the database, as the settings that would use it."""
        await self._server.aclose()
        if url := self.settings.database_url:
            copy = {"database_url": self.postgres.new_database(copy_of=url)}
        else:
            copy = {"data": shutil.copytree(self.settings.data, self._new_folder("backup"))}
        await self._start(self.port)
        return self.settings.model_copy(update=copy)

    async def restore(self, backup):
        await self._server.aclose()
        self.settings = backup
        await self._start(self.port)

    def move_to(self, clock, day=0):
        self.clock.move_to(at(clock, day))

    async def try_import(self, kind, text, **params):
        params = {name.rstrip("_"): value for name, value in params.items()}
        return await self.api.post(f"/v1/imports/{kind}", content=text, params=params)

    async def load(self, kind, text, **params):
        reply = await self.try_import(kind, text, **params)
        assert reply.status_code == 200, reply.text
        return reply.json()

    async def faults(self, kind, text, **params):
        reply = await self.try_import(kind, text, **params)
        assert reply.status_code == 400, reply.text
        return [(f["line"], f["column"], f["message"]) for f in reply.json()["faults"]]

    async def load_club(self):
        for kind, text in FILES.items():
            await self.load(kind, text)
        await self.load("plan", wiring.template("plan", "yokohama"))

    async def export(self, kind, *headings, **params):
        reply = await self.api.get(f"/v1/exports/{kind}", params=params)
        assert reply.status_code == 200, reply.text
        rows = rows_of(reply.content)
        return [tuple(row[heading] for heading in headings) for row in rows] if headings else rows

    async def stays(self, **params):
        return await self.export(
            "attendance", "児童番号", "入室時刻", "退室時刻", "要確認", **params
        )

    async def bill(self, month="2026-06"):
        return (await self.api.post("/v1/billing/runs", json={"month": month})).json()

    async def code(self, facility="AA"):
        return (await self.api.post("/v1/kiosks", json={"facility": facility})).json()["code"]

    async def boot(self, folder=None, clock=None, **settings):
        """Starts a kiosk, on a new SD card unless a folder is given."""
        folder = folder or self._new_folder("kiosk")
        kiosk = Kiosk(
            KioskSettings(data=folder, sound=False, **settings), clock or PiClock(self.clock)
        )
        return await self._others.enter_async_context(aclosing(kiosk))

    async def kiosk(self, facility="AA", **settings):
        kiosk = await self.boot(**settings)
        await kiosk.pair(self.cable.url, await self.code(facility))
        return kiosk

    async def reboot(self, kiosk, **clock):
        await kiosk.aclose()
        return await self.boot(kiosk.settings.data, PiClock(self.clock, **clock))

    def tap(self, kiosk, card, clock, day=0, chosen=None):
        self.move_to(clock, day)
        return kiosk.tap(card, chosen)

    def _new_folder(self, name):
        return self.folder / f"{name}{next(self._numbers)}"
