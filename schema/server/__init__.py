"""The server's database: one module of tables per subject."""

from schema.server import accounts, attendance, billing, feed, roster, sync
from schema.server.base import METADATA

__all__ = ["METADATA", "accounts", "attendance", "billing", "feed", "roster", "sync"]
