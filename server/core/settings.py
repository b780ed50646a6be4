"""The server's settings, from OKAERI_* variables."""

from pathlib import Path

from pydantic import Field
from pydantic_settings import BaseSettings, SettingsConfigDict


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="OKAERI_", env_ignore_empty=True)

    data: Path = Field(default_factory=lambda: Path.home() / ".local/share/okaeri")
    database_url: str | None = None

    @property
    def sqlite_file(self) -> Path:
        return self.data / "okaeri.db"

    @property
    def key_file(self) -> Path:
        return self.data / "okaeri.key"
