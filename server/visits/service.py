"""Arranging and ending visits. Nobody's home club changes, so their fees do not."""

from collections.abc import Collection, Sequence
from datetime import date, timedelta
from typing import Annotated, Any

from msgspec import Meta, Struct, to_builtins
from sqlalchemy import and_, func, or_, select

from common.errors import Refusal, quoted
from common.japanese import fold
from common.roster import PersonKind
from common.words import say, word
from schema.server.attendance import STAY
from schema.server.roster import FACILITY, PERSON, VISIT
from server.audit.chain import note
from server.bulk.service import begin_edit
from server.core.checks import Name, Reason, could_be_id, filled, not_found, plausible
from server.core.facilities import Place, narrowed, place_of, places_of
from server.core.paging import Page, Window
from server.core.tenant import Tenant
from server.core.transaction import Transaction
from server.roster.lookup import Numbers
from server.roster.publish import publish_members
from server.roster.store import keys_enrolled, load_profiles

_LONGEST = timedelta(days=366)
_HOST, _HOME = FACILITY.alias("host"), FACILITY.alias("home")
Few = Annotated[list[Name], Meta(max_length=200)]


class NewVisit(Struct, forbid_unknown_fields=True):
    """Whole clubs make a merger. Children and staff are named by their numbers."""

    host: Name
    starts: date
    reason: Reason
    ends: date | None = None
    clubs: Annotated[list[Name], Meta(max_length=20)] = []
    children: Few = []
    staff: Few = []


class Visit(Struct):
    id: int
    host: str
    home: str
    starts: date
    ends: date
    reason: str
    kind: PersonKind | None  # None, with the next two, in a merger
    number: str | None
    name: str | None


_SHOWN = (
    select(
        *(VISIT.c.id, _HOST.c.code, _HOME.c.code, *VISIT.c["starts", "ends", "reason"]),
        *PERSON.c["kind", "number", "name"],
    )
    .join_from(VISIT, _HOST, _HOST.c.id == VISIT.c.facility_id)
    .join(_HOME, _HOME.c.id == VISIT.c.home_id)
    .outerjoin(
        PERSON,
        and_(PERSON.c.organisation_id == VISIT.c.organisation_id, PERSON.c.key == VISIT.c.person),
    )
    .order_by(VISIT.c.starts.desc(), VISIT.c.id)
)


def list_visits(
    tx: Transaction, tenant: Tenant, facility: str | None, since: date | None, window: Window
) -> Page[Visit]:
    """Those to or from a facility in reach."""
    tenant = narrowed(tx, tenant, facility)
    query = _SHOWN.where(or_(tenant.within(VISIT.c.facility_id), tenant.within(VISIT.c.home_id)))
    rows, total = window.rows(tx, query.where(VISIT.c.ends >= plausible(since)) if since else query)
    return window.page([Visit(*row) for row in rows], total)


def add_visits(tx: Transaction, tenant: Tenant, new: NewVisit) -> list[Visit]:
    begin_edit(tx, tenant)
    host, starts, ends = (
        place_of(tx, tenant, new.host),
        plausible(new.starts),
        plausible(new.ends or new.starts),
    )
    if not starts <= ends <= starts + _LONGEST:
        raise Refusal("bad_date", say("終了日は、開始日から1年までの日にしてください"))
    guests: list[tuple[int, str | None]] = [(p.id, None) for p in places_of(tx, tenant, new.clubs)]
    for kind, numbers in ((PersonKind.CHILD, new.children), (PersonKind.STAFF, new.staff)):
        guests += _people(tx, tenant, kind, numbers, host, (starts, ends))
    if not guests or (host.id, None) in guests:
        raise Refusal(
            "bad_request", say("受け入れる施設のほかの、施設・児童・職員を指定してください")
        )
    ids = []
    for home_id, person in dict.fromkeys(guests):
        row: dict[str, Any] = {
            "organisation_id": tenant.id,
            "facility_id": host.id,
            "home_id": home_id,
        }
        row |= {"person": person, "starts": starts, "ends": ends}
        if not (found := tx.connection.scalar(select(VISIT.c.id).filter_by(**row))):
            insert = VISIT.insert().values(**row, reason=filled(new.reason, word("理由")))
            found = tx.connection.execute(insert.returning(VISIT.c.id)).scalar_one()
            _note(tx, tenant, None, _visit(tx, found))
        ids.append(found)
    clubs = keys_enrolled(tx, tenant.at(*(at for at, person in guests if not person)), starts, ends)
    _republish(tx, tenant, host.id, {*clubs, *(person for _, person in guests if person)})
    return [Visit(*row) for row in tx.connection.execute(_SHOWN.where(VISIT.c.id.in_(ids)))]


def _people(
    tx: Transaction,
    tenant: Tenant,
    kind: PersonKind,
    numbers: Sequence[str],
    host: Place,
    days: tuple[date, date],
) -> list[tuple[int, str | None]]:
    known, guests = Numbers(tx, tenant, kind, map(fold, numbers)), list[tuple[int, str | None]]()
    for number in map(fold, numbers):
        try:
            profile = known.find(number)
        except ValueError as error:
            raise Refusal("bad_request", str(error)) from None
        homes = [t["facility_id"] for *_, t in profile.spells(*days)] if profile else []
        if profile is None or not (away := [at for at in homes if at != host.id]):
            message = say(
                "番号{number}の人は、その期間にほかの施設に在籍していません", number=quoted(number)
            )
            raise Refusal("not_found", message)
        guests.append((away[0], profile.key))
    return guests


def end_visit(tx: Transaction, tenant: Tenant, visit_id: int) -> None:
    """It is kept up to the last day on which it was used, so that those taps keep their owners."""
    begin_edit(tx, tenant)
    mine = select(VISIT).filter_by(organisation_id=tenant.id, id=visit_id)
    if not could_be_id(visit_id) or (visit := tx.connection.execute(mine).first()) is None:
        raise not_found(word("合同・応援"), visit_id)
    days = (visit.starts, visit.ends)
    guests = [visit.person] if visit.person else keys_enrolled(tx, tenant.at(visit.home_id), *days)
    used = select(func.max(STAY.c.day)).filter_by(facility_id=visit.facility_id)
    last = tx.connection.scalar(used.where(STAY.c.day.between(*days), STAY.c.person.in_(guests)))
    if last == visit.ends:
        raise Refusal("in_use", say("最後の日まで出席の記録があるため、取り消せません"))
    before = _visit(tx, visit_id)
    change = VISIT.update().values(ends=last) if last else VISIT.delete()
    tx.connection.execute(change.filter_by(id=visit_id))
    _note(tx, tenant, before, _visit(tx, visit_id) if last else None)
    _republish(tx, tenant, visit.facility_id, guests)


def _republish(tx: Transaction, tenant: Tenant, host_id: int, guests: Collection[str]) -> None:
    publish_members(tx, tenant, [host_id], load_profiles(tx, tenant, guests).values())


def _visit(tx: Transaction, visit_id: int) -> Visit:
    return Visit(*tx.connection.execute(_SHOWN.where(VISIT.c.id == visit_id)).one())


def _note(tx: Transaction, tenant: Tenant, before: Visit | None, after: Visit | None) -> None:
    visit: Any = after or before
    note(
        tx,
        tenant,
        "visit.changed",
        visit.host,
        facility=visit.host,
        about=f"{visit.name or visit.home} → {visit.host}",
        before=to_builtins(before),
        after=to_builtins(after),
    )
