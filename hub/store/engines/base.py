"""What the store needs from a database. SQLite and PostgreSQL each provide it.

The store's SQL is written once, in the part of SQLite's dialect that `postgres/dialect.py` can say
for PostgreSQL too.
"""

from collections.abc import Collection, Mapping
from contextlib import AbstractAsyncContextManager
from typing import Any, Protocol

from hub.protocol.errors import AnetError
from hub.store.records import StoredEvent
from hub.store.search.terms import Term

Row = dict[str, Any]


class Queries(Protocol):
    async def all(self, sql: str, /, **parameters: object) -> list[Row]: ...

    async def one(self, sql: str, /, **parameters: object) -> Row | None: ...


class Transaction(Queries, Protocol):
    async def execute(self, sql: str, /, **parameters: object) -> int:
        """Returns how many rows changed."""

    async def insert(self, table: str, row: Mapping[str, object]) -> int:
        """Returns the new row's number."""

    async def update(self, table: str, changes: Mapping[str, object], **match: object) -> int: ...


class CommitListener(Protocol):
    """The hub, as its database tells it what has happened."""

    def announce(self, event: StoredEvent) -> None:
        """Called once for each event, in order, after its commit."""

    async def hear(self, notice: str) -> None: ...

    def cut_off(self) -> None:
        """Notices may have been missed, and the other hubs take this one for gone."""


class Peers(Protocol):
    """The other hubs on this database."""

    @property
    def possible(self) -> bool: ...

    @property
    def own_id(self) -> int: ...

    @property
    def leading(self) -> bool:
        """True for one hub at a time, which does the sweeps."""

    def tell(self, notice: str, hub_id: int | None) -> None:
        """One hub, or all the others. Notices arrive in order, but may be lost."""

    async def tell_now(self, notice: str) -> None:
        """Returns once every hub that responds has acted on it, and on all events before it."""


class Engine(Queries, Protocol):
    @property
    def peers(self) -> Peers: ...

    def write(self, *about: str) -> AbstractAsyncContextManager[Transaction]:
        """Runs alone. With `about`, it may run beside others that are about other ids."""

    async def log(self, tx: Transaction, row: Row, event: StoredEvent) -> None:
        """Store an event, which gets its number here, and have it announced."""

    def listening(self, listener: CommitListener) -> AbstractAsyncContextManager[None]: ...

    def turn(self, job: str) -> AbstractAsyncContextManager[object]:
        """For a job that one task of one hub may do at a time."""

    def matching(self, kind: str, terms: Collection[Term]) -> tuple[str, str]:
        """A query for each `seq` that is indexed under all the terms, and its `:terms`."""

    def take_room(self, size: int) -> None:
        """In a write that stores new work. Refuses it if the disk is nearly full."""

    async def shrink(self) -> bool:
        """Give a little unused space back to the disk. True if there may be more."""

    async def is_from_a_dump(self) -> bool:
        """Whether it was loaded from a dump, and `mark_as_original` has not been called since."""

    async def mark_as_original(self) -> None: ...

    async def is_reachable(self) -> bool: ...

    def problem(self) -> AnetError | None:
        """Why it takes no new work, as far as that is known without a query."""
