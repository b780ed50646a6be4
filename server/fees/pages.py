"""The console's pages of fee schedules: the list, and an editor with a preview."""

from litestar import get, post
from litestar.params import FromPath, FromQuery

from server.core.facilities import places
from server.core.paging import Window
from server.core.rights import Right
from server.fees import plans
from server.fees.api import MAX_BODY_BYTES
from server.fees.preview import Preview, Proposal, preview
from server.web.desk import AtDesk, Desk, Html, Paged, see

_FAMILIES_SHOWN = Window(limit=500)


@get("/fees", right=Right.BILLING)
async def fees_page(desk: AtDesk, window: Paged) -> Html:
    page = await desk.read(plans.list_schedules, window)
    return desk.page("fees/fees.html", page=page, examples=plans.examples())


async def _editor(
    desk: Desk, draft: plans.NewSchedule, month: str | None = None, result: Preview | None = None
) -> Html:
    return desk.page(
        "fees/editor.html",
        draft=draft,
        month=month or desk.month(None).shifted(-1),
        result=result,
        places=await desk.read(places),
    )


@get("/fees/edit", right=Right.BILLING)
async def editor_page(
    desk: AtDesk, schedule: FromQuery[int | None] = None, example: FromQuery[str] = "yokohama"
) -> Html:
    if schedule is None:
        return await _editor(desk, plans.NewSchedule(plans.shipped_schedule(example).decode()))
    stored = await desk.read(plans.schedule_numbered, schedule)
    return await _editor(desk, plans.NewSchedule(stored.toml, stored.facility, stored.version))


@post("/fees/edit", right=Right.BILLING, request_max_body_size=MAX_BODY_BYTES)
async def preview_or_save(desk: AtDesk) -> Html:
    draft = await desk.posted(plans.NewSchedule)
    if "save" in await desk.fields():
        await desk.write(plans.save_schedule, draft)
        return see("/fees", done=1)
    proposal = await desk.posted(Proposal)
    result = await desk.database.study(preview, desk.tenant, proposal, _FAMILIES_SHOWN)
    return await _editor(desk, draft, proposal.month, result)


@post("/fees/{schedule:int}/remove", right=Right.BILLING)
async def remove_schedule(desk: AtDesk, schedule: FromPath[int]) -> Html:
    await desk.write(plans.remove_schedule, schedule)
    return see("/fees", done=1)


PAGES = [fees_page, editor_page, preview_or_save, remove_schedule]
