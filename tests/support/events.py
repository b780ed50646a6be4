"""Events by hand, and arbitrary sets of them."""

from datetime import date, time

from hypothesis import strategies as st

from common.calendar import DAY_MS, HOUR_MS, MINUTE_MS
from common.events import (
    LAST_INSTANT_MS,
    Correction,
    Direction,
    Entry,
    EventIds,
    Purpose,
    Read,
    Tie,
    TimeSource,
)
from common.opening import Hours
from common.roster import Holding, Member, Roster
from tests.support.club import HANA, SORA, STRAY, TEACHER, at

CHILD, STAFF, RESIDENT = "child:0001", "staff:S1", "resident:R1"
RESIDENT_CARD = "B1000001"
CARDS = {CHILD: HANA, "child:0002": SORA, STAFF: TEACHER, RESIDENT: RESIDENT_CARD}
BOOTED_MS = at("00:00", -1)
_ids = EventIds()


def roster(*, night_shifts=False, since_ms=0):
    members = tuple(
        Member(key, key, "", date.max, (Holding(card, since_ms, LAST_INSTANT_MS),))
        for key, card in CARDS.items()
    )
    return Roster("見本", "Asia/Tokyo", (Hours(date.min, time(19), night_shifts),), members)


def stamp(true_ms, *, error_ms=0, trusted=True, boot="b0", id=None):
    clocks = {"wall_ms": true_ms + error_ms, "uptime_ms": true_ms - BOOTED_MS}
    return {"id": id or _ids.next(), "boot": boot, "trusted": trusted, **clocks}


def read(clock, day=0, *, card=HANA, shown=None, chosen=None, purpose=Purpose.ATTENDANCE, **clocks):
    return Read(
        **stamp(at(clock, day), **clocks),
        card=card,
        repeat_s=180,
        shown=chosen or shown,
        chosen=bool(chosen),
        purpose=purpose,
    )


def entry(clock, direction, day=0, person=CHILD):
    made = stamp(at("20:00", day))
    return Entry(
        **made, person=person, direction=direction, at_ms=at(clock, day), by="森", reason="忘れ"
    )


def correction(target, *, made="20:00", person=CHILD, **what):
    return Correction(
        **stamp(at(made)), target=target.id, person=person, by="森", reason="誤り", **what
    )


def tie(clock, source, *, off_ms=0, **clocks):
    return Tie(**stamp(at(clock), **clocks), true_ms=at(clock) + off_ms, source=source)


@st.composite
def event_sets(draw, people=tuple(CARDS)):
    """Crowded around closing time and midnight, on three boots with clocks of all qualities."""
    instants = st.builds(
        lambda day, hour, minute: at("00:00", day) + hour * HOUR_MS + minute * MINUTE_MS,
        st.sampled_from([0, 0, 0, 1, 1, 2, 5]),
        st.sampled_from([0, 2, 7, 15, 15, 18, 23]),
        st.sampled_from([0, 0, 1, 2, 4, 14, 20, 45, 59]),
    )
    boots = st.sampled_from(
        [
            {"boot": "b0"},
            {"boot": "b0"},
            {"boot": "b1", "trusted": False, "error_ms": -DAY_MS},
            {"boot": "b2", "trusted": False, "error_ms": -BOOTED_MS},
        ]
    )
    directions = st.sampled_from(Direction)
    cast = draw(st.lists(st.sampled_from(people), min_size=1, max_size=2, unique=True))
    events, targets = [], []
    for index in range(draw(st.integers(1, 25))):
        person, true_ms = draw(st.sampled_from(cast)), draw(instants)
        made = stamp(true_ms, id=f"{index % 3:016x}-{index:08x}", **draw(boots))
        kind = draw(st.sampled_from("rrrrrecct"))
        if kind == "t":
            off_ms = draw(st.sampled_from([0, 0, HOUR_MS, -DAY_MS]))
            event = Tie(**made, true_ms=true_ms + off_ms, source=draw(st.sampled_from(TimeSource)))
        elif kind == "e":
            what = {"direction": draw(directions), "at_ms": draw(instants)}
            event = Entry(**made, person=person, by="x", reason="x", **what)
        elif kind == "c" and targets:
            target, person = draw(st.sampled_from(targets))
            direction = draw(st.none() | directions)
            earlier = [e.id for e in events if isinstance(e, Correction) and e.target == target]
            event = Correction(
                **made, target=target, person=person, by="x", reason="x", direction=direction,
                at_ms=draw(st.none() | instants) if direction else None,
                replaces=tuple(earlier) if draw(st.booleans()) else (),
            )  # fmt: skip
        else:
            shown = draw(st.none() | directions)
            event = Read(
                **made, card=draw(st.sampled_from([CARDS[person]] * 7 + [STRAY])), repeat_s=180,
                shown=shown, chosen=bool(shown) and draw(st.integers(0, 3)) == 0,
            )  # fmt: skip
        if isinstance(event, (Read, Entry)):
            targets.append((event.id, person))
        events.append(event)
    return events
