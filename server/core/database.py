"""The database, and the transactions in which services run.

A service is a plain function of a Transaction. `Database.read` and `Database.write` run it
without blocking on I/O, and `write` returns only once the commit is on disk.
"""

import asyncio
import time
from collections.abc import AsyncIterator, Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager, contextmanager
from dataclasses import dataclass
from typing import Any, Concatenate, ParamSpec, TypeVar

from sqlalchemy import URL, Connection, create_engine, func, make_url, select
from sqlalchemy.exc import ArgumentError, DBAPIError, IntegrityError
from sqlalchemy.ext.asyncio import AsyncEngine, create_async_engine

from common.errors import Refusal
from schema import migrate
from schema.base import make_durable
from server.core.settings import Settings

P = ParamSpec("P")
T = TypeVar("T")
Subscribers = Mapping[type, Sequence[Callable[["Transaction", Any], None]]]

# Every busy facility has index pages of its own, and a larger log saves writing them twice.
_WRITER_PAGES = 12_000
_READER_PAGES = 500
# Okaeri looks rows up by key. PostgreSQL takes every list of keys to be a hundred long, and
# would read a whole table to find one child's day.
_POSTGRESQL_PLANS = {
    "enable_seqscan": "off",
    "enable_hashjoin": "off",
    "enable_mergejoin": "off",
    "jit": "off",
    "plan_cache_mode": "force_generic_plan",
}
_MIGRATION_LOCK = 0x0CAE81
_NOT_INITIALISED = "データベースがありません。先に okaeri init を実行してください"


def system_now_ms() -> int:
    return time.time_ns() // 1_000_000


@dataclass(frozen=True)
class Transaction:
    connection: Connection
    now_ms: int
    subscribers: Subscribers

    def publish(self, fact: object) -> None:
        """Tells the subjects above, inside this same transaction."""
        for subscriber in self.subscribers.get(type(fact), ()):
            subscriber(self, fact)


class Database:
    def __init__(
        self, settings: Settings, subscribers: Subscribers, now_ms: Callable[[], int]
    ) -> None:
        self.now_ms = now_ms
        self._subscribers = subscribers
        self._writer: _Pool | _SqliteWriter
        if settings.database_url:
            url = _postgresql_url(settings.database_url)
            options = {"server_settings": _POSTGRESQL_PLANS}
            engine = create_async_engine(url, hide_parameters=True, connect_args=options)
            self._writer = _Pool(engine)
            self._reader = _Pool(engine.execution_options(isolation_level="REPEATABLE READ"))
        else:
            url = URL.create("sqlite+aiosqlite", database=str(settings.sqlite_file))
            engine = create_async_engine(url, hide_parameters=True)
            make_durable(engine.sync_engine, writer=False, pages=_READER_PAGES)
            self._writer, self._reader = _SqliteWriter(url), _Pool(engine)

    async def read(
        self, service: Callable[Concatenate[Transaction, P], T], *args: P.args, **kwargs: P.kwargs
    ) -> T:
        return await self._reader.run(self._work(lambda tx: service(tx, *args, **kwargs)))

    async def write(
        self, service: Callable[Concatenate[Transaction, P], T], *args: P.args, **kwargs: P.kwargs
    ) -> T:
        work = self._work(lambda tx: service(tx, *args, **kwargs), commit=True)
        return await self._writer.run(work)

    async def rehearse(self, service: Callable[[Transaction], T]) -> T:
        """A write that is rolled back, so that a dry run meets every check of the real one."""
        return await self._writer.run(self._work(service))

    async def close(self) -> None:
        await self._reader.close()
        await self._writer.close()

    def _work(
        self, service: Callable[[Transaction], T], *, commit: bool = False
    ) -> Callable[[Connection], T]:
        def work(connection: Connection) -> T:
            result = service(Transaction(connection, self.now_ms(), self._subscribers))
            if commit:
                connection.commit()
            return result

        return work


class _Pool:
    def __init__(self, engine: AsyncEngine) -> None:
        self._engine = engine

    async def run(self, work: Callable[[Connection], T]) -> T:
        with _outages_explained():
            async with self._engine.connect() as connection:
                return await connection.run_sync(work)

    async def close(self) -> None:
        await self._engine.dispose()


class _SqliteWriter:
    """SQLite has one writer, so writes queue for one thread, a whole transaction at a time.

    aiosqlite changes threads four times a statement, which is a third of a live tap's wait.
    """

    def __init__(self, url: URL) -> None:
        self._engine = create_engine(url.set(drivername="sqlite"), hide_parameters=True)
        make_durable(self._engine, writer=True, pages=_WRITER_PAGES)
        self._thread = ThreadPoolExecutor(max_workers=1)

    async def run(self, work: Callable[[Connection], T]) -> T:
        def run() -> T:
            with _outages_explained(), self._engine.connect() as connection:
                return work(connection)

        return await asyncio.get_running_loop().run_in_executor(self._thread, run)

    async def close(self) -> None:
        await asyncio.get_running_loop().run_in_executor(self._thread, self._engine.dispose)
        self._thread.shutdown()


@contextmanager
def _outages_explained() -> Iterator[None]:
    try:
        yield
    except IntegrityError:
        raise  # a fault in Okaeri, not in the database
    except DBAPIError as error:
        raise _unavailable(error.orig) from error


@asynccontextmanager
async def open_database(
    settings: Settings,
    subscribers: Subscribers,
    *,
    create: bool = False,
    now_ms: Callable[[], int] = system_now_ms,
) -> AsyncIterator[Database]:
    if create:
        settings.data.mkdir(mode=0o700, parents=True, exist_ok=True)
        if not settings.database_url:
            settings.sqlite_file.touch(mode=0o600)
    elif not settings.database_url and not settings.sqlite_file.exists():
        raise Refusal("not_initialised", f"{_NOT_INITIALISED}（{settings.data}）")
    database = Database(settings, subscribers, now_ms)
    try:
        try:
            revision = await database.read(lambda tx: migrate.revision_of(tx.connection))
        except Refusal:
            raise
        except Exception as error:  # asyncpg's errors on connecting are not wrapped
            raise _unavailable(error) from error
        if revision is None and not create:
            raise Refusal("not_initialised", _NOT_INITIALISED)
        if revision != migrate.latest_revision("server"):
            await database.write(_upgrade)
        yield database
    finally:
        await database.close()


def _upgrade(tx: Transaction) -> None:
    if tx.connection.dialect.name == "postgresql":
        tx.connection.execute(select(func.pg_advisory_xact_lock(_MIGRATION_LOCK)))
    migrate.upgrade(tx.connection, "server")


def _unavailable(cause: object) -> Refusal:
    return Refusal("database_unavailable", f"データベースを使えません: {cause}")


def _postgresql_url(text: str) -> URL:
    wrong = Refusal(
        "bad_setting", "OKAERI_DATABASE_URL は postgresql://USER@HOST/NAME の形で指定してください"
    )
    try:
        url = make_url(text)
    except (ArgumentError, ValueError):
        raise wrong from None
    if url.get_backend_name() not in ("postgres", "postgresql"):
        raise wrong
    # asyncpg's name for libpq's sslmode
    query = {"ssl" if key == "sslmode" else key: value for key, value in url.query.items()}
    return url.set(drivername="postgresql+asyncpg", query=query)
