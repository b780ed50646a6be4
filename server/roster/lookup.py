"""Finding the facility and the person that a file's row means."""

from collections.abc import Iterable

from common.errors import quoted
from common.roster import PersonKind
from common.words import say, word
from server.core.facilities import narrowed, places, unknown_facility
from server.core.secrets import parse_code
from server.core.tenant import Tenant
from server.core.transaction import Transaction
from server.files.kinds import ImportOptions
from server.files.reader import Column, Record, Table
from server.roster.rules import Profile, without_zeros
from server.roster.store import keys_numbered, load_profiles

FACILITY_CODE = Column(
    word("施設コード"), "facility", lambda cell: parse_code(cell, 2, 3), "AA", required=True
)


def rows_by_facility(
    tx: Transaction, tenant: Tenant, table: Table, options: ImportOptions
) -> Iterable[tuple[Record, int]]:
    """The rows whose facility is in reach and is the one asked for; the others become faults."""
    ids = {place.code: place.id for place in places(tx, tenant)}
    asked = narrowed(tx, tenant, options.facility)
    for line, cells in table.spoilt:
        if (code := cells.get("facility")) and code not in ids:
            table.fault(line, "facility", unknown_facility(tenant, code))
    for record in table.take_records():
        code = record.values["facility"]
        if code not in ids:
            table.fault(record.line, "facility", unknown_facility(tenant, code))
        elif not asked.reaches(ids[code]):
            message = say("{code}は指定された施設ではありません", code=quoted(code))
            table.fault(record.line, "facility", message)
        else:
            yield record, ids[code]


class Numbers:
    """People by number. A spreadsheet saves 0001 as 1, which must not become a second child."""

    def __init__(
        self, tx: Transaction, tenant: Tenant, kind: PersonKind, numbers: Iterable[str]
    ) -> None:
        keys = keys_numbered(tx, tenant, set(map(without_zeros, numbers)))
        self.profiles = load_profiles(tx, tenant, [key for key in keys if key.startswith(kind)])
        self._exact = {profile.details["number"]: profile for profile in self.profiles.values()}
        self._loose: dict[str, list[Profile]] = {}
        for number, profile in self._exact.items():
            self._loose.setdefault(without_zeros(number), []).append(profile)

    def find(self, number: str, name: str | None = None) -> Profile | None:
        if number in self._exact:
            return self._exact[number]
        alike = self._loose.get(without_zeros(number), [])
        if len(alike) == 1 and name in (None, alike[0].details["name"]):
            return alike[0]
        if alike:
            raise ValueError(
                say(
                    "{number}は登録済みの番号（{others}）と先頭の 0 だけが違います",
                    number=quoted(number),
                    others="、".join(profile.details["number"] for profile in alike),
                )
            )
        return None
