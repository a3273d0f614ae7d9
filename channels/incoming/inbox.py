"""The inbox of messages and button presses. Each is stored, then confirmed, and handled once."""

import asyncio
import contextlib
import time
from collections import defaultdict
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence

from pydantic import TypeAdapter

from channels.context import Context
from channels.jobs import retrying
from channels.platform import Arrival, Pressed, Said
from hub.protocol.errors import AnetError
from hub.sqlite.database import Queries
from hub.sqlite.writer import SqliteTransaction
from hub.support.clock import earliest_now

_REMEMBERED_SECONDS = 7 * 86_400
_ARRIVAL: TypeAdapter[Said | Pressed] = TypeAdapter(Arrival)


@contextlib.asynccontextmanager
async def handling(context: Context, arrival: Said | Pressed) -> AsyncIterator[SqliteTransaction]:
    """Open a transaction that also marks `arrival` as handled when it commits."""
    async with context.database.write() as tx:
        yield tx
        await tx.update("inbox", {"body": None}, id=_key(arrival))


async def unhandled(queries: Queries) -> list[Said | Pressed]:
    rows = await queries.all("SELECT body FROM inbox WHERE body IS NOT NULL ORDER BY seq")
    return [_ARRIVAL.validate_json(row["body"]) for row in rows]


class ChannelInbox:
    def __init__(
        self,
        context: Context,
        on_said: Callable[[Said], Awaitable[None]],
        on_pressed: Callable[[Pressed], Awaitable[None]],
    ) -> None:
        self._context = context
        self._on_said = on_said
        self._on_pressed = on_pressed
        self._in_order: dict[str, asyncio.Lock] = defaultdict(asyncio.Lock)
        self._waiting: dict[str, int] = defaultdict(int)

    async def resume(self) -> None:
        self._handle(await unhandled(self._context.database))

    async def store(self, arrivals: Sequence[Said | Pressed]) -> None:
        self._context.report("listening", None)
        if not arrivals:
            return
        now = time.time()
        async with self._context.database.write() as tx:
            await tx.execute(
                "DELETE FROM inbox WHERE at < :old AND body IS NULL",
                old=earliest_now() - _REMEMBERED_SECONDS,
            )
            new = [
                arrival
                for arrival in arrivals
                if await tx.execute(
                    "INSERT OR IGNORE INTO inbox (id, body, at) VALUES (:id, :body, :now)",
                    id=_key(arrival),
                    body=arrival.model_dump_json(),
                    now=now,
                )
            ]
            tx.on_commit(lambda: self._handle(new))

    def _handle(self, arrivals: Sequence[Said | Pressed]) -> None:
        for arrival in arrivals:
            self._context.jobs.start(self._in_turn(arrival))

    async def _in_turn(self, arrival: Said | Pressed) -> None:
        if isinstance(arrival, Pressed):  # A turn may be waiting for it, so it joins no queue.
            return await retrying(lambda: self._noting(self._on_pressed(arrival)))
        chat = arrival.address.key
        self._waiting[chat] += 1
        try:
            async with self._in_order[chat]:
                return await retrying(lambda: self._noting(self._on_said(arrival)))
        finally:
            self._waiting[chat] -= 1
            if not self._waiting[chat]:  # Unknown users could open chats without end.
                del self._waiting[chat], self._in_order[chat]

    async def _noting(self, work: Awaitable[None]) -> None:
        try:
            await work
        except AnetError as error:
            self._context.note_error(error.message)
            raise


def _key(arrival: Said | Pressed) -> str:
    return f"{arrival.kind}/{arrival.id}"
