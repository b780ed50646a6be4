"""What the two databases have in common."""

from typing import Any

from sqlalchemy import Connection, Engine, MetaData, Table, event
from sqlmodel import SQLModel

BUSY_TIMEOUT_MS = 60_000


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
        cursor.close()

    @event.listens_for(engine, "begin")
    def begin(connection: Connection) -> None:
        # A deferred transaction that reads and then writes fails at once instead of waiting.
        connection.exec_driver_sql("BEGIN IMMEDIATE" if writer else "BEGIN")
