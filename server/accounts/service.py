"""Organisations, admins and their API tokens."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from zoneinfo import available_timezones

from argon2 import PasswordHasher
from argon2.exceptions import VerificationError
from sqlalchemy import select

from common.errors import Refusal, quoted
from common.japanese import fold, tidy
from schema.server.accounts import ACCOUNT, API_TOKEN, ORGANISATION
from server.core.database import Database, Transaction
from server.core.secrets import digest, new_token, parse_code, random_code
from server.core.tenant import Tenant

COMMAND_LINE = "command line"

# The facility part of a head-office login. No facility code can hold it: O is not in the alphabet.
_HEAD_OFFICE = "HO"
_hasher = PasswordHasher()
# A hash takes 64 MB and a core, so they are made one at a time, away from the event loop.
_hashing = ThreadPoolExecutor(max_workers=1)
_TENANT = (ORGANISATION.c.id, ORGANISATION.c.code, ORGANISATION.c.zone_name)


@dataclass(frozen=True)
class FirstAdmin:
    login: str
    password: str
    token: str


def check_organisation(code: str, name: str, zone_name: str) -> tuple[str, str]:
    """The code and name as they will be stored."""
    if not tidy(name) or not tidy(name).isprintable():
        raise Refusal("bad_name", f"法人名が正しくありません: {quoted(name)}")
    if zone_name not in available_timezones():
        raise Refusal("bad_zone", f"タイムゾーン{quoted(zone_name)}はありません（例: Asia/Tokyo）")
    try:
        return parse_code(code, 3, 3), tidy(name)
    except ValueError as error:
        raise Refusal("bad_code", f"法人コード{error}") from None


def create_organisation(tx: Transaction, code: str, name: str, zone_name: str) -> FirstAdmin:
    code, name = check_organisation(code, name, zone_name)
    if tx.connection.scalar(select(ORGANISATION.c.id).where(ORGANISATION.c.code == code)):
        raise Refusal("already_exists", f"法人コード {code} はすでに登録されています")
    organisation_id = tx.connection.execute(
        ORGANISATION.insert()
        .values(code=code, name=name, zone_name=zone_name)
        .returning(ORGANISATION.c.id)
    ).scalar_one()
    login = f"S{code}{_HEAD_OFFICE}{random_code(4)}"
    password = "-".join(random_code(5) for _ in range(4))
    tx.connection.execute(
        ACCOUNT.insert().values(
            organisation_id=organisation_id, login=login, password_hash=_hasher.hash(password)
        )
    )
    return FirstAdmin(login, password, _issue_token(tx, login))


def tenant_named(tx: Transaction, code: str | None) -> Tenant:
    """For the command line, which needs no code while there is one organisation."""
    rows = tx.connection.execute(select(*_TENANT).order_by(ORGANISATION.c.code)).all()
    found = [row for row in rows if code is None or row.code == fold(code).upper()]
    if len(found) != 1:
        cause = f"法人{quoted(code)}はありません。" if code else ""
        codes = "、".join(row.code for row in rows) or "登録なし"
        raise Refusal("which_organisation", f"{cause}--org で法人を指定してください（{codes}）")
    return Tenant(found[0].id, found[0].code, found[0].zone_name, COMMAND_LINE)


def tenant_of_token(tx: Transaction, token: str) -> Tenant:
    row = tx.connection.execute(
        select(*_TENANT, ACCOUNT.c.login)
        .join_from(API_TOKEN, ACCOUNT)
        .join(ORGANISATION, ORGANISATION.c.id == ACCOUNT.c.organisation_id)
        .where(API_TOKEN.c.digest == digest(token))
    ).first()
    if row is None:
        raise Refusal("unauthorised", "APIトークンが正しくありません")
    return Tenant(*row)


async def sign_in(database: Database, login: str, password: str) -> str:
    """A new API token."""
    query = select(ACCOUNT.c.password_hash).where(ACCOUNT.c.login == login)
    stored = await database.read(lambda tx: tx.connection.scalar(query))
    if not await asyncio.get_running_loop().run_in_executor(_hashing, _matches, stored, password):
        raise Refusal("unauthorised", "ログインIDかパスワードが違います")
    return await database.write(_issue_token, login)


def revoke_token(tx: Transaction, token: str) -> None:
    tx.connection.execute(API_TOKEN.delete().where(API_TOKEN.c.digest == digest(token)))


def _matches(stored: str | None, password: str) -> bool:
    if stored is None:
        _hasher.hash(password)  # takes as long as a check, so the delay does not reveal logins
        return False
    try:
        return _hasher.verify(stored, password)
    except VerificationError:
        return False


def _issue_token(tx: Transaction, login: str) -> str:
    account = tx.connection.execute(select(ACCOUNT).where(ACCOUNT.c.login == login)).one()
    token = new_token()
    tx.connection.execute(
        API_TOKEN.insert().values(
            organisation_id=account.organisation_id,
            account_id=account.id,
            digest=digest(token),
            created_ms=tx.now_ms,
        )
    )
    return token
