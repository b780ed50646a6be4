"""What an imported row changes in the stays that are already known."""

from collections.abc import Sequence
from typing import NamedTuple

from common.attendance.marks import MERGE_MS
from common.attendance.stays import Stay
from common.calendar import MINUTE_MS


class Times(NamedTuple):
    """A row's two times. One may be missing, which says nothing of that end."""

    start_ms: int | None
    end_ms: int | None


def span(stay: Stay | Times) -> tuple[int, int]:
    times = [at_ms for at_ms in (stay.start_ms, stay.end_ms) if at_ms is not None]
    return times[0], times[-1]


def already_says(stay: Stay, row: Times, *, checked: bool) -> bool:
    """To the minute, because that is what an export shows. A checked row also settles doubts."""
    ends = ((stay.start_ms, stay.start_doubt), (stay.end_ms, stay.end_doubt))
    return all(
        known is not None and known // MINUTE_MS == given // MINUTE_MS and not (checked and doubt)
        for given, (known, doubt) in zip(row, ends, strict=True)
        if given is not None
    )


def replaced_by(row: Times, stays: Sequence[Stay]) -> list[str]:
    """The ids of the marks whose place the row's times take."""
    first, last = span(row)

    def overlaps(stay: Stay) -> bool:
        # A lone time has no length, so it is matched by nearness.
        slack = MERGE_MS if None in (*row, stay.start_ms, stay.end_ms) else 0
        begins, ends = span(stay)
        return (begins, ends) == (first, last) or (begins < last + slack and first - slack < ends)

    hit = [stay for stay in stays if overlaps(stay)]
    if row.end_ms is None:
        ids = [stay.start_id for stay in hit[-1:]]
    elif row.start_ms is None:
        # A lone tap taken for an arrival is the departure that the row describes.
        ids = [stay.end_id or _near(stay, last) for stay in hit[:1]]
    else:
        ids = [each for stay in hit for each in (stay.start_id, stay.end_id)]
    return [each for each in ids if each]


def _near(stay: Stay, at_ms: int) -> str | None:
    return stay.start_id if stay.start_doubt or span(stay)[0] >= at_ms else None
