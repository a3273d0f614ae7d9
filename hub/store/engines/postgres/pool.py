"""A small PostgreSQL connection pool.

asyncpg's own pool starts a task for each release. Even with a `reset` that does nothing, a hub then
spends a fifth more CPU on each task of `tests/bench/postgres.py`.
"""

import asyncio
import contextlib
from collections.abc import AsyncIterator

import asyncpg

from hub.protocol.errors import AnetError, Reason
from hub.store.engines.database_url import DatabaseUrl
from hub.store.engines.postgres.connections import PATIENCE_SECONDS, connect, failing_clearly
from hub.store.engines.postgres.dump_detection import is_from_a_dump
from hub.store.engines.postgres.schema import known_format, stored_format

SIZE = 8


class DatabaseGuard:
    """Stops a running hub from using a database that was upgraded or restored from a dump."""

    def __init__(self, url: DatabaseUrl) -> None:
        self._url = url
        self._refusal: AnetError | None = None
        self.newer_formats = f"SELECT FROM anet_format WHERE version > {known_format()}"
        """A query to send along with another. If it finds a row, call `check`."""
        self.refuses_dumps = False
        """False while the hub starts, since that is when it deals with a restored database."""

    def require_clear(self) -> None:
        """Raise what the last `check` raised."""
        if self._refusal:
            raise self._refusal.bare()

    async def check(self, connection: asyncpg.Connection) -> None:
        try:
            if not await stored_format(connection, self._url):
                raise self._changed("has been emptied; restore it, and restart the hub")
            if self.refuses_dumps and await is_from_a_dump(connection):
                raise self._changed("was restored from a dump under this hub; restart the hub")
        except AnetError as error:
            self._refusal = error.bare()
            raise
        self._refusal = None

    def _changed(self, how: str) -> AnetError:
        return AnetError(
            Reason.STORAGE_FAILED, f"The database {self._url} {how}.", case="database_changed"
        )


class Pool:
    def __init__(self, url: DatabaseUrl) -> None:
        self._url = url
        self.guard = DatabaseGuard(url)
        self._idle: list[asyncpg.Connection] = []
        self._slots = asyncio.Semaphore(SIZE)

    @contextlib.asynccontextmanager
    async def connection(self) -> AsyncIterator[asyncpg.Connection]:
        """Borrow a connection. One left in an unknown state is closed, which rolls it back."""
        async with self._slots:
            self.guard.require_clear()
            self._idle = [each for each in self._idle if not each.is_closed()]
            taken = self._idle.pop() if self._idle else await self._connect()
            try:
                with failing_clearly(self._url):
                    try:
                        yield taken
                    except (asyncio.CancelledError, OSError):
                        taken.terminate()
                        raise
            finally:
                if taken.is_closed() or taken.is_in_transaction():
                    taken.terminate()
                else:
                    self._idle.append(taken)

    async def _connect(self) -> asyncpg.Connection:
        connection = await connect(self._url, 3 * PATIENCE_SECONDS)
        try:
            with failing_clearly(self._url):
                await self.guard.check(connection)
        except BaseException:
            connection.terminate()
            raise
        return connection

    def close_idle(self) -> None:
        while self._idle:
            self._idle.pop().terminate()
