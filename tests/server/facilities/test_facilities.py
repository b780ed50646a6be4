async def test_a_facility_has_the_specifications_settings_and_they_survive_a_file(office):
    added = await office.call("POST", "/v1/facilities", {"code": "ac", "name": "新"})
    settings = ("code", "nfc", "manual_enrolment", "lunch_at", "dinner_at", "capacity")
    assert [added[name] for name in settings] == ["AC", True, True, "12:20", "19:00", None]
    await office.call(
        "POST", "/v1/facilities", {"code": "AC", "name": "別"}, expect="already_exists"
    )
    await office.call("POST", "/v1/facilities", {"code": "A1", "name": "別"}, expect="bad_values")

    change = {
        "version": added["version"],
        "nfc": False,
        "kind": "care",
        "lunch_at": "12:00",
        "from": "2026-09-01",
    }
    await office.call(
        "PATCH", "/v1/facilities/AC", change | {"closes": "12:00"}, expect="bad_values"
    )
    await office.call("PATCH", "/v1/facilities/AC", change)
    await office.call("PATCH", "/v1/facilities/AC", change, expect="stale")
    now, later = (
        await office.get("/v1/facilities/AC"),
        await office.get("/v1/facilities/AC", day="2026-09-01"),
    )
    assert (now["nfc"], now["kind"], now["lunch_at"], later["lunch_at"]) == (
        False,
        "care",
        "12:20",
        "12:00",
    )
    exported = (await office.api.get("/v1/exports/facilities")).content
    assert (await office.load("facilities", exported))["unchanged"] == 3


async def test_a_unit_exists_from_when_it_is_named_and_stays_while_it_is_used(office):
    units = "/v1/facilities/AA/units"
    await office.change("0001", unit="1", support_class="SUPPORT_1")
    await office.call("POST", units, {"name": "第2/別棟", "capacity": 35})
    listed = await office.items(units)
    assert [(u["name"], u["capacity"], u["children"]) for u in listed] == [
        ("1", None, 1),
        ("第2/別棟", 35, 0),
    ]
    change = {"version": listed[0]["version"], "capacity": 40}
    assert (await office.call("PUT", f"{units}/1", change))["capacity"] == 40
    await office.call("PUT", f"{units}/1", change, expect="stale")
    await office.call("DELETE", f"{units}/1", expect="in_use")
    await office.call("DELETE", f"{units}/第2/別棟")
    assert len(await office.items(units)) == 1


async def test_a_form_that_changes_only_its_start_date_says_so(office):
    admin, version = (
        await office.account("admin"),
        (await office.get("/v1/facilities/AA"))["version"],
    )
    form = admin.form | {"version": version, "closes": "19:00", "from": "2026-04-01"}
    assert "どの項目も変わっていません" in (await admin.post("/facilities/AA", data=form)).text
    await admin.post("/facilities/AA", data=form | {"closes": "18:00"})
    assert (await office.get("/v1/facilities/AA", day="2026-04-01"))["closes"] == "18:00"
