"""When billing starts, when an invoice is due, and whose name is on it."""

import re
from collections.abc import Sequence
from datetime import date, timedelta
from typing import Annotated

import msgspec
from msgspec import Meta, Struct
from sqlalchemy import select

from common.calendar import Month
from common.errors import Refusal
from common.japanese import fold, tidy
from common.words import say, word
from schema.server.accounts import ORGANISATION
from schema.server.billing import BILLING_MONTH, BILLING_SETTINGS
from server.audit.chain import note
from server.bulk.service import begin_edit
from server.core.checks import ONE_LINE, Name, refuse_stale, version_of
from server.core.past import PastChanged
from server.core.tenant import Tenant
from server.core.transaction import Transaction

_TIME_TO_PAY = timedelta(days=7)
Words = Annotated[str, Meta(max_length=200, pattern=ONE_LINE)]


class Settings(Struct, kw_only=True, forbid_unknown_fields=True):
    first_month: Name | None = None  # None: the first month that is invoiced
    due_day: Annotated[int, Meta(ge=1, le=31)] = 31
    issuer: Name | None = None  # None: the organisation's name
    address: Words | None = None
    registration: Name | None = None  # 適格請求書発行事業者の登録番号
    note: Words | None = None  # how to pay

    def due_after(self, issued_on: date) -> date:
        """The first due day that leaves a week to pay."""
        earliest = issued_on + _TIME_TO_PAY
        months = (Month.of(earliest).shifted(n) for n in (0, 1))
        days = (m.first.replace(day=min(self.due_day, m.last.day)) for m in months)
        return next(day for day in days if day >= earliest)


FIELDS = {
    "first_month": word("請求の開始月"),
    "due_day": word("支払期限の日"),
    "issuer": word("発行者の名称"),
    "address": word("住所・電話番号"),
    "registration": word("登録番号"),
    "note": word("お支払いの案内"),
}


class VersionedSettings(Settings, kw_only=True):
    version: Name


class Issuer(Struct, frozen=True):
    """As it stands on a document."""

    name: str
    address: str | None
    registration: str | None
    note: str | None


def load_settings(tx: Transaction, tenant: Tenant) -> Settings:
    query = select(BILLING_SETTINGS).filter_by(organisation_id=tenant.id)
    row = tx.connection.execute(query).first()
    return msgspec.convert(row, Settings, from_attributes=True) if row else Settings()


def get_settings(tx: Transaction, tenant: Tenant) -> VersionedSettings:
    settings = load_settings(tx, tenant)
    return VersionedSettings(**msgspec.structs.asdict(settings), version=version_of(settings))


def load_issuer(tx: Transaction, tenant: Tenant) -> Issuer:
    settings = load_settings(tx, tenant)
    own = tx.connection.execute(select(ORGANISATION.c.name).filter_by(id=tenant.id)).scalar_one()
    return Issuer(settings.issuer or own, settings.address, settings.registration, settings.note)


def invoiced_months(tx: Transaction, tenant: Tenant) -> list[Month]:
    """In order."""
    query = select(BILLING_MONTH.c.month).filter_by(organisation_id=tenant.id, invoiced=True)
    return sorted(map(Month.parse, tx.connection.scalars(query)))


def billing_start(settings: Settings, invoiced: Sequence[Month]) -> Month | None:
    return (
        Month.parse(settings.first_month) if settings.first_month else min(invoiced, default=None)
    )


def change_settings(tx: Transaction, tenant: Tenant, new: VersionedSettings) -> VersionedSettings:
    begin_edit(tx, tenant)
    refuse_stale(new.version, old := load_settings(tx, tenant))
    values = {name: getattr(new, name) for name in Settings.__struct_fields__}
    values |= {name: tidy(text) or None for name, text in values.items() if isinstance(text, str)}
    if values["registration"]:
        values["registration"] = _registration(values["registration"])
    invoiced = invoiced_months(tx, tenant)
    if values["first_month"]:
        values["first_month"] = str(first := Month.parse(values["first_month"]))
        if invoiced and invoiced[0] < first:
            message = say(
                "{month} の請求を発行済みなので、開始月をそれより後にはできません",
                month=invoiced[0],
            )
            raise Refusal("in_use", message)
    if invoiced and values["first_month"] != old.first_month:
        tx.publish(tenant, PastChanged(invoiced[0].first, invoiced[0].last))  # yearly fees move
    tx.connection.execute(BILLING_SETTINGS.delete().filter_by(organisation_id=tenant.id))
    tx.connection.execute(BILLING_SETTINGS.insert().values(organisation_id=tenant.id, **values))
    note(tx, tenant, "billing.settings", before=msgspec.structs.asdict(old), after=values)
    return get_settings(tx, tenant)


def _registration(text: str) -> str:
    number = re.sub(r"[-\s]", "", fold(text).upper())
    if not re.fullmatch("T[0-9]{13}", number):
        raise Refusal("bad_request", say("登録番号は、T と13桁の数字です"))
    return number


def refuse_before_start(settings: Settings, month: Month) -> None:
    if settings.first_month and month < Month.parse(settings.first_month):
        message = say(
            "{month} は請求の開始月（{first}）より前なので、請求しません",
            month=month,
            first=settings.first_month,
        )
        raise Refusal("bad_month", message)
