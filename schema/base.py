"""What the two databases have in common."""

import sqlite3
import time
from typing import Any

from sqlalchemy import Connection, Engine, MetaData, Table, event
from sqlalchemy.exc import OperationalError
from sqlmodel import SQLModel

BUSY_TIMEOUT_MS = 60_000
_POLL_MS = 3


def new_metadata() -> MetaData:
    # Named constraints, because a later migration can only alter what it can name.
    return MetaData(
        naming_convention={
            "pk": "pk_%(table_name)s",
            "fk": "fk_%(table_name)s_%(column_0_N_name)s",
            "uq": "uq_%(table_name)s_%(column_0_N_name)s",
            "ck": "ck_%(table_name)s_%(constraint_name)s",
            "ix": "ix_%(table_name)s_%(column_0_N_name)s",
        }
    )


def table_of(model: type[SQLModel]) -> Table:
    return model.metadata.tables[str(model.__tablename__)]


def make_durable(
    engine: Engine, *, writer: bool, timeout_ms: int = BUSY_TIMEOUT_MS, pages: int = 1_000
) -> None:
    """Sets up an SQLite engine so that a commit survives a power cut.

    `pages` sizes both the cache and the write-ahead log.
    """

    @event.listens_for(engine, "connect")
    def set_up(connection: Any, _: Any) -> None:
        connection.isolation_level = None  # the driver would begin too late, and not for DDL
        cursor = connection.cursor()
        cursor.execute(f"PRAGMA busy_timeout = {timeout_ms}")
        # A commit rewrites a few scattered pages per tap, so smaller pages are less to write.
        cursor.execute("PRAGMA page_size = 2048")
        cursor.execute("PRAGMA journal_mode = WAL")
        cursor.execute("PRAGMA synchronous = FULL")
        cursor.execute("PRAGMA foreign_keys = ON")
        cursor.execute(f"PRAGMA cache_size = {pages}")
        cursor.execute(f"PRAGMA wal_autocheckpoint = {pages}")
        cursor.execute("PRAGMA temp_store = MEMORY")  # or a statement of many rows spills to disk
        if writer:
            cursor.execute(f"PRAGMA busy_timeout = {_POLL_MS}")
        cursor.close()

    @event.listens_for(engine, "begin")
    def begin(connection: Connection) -> None:
        # SQLite's own waiting backs off to a look every 100 ms, and so would miss the pauses
        # that another process's import leaves for taps.
        deadline = time.monotonic() + timeout_ms / 1000
        while True:
            try:
                # A deferred transaction that reads and then writes fails instead of waiting.
                connection.exec_driver_sql("BEGIN IMMEDIATE" if writer else "BEGIN")
                return
            except OperationalError as error:
                busy = getattr(error.orig, "sqlite_errorcode", 0) & 0xFF == sqlite3.SQLITE_BUSY
                if not busy or time.monotonic() > deadline:
                    raise
