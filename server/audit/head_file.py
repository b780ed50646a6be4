"""The chain's last link, signed and kept outside the database, so that a cut-off tail shows."""

import fcntl
import os
from typing import NamedTuple

from server.audit.rules import head_signature
from server.core.faults import log_fault
from server.core.vault import Vault


class ChainHead(NamedTuple):
    number: int
    link: bytes


def path_of(vault: Vault, organisation_id: int) -> str:
    return f"{vault.heads}/{organisation_id}.head"


def _line(vault: Vault, organisation_id: int, head: ChainHead) -> bytes:
    # Always the same length and within one sector, so that it is overwritten whole.
    signature = head_signature(vault.audit_key, organisation_id, *head)
    return f"{head.number:020} {head.link.hex()} {signature.hex()}\n".encode()


def _parse(vault: Vault, organisation_id: int, file: int) -> ChainHead | None:
    line = os.pread(file, 200, 0)
    try:
        number, link, _ = line.decode().split()
        head = ChainHead(int(number), bytes.fromhex(link))
        return head if _line(vault, organisation_id, head) == line else None
    except (ValueError, OverflowError):
        return None


def read_head(vault: Vault, organisation_id: int) -> ChainHead | None:
    """None if the file is gone or is not signed by this key."""
    try:
        file = os.open(path_of(vault, organisation_id), os.O_RDONLY)
    except FileNotFoundError:
        return None
    try:
        fcntl.flock(file, fcntl.LOCK_SH)
        return _parse(vault, organisation_id, file)
    finally:
        os.close(file)


def write_head(vault: Vault, organisation_id: int, head: ChainHead, *, afresh: bool) -> None:
    """Called after the commit, so the file is never ahead of an honest database.

    It is synced only when begun afresh: a head that lags after a power cut is still a true one.
    """
    try:
        if afresh:
            vault.heads.mkdir(mode=0o700, exist_ok=True)
        file = os.open(path_of(vault, organisation_id), os.O_RDWR | os.O_CREAT, 0o600)
        try:
            fcntl.flock(file, fcntl.LOCK_EX)
            kept = None if afresh else _parse(vault, organisation_id, file)
            if kept is None or kept.number < head.number:  # another process may have gone further
                length = os.pwrite(file, _line(vault, organisation_id, head), 0)
                if afresh:
                    os.ftruncate(file, length)
                    os.fsync(file)
        finally:
            os.close(file)
    except OSError as error:  # the change is committed, and must not be reported as failed
        log_fault("audit_head_not_written", error)
