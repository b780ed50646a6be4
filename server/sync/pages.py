"""The console's page of kiosks."""

from litestar import get, post
from litestar.params import FromPath, FromQuery

from server.core.facilities import places
from server.core.rights import Right
from server.sync import kiosks
from server.sync.kiosks_api import NewKiosk
from server.web.desk import AtDesk, Html, Paged, see


@get("/kiosks", right=Right.KIOSKS)
async def kiosks_page(desk: AtDesk, window: Paged, facility: FromQuery[str | None] = None) -> Html:
    return desk.page(
        "sync/kiosks.html",
        page=await desk.read(kiosks.list_kiosks, facility, window),
        places=await desk.read(places),
        states=kiosks.STATES,
        troubles=kiosks.TROUBLES,
    )


@post("/kiosks", right=Right.KIOSKS)
async def add_kiosk(desk: AtDesk) -> Html:
    new = await desk.posted(NewKiosk)
    pairing = await desk.write(kiosks.add_kiosk, new.facility, new.name)
    return desk.page("sync/pairing.html", pairing=pairing, address=desk.address(""))


@post("/kiosks/{kiosk:int}/revoke", right=Right.KIOSKS)
async def revoke_kiosk(desk: AtDesk, kiosk: FromPath[int]) -> Html:
    await desk.write(kiosks.revoke_kiosk, kiosk)
    return see("/kiosks", done=1)


PAGES = [kiosks_page, add_kiosk, revoke_kiosk]
