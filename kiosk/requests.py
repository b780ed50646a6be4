"""The roster with this kiosk's own changes to cards and PINs, until the server rules on them."""

from collections.abc import Iterable

from msgspec.structs import replace

from common.clock import Placed
from common.events import CardGrant, CardWithdrawal, PinChange, Request
from common.holdings import cut_off, granted, joined
from common.roster import Roster


def with_requests(roster: Roster, requests: Iterable[Placed]) -> Roster:
    members = dict(roster.by_key)
    for request, at_ms, _ in requests:
        if not (isinstance(request, Request) and (member := members.get(request.person))):
            continue
        match request:
            case CardGrant():
                known = (held for each in members.values() for held in each.holdings)
                gained = granted(request, at_ms, roster.zone, known)
                member = replace(member, holdings=joined([*member.holdings, gained]))
            case CardWithdrawal():
                member = replace(member, holdings=cut_off(member.holdings, request.card, at_ms))
            case PinChange():
                member = replace(member, pin=request.pin)
        members[member.key] = member
    return replace(roster, members=tuple(members.values()))
