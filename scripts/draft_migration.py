"""Drafts the next migration from the difference between the tables and the migrations so far.

.venv/bin/python scripts/draft_migration.py server add_bookings
"""

import sys
from typing import Any

from alembic.autogenerate import produce_migrations, render_python_code
from alembic.migration import MigrationContext
from sqlalchemy import create_engine
from sqlmodel import AutoString

from schema import migrate, server
from schema.kiosk import tables as kiosk

TEMPLATE = '''"""{title}."""

import sqlalchemy as sa
from alembic import op

revision = "{revision}"
down_revision = {previous!r}


def upgrade() -> None:
    {operations}
'''


def plain_types(kind: str, item: Any, _: Any) -> Any:
    return "sa.String()" if kind == "type" and isinstance(item, AutoString) else False


def draft(side: migrate.Side, name: str) -> None:
    folder = migrate.folder_of(side)
    with create_engine("sqlite://").begin() as connection:
        if any(folder.glob("[0-9]*.py")):
            migrate.upgrade(connection, side)
        previous = migrate.revision_of(connection)
        metadata = server.METADATA if side == "server" else kiosk.METADATA
        changes = produce_migrations(MigrationContext.configure(connection), metadata)
    code = render_python_code(changes.upgrade_ops, render_item=plain_types, render_as_batch=True)
    revision = f"{int(previous or 0) + 1:04}"
    path = folder / f"{revision}_{name}.py"
    path.write_text(
        TEMPLATE.format(
            title=name.replace("_", " ").capitalize(),
            revision=revision,
            previous=previous,
            operations="\n".join(line for line in code.splitlines() if "###" not in line).strip(),
        )
    )
    print(path)


if __name__ == "__main__":
    draft(*sys.argv[1:])
