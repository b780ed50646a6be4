"""What people do with their own account."""

from dataclasses import dataclass
from typing import Annotated

import pyotp
from msgspec import Meta, Struct
from sqlalchemy import select

from common.errors import Refusal
from common.words import say
from schema.server.accounts import ACCOUNT
from server.accounts import credentials, passwords, signin
from server.accounts.roles import Role
from server.audit.chain import note
from server.core.checks import Name
from server.core.database import Database
from server.core.facilities import facility_codes
from server.core.rights import Right
from server.core.tenant import Caller, Tenant
from server.core.transaction import Transaction

Password = Annotated[str, Meta(max_length=1_000)]


class Confirmed(Struct, forbid_unknown_fields=True):
    password: Password


class PasswordChange(Confirmed):
    new_password: Password


class Code(Struct, forbid_unknown_fields=True):
    code: Name


class Reset(Struct, forbid_unknown_fields=True):
    token: Name
    new_password: Password


class TokenWanted(Confirmed, kw_only=True):
    name: Name = ""
    scopes: Annotated[list[Right] | None, Meta(description="All of them, if left out")] = None
    days: Annotated[int, Meta(ge=1, le=3660, description="Until it expires")] | None = None


@dataclass(frozen=True)
class Me:
    login: str
    name: str
    role: Role
    organisation: str
    two_step: bool
    rights: dict[Right, list[str] | None]  # the facilities; None is all of them


@dataclass(frozen=True)
class TwoStepSecret:
    secret: str
    uri: str


def describe(tx: Transaction, tenant: Tenant, caller: Caller) -> Me:
    codes = facility_codes(tx, tenant.whole)
    step = tx.connection.scalar(select(ACCOUNT.c.totp_step).filter_by(id=caller.account_id))
    rights = {
        right: None if where is None else sorted(codes[at] for at in where)
        for right, where in tenant.rights.items()
    }
    return Me(
        tenant.actor, caller.name, Role(caller.role), caller.organisation, step is not None, rights
    )


def open_session(tx: Transaction, caller: Caller) -> str:
    return credentials.issue(tx, caller.tenant, caller.account_id, credentials.SESSION)


async def make_token(
    database: Database, proof: signin.Proof, wanted: TokenWanted, *, signed_in: bool = False
) -> str:
    def issue(tx: Transaction, caller: Caller) -> str:
        if caller.first_password and not proof.new_password:
            raise signin.PutOff(
                "password_change_required", say("最初のパスワードは、new_password で変えてください")
            )
        what = (wanted.name, wanted.scopes, wanted.days)
        return credentials.issue_token(tx, caller.tenant, caller.account_id, *what)

    return await signin.sign_in(database, proof, issue, signed_in=signed_in)


async def begin_two_step(database: Database, login: str, password: str) -> TwoStepSecret:
    """It counts only once a code has shown that the phone has the secret."""

    def begin(tx: Transaction, caller: Caller) -> TwoStepSecret:
        secret = pyotp.random_base32()
        unset = ACCOUNT.update().filter_by(id=caller.account_id, totp_step=None)
        sealed = tx.vault.encrypt(secret.encode(), login)
        if not tx.connection.execute(unset.values(totp_secret=sealed)).rowcount:
            raise signin.PutOff("already_exists", say("2段階認証は、すでに使っています"))
        note(tx, caller.tenant, "totp.changed", login, after={"two_step": "pending"})
        return TwoStepSecret(
            secret, pyotp.TOTP(secret).provisioning_uri(name=login, issuer_name="Okaeri")
        )

    return await signin.sign_in(database, signin.Proof(login, password), begin, signed_in=True)


def confirm_two_step(tx: Transaction, tenant: Tenant, account_id: int, code: str) -> None:
    account = tx.connection.execute(select(ACCOUNT).filter_by(id=account_id)).one()
    if not account.totp_secret or account.totp_step or not signin.spend_code(tx, account, code):
        raise signin.wrong_code("wrong_code")
    note(
        tx,
        tenant,
        "totp.changed",
        tenant.actor,
        before={"two_step": False},
        after={"two_step": True},
    )


async def end_two_step(database: Database, login: str, password: str) -> None:
    def end(tx: Transaction, caller: Caller) -> None:
        mine = ACCOUNT.update().filter_by(id=caller.account_id)
        tx.connection.execute(mine.values(totp_secret=None, totp_step=None))
        note(tx, caller.tenant, "totp.changed", login, after={"two_step": False})

    await signin.sign_in(database, signin.Proof(login, password), end, signed_in=True)


def holder_of_link(tx: Transaction, token: str) -> Caller:
    if caller := credentials.identify(tx, credentials.RESET, token):
        return caller
    raise Refusal(
        "bad_link",
        say("このリンクは、使用済みか期限切れです。管理者に発行し直してもらってください"),
    )


async def use_link(database: Database, reset: Reset) -> str:
    """Sets the password, and gives the login."""

    def use(tx: Transaction, password_hash: str) -> None:
        # Locked before the link is looked at again, so that of two uses only one finds it.
        locked = select(ACCOUNT.c.id).filter_by(id=holder.account_id)
        tx.connection.execute(locked.with_for_update(key_share=True))
        holder_of_link(tx, reset.token)
        signin.forgive(tx, holder.tenant.actor)
        signin.set_password(tx, holder.tenant, holder.account_id, password_hash)

    with passwords.place_in_queue():
        holder = await database.read_all_tenants(holder_of_link, reset.token)
        passwords.refuse_weak(reset.new_password, holder.tenant.actor)
        await database.write_all_tenants(use, await passwords.hashed(reset.new_password))
    return holder.tenant.actor
