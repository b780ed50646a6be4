"""One person's day: what was recorded, and putting it right with a reason."""

from collections.abc import Sequence
from datetime import date, datetime
from typing import Annotated, Literal

from msgspec import Meta, Struct

from common.attendance.marks import Doubt
from common.attendance.review import refuse_early_morning, refuse_future
from common.attendance.scope import Days, needed
from common.attendance.stays import LONGEST_SHIFT_MS, Stay
from common.calendar import MINUTE_MS, ONE_DAY, Zone
from common.errors import Refusal
from common.events import Correction, Direction, Entry, Purpose, Read
from common.roster import PersonKind, Roster, is_name
from common.words import say, word
from server.attendance.office import Office, as_logged, record_office
from server.attendance.register import StayShown, refuse_staff_times, shown_stay
from server.attendance.rules import Times
from server.attendance.service import read_stays
from server.attendance.whereabouts import Belonging, at_two_places, overlaps, stays_elsewhere
from server.audit.chain import note
from server.core.checks import Name, Reason, filled, plausible, refuse_stale, version_of
from server.core.facilities import Place, place_of
from server.core.rights import Right
from server.core.tenant import Tenant
from server.core.transaction import Transaction
from server.feed import log
from server.feed.heads import lock_heads, read_heads, roster_of
from server.files import values
from server.files.shapes import Clock
from server.roster.directory import no_such_person, profile_of
from server.roster.rules import Profile

# Voiding a mark can free a read that had merged into it, which is then voided in its turn.
_ROUNDS = 6
_Crossing = tuple[Direction, int]  # with its minute


class Fact(Struct):
    """An event behind the day."""

    kind: Literal["read", "name", "entry", "correction"]
    at: datetime  # for a correction, the time that it names
    direction: Direction | None  # None: an unknown card, or a correction that voids
    counts: bool
    by: str | None
    reason: str | None
    made: datetime | None


class PersonDay(Struct):
    facility: str
    facility_name: str
    day: date
    id: str
    kind: PersonKind
    number: str
    name: str
    version: str
    stays: list[StayShown]
    facts: list[Fact]


class GivenStay(Struct, forbid_unknown_fields=True):
    start: Clock | None = None
    end: Clock | None = None


class DayChange(Struct, forbid_unknown_fields=True):
    """All of the day's stays as they should be, in order. Giving an unsure time confirms it."""

    version: Name
    reason: Reason
    stays: Annotated[list[GivenStay], Meta(max_length=20)]


def _stays(tx: Transaction, tenant: Tenant, at: int, person: str, day: date) -> list[Stay]:
    return [stay for _, stay in read_stays(tx, tenant.at(at), None, Days(day, day), [person])]


def _opened(
    tx: Transaction, tenant: Tenant, place: Place, day: date, public_id: str, right: Right
) -> tuple[Profile, Roster, list[Stay]]:
    profile, roster = (
        profile_of(tx, tenant, public_id),
        roster_of(tx, read_heads(tx, [place.id])[0]),
    )
    stays = _stays(tx, tenant, place.id, profile.key, plausible(day))
    if not Belonging(tx, tenant).holds(place.id, profile, day):
        raise no_such_person(public_id)
    refuse_staff_times(tenant, PersonKind(profile.details["kind"]), place.id, right)
    return profile, roster, stays


def get_day(tx: Transaction, tenant: Tenant, code: str, day: date, public_id: str) -> PersonDay:
    place = place_of(tx, tenant, code)
    return _shown(
        tx, tenant, place, day, _opened(tx, tenant, place, day, public_id, Right.ROSTER_READ)
    )


def _shown(
    tx: Transaction,
    tenant: Tenant,
    place: Place,
    day: date,
    opened: tuple[Profile, Roster, list[Stay]],
) -> PersonDay:
    profile, roster, stays = opened
    return PersonDay(
        facility=place.code,
        facility_name=place.name,
        day=day,
        **profile.picked("kind", "number", "name"),
        version=version_of(stays),
        stays=[shown_stay(tx, tenant, place.code, stay) for stay in stays],
        facts=_facts(tx, place.id, roster, profile.key, day, stays),
    )


def _facts(
    tx: Transaction, at: int, roster: Roster, person: str, day: date, stays: Sequence[Stay]
) -> list[Fact]:
    zone, counting = roster.zone, {end for stay in stays for end in (stay.start_id, stay.end_id)}
    slices = [(at, *each) for each in needed(person, Days(day, day), roster)]
    placed = sorted(log.read_slices(tx, slices)[at], key=lambda each: (each[1], each[0].id))
    facts, times = [], {}
    for event, at_ms, _ in placed:
        if zone.day(at_ms) != day and event.id not in counting:
            continue
        counts, when = event.id in counting, zone.local(at_ms)
        if isinstance(event, Entry):
            made = when if event.at_ms is None else zone.local(event.wall_ms)
            said = (roster.name_of(event.by), event.reason, made)
            facts.append(Fact("entry", when, event.direction, counts, *said))
        elif (
            isinstance(event, Read)
            and event.purpose is Purpose.ATTENDANCE
            and roster.owner(event.card, at_ms) == person
        ):
            kind: Literal["read", "name"] = "name" if is_name(event.card) else "read"
            facts.append(Fact(kind, when, event.shown, counts, None, None, None))
        else:
            continue
        times[event.id] = when
    for event, made_ms, _ in placed:
        if isinstance(event, Correction) and event.target in times:
            when = zone.local(event.at_ms) if event.at_ms else times[event.target]
            said = (roster.name_of(event.by), event.reason, zone.local(made_ms))
            facts.append(Fact("correction", when, event.direction, True, *said))
    return sorted(facts, key=lambda fact: fact.at)


def correct_day(
    tx: Transaction, tenant: Tenant, code: str, day: date, public_id: str, change: DayChange
) -> PersonDay:
    """Voids what is wrong and enters what is right. The reads themselves stay in the log."""
    place, reason = place_of(tx, tenant, code), filled(change.reason, word("理由"))
    head = lock_heads(tx, [place.id])[place.id]
    profile, roster, before = _opened(tx, tenant, place, day, public_id, Right.ROSTER_WRITE)
    refuse_stale(change.version, before)
    wanted = _crossings(change.stays, day, tenant.zone, profile.details["kind"] != PersonKind.CHILD)
    if wanted:
        refuse_future(wanted[-1][1] * MINUTE_MS, tx.now_ms)
    if profile.details["kind"] == PersonKind.CHILD:
        for _, minute in set(wanted) - {end[0] for end in _ends(before)}:
            refuse_early_morning(minute * MINUTE_MS, tenant.zone)
    elsewhere = stays_elsewhere(tx, tenant, Days(day, day), [(profile, [place.id])])
    office, stays = Office(tx, tenant, place.id, [profile.key], reason), before
    for _ in range(_ROUNDS):
        missing = list(wanted)
        for crossing, mark, doubt in _ends(stays):
            if crossing in missing and not doubt:
                missing.remove(crossing)
            else:
                office.void(profile.key, [mark])
        if not (office.events or missing):
            break
        for direction, minute in missing:
            office.enter(profile.key, direction, minute * MINUTE_MS)
        record_office(tx, head, office.take(), Days(day, day))
        stays = _stays(tx, tenant, place.id, profile.key, day)
    if [(crossing, doubt) for crossing, _, doubt in _ends(stays)] != [
        (each, None) for each in wanted
    ]:
        raise Refusal(
            "bad_time", say("前後の日の記録とつながってしまいます。先に、その日を直してください")
        )
    if any(
        overlaps(Times(mine.start_ms, mine.end_ms), other)
        for mine in stays
        for _, other in elsewhere[profile.key, day]
    ):
        raise Refusal("bad_time", at_two_places())
    if stays != before:
        note(
            tx,
            tenant,
            "attendance.corrected",
            public_id,
            facility=place.code,
            about=profile.title,
            reason=reason,
            before={str(day): as_logged(before, tenant.zone)},
            after={str(day): as_logged(stays, tenant.zone)},
        )
    return _shown(tx, tenant, place, day, (profile, roster, stays))


def _ends(stays: Sequence[Stay]) -> list[tuple[_Crossing, str, Doubt | None]]:
    return [
        ((direction, at_ms // MINUTE_MS), mark, doubt)
        for stay in stays
        for direction, at_ms, mark, doubt in (
            (Direction.ARRIVE, stay.start_ms, stay.start_id, stay.start_doubt),
            (Direction.LEAVE, stay.end_ms, stay.end_id, stay.end_doubt),
        )
        if at_ms is not None and mark
    ]


def _crossings(
    stays: Sequence[GivenStay], day: date, zone: Zone, overnight: bool
) -> list[_Crossing]:
    """A staff member's time that is earlier than the one before it is on the next day."""
    crossings: list[_Crossing] = []
    for direction, text in (
        (d, t) for s in stays for d, t in zip(Direction, (s.start, s.end), strict=True) if t
    ):
        try:
            clock = values.clock(text)
        except ValueError as error:
            raise Refusal("bad_time", str(error)) from None
        minute = zone.instant(day, clock) // MINUTE_MS
        if crossings and minute <= crossings[-1][1]:
            minute = zone.instant(day + ONE_DAY, clock) // MINUTE_MS
            in_shift = crossings[-1][1] < minute <= crossings[0][1] + LONGEST_SHIFT_MS // MINUTE_MS
            if not (overnight and in_shift):
                raise Refusal(
                    "bad_time", say("{clock} が、その前の時刻より後になっていません", clock=text)
                )
        crossings.append((direction, minute))
    return crossings
