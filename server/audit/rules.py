"""What is hashed, and how. Changing any of it would make stored chains fail to verify."""

import hashlib
from collections.abc import Iterable, Sequence
from typing import Any

import msgspec

_canonical = msgspec.msgpack.Encoder().encode

FIRST_LINK = bytes(32)
SALT_BYTES = 16

# The columns of an event that never change, in the order in which they are sealed.
SEALED_COLUMNS = (
    *("organisation_id", "facility_id", "position", "stamp", "sender", "kiosk_id"),
    *("received_ms", "id", "subject", "boot", "body"),
)

# A facility's id, its first and last position in one commit, and the digest of those events.
Seal = tuple[int, int, int, bytes]


def details_digest(salt: bytes, details: bytes) -> bytes:
    """Salted, so that the chain alone gives no way to test guesses at the personal values."""
    return hashlib.blake2b(details, digest_size=32, salt=salt).digest()


def link_after(key: bytes, previous: bytes, fields: Sequence[Any], digest: bytes) -> bytes:
    """`fields` are an entry's columns from its organisation to its target."""
    signed = _canonical((previous, *fields, digest))
    return hashlib.blake2b(signed, digest_size=32, key=key).digest()


def events_digest(rows: Iterable[Sequence[Any]]) -> bytes:
    sealed = [row[: len(SEALED_COLUMNS)] for row in rows]
    return hashlib.blake2b(_canonical(sealed), digest_size=16).digest()


def head_signature(key: bytes, organisation_id: int, number: int, link: bytes) -> bytes:
    signed = _canonical(("head", organisation_id, number, link))
    return hashlib.blake2b(signed, digest_size=16, key=key).digest()


def differences(
    before: dict[str, Any] | None, after: dict[str, Any] | None
) -> tuple[dict[str, Any] | None, dict[str, Any] | None]:
    """Of two states, only the values that differ."""
    old, new = before or {}, after or {}
    changed = [name for name in old | new if old.get(name) != new.get(name)]
    return (
        None if before is None else {name: old.get(name) for name in changed},
        None if after is None else {name: new.get(name) for name in changed},
    )
