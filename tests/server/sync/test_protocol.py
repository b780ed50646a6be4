"""The server against requests that our own kiosk would not send."""

import asyncio
import gzip
import json
import os

import msgspec
import pytest

from common import protocol
from common.events import Direction, encode_event
from server.accounts.organisations import create_organisation
from tests.support.club import FILES, HANA, MIO, SORA
from tests.support.events import correction, entry, read


def push_of(*events, **changes):
    bodies = [e if isinstance(e, bytes) else encode_event(e) for e in events]
    message = {
        "protocol": 1, "sender": "aa", "device": "bb", "uptime_ms": 1, "pending": 0,
        "acknowledged": {}, "events": [msgspec.Raw(body) for body in bodies],
    }  # fmt: skip
    return gzip.compress(msgspec.json.encode(message | changes))


async def send(office, kiosk, name, body):
    headers = {"Authorization": f"Bearer {kiosk.pairing.token}"}
    return await office.api.post(f"/v1/sync/{name}", content=body, headers=headers)


async def test_an_unusable_event_is_kept_for_review_and_blocks_nothing(office):
    kiosk = await office.kiosk()
    odd = (b'{"kind":"teleport"}', b"7", encode_event(read("15:30")).replace(HANA.encode(), b"XYZ"))
    body = push_of(read("15:00"), *odd, read("17:00"))
    for _ in range(2):
        assert (await send(office, kiosk, "push", body)).status_code == 200
    assert await office.stays() == [("0001", "15:00", "17:00", "")]
    assert sorted(await office.export("refused", "内容")) == sorted(
        (each.decode(),) for each in odd
    )


async def test_a_kiosk_can_neither_read_nor_write_another_facility(office):
    ours, theirs = await office.kiosk("AA"), await office.kiosk("AB")
    their_tap = office.tap(theirs, MIO, "15:00").read
    await theirs.sync()
    meddling = (
        entry("16:00", Direction.LEAVE, person="child:0003"),
        correction(their_tap, person="child:0003"),
        correction(their_tap),
        read("17:00", card=MIO),
    )
    assert (await send(office, ours, "push", push_of(*meddling))).status_code == 200
    assert await office.stays() == [("0003", "15:00", "", "")]
    assert len(await office.export("refused")) == 2

    everything = {"protocol": 1, "sender": "cc", "cursor": {}, "roster_stamp": "", "wait_s": 0}
    reply = await send(office, ours, "pull", gzip.compress(json.dumps(everything).encode()))
    pulled = json.loads(gzip.decompress(reply.content))
    assert [member["name"] for member in pulled["roster"]["members"]] == [
        "髙木 花",
        "髙木 空",
        "森 恵",
    ]
    assert their_tap.id not in {event["id"] for event in pulled["events"]}


async def test_an_id_used_at_one_facility_does_not_shut_out_anothers_event(office):
    ours, theirs = await office.kiosk("AA"), await office.kiosk("AB")
    first = read("15:00")
    await send(office, ours, "push", push_of(first))
    await send(office, theirs, "push", push_of(read("15:00", card=MIO, id=first.id)))
    assert len(await office.stays()) == 2


async def test_organisations_with_the_same_codes_stay_apart(office):
    kiosk = await office.kiosk()
    office.tap(kiosk, HANA, "15:00")
    await kiosk.sync()
    other = await create_organisation(office.database, "XYZ", "別の法人", "Asia/Tokyo")
    office.api.headers["Authorization"] = f"Bearer {other.token}"
    assert (await office.load("facilities", FILES["facilities"]))["added"] == 2
    assert (await office.load("children", FILES["children"]))["added"] == 3
    for kind in ("punches", "attendance", "staff"):
        assert await office.export(kind) == []
    assert (await office.api.get("/v1/kiosks")).json()["items"] == []
    assert (await office.api.delete("/v1/kiosks/1")).status_code == 404
    assert (await office.bill())["code"] == "no_schedule"


async def test_bad_batches_get_a_clear_refusal(office):
    kiosk = await office.kiosk()
    nested = b"[" * 100_000 + b"]" * 100_000
    for body, status, cause in (
        (os.urandom(protocol.MAX_PACKED_BYTES + 1), 413, "1,000,000バイト"),
        (gzip.compress(b" " * 50_000_000), 413, "展開後の上限"),
        (push_of(*[read("15:00")] * 5_001), 413, "5,000 件まで"),
        (push_of(read("15:00"))[:-9], 400, "読めません"),
        (b"not gzip", 400, "読めません"),
        (b"", 400, "読めません"),
        (push_of(nested), 400, "読めません"),
        (push_of(protocol=2, events="changed"), 400, "プロトコルの版"),
    ):
        reply = await send(office, kiosk, "push", body)
        assert (reply.status_code, cause in reply.json()["message"]) == (status, True), cause
    assert await office.export("punches") == []


async def test_a_crowd_of_pushes_shares_commits_and_each_gets_its_own_answer(office):
    good, revoked = await office.kiosk(), await office.kiosk()
    await office.api.delete("/v1/kiosks/2")
    taps = [read(f"15:{minute:02}") for minute in range(30)]
    sent = [(good, push_of(tap)) for tap in taps * 2]
    sent += [(revoked, push_of(read("15:00", card=SORA))), (good, b"junk")]
    sent += [(good, push_of(read("15:00", card=SORA), acknowledged={"position": 1, "stamp": "00"}))]
    replies = await asyncio.gather(*(send(office, kiosk, "push", body) for kiosk, body in sent))
    assert [reply.status_code for reply in replies] == [200] * 60 + [401, 400, 409]
    assert await office.export("punches", "ID") == [(tap.id,) for tap in taps]
    stamps = {json.loads(gzip.decompress(r.content))["cursor"]["stamp"] for r in replies[:60]}
    assert len(stamps) < 30


@pytest.mark.parametrize("name", ["push", "pull"])
async def test_an_admins_token_is_no_kiosks(office, name):
    assert (await office.api.post(f"/v1/sync/{name}", content=push_of())).status_code == 401
