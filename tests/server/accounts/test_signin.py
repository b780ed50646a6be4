import asyncio
import re

import pyotp
import pytest

from common.calendar import DAY_MS, HOUR_MS, MINUTE_MS

NEW = "correct horse 電池"


async def token_for(office, password=NEW, *, expect=None, **more):
    proof = {"login": office.admin.login, "password": password} | more
    return await office.call("POST", "/v1/tokens", proof, expect=expect)


@pytest.fixture
async def office(empty_office):
    await token_for(empty_office, empty_office.admin.password, new_password=NEW)
    return empty_office


def later(office, by_ms):
    office.clock.move_to(office.clock.now_ms() + by_ms)


async def sign_in(browser, login, password, **more):
    page = await browser.get("/login")
    form = {"_csrf": re.search(r'name="_csrf" value="(\w+)"', page.text)[1]}
    return await browser.post("/login", data=form | {"login": login, "password": password} | more)


async def test_the_first_password_must_be_changed_before_anything_else(empty_office):
    office, first = empty_office, empty_office.admin.password
    assert re.fullmatch("SABC[A-HJKMNP-Z2-9]{6}", office.admin.login)
    assert all(re.search(kind, first) for kind in ("[A-Z]", "[a-z]", "[0-9]", "[^A-Za-z0-9]"))
    await token_for(office, first, expect="password_change_required")
    async with office.client() as browser:
        await sign_in(browser, office.admin.login, first)
        assert (await browser.get("/accounts")).headers["location"] == "/password"
        for weak in (
            "short",
            first,
            "1234567890",
            "aaaaaaaaaaaa",
            f"{office.admin.login.lower()}!",
        ):
            await token_for(office, first, new_password=weak, expect="weak_password")
        await token_for(office, first, new_password=NEW)
        assert (await browser.get("/password")).headers["location"].startswith("/login")
    await token_for(office, first, expect="unauthorised")
    await token_for(office, "ｃｏｒｒｅｃｔ　ｈｏｒｓｅ　電池", login=office.admin.login.lower())


async def test_a_token_has_its_scopes_and_its_life_and_can_be_revoked(office):
    made = await token_for(office, name="夜間", scopes=["today"], days=2)
    async with office.client(made["token"]) as client:
        assert (await office.get("/v1/me", by=client))["rights"] == {"today": None}
        await office.get("/v1/overview", by=client)
        await office.get("/v1/children", by=client, expect="forbidden")
        later(office, 2 * DAY_MS)
        await office.get("/v1/overview", by=client, expect="unauthorised")
    await token_for(office, scopes=[], expect="bad_request")
    for revoke in ("current", None):
        made = await token_for(office)
        async with office.client(made["token"]) as client:
            await office.call("DELETE", f"/v1/tokens/{revoke or made['id']}", by=revoke and client)
            await office.get("/v1/me", by=client, expect="unauthorised")
    other = await office.account("admin")
    mine = (await office.items("/v1/tokens"))[0]["id"]
    await office.call("DELETE", f"/v1/tokens/{mine}", by=other, expect="not_found")


async def test_a_session_is_a_new_strict_cookie_that_ends_by_itself_or_at_signing_out(office):
    async with office.client() as browser:
        await browser.get("/login")
        planted = browser.cookies["okaeri"]
        reply = await sign_in(browser, office.admin.login, NEW, back="//elsewhere.example")
        assert reply.headers["location"] == "/" and browser.cookies["okaeri"] != planted
        assert re.search("HttpOnly.*SameSite=lax", reply.headers["set-cookie"])
        page = await browser.get("/me")
        assert page.headers["cache-control"] == "no-store" and "frame-ancestors" in str(
            page.headers
        )
        later(office, 12 * HOUR_MS)
        assert (await browser.get("/me")).headers["location"] == "/login?back=%2Fme"
        browser.headers["X-Forwarded-Proto"] = "https"
        assert "Secure" in (await sign_in(browser, office.admin.login, NEW)).headers["set-cookie"]
    client = await office.account("admin")
    session = client.cookies["okaeri"]
    foreign = await client.post(
        "/logout", data=client.form, headers={"Sec-Fetch-Site": "same-site"}
    )
    assert foreign.status_code == 403
    await client.post("/logout", data=client.form)
    assert (await client.get("/me", headers={"Cookie": f"okaeri={session}"})).status_code == 303


@pytest.mark.parametrize("known", [True, False])
async def test_guesses_are_throttled_even_when_sent_together_and_for_an_unknown_login(
    office, known
):
    login = office.admin.login if known else "SABCAAZZZZ"
    guesses = (
        office.api.post("/v1/tokens", json={"login": login, "password": "x"}) for _ in range(9)
    )
    assert sorted(r.status_code for r in await asyncio.gather(*guesses)) == [401] * 5 + [429] * 4
    await token_for(office, login=login, expect="throttled")
    later(office, MINUTE_MS // 2)
    await token_for(office, "x", login=login, expect="unauthorised")
    later(office, MINUTE_MS // 2)
    await token_for(office, login=login, expect="throttled")  # the wait has doubled
    later(office, MINUTE_MS // 2)
    await token_for(office, login=login, expect=None if known else "unauthorised")
    assert len(await office.log(action="login.failed")) == 6 * known


async def test_a_storm_of_sign_ins_is_turned_away_past_the_queue(office):
    storm = (
        office.api.post("/v1/tokens", json={"login": f"N{n}", "password": "x"}) for n in range(60)
    )
    statuses = [reply.status_code for reply in await asyncio.gather(*storm)]
    assert set(statuses) == {401, 429}
    await token_for(office)


async def test_two_step_takes_each_code_once(office):
    def code():
        return pyotp.TOTP(secret).at(office.clock.now_ms() // 1000)

    await office.call("POST", "/v1/me/two-step", {"password": "x"}, expect="wrong_password")
    secret = (await office.call("POST", "/v1/me/two-step", {"password": NEW}))["secret"]
    await token_for(office)  # not yet confirmed, so a failed scan locks nobody out
    await office.call(
        "POST", "/v1/me/two-step/confirmation", {"code": "12345"}, expect="wrong_code"
    )
    await office.call("POST", "/v1/me/two-step/confirmation", {"code": code()})
    await office.call("POST", "/v1/me/two-step", {"password": NEW}, expect="already_exists")
    await token_for(office, expect="code_required")
    await token_for(office, "wrong", expect="unauthorised")
    await token_for(office, code=code(), expect="unauthorised")
    later(office, MINUTE_MS)
    await token_for(office, code=code())
    await token_for(office, code=code(), expect="unauthorised")
    ((stored,),) = await office.sql("SELECT totp_secret FROM account")
    assert secret.encode() not in stored
    await office.call("POST", "/v1/me/two-step/removal", {"password": NEW})
    await token_for(office)
    log = (await office.api.get("/v1/exports/audit")).text
    assert not [
        each for each in (secret, NEW, office.admin.password, "okaeri_", "argon2") if each in log
    ]


async def test_a_reset_link_ends_all_that_went_before_and_works_once_for_a_day(office):
    helper, path = await office.account("admin"), f"/v1/accounts/{office.admin.login}/reset"
    expired = await office.call("POST", path, by=helper)
    await office.get("/v1/me", expect="unauthorised")
    await token_for(office, expect="unauthorised")
    later(office, DAY_MS)
    uses = {"token": expired["token"], "new_password": "a new long one"}
    await office.call("POST", "/v1/password-resets", uses, expect="bad_link")
    link = await office.call("POST", path, by=helper)
    async with office.client(link["token"]) as client:
        await office.get("/v1/me", by=client, expect="unauthorised")
        assert office.admin.login in (await client.get(link["path"])).text  # a look does not use it
        both = (
            client.post("/v1/password-resets", json=uses | {"token": link["token"]}) for _ in "ab"
        )
        assert sorted(reply.status_code for reply in await asyncio.gather(*both)) == [204, 400]
    await token_for(office, "a new long one")
