"""The interface that the store needs from a database. SQLite and PostgreSQL implement it.

The store's SQL is written once, in the subset of SQLite's dialect that `postgres/dialect.py` can
translate.
"""

from collections.abc import Collection, Mapping
from contextlib import AbstractAsyncContextManager
from typing import Protocol

from hub.protocol.errors import AnetError
from hub.sqlite.writer import Row as Row
from hub.store.records import StoredEvent
from hub.store.search.terms import Term


class Queries(Protocol):
    async def all(self, sql: str, /, **parameters: object) -> list[Row]: ...

    async def one(self, sql: str, /, **parameters: object) -> Row | None: ...


class Transaction(Queries, Protocol):
    async def execute(self, sql: str, /, **parameters: object) -> int:
        """Run a statement, and return the number of changed rows."""

    async def insert(self, table: str, row: Mapping[str, object]) -> int:
        """Insert a row, and return its number."""

    async def update(self, table: str, changes: Mapping[str, object], **match: object) -> int: ...


class CommitListener(Protocol):
    """The callbacks through which the database notifies the hub."""

    def announce(self, event: StoredEvent) -> None:
        """Called once for each event, in order, after its commit."""

    async def hear(self, notice: str) -> None: ...

    def cut_off(self) -> None:
        """Called when notices may have been missed and other hubs consider this one gone."""


class Peers(Protocol):
    """The other hubs on this database."""

    @property
    def possible(self) -> bool: ...

    @property
    def own_id(self) -> int: ...

    @property
    def leading(self) -> bool:
        """Whether this hub is the leader, which runs the periodic jobs. Only one is."""

    def tell(self, notice: str, hub_id: int | None) -> None:
        """Send a notice to one hub, or to all others. Notices keep their order but may be lost."""

    async def tell_now(self, notice: str) -> None:
        """Notify all hubs, and wait until each responsive one has handled it and prior events."""


class Engine(Queries, Protocol):
    @property
    def peers(self) -> Peers: ...

    def write(self, *about: str) -> AbstractAsyncContextManager[Transaction]:
        """Open an exclusive transaction. With `about`, writes about other ids may overlap it."""

    async def log(self, tx: Transaction, row: Row, event: StoredEvent) -> None:
        """Store and number an event, and announce it after the commit."""

    def listening(self, listener: CommitListener) -> AbstractAsyncContextManager[None]: ...

    def turn(self, job: str) -> AbstractAsyncContextManager[object]:
        """Lock a job, so that only one task on one hub runs it at a time."""

    def matching(self, kind: str, terms: Collection[Term]) -> tuple[str, str]:
        """Return a query for each `seq` indexed under all the terms, and its `:terms` value."""

    def take_room(self, size: int) -> None:
        """Reserve space in a write that stores new work. Raise if the disk is nearly full."""

    async def shrink(self) -> bool:
        """Release some unused space to the disk. Return True if there may be more."""

    async def is_from_a_dump(self) -> bool:
        """Return whether the data came from a dump, with no `mark_as_original` call since."""

    async def mark_as_original(self) -> None: ...

    async def is_reachable(self) -> bool: ...

    def problem(self) -> AnetError | None:
        """Return why the database refuses new work, as far as that is known without a query."""
