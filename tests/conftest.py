import asyncio
from contextlib import closing
from functools import cache
from importlib.util import find_spec

import pytest
from hypothesis import HealthCheck, settings

from server.core.settings import Settings
from tests.support.commands import Commands
from tests.support.needs import missing, need_namespaces, program
from tests.support.office import Office
from tests.support.postgres import find_binaries, running_postgres
from tests.virtual import pcsc
from tests.virtual.udp import UdpField

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture
def anyio_backend():
    return "asyncio"


@pytest.fixture(scope="session")
def postgres():
    if not find_binaries():
        missing("PostgreSQL is not installed (Debian package postgresql)")
    # No test cuts its power, and each database is hundreds of files to sync and then to free.
    with running_postgres(fsync=False) as running:
        yield running


@pytest.fixture(params=["sqlite", "postgresql"])
def engine(request):
    """None for SQLite. A module that needs only one database overrides this."""
    return request.getfixturevalue("postgres") if request.param == "postgresql" else None


def new_settings(engine, folder):
    return Settings(data=folder / "server", database_url=engine and engine.new_database())


@pytest.fixture(scope="session")
def first_office(tmp_path_factory):
    """By engine, a stopped office with the small club. Copying one is quicker than making one."""

    async def make(engine):
        folder = tmp_path_factory.mktemp("first")
        async with Office(new_settings(engine, folder), folder, engine) as office:
            await office.load_club()
        return office

    return cache(lambda engine: asyncio.run(make(engine)))


@pytest.fixture
def server_settings(engine, tmp_path, first_office, request):
    if "office" in request.fixturenames and "empty_office" not in request.fixturenames:
        return first_office(engine).copied_to(tmp_path / "server")
    return new_settings(engine, tmp_path)


@pytest.fixture
async def empty_office(server_settings, engine, tmp_path):
    async with Office(server_settings, tmp_path, engine) as office:
        yield office


@pytest.fixture
async def office(server_settings, engine, tmp_path, first_office):
    async with Office(server_settings, tmp_path, engine, first_office(engine).admin) as office:
        yield office


@pytest.fixture
def commands(server_settings, tmp_path):
    with Commands(tmp_path, server_settings.database_url) as commands:
        yield commands


@pytest.fixture
def pcsc_bay():
    program("pcscd", "pcscd")
    program("ip", "iproute2")
    if not pcsc.DRIVER.exists():
        missing("the virtual reader is not installed (Debian package vsmartcard-vpcd)")
    if not find_spec("smartcard"):
        missing("pyscard is not installed (it needs gcc and Debian package libpcsclite-dev)")
    need_namespaces()
    with closing(pcsc.PcscBay()) as bay:
        yield bay


@pytest.fixture
def udp_field():
    with closing(UdpField()) as field:
        yield field
