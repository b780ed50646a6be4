"""The console's attendance grid, and the page on which a day is corrected."""

from collections.abc import Callable
from dataclasses import replace
from datetime import date
from html import escape
from itertools import groupby
from operator import attrgetter

from litestar import get, post
from litestar.params import FromPath, FromQuery
from markupsafe import Markup

from common.roster import PersonKind
from server.attendance import corrections, register
from server.attendance.api import Who
from server.core.rights import Right
from server.web.desk import AtDesk, Html, Paged, local_path, see

_DAY = "/attendance/{facility:str}/{day:date}/{person:str}"
_ROWS = 80  # two units, so that most clubs fit on a page


def _cell_writer(grid: register.Grid, today: date) -> Callable[[register.GridRow], Markup]:
    """In Python, because a template is slow over a club's two thousand cells."""
    days = [(each.day, str(each.day), "" if each.is_open else "closed") for each in grid.days]

    def cells(row: register.GridRow) -> Markup:
        by_day = {day: list(stays) for day, stays in groupby(row.stays, attrgetter("day"))}
        html = []
        for day, name, tone in days:
            link = f'href="/attendance/{grid.facility}/{name}/{row.id}"'
            if stays := by_day.get(day):
                times = (
                    f"{stays[0].start or '？'}<br>{stays[-1].end or '？' * bool(stays[-1].review)}"
                )
                if why := " ".join(filter(None, (stay.review for stay in stays))):
                    tone, link = "doubt", f'{link} title="{escape(why)}"'
                elif all(stay.facility != grid.facility for stay in stays):
                    tone, link = "away", f'{link} title="{stays[0].facility}"'
                else:
                    tone = "came"
                html.append(
                    f'<td class="{tone}"><a {link}>{times}{"*" * (len(stays) > 1)}</a></td>'
                )
            else:
                blank = f'<a {link} aria-label="{name}"></a>' if day <= today else ""
                html.append(f'<td class="{tone}">{blank}</td>')
        return Markup("".join(html))

    return cells


@get("/attendance", right=Right.ATTENDANCE_READ)
async def grid_page(
    desk: AtDesk,
    window: Paged,
    facility: FromQuery[str | None] = None,
    month: FromQuery[str | None] = None,
    kind: FromQuery[Who] = "child",
) -> Html:
    (place, choices), shown = await desk.one_place(facility), desk.month(month)
    wanted = (place.code, shown, PersonKind(kind), replace(window, limit=_ROWS))
    grid = await desk.read(register.month_grid, *wanted)
    return desk.page(
        "attendance/grid.html",
        grid=grid,
        place=place,
        places=choices,
        month=shown,
        kind=kind,
        cells=_cell_writer(grid, desk.today),
    )


@get(_DAY, right=Right.ATTENDANCE_READ)
async def day_page(
    desk: AtDesk,
    facility: FromPath[str],
    day: FromPath[date],
    person: FromPath[str],
    back: FromQuery[str | None] = None,
) -> Html:
    found = await desk.read(corrections.get_day, facility, day, person)
    grid = f"/attendance?facility={found.facility}&month={day:%Y-%m}&kind={found.kind}"
    return desk.page("attendance/day.html", day=found, back=local_path(back or grid))


@post(_DAY, right=Right.ATTENDANCE_WRITE)
async def correct_day(
    desk: AtDesk, facility: FromPath[str], day: FromPath[date], person: FromPath[str]
) -> Html:
    form = await desk.request.form()
    pairs = zip(form.getall("start", []), form.getall("end", []), strict=False)
    stays = [{"start": start or None, "end": end or None} for start, end in pairs if start or end]
    change = await desk.posted(corrections.DayChange, stays=stays)
    await desk.write(corrections.correct_day, facility, day, person, change)
    return see(local_path((await desk.fields()).get("back")), done=1)


PAGES = [grid_page, day_page, correct_day]
