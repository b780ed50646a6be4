"""The kiosk's settings, from OKAERI_KIOSK_* variables."""

from pathlib import Path
from typing import Literal

from pydantic import Field
from pydantic_settings import BaseSettings, SettingsConfigDict

from common.cards import CardFormat


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="OKAERI_KIOSK_", env_ignore_empty=True)

    data: Path = Field(default_factory=lambda: Path.home() / ".local/share/okaeri-kiosk")
    repeat_seconds: int = Field(default=180, ge=0, le=3600)
    keyboard_format: CardFormat = CardFormat.HEX
    card_types: str = Field(default="felica,a,b", pattern="^(felica|a|b)(,(a|b))*$")
    sound: bool = True
    sound_device: str = "default"
    language: Literal["ja", "en"] = "ja"
    lock_seconds: int = Field(default=90, ge=1, le=900)
    server: str = "https://"  # what the pairing screen offers
    ca: Path | None = None
