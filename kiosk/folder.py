"""The data folder: the pairing, kept apart from the database so that it outlives damage."""

import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import msgspec

from common.errors import Refusal


class Pairing(msgspec.Struct, frozen=True):
    url: str
    token: str
    organisation: str
    facility: str
    ca: str | None = None  # PEM: the only authority to trust

    @property
    def owner(self) -> str:
        return f"{self.organisation}/{self.facility}"


def load_pairing(folder: Path) -> Pairing | None:
    try:
        return msgspec.json.decode((folder / "pairing.json").read_bytes(), type=Pairing)
    except (FileNotFoundError, msgspec.DecodeError, UnicodeDecodeError):
        return None  # a damaged file needs what a missing one needs: pairing again


def save_pairing(folder: Path, pairing: Pairing) -> None:
    draft = folder / "pairing.new"
    with open(draft, "wb", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
        file.write(msgspec.json.encode(pairing))
        file.flush()
        os.fsync(file.fileno())
    draft.replace(folder / "pairing.json")
    with _opened(folder) as descriptor:
        os.fsync(descriptor)


@contextmanager
def sole_user(folder: Path) -> Iterator[None]:
    """Two kiosks on one folder would both record each tap, and pairing would race with sync."""
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    with _opened(folder) as descriptor:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise Refusal("running", "端末はすでに動いています。先に止めてください") from None
        yield


@contextmanager
def _opened(folder: Path) -> Iterator[int]:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        yield descriptor
    finally:
        os.close(descriptor)


def read_ca(file: Path | None) -> str | None:
    return file.read_text("utf-8-sig", "replace") or " " if file else None  # empty is not "none"
