"""One kiosk, assembled: what the screen, the headless door and the commands all drive."""

import asyncio
from dataclasses import dataclass
from datetime import datetime

from sqlalchemy import Connection

from common import protocol
from common.calendar import DEFAULT_ZONE, Zone, zone_named
from common.clock import DISPUTE_MS, Placed
from common.errors import Refusal
from common.events import Direction, Purpose
from common.protocol import PairReply, PairRequest
from common.words import say
from kiosk import log
from kiosk.client import Client, Trouble
from kiosk.clock import Clock
from kiosk.door import Door, Greeting
from kiosk.folder import Pairing, load_pairing, save_pairing
from kiosk.link import Link
from kiosk.readers.report import ReaderState
from kiosk.recorder import Recorder
from kiosk.settings import Settings
from kiosk.store import Store

NOT_PAIRED = Refusal(
    Trouble.UNPAIRED, "ペアリングされていません。okaeri-kiosk pair を実行してください"
)


@dataclass(frozen=True)
class Status:
    facility_name: str | None
    nfc: bool
    people: int
    pending: int
    now: datetime
    time_known: bool


class Kiosk:
    def __init__(self, settings: Settings, clock: Clock) -> None:
        self.settings = settings
        self.store = Store(settings.data)
        self.recorder = Recorder(self.store, clock)
        self.pairing = load_pairing(settings.data)
        self.link = self._link_for(self.pairing) if self.pairing else None
        self.unstored_sign_ins: list[Placed] = []
        self._door = Door(self.recorder, settings.repeat_seconds)

    def tap(
        self, card: str, chosen: Direction | None = None, purpose: Purpose = Purpose.ATTENDANCE
    ) -> Greeting:
        greeting = self._door.tap(card, chosen, purpose)
        self.send_soon()
        return greeting

    def answer(self, greeting: Greeting, direction: Direction) -> None:
        self._door.answer(greeting, direction)
        self.send_soon()

    def reader_changed(self, state: ReaderState) -> None:
        if self.link:
            self.link.report_reader(state)

    def status(self) -> Status:
        def read(connection: Connection) -> Status:
            roster, (now_ms, known) = self.store.roster(connection), self.recorder.now(connection)
            return Status(
                facility_name=roster.name if roster else None,
                nfc=roster.nfc if roster else True,
                people=len(roster.members) if roster else 0,
                pending=log.count_pending(connection),
                now=self._zone(connection).local(now_ms),
                time_known=known,
            )

        return self.store.run(read)

    def confirm_time(self, local: datetime, by: str) -> None:
        def confirm(connection: Connection) -> None:
            zone = self._zone(connection)
            told_ms = zone.instant(local.date(), local.time())
            self.recorder.confirm_time(connection, told_ms, by)
            now_ms, _ = self.recorder.now(connection)
            if abs(now_ms - told_ms) > DISPUTE_MS:  # a better source disagrees: roll back
                now = f"{zone.local(now_ms):%Y-%m-%d %H:%M}"
                message = say("時刻はサーバーか NTP で確認済み（{now}）なので、変えません", now=now)
                raise Refusal("time_known", message)

        self.store.run(confirm)
        self.send_soon()

    async def sync(self) -> None:
        if self.link is None:
            raise NOT_PAIRED
        await self.link.sync()

    async def keep_in_sync(self) -> None:
        await (self.link.run() if self.link else asyncio.Event().wait())

    async def pair(self, url: str, code: str, ca: str | None = None) -> Pairing:
        pending = self.store.run(log.count_pending)  # first, lest a bad disk waste the code
        client = Client(url, ca=ca, known_time=self._known_time)
        try:
            reply = await client.call("pair", PairRequest(protocol.VERSION, code[:100]), PairReply)
        finally:
            await client.close()
        new = Pairing(url, reply.token, reply.organisation, reply.facility, ca)
        old = self.store.run(log.read_owner) or (self.pairing.owner if self.pairing else "")
        moving = old not in ("", new.owner)
        if moving and pending:
            raise Refusal(
                "pending_elsewhere",
                f"施設 {old} の記録が {pending:,} 件、未送信です。"
                "その施設とペアリングして送り終えてから、コードを発行し直してください",
            )

        def reset(connection: Connection) -> None:
            if moving:
                log.forget_facility(connection)
            log.start_over(connection)
            log.save_owner(connection, new.owner)

        self.store.run(reset)
        save_pairing(self.settings.data, new)
        if self.link:
            await self.link.close()
        self.pairing, self.link = new, self._link_for(new)
        await self.sync()
        return new

    async def aclose(self) -> None:
        if self.link:
            await self.link.close()
        self.store.close()

    def _zone(self, connection: Connection) -> Zone:
        roster = self.store.roster(connection)
        return roster.zone if roster else zone_named(DEFAULT_ZONE)

    def _link_for(self, pairing: Pairing) -> Link:
        return Link(self.recorder, Client(pairing.url, pairing.token, pairing.ca, self._known_time))

    def _known_time(self) -> int | None:
        now_ms, known = self.store.run(self.recorder.now)
        return now_ms if known else None

    def send_soon(self) -> None:
        if self.link:
            self.link.nudge()
