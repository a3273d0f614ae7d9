"""The store's engine for a SQLite file, which only one hub uses."""

import asyncio
import contextlib
from collections import defaultdict
from collections.abc import AsyncIterator, Collection
from contextlib import AbstractAsyncContextManager
from pathlib import Path

from hub.protocol.errors import AnetError
from hub.sqlite import database, writer
from hub.sqlite.disk_reserve import DiskReserve
from hub.sqlite.migrations import load_migrations
from hub.store.engines.base import CommitListener, Row, Transaction
from hub.store.records import StoredEvent
from hub.store.search.terms import UNLISTED, Term

_CHANGES = "SELECT total_changes() AS count"


class NoPeers:
    possible, own_id, leading = False, 0, True

    def tell(self, notice: str, hub_id: int | None) -> None:
        """Do nothing, since there are no other hubs."""

    async def tell_now(self, notice: str) -> None:
        """Do nothing, since there are no other hubs."""


class SqliteEngine:
    peers = NoPeers()
    _listener: CommitListener

    def __init__(self, file: database.Database, reserve: DiskReserve) -> None:
        self.take_room = reserve.take
        self._file = file
        self._reserve = reserve
        self._turns: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)
        self.all, self.one = file.all, file.one

    @classmethod
    @contextlib.asynccontextmanager
    async def open(cls, path: Path) -> AsyncIterator["SqliteEngine"]:
        migrations, reserve = load_migrations("hub.store.engines.sqlite"), DiskReserve(path)
        async with database.Database.open(path, migrations, readers=2, reserve=reserve) as file:
            yield cls(file, reserve)

    def write(self, *about: str) -> AbstractAsyncContextManager[Transaction]:
        return self._file.write()

    async def log(self, tx: Transaction, row: Row, event: StoredEvent) -> None:
        assert isinstance(tx, writer.SqliteTransaction)
        seq = await tx.insert("events", row)
        numbered = StoredEvent(seq, event.subject, event.transition, event.outbound)
        tx.on_commit(lambda: self._listener.announce(numbered))

    @contextlib.asynccontextmanager
    async def listening(self, listener: CommitListener) -> AsyncIterator[None]:
        self._listener = listener
        yield

    def turn(self, job: str) -> asyncio.Lock:
        return self._turns[job]

    def matching(self, kind: str, terms: Collection[Term]) -> tuple[str, str]:
        every = " AND ".join(f'"{term.text}"{"*" if term.is_start else ""}' for term in terms)
        return (
            f"SELECT rowid AS seq FROM {kind}_index WHERE {kind}_index MATCH :terms",
            f'({every}) OR "{UNLISTED}"',
        )

    async def shrink(self) -> bool:
        """Merge index segments, then free pages. FTS5 keeps deleted rows until a merge."""
        async with self._file.write() as tx:
            before = await tx.all(_CHANGES)
            for index in ("task_index", "message_index"):
                await tx.execute(f"INSERT INTO {index} ({index}, rank) VALUES ('merge', -200)")
            # Each of the two statements counts as one change even if it found nothing to do.
            merged = (await tx.all(_CHANGES))[0]["count"] - before[0]["count"] > 2
        return merged or await self._file.shrink()

    async def is_from_a_dump(self) -> bool:
        """Return False, since a file is restored by `anet restore`, which prepares it."""
        return False

    async def mark_as_original(self) -> None:
        """Do nothing, since a SQLite file has no such mark."""

    def problem(self) -> AnetError | None:
        return self._file.health.problem or self._reserve.problem()

    async def is_reachable(self) -> bool:
        return True
