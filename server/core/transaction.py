"""What a service runs in."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeVar

from sqlalchemy import Connection

from server.core.tenant import Tenant
from server.core.vault import Vault

T = TypeVar("T")
Subscribers = Mapping[type, Sequence[Callable[["Transaction", Tenant, Any], None]]]


@dataclass(slots=True)
class Transaction:
    connection: Connection
    now_ms: int
    vault: Vault
    subscribers: Subscribers
    after_commit: list[Callable[[], None]] = field(default_factory=list)
    _deferred: dict[Callable[["Transaction", list[Any]], None], list[Any]] = field(
        default_factory=dict
    )

    def publish(self, tenant: Tenant, fact: object) -> None:
        """Tells the subjects that wait for this kind of fact, inside this same transaction."""
        for subscriber in self.subscribers.get(type(fact), ()):
            subscriber(self, tenant, fact)

    def defer(self, finish: Callable[["Transaction", list[T]], None], item: T) -> None:
        """Collects items for one call of `finish`, as the last thing before the commit."""
        self._deferred.setdefault(finish, []).append(item)

    def commit(self) -> None:
        for finish, items in self._deferred.items():
            finish(self, items)
        self.connection.commit()
        for each in self.after_commit:
            each()
