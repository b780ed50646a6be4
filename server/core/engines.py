"""The connections to SQLite or PostgreSQL, and the threads on which work runs."""

import asyncio
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import copy_context
from typing import Any, Protocol, TypeVar

from sqlalchemy import URL, Connection, Engine, NullPool, create_engine, make_url
from sqlalchemy.exc import ArgumentError, DBAPIError, IntegrityError
from sqlalchemy.ext.asyncio import AsyncEngine, create_async_engine

from common.errors import Refusal
from common.words import say
from schema.base import make_durable
from schema.server import isolation
from server.core.settings import Settings

T = TypeVar("T")

# Every busy facility has index pages of its own, and a larger log saves writing them twice.
_WRITER_PAGES = 12_000
_READER_PAGES = 500
_LONG_READS_AT_ONCE = 8
# Okaeri looks rows up by key. PostgreSQL takes every list of keys to be a hundred long, and
# would read a whole table to find one child's day.
_BY_KEY = {
    "enable_seqscan": "off",
    "enable_hashjoin": "off",
    "enable_mergejoin": "off",
    "enable_material": "off",
    "jit": "off",
}
_SHARED = _BY_KEY | {
    "plan_cache_mode": "force_generic_plan",  # a push's few statements are worth planning once
    isolation.SETTING: str(isolation.EVERY_ORGANISATION),
}


class Runner(Protocol):
    async def run(self, work: Callable[[Connection], T]) -> T: ...
    async def close(self) -> None: ...


class Engines:
    reader: Runner
    long_reader: Runner
    writer: Runner
    shared_reader: Runner
    shared_writer: Runner

    def __init__(self, settings: Settings) -> None:
        self.is_sqlite = not settings.database_url
        if settings.database_url:
            self._connect_postgresql(_postgresql_url(settings.database_url))
        else:
            self._connect_sqlite(URL.create("sqlite", database=str(settings.sqlite_file)))

    def _connect_postgresql(self, url: URL) -> None:
        def engine(server_settings: dict[str, str], **options: Any) -> AsyncEngine:
            connecting = {"server_settings": server_settings}
            return create_async_engine(
                url, hide_parameters=True, connect_args=connecting, **options
            )

        def snapshot(of: AsyncEngine) -> _Pool:
            return _Pool(of.execution_options(isolation_level="REPEATABLE READ"))

        own, shared = engine(_BY_KEY), engine(_SHARED)
        self.reader, self.writer = snapshot(own), _Pool(own)
        self.shared_reader, self.shared_writer = snapshot(shared), _Pool(shared)
        # An asyncpg connection belongs to one event loop, so each long read gets both anew.
        self.long_reader = _Threads(
            _LONG_READS_AT_ONCE,
            lambda work: asyncio.run(snapshot(engine(_BY_KEY, poolclass=NullPool)).run(work)),
        )

    def _connect_sqlite(self, url: URL) -> None:
        reading = create_async_engine(url.set(drivername="sqlite+aiosqlite"), hide_parameters=True)
        make_durable(reading.sync_engine, writer=False, pages=_READER_PAGES)
        self.reader = self.shared_reader = _Pool(reading)
        studying = create_engine(url, hide_parameters=True, poolclass=NullPool)
        make_durable(studying, writer=False, pages=_READER_PAGES)
        self.long_reader = _on_threads(studying, _LONG_READS_AT_ONCE)
        # SQLite has one writer, so writes queue for one thread, a whole transaction at a time.
        # aiosqlite changes threads four times a statement, which is a third of a live tap's wait.
        writing = create_engine(url, hide_parameters=True)
        make_durable(writing, writer=True, pages=_WRITER_PAGES)
        self.writer = self.shared_writer = _on_threads(writing, 1)

    async def close(self) -> None:
        readers = (self.long_reader, self.reader, self.shared_reader)
        for runner in dict.fromkeys((*readers, self.writer, self.shared_writer)):
            await runner.close()


class _Pool:
    def __init__(self, engine: AsyncEngine) -> None:
        self._engine = engine

    async def run(self, work: Callable[[Connection], T]) -> T:
        with _outages_explained():
            async with self._engine.connect() as connection:
                return await connection.run_sync(work)

    async def close(self) -> None:
        await self._engine.dispose()


class _Threads:
    def __init__(
        self,
        count: int,
        connected: Callable[[Callable[[Connection], Any]], Any],
        dispose: Callable[[], None] = lambda: None,
    ) -> None:
        self._threads = ThreadPoolExecutor(max_workers=count)
        self._connected, self._dispose = connected, dispose

    async def run(self, work: Callable[[Connection], T]) -> T:
        loop, context = asyncio.get_running_loop(), copy_context()
        result: T = await loop.run_in_executor(self._threads, context.run, self._connected, work)
        return result

    async def close(self) -> None:
        await asyncio.get_running_loop().run_in_executor(self._threads, self._dispose)
        self._threads.shutdown()


def _on_threads(engine: Engine, count: int) -> _Threads:
    def connected(work: Callable[[Connection], T]) -> T:
        with _outages_explained(), engine.connect() as connection:
            return work(connection)

    return _Threads(count, connected, engine.dispose)


@contextmanager
def _outages_explained() -> Iterator[None]:
    try:
        yield
    except IntegrityError:
        raise  # a fault in Okaeri, not in the database
    except DBAPIError as error:
        raise unavailable(error.orig) from error


def unavailable(cause: object) -> Refusal:
    return Refusal("database_unavailable", say("データベースを使えません: {cause}", cause=cause))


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
