import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from sqlalchemy import CheckConstraint, inspect, text
from sqlalchemy.exc import IntegrityError

from common.errors import Refusal
from kiosk.store import Store
from schema import server
from schema.kiosk import tables as kiosk
from server.app import wiring
from tests.support.club import HANA


def differences(connection, metadata):
    found = compare_metadata(MigrationContext.configure(connection), metadata)
    database = inspect(connection)
    for table in metadata.sorted_tables:  # Alembic compares neither of these
        checks = {c.name for c in table.constraints if isinstance(c, CheckConstraint)}
        found += checks ^ {each["name"] for each in database.get_check_constraints(table.name)}
        key = database.get_pk_constraint(table.name)["constrained_columns"]
        found += [table.name] if key != table.primary_key.columns.keys() else []
    return found


async def test_the_servers_migrations_make_its_models(empty_office):
    assert (
        await empty_office.database.read_all_tenants(
            lambda tx: differences(tx.connection, server.METADATA)
        )
        == []
    )


def test_the_kiosks_migrations_make_its_models(tmp_path):
    store = Store(tmp_path)
    assert store.run(lambda connection: differences(connection, kiosk.METADATA)) == []
    store.close()


async def test_both_logs_refuse_to_lose_or_alter_a_fact(office):
    door = await office.kiosk()
    office.tap(door, HANA, "15:00")
    for change in map(text, ("DELETE FROM event", "UPDATE event SET subject = 'x'")):
        with pytest.raises(IntegrityError):
            door.store.run(lambda connection, change=change: connection.execute(change))
        with pytest.raises(IntegrityError):
            await office.database.write_all_tenants(
                lambda tx, change=change: tx.connection.execute(change)
            )


async def test_a_database_from_a_newer_release_is_refused(empty_office):
    newer = text("UPDATE alembic_version SET version_num = '9999'")
    await empty_office.database.write_all_tenants(lambda tx: tx.connection.execute(newer))
    with pytest.raises(Refusal, match="新しい版"):
        async with wiring.connect(empty_office.settings):
            pass
