"""The office's side of kiosks."""

from litestar import delete, get, post
from litestar.params import FromPath, FromQuery, JSONBody
from msgspec import Struct

from server.core.checks import Name
from server.core.paging import Page
from server.core.rights import Right
from server.sync import kiosks
from server.web.desk import AtDesk, Paged


class NewKiosk(Struct, forbid_unknown_fields=True):
    facility: Name
    name: str = ""


@post("/kiosks", right=Right.KIOSKS, summary="Add a kiosk and get its one-time pairing code")
async def add_kiosk(desk: AtDesk, data: JSONBody[NewKiosk]) -> kiosks.PairingCode:
    return await desk.write(kiosks.add_kiosk, data.facility, data.name)


@get("/kiosks", right=Right.KIOSKS, summary="The kiosks, and how each is doing")
async def list_kiosks(
    desk: AtDesk, window: Paged, facility: FromQuery[str | None] = None
) -> Page[kiosks.KioskStatus]:
    return await desk.read(kiosks.list_kiosks, facility, window)


@delete("/kiosks/{kiosk:int}", right=Right.KIOSKS, summary="Revoke a kiosk")
async def revoke_kiosk(desk: AtDesk, kiosk: FromPath[int]) -> None:
    await desk.write(kiosks.revoke_kiosk, kiosk)


ROUTES = [add_kiosk, list_kiosks, revoke_kiosk]
