"""The database, and the transactions in which services run.

A service is a plain function of a Transaction. `Database.read` and `Database.write` run it
over the async driver, and `write` returns only once the commit is on disk.
"""

import asyncio
import time
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from contextlib import AbstractAsyncContextManager, asynccontextmanager, nullcontext
from dataclasses import dataclass
from typing import Any, Concatenate, ParamSpec, TypeVar

from sqlalchemy import URL, Connection, func, make_url, select
from sqlalchemy.exc import ArgumentError, DBAPIError, IntegrityError
from sqlalchemy.ext.asyncio import AsyncEngine, create_async_engine

from common.errors import Refusal
from schema import migrate
from schema.base import make_durable
from server.core.settings import Settings

P = ParamSpec("P")
T = TypeVar("T")
Subscribers = Mapping[type, Sequence[Callable[["Transaction", Any], None]]]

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
        self._turn: AbstractAsyncContextManager[Any]
        if settings.database_url:
            url = _postgresql_url(settings.database_url)
            self._writer = create_async_engine(url, hide_parameters=True)
            self._reader = self._writer.execution_options(isolation_level="REPEATABLE READ")
            self._turn = nullcontext()
        else:
            url = URL.create("sqlite+aiosqlite", database=str(settings.sqlite_file))
            self._writer = create_async_engine(url, hide_parameters=True, pool_size=1)
            self._reader = create_async_engine(url, hide_parameters=True)
            make_durable(self._writer.sync_engine, writer=True)
            make_durable(self._reader.sync_engine, writer=False)
            # SQLite has one writer. Queueing here is fair, and its own waiting is not.
            self._turn = asyncio.Lock()

    async def read(
        self, service: Callable[Concatenate[Transaction, P], T], *args: P.args, **kwargs: P.kwargs
    ) -> T:
        return await self._run(self._reader, lambda tx: service(tx, *args, **kwargs), commit=False)

    async def write(
        self, service: Callable[Concatenate[Transaction, P], T], *args: P.args, **kwargs: P.kwargs
    ) -> T:
        async with self._turn:
            return await self._run(
                self._writer, lambda tx: service(tx, *args, **kwargs), commit=True
            )

    async def rehearse(self, service: Callable[[Transaction], T]) -> T:
        """A write that is rolled back, so that a dry run meets every check of the real one."""
        async with self._turn:
            return await self._run(self._writer, service, commit=False)

    async def close(self) -> None:
        await self._writer.dispose()
        await self._reader.dispose()

    async def _run(
        self, engine: AsyncEngine, service: Callable[[Transaction], T], *, commit: bool
    ) -> T:
        def run(connection: Connection) -> T:
            result = service(Transaction(connection, self.now_ms(), self._subscribers))
            if commit:
                connection.commit()
            return result

        try:
            async with engine.connect() as connection:
                return await connection.run_sync(run)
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
