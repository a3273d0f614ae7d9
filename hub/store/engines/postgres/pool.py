"""A small PostgreSQL connection pool.

asyncpg's own pool starts a task for each release. Even with a `reset` that does nothing, a hub then
spends a fifth more CPU on each task of `tests/bench/postgres.py`.
"""

import asyncio
import contextlib
from collections.abc import AsyncIterator

import asyncpg

from hub.store.engines.database_url import DatabaseUrl
from hub.store.engines.postgres.connections import PATIENCE_SECONDS, connect, failing_clearly
from hub.store.engines.postgres.guard import DatabaseGuard

SIZE = 8


class Pool:
    def __init__(self, url: DatabaseUrl) -> None:
        self._url = url
        self.guard = DatabaseGuard(url)
        self._idle: list[asyncpg.Connection] = []
        self._room = asyncio.Semaphore(SIZE)

    @contextlib.asynccontextmanager
    async def connection(self) -> AsyncIterator[asyncpg.Connection]:
        """Borrow a connection. One left in an unknown state is closed, which rolls it back."""
        async with self._room:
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
