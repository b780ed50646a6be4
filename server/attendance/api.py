"""The month's grid, and corrections."""

from datetime import date
from typing import Literal

from litestar import get, put
from litestar.params import FromPath, FromQuery, JSONBody

from common.calendar import Month
from common.roster import PersonKind
from server.attendance import corrections, register
from server.core.rights import Right
from server.web.desk import AtDesk, Paged

Who = Literal["child", "staff"]
_MONTH = "/facilities/{facility:str}/attendance"
_DAY = _MONTH + "/{day:date}/{person:str}"


@get(_MONTH, right=Right.ATTENDANCE_READ, summary="A month's stays, person by person")
async def month_grid(
    desk: AtDesk,
    facility: FromPath[str],
    month: FromQuery[str],
    window: Paged,
    kind: FromQuery[Who] = "child",
) -> register.Grid:
    return await desk.read(
        register.month_grid, facility, Month.parse(month), PersonKind(kind), window
    )


@get(_DAY, right=Right.ATTENDANCE_READ, summary="Someone's day, with the events behind it")
async def get_day(
    desk: AtDesk, facility: FromPath[str], day: FromPath[date], person: FromPath[str]
) -> corrections.PersonDay:
    return await desk.read(corrections.get_day, facility, day, person)


@put(_DAY, right=Right.ATTENDANCE_WRITE, summary="Correct someone's day, with the reason")
async def correct_day(
    desk: AtDesk,
    facility: FromPath[str],
    day: FromPath[date],
    person: FromPath[str],
    data: JSONBody[corrections.DayChange],
) -> corrections.PersonDay:
    return await desk.write(corrections.correct_day, facility, day, person, data)


ROUTES = [month_grid, get_day, correct_day]
