"""Works every stay out again from the log, to find what was edited below the sealed events."""

from itertools import zip_longest

from sqlalchemy import select

from common.attendance import stays_from
from common.clock import Timeline
from common.events import decode_event
from common.words import say, word
from schema.server.attendance import STAY
from schema.server.feed import EVENT
from server.attendance.service import stay_rows
from server.audit.verify import tampered
from server.core import progress
from server.core.database import streamed
from server.core.facilities import places
from server.core.tenant import Tenant
from server.core.transaction import Transaction
from server.feed.heads import read_heads, stored_roster


def verify_stays(tx: Transaction, tenant: Tenant) -> int:
    """Gives their number. They and the events' true times are derived, so no seal covers them."""
    count, facilities = 0, places(tx, tenant)
    for done, (at, code, _) in enumerate(facilities):
        progress.report(word("出席を打刻と照らし合わせています"), done, len(facilities))
        logged = select(*EVENT.c["body", "at_ms", "known"]).filter_by(facility_id=at)
        placed = [(decode_event(body), at_ms, known) for body, at_ms, known in streamed(tx, logged)]
        for before, _ in Timeline(each[0] for each in placed).moved(placed):
            message = say(
                "施設 {code} の打刻 {id} の時刻が、書き換えられています", code=code, id=before[0].id
            )
            raise tampered(message)
        (head,) = read_heads(tx, [at])
        right = sorted(stay_rows(head, stays_from(placed, stored_roster(tx, head))), key=_key)
        stored = sorted(map(tuple, streamed(tx, select(STAY).filter_by(facility_id=at))), key=_key)
        for pair in zip_longest(right, stored):
            if pair[0] != pair[1]:
                day, person, _ = min(_key(row) for row in pair if row)
                who = person.partition(":")[2]
                raise tampered(
                    say(
                        "施設 {code} の {day} の出席（番号 {who}）が、打刻と合いません",
                        code=code,
                        day=day,
                        who=who,
                    )
                )
        count += len(right)
    return count


def _key(row: tuple[object, ...]) -> tuple[object, str, object]:
    return row[2], str(row[3]), row[4]
