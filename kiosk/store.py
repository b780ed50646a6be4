"""The kiosk's database: one connection, durable commits, and what to do when the disk fails."""

import secrets
import sqlite3
import tempfile
from collections.abc import Callable, Iterator
from contextlib import closing, suppress
from pathlib import Path
from typing import Any, TypeVar

import msgspec
from sqlalchemy import URL, Connection, NullPool, create_engine
from sqlalchemy.exc import DBAPIError, IntegrityError

from common.errors import Refusal
from common.events import OFFICE, Event, Request, Verdict, decode_event
from common.roster import Roster
from kiosk import log
from kiosk.requests import with_requests
from schema import migrate
from schema.base import make_durable

T = TypeVar("T")

SET_ASIDE = "壊れたデータを退避しました。SDカードを捨てずに、本部に連絡してください"

_BUSY_TIMEOUT_MS = 5_000
_DAMAGED = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)
_CAUSES = {
    sqlite3.SQLITE_FULL: "ディスクがいっぱいです",
    sqlite3.SQLITE_READONLY: "ディスクが読み取り専用です",
    sqlite3.SQLITE_CANTOPEN: "ディスクが読み取り専用か、データの場所を開けません",
    sqlite3.SQLITE_BUSY: "ほかのプログラムがデータを使っています",
}


class StorageFailure(Refusal):
    def __init__(self, cause: str) -> None:
        super().__init__("storage", f"記録できません。{cause}")


class _Damaged(Exception):
    pass


class Store:
    """Opens on first use and again after a failure, so that a mended disk needs no restart."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._file = folder / "kiosk.db"
        self._engine = create_engine(
            URL.create("sqlite", database=str(self._file)), poolclass=NullPool, hide_parameters=True
        )
        make_durable(self._engine, writer=True, timeout_ms=_BUSY_TIMEOUT_MS)
        self._connection: Connection | None = None
        # The server does not send back what this sender pushed, so a new database needs a new one.
        self.sender = ""
        self._opened: int | None = None
        self._roster: tuple[object, Roster | None] | None = None

    def run(self, work: Callable[[Connection], T]) -> T:
        """One transaction. If this returns, its writes are on disk."""
        try:
            try:
                return self._attempt(work)
            except _Damaged:
                self._set_aside()
                return self._attempt(work)
        except _Damaged as error:
            raise StorageFailure("データが壊れています。SDカードを交換してください") from error
        except OSError as error:
            raise StorageFailure(f"ディスクに書けません（{error.strerror}）") from error

    def roster(self, connection: Connection) -> Roster | None:
        state = log.read_state(connection)
        # The requests with their times, which a new tie can change.
        source = state.roster_stamp, log.read_requests(connection, state.waiting)
        if self._roster is None or self._roster[0] != source:
            roster = log.read_roster(connection)
            self._roster = source, roster and with_requests(roster, source[1])
        return self._roster[1]

    def set_aside(self) -> list[Path]:
        """The folders of damaged databases that nobody has taken away yet."""
        return sorted(self.folder.glob("damaged-*"))

    def close(self) -> None:
        connection, self._connection = self._connection, None
        if connection:
            with suppress(DBAPIError):
                connection.close()

    def _attempt(self, work: Callable[[Connection], T]) -> T:
        try:
            # Another command may have set the file aside; taps must not follow it there.
            if self._connection and self._identity() != self._opened:
                self.close()
            connection = self._connection or self._open()
            with connection.begin():
                return work(connection)
        except IntegrityError:
            raise  # a fault in Okaeri, not in the disk
        except (DBAPIError, sqlite3.Error) as error:
            cause = getattr(error, "orig", error)
            code = getattr(cause, "sqlite_errorcode", 0) & 0xFF
            if code in _DAMAGED:
                raise _Damaged from error
            self.close()
            raise StorageFailure(_CAUSES.get(code, f"ディスクに書けません（{cause}）")) from error
        except (msgspec.DecodeError, UnicodeDecodeError) as error:  # bits flipped inside a row
            raise _Damaged from error

    def _identity(self) -> int | None:
        return self._file.stat().st_ino if self._file.exists() else None

    def _open(self) -> Connection:
        self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        if not self._file.exists():
            self._file.touch(mode=0o600)
        self._opened, self.sender = self._identity(), secrets.token_hex(8)
        self._connection = connection = self._engine.connect()
        try:
            with connection.begin():
                if connection.exec_driver_sql("PRAGMA quick_check(1)").scalar() != "ok":
                    raise _Damaged
                migrate.upgrade(connection, "kiosk")
        except Refusal:
            self.close()
            raise
        return connection

    def _set_aside(self) -> None:
        """Moves the damaged files away whole, and carries over what can still be read."""
        aside = Path(tempfile.mkdtemp(prefix="damaged-", dir=self.folder))
        # Moved before closing, or SQLite would write its log into the damaged file and delete it.
        for file in sorted(self.folder.glob("kiosk.db*")):
            file.rename(aside / file.name)
        self.close()
        self._roster = None
        events, roster = _salvage(aside / "kiosk.db")

        def refill(connection: Connection) -> None:
            own = [each for each in events if each[0].boot != OFFICE]
            log.append(connection, own)  # all as pending: the server drops what it has
            judged = {event.request for event, _ in events if isinstance(event, Verdict)}
            requests = (event.id for event, _ in own if isinstance(event, Request))
            log.save_waiting(connection, [each for each in requests if each not in judged])
            if roster:
                log.save_roster(connection, roster, "")

        self._attempt(refill)


def _salvage(file: Path) -> tuple[list[tuple[Event, bytes]], Roster | None]:
    events, roster = [], None
    with (
        suppress(sqlite3.Error),
        closing(sqlite3.connect(f"{file.resolve().as_uri()}?mode=ro", uri=True)) as damaged,
    ):
        damaged.execute("PRAGMA writable_schema = ON")  # lets it read a file that was cut short
        for body in _readable_events(damaged):
            with suppress(msgspec.DecodeError, TypeError, ValueError):
                events.append((decode_event(body), body))
        with suppress(msgspec.DecodeError, TypeError, ValueError):
            body = damaged.execute("SELECT body FROM roster").fetchone()[0]
            roster = msgspec.json.decode(body, type=Roster)
    return events, roster


def _readable_events(damaged: sqlite3.Connection) -> Iterator[Any]:
    """Row by row, since a scan would stop at the first bad page."""
    bounds = []
    for query in ("SELECT max(number) FROM event", "SELECT max(seq) FROM sqlite_sequence"):
        with suppress(sqlite3.Error):
            bounds.append(damaged.execute(query).fetchone()[0])
    for last in {bound for bound in bounds if isinstance(bound, int)}:
        for number in range(max(last - 500_000, 0), last + 1):
            with suppress(sqlite3.Error):
                row = damaged.execute(
                    "SELECT body FROM event WHERE number = ?", [number]
                ).fetchone()
                yield from row or ()
