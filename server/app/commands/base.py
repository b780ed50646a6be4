"""What the commands share: the database, the organisation, and showing tables and progress."""

import gc
import sys
import time
from collections.abc import Awaitable, Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Annotated, TypeVar

import uvloop
from cyclopts import Parameter
from rich.console import Console
from rich.table import Table
from rich.text import Text

from server.accounts.organisations import tenant_named
from server.app import wiring
from server.core import progress
from server.core.database import Database
from server.core.settings import Settings
from server.core.tenant import Tenant

T = TypeVar("T")
Org = Annotated[str | None, Parameter(help="法人コード（法人が複数あるとき）")]
Facility = Annotated[str | None, Parameter(help="施設コード")]

_LINE_EVERY_S = 3


def with_database(work: Callable[[Database], Awaitable[T]], *, create: bool = False) -> T:
    async def run() -> T:
        async with wiring.connect(Settings(), create=create) as database:
            return await work(database)

    # What is loaded by now stays for good; collections need not walk it again and again.
    gc.freeze()
    gc.set_threshold(20_000)  # nor stop for every few rows or requests in flight
    return uvloop.run(run())


def as_tenant(org: str | None, work: Callable[[Database, Tenant], Awaitable[T]]) -> T:
    async def run(database: Database) -> T:
        return await work(database, await database.read_all_tenants(tenant_named, org))

    return with_database(run)


def _how_far(what: str, done: int, total: int | None) -> str:
    return f"{what} {done * 100 // total}%" if total else f"{what} {done:,}件"


@contextmanager
def showing_progress(what: str) -> Iterator[None]:
    """A spinner at a terminal; in a log, a line every few seconds."""
    if sys.stderr.isatty():
        with Console(stderr=True).status(what) as status:
            progress.listener.set(lambda *state: status.update(_how_far(*state)))
            yield
        return
    last = time.monotonic()

    def print_line(what: str, done: int, total: int | None) -> None:
        nonlocal last
        if time.monotonic() - last > _LINE_EVERY_S:
            last = time.monotonic()
            print(_how_far(what, done, total), file=sys.stderr)

    progress.listener.set(print_line)
    yield


def show_table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    table = Table(box=None, header_style="bold underline")
    for heading in headings:
        table.add_column(heading, overflow="fold")
    for row in rows:
        table.add_row(*(Text("" if cell is None else str(cell)) for cell in row))
    Console(width=None if sys.stdout.isatty() else 120).print(table)
