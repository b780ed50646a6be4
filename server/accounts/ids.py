"""Public ids: a letter, the organisation's and a facility's codes, and four random characters."""

from collections.abc import Sequence

from sqlalchemy import Text, select, union_all

from schema.bulk import Keys
from schema.server.accounts import ACCOUNT
from schema.server.roster import PERSON
from server.core.secrets import random_code
from server.core.transaction import Transaction

HEAD_OFFICE = "HQ"  # stands for the facility of someone who has none

_IDS = Keys(Text)
_TAKEN = union_all(
    *(
        select(column).join_from(_IDS.table, column.table, column == _IDS[0])
        for column in (PERSON.c.public_id, ACCOUNT.c.login)
    )
)


def new_public_ids(tx: Transaction, prefixes: Sequence[str]) -> list[str]:
    """An unused id for each prefix. A staff member's id is their login, so both are avoided."""
    ids = [""] * len(prefixes)
    while missing := [index for index, chosen in enumerate(ids) if not chosen]:
        tried = {prefixes[index] + random_code(4): index for index in missing}
        taken = {*tx.connection.scalars(_TAKEN, Keys.of(zip(tried))), *ids}
        for candidate in tried.keys() - taken:
            ids[tried[candidate]] = candidate
    return ids
