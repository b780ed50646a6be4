import re

OPEN = {("get", "/health"), ("post", "/v1/tokens")}
KIOSKS_OWN = {("post", "/v1/sync/push"), ("post", "/v1/sync/pull")}


async def test_every_route_needs_the_right_kind_of_token(office):
    kiosk = await office.kiosk()
    paths = (await office.api.get("/schema/openapi.json")).json()["paths"]
    routes = {(method, path) for path, methods in paths.items() for method in methods}
    assert len(routes - OPEN) >= 8
    for method, path in routes - OPEN | KIOSKS_OWN:
        wrong_kind = office.admin.token if "/sync/" in path else kiosk.pairing.token
        for token in (None, "okaeri_wrong", wrong_kind):
            async with office.client(token) as client:
                reply = await client.request(method, re.sub(r"\{\w+\}", "1", path))
            assert (reply.status_code, reply.json()["code"]) == (401, "unauthorised"), path


async def test_the_first_admin_signs_in_for_a_token_that_can_be_revoked(office):
    login, password = office.admin.login, office.admin.password
    async with office.client() as client:
        assert (await client.get("/health")).status_code == 200
        for wrong in ({"login": login, "password": "x"}, {"login": "NOBODY", "password": password}):
            assert (await client.post("/v1/tokens", json=wrong)).status_code == 401
        reply = await client.post("/v1/tokens", json={"login": login, "password": password})
    async with office.client(reply.json()["token"]) as client:
        assert (await client.get("/v1/kiosks")).status_code == 200
        await client.delete("/v1/tokens/current")
        assert (await client.get("/v1/kiosks")).status_code == 401


async def test_bad_requests_get_one_shape_of_error(office):
    for method, path, body, status, code in (
        ("get", "/v1/exports/nothing", None, 404, "not_found"),
        ("get", "/v1/exports/punches?facility=%00", None, 404, "not_found"),
        ("get", "/v1/exports/punches?month=2026-13", None, 400, "bad_month"),
        ("get", "/v1/exports/punches?format=pdf", None, 400, "bad_request"),
        ("get", "/v1/templates/plan?name=../x", None, 404, "not_found"),
        ("post", "/v1/imports/children?from=soon", None, 400, "bad_option"),
        ("post", "/v1/imports/children?from=0001-01-01", None, 400, "bad_option"),
        ("post", "/v1/imports/children?dry-run=true", None, 400, "bad_option"),
        ("post", "/v1/imports/children", None, 400, "bad_file"),
        ("post", "/v1/billing/runs", {}, 400, "bad_request"),
        ("post", "/v1/kiosks", {"facility": "AA", "name": "\x00"}, 400, "bad_name"),
        ("delete", f"/v1/kiosks/{10**30}", None, 404, "not_found"),
        ("get", "/nowhere", None, 404, "not_found"),
    ):
        reply = await office.api.request(method, path, json=body)
        assert (reply.status_code, reply.json()["code"]) == (status, code), path
        assert set(reply.json()) == {"code", "message", "faults"}
