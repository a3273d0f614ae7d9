"""The store's engine for a PostgreSQL server."""

import asyncio
import contextlib
from collections import defaultdict
from collections.abc import AsyncIterator, Collection
from contextlib import AbstractAsyncContextManager

from hub.protocol.errors import AnetError, Reason
from hub.sqlite.write_health import WriteHealth
from hub.store.engines.base import CommitListener, Row, Transaction
from hub.store.engines.database_url import DatabaseUrl
from hub.store.engines.postgres import dump_detection, locks
from hub.store.engines.postgres.connections import (
    PostgresSession,
    connected,
)
from hub.store.engines.postgres.peers import SharedPeers
from hub.store.engines.postgres.pool import Pool
from hub.store.engines.postgres.schema import migrate, numbered_columns
from hub.store.engines.postgres.transaction import Writing
from hub.store.records import StoredEvent
from hub.store.search.terms import UNLISTED, Term

_HEALTH_SECONDS = 2


class PostgresEngine:
    def __init__(self, url: DatabaseUrl, numbered: dict[str, str]) -> None:
        self._pool = Pool(url)
        self._numbered = numbered
        self._turns: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)
        self.peers = SharedPeers(url, self._pool)
        self._health = WriteHealth()

    @classmethod
    @contextlib.asynccontextmanager
    async def open(cls, url: DatabaseUrl) -> AsyncIterator["PostgresEngine"]:
        async with connected(url) as connection:
            await migrate(connection, url)
            engine = cls(url, await numbered_columns(connection))
        try:
            yield engine
        finally:
            engine._pool.close_idle()

    async def all(self, sql: str, /, **parameters: object) -> list[Row]:
        async with self._pool.connection() as connection:
            return await PostgresSession(connection).all(sql, **parameters)

    async def one(self, sql: str, /, **parameters: object) -> Row | None:
        return next(iter(await self.all(sql, **parameters)), None)

    @contextlib.asynccontextmanager
    async def write(self, *about: str) -> AsyncIterator[Transaction]:
        async with self._noting_health(), self._pool.connection() as connection:
            # An upgrade holds the same lock, so none can come between this look and the commit.
            begin = f"BEGIN; {locks.for_writing(about)}; {self._pool.guard.newer_formats}"
            if await connection.execute(begin) != "SELECT 0":
                await self._pool.guard.check(connection)
            writing = Writing(connection, self._numbered)
            try:
                yield writing
            except AnetError:  # A rule has refused, and the connection is as good as before.
                await connection.execute("ROLLBACK")
                raise
            await writing.commit()
        if writing.events:  # As on SQLite, a stream that opens later is not told of them as news.
            await self.peers.catch_up()

    @contextlib.asynccontextmanager
    async def _noting_health(self) -> AsyncIterator[None]:
        try:
            yield
        except AnetError as error:
            if error.reason is Reason.STORAGE_FAILED and self.peers.connected:
                self._health.failed(error)
            raise
        self._health.worked()

    def problem(self) -> AnetError | None:
        try:
            self._pool.guard.require_clear()
        except AnetError as error:
            return error
        return self._health.problem

    async def log(self, tx: Transaction, row: Row, event: StoredEvent) -> None:
        """Store an event at commit. Every hub, even this one, reads it back to announce it."""
        assert isinstance(tx, Writing)
        tx.log(row)

    def listening(self, listener: CommitListener) -> AbstractAsyncContextManager[None]:
        return self.peers.listening(listener)

    @contextlib.asynccontextmanager
    async def turn(self, job: str) -> AsyncIterator[None]:
        # Waiting here first keeps the pool from filling with those who only wait.
        async with self._turns[job], self._pool.connection() as connection:
            await connection.execute(f"BEGIN; SELECT pg_advisory_xact_lock({locks.of_job(job)})")
            yield
            await connection.execute("COMMIT")

    def matching(self, kind: str, terms: Collection[Term]) -> tuple[str, str]:
        every = " & ".join(f"'{term.text}'{':*' if term.is_start else ''}" for term in terms)
        return (
            f"SELECT seq FROM {kind}_terms WHERE searchable(terms) @@ CAST(:terms AS tsquery)",
            f"({every}) | '{UNLISTED}'",
        )

    def take_room(self, size: int) -> None:
        """Do nothing, since the hub cannot see the server's disk."""

    async def shrink(self) -> bool:
        """Do nothing, since autovacuum makes the space reusable."""
        return False

    async def is_from_a_dump(self) -> bool:
        async with self._pool.connection() as connection:
            found = await dump_detection.is_from_a_dump(connection)
        self._pool.guard.refuses_dumps = not found
        return found

    async def mark_as_original(self) -> None:
        async with self._pool.connection() as connection:
            await dump_detection.mark_as_original(connection)
        self._pool.guard.refuses_dumps = True

    async def is_reachable(self) -> bool:
        with contextlib.suppress(AnetError, TimeoutError):
            async with asyncio.timeout(_HEALTH_SECONDS):
                return self.peers.connected and bool(await self.all("SELECT 1"))
        return False
