"""Fee schedules."""

from litestar import delete, get, post
from litestar.params import FromPath, JSONBody

from server.core.paging import Page
from server.core.rights import Right
from server.fees import plans
from server.fees.preview import Preview, Proposal, preview
from server.fees.reading import MAX_CHARACTERS
from server.web.desk import AtDesk, Paged

MAX_BODY_BYTES = 10 * MAX_CHARACTERS  # a form spends nine bytes on a kanji


@get("/fee-schedules", right=Right.BILLING, summary="Fee schedules, the latest start first")
async def list_schedules(desk: AtDesk, window: Paged) -> Page[plans.FeeSchedule]:
    return await desk.read(plans.list_schedules, window)


@get("/fee-schedules/{schedule:int}", right=Right.BILLING, summary="A fee schedule")
async def get_schedule(desk: AtDesk, schedule: FromPath[int]) -> plans.FeeSchedule:
    return await desk.read(plans.schedule_numbered, schedule)


@post(
    "/fee-schedules",
    right=Right.BILLING,
    request_max_body_size=MAX_BODY_BYTES,
    summary="Add a fee schedule, or replace the one with the same facility and start",
)
async def save_schedule(desk: AtDesk, data: JSONBody[plans.NewSchedule]) -> plans.FeeSchedule:
    return await desk.write(plans.save_schedule, data)


@delete(
    "/fee-schedules/{schedule:int}",
    right=Right.BILLING,
    summary="Remove a fee schedule; the one before it then prices its days",
)
async def remove_schedule(desk: AtDesk, schedule: FromPath[int]) -> None:
    await desk.write(plans.remove_schedule, schedule)


@post(
    "/fee-schedules/preview",
    status_code=200,
    right=Right.BILLING,
    request_max_body_size=MAX_BODY_BYTES,
    summary="What a schedule would have done to a month (by default the last), family by family",
)
async def preview_schedule(desk: AtDesk, window: Paged, data: JSONBody[Proposal]) -> Preview:
    return await desk.database.study(preview, desk.tenant, data, window)


ROUTES = [list_schedules, get_schedule, save_schedule, remove_schedule, preview_schedule]
