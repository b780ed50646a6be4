import re

from tests.support.club import TEACHER


async def rights(office, client):
    return (await office.get("/v1/me", by=client))["rights"]


async def test_public_ids_name_the_kind_the_organisation_and_the_facility(office):
    guardian = await office.call(
        "POST", "/v1/accounts", {"role": "guardian", "household": "H2", "name": "親"}
    )
    member = await office.call("POST", "/v1/accounts", {"role": "staff", "staff_number": "S1"})
    assert member["account"]["login"] == (await office.person("S1"))["id"]
    child = await office.person("0001")
    for start, public_id in (
        ("CABCAA", child["id"]),
        ("SABCAA", member["account"]["login"]),
        ("PABCAB", guardian["account"]["login"]),
    ):
        assert re.fullmatch(start + "[A-HJKMNP-Z2-9]{4}", public_id)
    assert (await office.change("0001", facility="AB"))["id"] == child["id"]
    await office.call(
        "POST", "/v1/accounts", {"role": "staff", "staff_number": "S1"}, expect="already_exists"
    )


async def test_a_role_follows_the_roster_and_further_postings_have_their_own(office):
    client = await office.account(
        "manager", staff_number="S1", postings=[{"facility": "AB", "role": "assistant"}]
    )
    found = await rights(office, client)
    assert (found["today"], found["roster:read"], "audit" in found) == (["AA", "AB"], ["AA"], False)
    assert [child["number"] for child in await office.items("/v1/children", by=client)] == [
        "0002",
        "0001",
    ]
    await office.change("S1", facility="AB", from_="2026-06-02")
    assert (await rights(office, client))["roster:read"] == ["AA"]
    office.move_to("08:00", 1)
    assert (await rights(office, client))["today"] == ["AB"]


async def test_retiring_ends_sessions_tokens_and_the_card_at_once(office):
    client, kiosk = await office.account("manager", staff_number="S1"), await office.kiosk()
    office.tap(kiosk, TEACHER, "13:30")
    office.move_to("14:00")
    member = await office.person("S1")
    retirement = {"version": member["version"], "last_day": "2026-06-01"}
    await office.call("POST", f"/v1/staff/{member['id']}/retirement", retirement)
    await office.get("/v1/me", by=client, expect="unauthorised")
    assert (await client.get("/today")).headers["location"].startswith("/login")
    await kiosk.sync()
    assert office.tap(kiosk, TEACHER, "14:01").member is None
    assert await office.export("shifts", "出勤時刻") == [("13:30",)]


async def test_a_last_day_in_a_file_ends_access_too_and_rehiring_does_not_revive_it(office):
    client = await office.account("staff", staff_number="S1")
    await office.load("staff", "施設コード,職員番号,氏名,退職日\nAA,S1,森 恵,2026-06-02")
    office.move_to("23:59", 1)
    await office.get("/v1/me", by=client)
    office.move_to("00:00", 2)
    await office.get("/v1/me", by=client, expect="unauthorised")
    await office.load("staff", "施設コード,職員番号,氏名,入職日\nAA,S1,森 恵,2026-06-03")
    await office.get("/v1/me", by=client, expect="unauthorised")


async def test_nobody_locks_the_admins_out(office):
    path = f"/v1/accounts/{office.admin.login}"
    version = {"version": (await office.get(path))["version"]}
    for change in ({"active": False}, {"role": "manager"}):
        await office.call("PATCH", path, version | change, expect="own_account")
    await office.call("PATCH", path, version | {"name": "本部"})
    await office.call("PATCH", path, version | {"name": "遅れ"}, expect="stale")

    own = await office.account("admin", staff_number="S1")
    await office.change("S1", by=own, ends="2026-05-01", expect="bad_values")
    manager = await office.account("manager", postings=[{"facility": "AA", "role": "manager"}])
    await office.change("S1", by=manager, ends="2026-05-01", expect="bad_values")


async def test_stopping_an_account_ends_its_credentials_for_good(office):
    client = await office.account("admin")
    path = f"/v1/accounts/{client.login}"
    for active in (False, True):
        await office.call(
            "PATCH", path, {"version": (await office.get(path))["version"], "active": active}
        )
        await office.get("/v1/me", by=client, expect="unauthorised")


async def test_between_two_employments_an_account_reaches_nothing(office):
    client = await office.account("admin", staff_number="S1")
    await office.change("S1", ends="2026-06-01")
    await office.load("staff", "施設コード,職員番号,氏名,入職日\nAA,S1,森 恵,2027-04-01")
    office.move_to("09:00", 1)
    assert list(await rights(office, client)) == ["account"]


async def test_an_account_past_its_last_day_shows_as_stopped_and_none_is_made_without_a_facility(
    office,
):
    path = f"/v1/accounts/{(await office.account('staff', staff_number='S1')).login}"
    await office.change("S1", ends="2026-06-01")
    office.move_to("09:00", 1)
    assert not (await office.get(path))["active"]
    await office.call("POST", f"{path}/reset", expect="inactive")
    await office.call(
        "POST", "/v1/accounts", {"role": "manager", "name": "誰"}, expect="bad_request"
    )
