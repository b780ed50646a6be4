"""Whose account is debited, through which bank, and for how much."""

from collections.abc import Iterable, Sequence
from enum import StrEnum
from typing import NamedTuple

from common.japanese import searchable
from common.words import word
from server.billing.addressees import UNNAMED
from server.debits.banks import YUCHO, Account


class Mandate(StrEnum):
    NEW = "new"
    CHANGED = "changed"
    CARRIED = "carried"
    PENDING = "pending"
    STOPPED = "stopped"


MANDATES = {
    Mandate.NEW: word("新規"),
    Mandate.CHANGED: word("口座変更"),
    Mandate.CARRIED: word("継続"),
    Mandate.PENDING: word("手続中"),
    Mandate.STOPPED: word("停止"),
}
_NOVELTY = {Mandate.NEW: "1", Mandate.CHANGED: "2", Mandate.CARRIED: "0"}
NOT_IN_FORCE = (Mandate.PENDING, Mandate.STOPPED)
# Collected, or short of funds: either way the bank has found the account and its mandate.
VOUCHING = ("0", "1")


class Debtor(NamedTuple):
    """A payer's account, and their mandate for it."""

    account: Account
    holder: str
    customer: str
    mandate: Mandate
    collector: str | None
    known_to: str | None
    stamp: str
    addressee: str = ""

    def is_of(self, name: str) -> bool:
        """Whether this is still who gave it. A family name may change; a given name does not."""
        one, other = self.addressee, name
        if not one or one.endswith(UNNAMED) or other.endswith(UNNAMED):
            return True
        if " " in one and " " in other:
            return searchable(one.split()[-1]) == searchable(other.split()[-1])
        pairs = ((one, other), (other, one))
        return any(searchable(a).endswith(searchable(b.split()[-1])) for a, b in pairs)

    def in_use(self) -> "Debtor":
        """Once a bank has answered for it, a mandate is no longer new, whatever a file says."""
        if self.known_to and self.mandate in (Mandate.NEW, Mandate.CHANGED):
            return self._replace(mandate=Mandate.CARRIED)
        return self

    def novelty(self, bank: str) -> str:
        """新規コード, in a request to this collecting bank."""
        return _NOVELTY[Mandate.NEW if self.known_to not in (None, bank) else self.mandate]

    def collected_by(self, banks: Sequence[str]) -> str | None:
        """`banks` are the collecting ones by rank. ゆうちょ collects only from its own accounts."""
        able = [bank for bank in banks if bank != YUCHO or self.account.bank == YUCHO]
        others = (bank for bank in able if bank != YUCHO)
        wanted = [self.collector] if self.collector else [self.known_to, self.account.bank, *others]
        return next((bank for bank in wanted if bank in able), None)


def mandate_after(old: Debtor | None, account: Account) -> Mandate:
    """For an account that is saved with no word on its mandate."""
    if old is None:
        return Mandate.NEW
    if old.account == account or old.mandate is not Mandate.CARRIED:
        return old.mandate
    return Mandate.CHANGED


class Share(NamedTuple):
    invoice_id: int
    yen: int


def less_surplus(unpaid: Iterable[Share], surplus_yen: int) -> list[Share]:
    """What is still to be asked for, when open requests will bring in more than their invoices.

    That happens when an invoice is paid in cash, or cancelled and issued anew, while the bank
    has it. The surplus will settle the oldest debts, so asking for those would take them twice.
    """
    shares = []
    for invoice_id, yen in unpaid:
        covered = min(yen, max(surplus_yen, 0))
        surplus_yen -= covered
        if yen > covered:
            shares.append(Share(invoice_id, yen - covered))
    return shares
