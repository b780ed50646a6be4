"""The Litestar application, and serving it."""

import asyncio
import errno
import gc
import logging
import signal
import socket
import sys
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, nullcontext
from importlib.metadata import version
from typing import Any

import structlog
import uvicorn
from litestar import Litestar, Router, get
from litestar.datastructures import State
from litestar.di import NamedDependency, Provide
from litestar.openapi import OpenAPIConfig
from litestar.openapi.plugins import JsonRenderPlugin
from litestar.openapi.spec import Components, SecurityScheme
from sqlalchemy import select

from common.errors import Refusal
from server.accounts import api as accounts
from server.app import files_api
from server.billing import api as billing
from server.core.database import Database
from server.core.tenant import Tenant
from server.sync import api as sync
from server.sync.exchange import Exchange
from server.web.errors import error_response
from server.web.requests import AnyRequest

_MAX_JSON_BYTES = 64_000


@get("/health", summary="200 while the server and its database answer")
async def health(database: NamedDependency[Database]) -> dict[str, str]:
    await database.read(lambda tx: tx.connection.scalar(select(1)))
    return {"status": "ok"}


async def _tenant(request: AnyRequest) -> Tenant:
    tenant: Tenant = request.state.tenant
    return tenant


def build_app(database: Database, exchange: Exchange) -> Litestar:
    async def provide_database() -> Database:
        return database

    admin = Router(
        "/v1",
        route_handlers=[
            *(files_api.import_file, files_api.export_file, files_api.template),
            *(sync.add_kiosk, sync.list_kiosks, sync.revoke_kiosk),
            *(billing.run, accounts.revoke_token),
        ],
        guards=[accounts.require_admin],
        dependencies={"tenant": Provide(_tenant)},
        security=[{"token": []}],
    )
    return Litestar(
        [health, admin, Router("/v1", route_handlers=[accounts.create_token]), *sync.PROTOCOL],
        dependencies={"database": Provide(provide_database)},
        state=State({"database": database, "exchange": exchange}),
        exception_handlers={Exception: error_response},
        request_max_body_size=_MAX_JSON_BYTES,
        logging_config=None,
        openapi_config=OpenAPIConfig(
            title="Okaeri",
            version=version("okaeri"),
            render_plugins=[JsonRenderPlugin()],  # the others load scripts from a CDN
            components=Components(
                security_schemes={"token": SecurityScheme("http", scheme="bearer")}
            ),
        ),
    )


class _HttpServer(uvicorn.Server):
    def __init__(self, database: Database) -> None:
        self._exchange = Exchange(database)
        config = uvicorn.Config(
            build_app(database, self._exchange),
            lifespan="off",
            log_config=None,
            access_log=False,
            proxy_headers=False,
            server_header=False,
            timeout_keep_alive=90,  # longer than a kiosk's heartbeat, so a tap needs no handshake
            timeout_graceful_shutdown=10,
        )
        super().__init__(config)

    async def run_on(self, listener: socket.socket) -> None:
        async with self._exchange.running():
            await self.serve([listener])

    def capture_signals(self) -> Any:
        # uvicorn would raise the signal again at the end, before the database is closed.
        return nullcontext()

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        self._exchange.watcher.stop()
        await super().shutdown(sockets)


@asynccontextmanager
async def serving(database: Database, host: str = "127.0.0.1", port: int = 0) -> AsyncIterator[int]:
    """Serves while the block runs, and gives the port."""
    with _listen(host, port) as listener:
        server = _HttpServer(database)
        running = asyncio.create_task(server.run_on(listener))
        try:
            yield listener.getsockname()[1]
        finally:
            server.should_exit = True
            await running


def _listen(host: str, port: int) -> socket.socket:
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host, port), family=family, backlog=2048)
        # Inherited by each connection: a reply's head and body must not wait for each other.
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        return listener
    except (OSError, OverflowError) as error:
        taken = getattr(error, "errno", None) == errno.EADDRINUSE
        cause = "ほかのプログラムが使っています" if taken else error
        raise Refusal("cannot_listen", f"{host}:{port} で待ち受けできません: {cause}") from None


async def serve(database: Database, host: str, port: int) -> None:
    logging.basicConfig(level=logging.WARNING)
    structlog.configure(
        processors=[
            structlog.processors.add_log_level,
            structlog.processors.TimeStamper("iso"),
            # A plain traceback, without the local variables that would hold children's names.
            structlog.dev.ConsoleRenderer(
                colors=False, exception_formatter=structlog.dev.plain_traceback
            ),
        ],
        logger_factory=structlog.PrintLoggerFactory(sys.stderr),
    )
    stop = asyncio.Event()
    for each in (signal.SIGINT, signal.SIGTERM):
        asyncio.get_running_loop().add_signal_handler(each, stop.set)
    async with serving(database, host, port) as bound:
        # What is loaded by now stays for good; collections need not walk it again and again.
        gc.freeze()
        gc.set_threshold(20_000)  # nor stop for every few requests in flight
        structlog.get_logger().info("listening", url=f"http://{host}:{bound}")
        await stop.wait()
