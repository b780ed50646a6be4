"""Creating an organisation, and finding one for the command line."""

from dataclasses import dataclass
from zoneinfo import available_timezones

from sqlalchemy import select

from common.errors import Refusal, quoted
from common.japanese import fold, tidy
from schema.server.accounts import ORGANISATION
from server.accounts import credentials, passwords
from server.accounts.roles import Role
from server.accounts.service import NewAccount, insert_account
from server.audit.actions import FOUNDED
from server.audit.chain import note
from server.core.database import Database
from server.core.secrets import parse_code
from server.core.tenant import Tenant
from server.core.transaction import Transaction

COMMAND_LINE = "command line"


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


async def create_organisation(
    database: Database, code: str, name: str, zone_name: str
) -> FirstAdmin:
    code, name = check_organisation(code, name, zone_name)
    password = passwords.first_password()
    password_hash = await passwords.hashed(password)
    database.vault.create_key()

    def create(tx: Transaction) -> FirstAdmin:
        if tx.connection.scalar(select(ORGANISATION.c.id).where(ORGANISATION.c.code == code)):
            raise Refusal("already_exists", f"法人コード {code} はすでに登録されています")
        row = {"code": code, "name": name, "zone_name": zone_name}
        insert = ORGANISATION.insert().values(**row, key_check=tx.vault.key_check, edition=0)
        new_id = tx.connection.execute(insert.returning(ORGANISATION.c.id)).scalar_one()
        tenant = Tenant(new_id, code, zone_name, COMMAND_LINE)
        note(tx, tenant, FOUNDED, code, about=name, after=row)
        first = NewAccount(role=Role.ADMIN, name="管理者")
        account_id, login = insert_account(tx, tenant, first, password_hash)
        token = credentials.issue_token(tx, tenant, account_id, "okaeri init", None, None)
        return FirstAdmin(login, password, token)

    return await database.write_all_tenants(create)


def tenant_named(tx: Transaction, code: str | None) -> Tenant:
    """For the command line, which needs no code while there is one organisation."""
    query = select(*ORGANISATION.c["id", "code", "zone_name"]).order_by(ORGANISATION.c.code)
    rows = tx.connection.execute(query).all()
    found = [row for row in rows if code is None or row.code == fold(code).upper()]
    if len(found) != 1:
        cause = f"法人{quoted(code)}はありません。" if code else ""
        codes = "、".join(row.code for row in rows) or "登録なし"
        raise Refusal("which_organisation", f"{cause}--org で法人を指定してください（{codes}）")
    return Tenant(found[0].id, found[0].code, found[0].zone_name, COMMAND_LINE)
