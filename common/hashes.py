"""Checking a PIN or a password against its Argon2 hash."""

from argon2 import PasswordHasher
from argon2.exceptions import InvalidHashError, VerificationError


def matches(stored: str, secret: str) -> bool:
    """At the cost that the hash itself names. A damaged hash matches nothing."""
    try:
        return PasswordHasher().verify(stored, secret)
    except (VerificationError, InvalidHashError):
        return False
