"""Brings a database up to this release's tables."""

from pathlib import Path
from typing import Literal

from sqlalchemy import Connection, inspect, text

from common.errors import Refusal

Side = Literal["server", "kiosk"]


def folder_of(side: Side) -> Path:
    return Path(__file__).parent / side / "migrations"


def revision_of(connection: Connection) -> str | None:
    if not inspect(connection).has_table("alembic_version"):
        return None
    revision: str | None = connection.scalar(text("SELECT version_num FROM alembic_version"))
    return revision


def latest_revision(side: Side) -> str:
    # Read from the file names (0001_....py): importing Alembic would slow every start.
    return max(path.name[:4] for path in folder_of(side).glob("[0-9]*.py"))


def upgrade(connection: Connection, side: Side) -> None:
    current, latest = revision_of(connection), latest_revision(side)
    if current == latest:
        return
    if current is not None and current > latest:
        raise Refusal(
            "newer_database",
            "このデータベースは新しい版の Okaeri で作られています。Okaeri を更新してください",
        )
    from alembic import command
    from alembic.config import Config

    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(Path(__file__).parent).replace("%", "%%"))
    config.set_main_option("path_separator", "newline")
    config.set_main_option("version_locations", str(folder_of(side)).replace("%", "%%"))
    command.upgrade(config, "head")
