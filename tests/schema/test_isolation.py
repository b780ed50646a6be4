"""Row-level security, under a role that owns the tables but cannot bypass it."""

import pytest
from sqlalchemy import Text, func, select, text

from common.errors import Refusal
from schema.bulk import Keys
from schema.server import METADATA
from schema.server.feed import EVENT
from schema.server.roster import FACILITY, PERSON
from server.accounts.organisations import create_organisation, tenant_named
from tests.support.club import HANA


@pytest.fixture
def engine(postgres):
    return postgres


@pytest.fixture
async def other(office):
    await create_organisation(office.database, "XYZ", "別の法人", "Asia/Tokyo")
    return await office.database.read_all_tenants(tenant_named, "XYZ")


async def test_every_table_of_an_organisation_is_protected_even_from_its_owner(office):
    powers = "SELECT rolsuper OR rolbypassrls FROM pg_roles WHERE rolname = current_user"
    assert await office.sql(powers) == [(False,)]
    protected = await office.sql(
        "SELECT relname FROM pg_class c WHERE relrowsecurity AND relforcerowsecurity "
        "AND EXISTS (SELECT FROM pg_policy WHERE polrelid = c.oid)"
    )
    assert {name for (name,) in protected} == METADATA.tables.keys() - {"login_failure"}


async def test_a_query_that_forgets_the_organisation_sees_only_its_own(office, other):
    kiosk = await office.kiosk()
    office.tap(kiosk, HANA, "15:00")
    await kiosk.sync()

    def foreign_rows(tx, tenant):
        tables = [t for t in METADATA.tables.values() if "organisation_id" in t.c]
        counts = (
            select(func.count()).where(t.c.organisation_id == office.tenant.id) for t in tables
        )
        return sum(tx.connection.scalar(count) for count in counts)

    assert await office.database.read(foreign_rows, office.tenant) > 30
    for run in (office.database.read, office.database.study, office.database.write):
        assert await run(foreign_rows, other) == 0


async def test_nor_can_it_write_another_organisations_rows(office, other):
    def rename(tx, _):
        return tx.connection.execute(PERSON.update().values(name="x")).rowcount

    def plant(tx, _):
        row = {"code": "ZZ", "name": "x", "kind": "club", "nfc": True, "manual_enrolment": True}
        tx.connection.execute(FACILITY.insert().values(organisation_id=office.tenant.id, **row))

    assert await office.database.write(rename, other) == 0
    with pytest.raises(Refusal, match="row-level security"):
        await office.database.write(plant, other)


async def test_a_query_with_no_organisation_in_scope_fails(office):
    await office.get("/v1/children")  # so that the pooled connection has had one
    with pytest.raises(Refusal, match=r"okaeri\.organisation|invalid input"):
        await office.database.engines.reader.run(lambda c: c.execute(text("SELECT * FROM person")))


async def test_the_policy_leaves_a_young_table_on_its_index(office):
    """A plan is kept while its table grows, and a scan for each key then slows every push."""
    keys = Keys(Text)
    query = (
        select(EVENT.c.id)
        .join_from(keys.table, EVENT, EVENT.c.id == keys[0])
        .params(Keys.of([["x"]]))
    )

    def plan(tx):
        sql = query.compile(tx.connection, compile_kwargs={"literal_binds": True})
        return "\n".join(tx.connection.exec_driver_sql(f"EXPLAIN {sql}").scalars())

    assert "Index Cond: ((id)::text = " in await office.database.read_all_tenants(plan)
