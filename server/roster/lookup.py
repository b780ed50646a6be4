"""Finding the facility and the person that a file's row means."""

from collections.abc import Iterable

from common.errors import quoted
from common.roster import PersonKind
from server.core.database import Transaction
from server.core.secrets import parse_code
from server.core.tenant import Tenant
from server.files.kinds import ImportOptions
from server.files.reader import Column, Record, Table
from server.roster.rules import Profile
from server.roster.service import facility_codes, facility_id_of, unknown_facility

FACILITY_CODE = Column("施設コード", "code", lambda cell: parse_code(cell, 2, 3), "AA", True)


def rows_by_facility(
    tx: Transaction, tenant: Tenant, table: Table, options: ImportOptions
) -> Iterable[tuple[Record, int]]:
    """The rows whose facility exists and is the one asked for; the others become faults."""
    ids = {code: at for at, code in facility_codes(tx, tenant).items()}
    only = facility_id_of(tx, tenant, options.facility) if options.facility else None
    for record in table.take_records():
        code = record.values["code"]
        if code not in ids:
            table.fault(record.line, "code", unknown_facility(code))
        elif only not in (None, ids[code]):
            table.fault(record.line, "code", f"{quoted(code)}は指定された施設ではありません")
        else:
            yield record, ids[code]


def without_zeros(number: str) -> str:
    return number.lstrip("0") if number.isdigit() else number


class Numbers:
    """People by number. A spreadsheet saves 0001 as 1, which must not become a second child."""

    def __init__(self, profiles: Iterable[Profile], kind: PersonKind) -> None:
        self._exact = {p.details["number"]: p for p in profiles if p.details["kind"] == kind}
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
            others = "、".join(f"{p.details['number']} {p.details['name']}" for p in alike)
            raise ValueError(
                f"{quoted(number)}は登録済みの番号（{others}）と先頭の 0 だけが違います"
            )
        return None
