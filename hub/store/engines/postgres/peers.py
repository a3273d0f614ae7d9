"""A hub's long-lived database connection, on which it receives all hubs' events and notices.

A NOTIFY is only a hint to read. Events are read from their table, and notices from a mailbox table,
so a lost NOTIFY only causes a short delay.
"""

import asyncio
import contextlib
import logging
from collections.abc import AsyncIterator
from functools import partial

import asyncpg

from hub.protocol.errors import AnetError
from hub.store.engines.base import CommitListener
from hub.store.engines.database_url import DatabaseUrl
from hub.store.engines.postgres import locks
from hub.store.engines.postgres.connections import (
    PATIENCE_SECONDS,
    PostgresSession,
    connect,
    failing_clearly,
)
from hub.store.engines.postgres.pool import Pool
from hub.store.events.reader import events_since, latest_event
from hub.support.background import Background, worked
from hub.support.backoff import Backoff

log = logging.getLogger(__name__)

_LOOK_SECONDS = 1
_CONFIRM_SECONDS = 2
_PAGE = 500
_POST = """
    WITH posted AS (
        INSERT INTO notices (hub_id, body)
        SELECT h.id, n.body
        FROM unnest($1::integer[], $2::text[]) WITH ORDINALITY n (hub_id, body, place)
        JOIN hubs h ON h.id = n.hub_id OR n.hub_id IS NULL AND h.id <> $3 ORDER BY n.place
        RETURNING id)
    SELECT id, pg_notify('anet', 'notices') FROM posted"""


class SharedPeers:
    possible = True

    def __init__(self, url: DatabaseUrl, pool: Pool) -> None:
        self.own_id = 0
        self.leading = self.connected = False
        self._url = url
        self._pool = pool
        self._line: asyncpg.Connection | None = None
        self._announced = self._last_posted = 0
        self._news, self._notices_wait = asyncio.Event(), False
        self._next_reading = asyncio.Event()
        self._outbox: list[tuple[int | None, str]] = []
        self._outbox_filled, self._posting = asyncio.Event(), asyncio.Lock()

    @contextlib.asynccontextmanager
    async def listening(self, listener: CommitListener) -> AsyncIterator[None]:
        self._line = await self._join()
        try:
            async with Background(log) as loops:
                following = partial(self._follow_while_connected, listener)
                loops.keep(following, "Following the database", Backoff(0.1, 1))
                loops.keep(self._post_when_filled, "Telling the other hubs", Backoff(0.1, 1))
                yield
        finally:
            self._disconnect()

    async def catch_up(self) -> None:
        """Wait until all committed events are announced here, or the connection is lost."""
        if self.connected:
            self._news.set()
            await self._next_reading.wait()

    def tell(self, notice: str, hub_id: int | None) -> None:
        if self.connected:
            self._outbox.append((hub_id, notice))
            self._outbox_filled.set()

    async def tell_now(self, notice: str) -> None:
        """Notify all hubs and wait briefly. A slow hub acts later, or is cut off and resets."""
        self._outbox.append((None, notice))
        self._outbox_filled.set()
        with contextlib.suppress(AnetError, TimeoutError):
            async with asyncio.timeout(_CONFIRM_SECONDS):
                await self._post()
                posted = self._last_posted
                while posted and await self._is_unread(posted):
                    await asyncio.sleep(0.005)

    async def _is_unread(self, last_id: int) -> bool:
        unread = "SELECT 1 FROM notices WHERE id <= $1 LIMIT 1"
        async with self._pool.connection() as connection:
            return bool(await connection.fetch(unread, last_id))

    async def _post(self) -> None:
        """Send the outbox in order. On failure, the notices stay in it."""
        async with self._posting:
            if notices := self._outbox.copy():
                async with self._pool.connection() as connection:
                    rows = await connection.fetch(_POST, *zip(*notices, strict=True), self.own_id)
                del self._outbox[: len(notices)]
                self._last_posted = max((row["id"] for row in rows), default=self._last_posted)

    async def _post_when_filled(self) -> None:
        if not self._outbox:
            await self._outbox_filled.wait()
        self._outbox_filled.clear()
        await self._post()

    async def _join(self) -> asyncpg.Connection:
        """Connect and register under a new id, since other hubs may have removed the last one."""
        line = await connect(self._url, PATIENCE_SECONDS)
        try:
            with failing_clearly(self._url):
                await self._pool.guard.check(line)
                await line.add_listener("anet", self._notified)
                # So the server ends the locks of a hub that is frozen, or cut off without a word.
                await line.execute(f"SET idle_session_timeout = '{2 * PATIENCE_SECONDS}s'")
                self.own_id = await line.fetchval(
                    f"""INSERT INTO hubs DEFAULT VALUES
                        RETURNING id, pg_advisory_lock({locks.ALIVE}, id)"""
                )
                self._announced = await latest_event(PostgresSession(line))
                await self._lead_if_possible(line)
        except BaseException:
            line.terminate()
            raise
        line.add_termination_listener(lambda _: self._news.set())
        self.connected = True
        return line

    def _notified(self, line: object, pid: int, channel: str, what: str) -> None:
        self._notices_wait = self._notices_wait or what == "notices"
        self._news.set()

    async def _follow_while_connected(self, listener: CommitListener) -> None:
        if self._line is None:
            self._line = await self._join()
            listener.cut_off()  # Whatever began meanwhile has missed its news.
            log.info("The database is back")
            worked()
        try:
            with failing_clearly(self._url):
                await self._follow(self._line, listener)
        except Exception:
            self._disconnect()
            self._pool.close_idle()
            listener.cut_off()
            raise

    def _disconnect(self) -> None:
        if self._line:
            self._line.terminate()
        self._line, self.leading, self.connected = None, False, False
        self._next_reading.set()
        self._next_reading = asyncio.Event()

    async def _follow(self, line: asyncpg.Connection, listener: CommitListener) -> None:
        clock = asyncio.get_running_loop().time
        next_look = clock() + _LOOK_SECONDS
        while True:
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout_at(next_look):
                    await self._news.wait()
            self._news.clear()
            if clock() >= next_look:
                await self._pool.guard.check(line)
                await self._lead_if_possible(line)
                self._notices_wait, next_look = True, clock() + _LOOK_SECONDS
            reading, self._next_reading = self._next_reading, asyncio.Event()
            try:
                await self._read(line, listener)
            finally:
                reading.set()

    async def _read(self, line: asyncpg.Connection, listener: CommitListener) -> None:
        """Deliver events, then notices. Notices are read first, so none overtakes an event."""
        notices = []
        if self._notices_wait:
            self._notices_wait = False
            mine = "SELECT id, body FROM notices WHERE hub_id = $1 ORDER BY id"
            notices = await line.fetch(mine, self.own_id)
        more = True
        while more:
            events = await events_since(PostgresSession(line), self._announced, _PAGE)
            for event in events:
                listener.announce(event)
                self._announced = event.seq
            more = len(events) == _PAGE
        for notice in notices:
            await listener.hear(notice["body"])
        if notices:
            read = [notice["id"] for notice in notices]
            await line.execute("DELETE FROM notices WHERE id = ANY ($1)", read)

    async def _lead_if_possible(self, line: asyncpg.Connection) -> None:
        """Try to become the leader. As the leader, remove dead hubs, whose locks are free."""
        if not self.leading:
            self.leading = await line.fetchval(f"SELECT pg_try_advisory_lock({locks.LEADING})")
        if self.leading:
            await line.execute(
                f"""DELETE FROM hubs
                    WHERE id <> $1 AND pg_try_advisory_xact_lock({locks.ALIVE}, id)""",
                self.own_id,
            )
            await line.execute("DELETE FROM notices WHERE hub_id NOT IN (SELECT id FROM hubs)")
