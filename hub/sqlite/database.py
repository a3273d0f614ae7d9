"""One SQLite file in WAL mode. What a write acknowledges is on disk."""

import asyncio
import contextlib
import sqlite3
from collections.abc import AsyncIterator
from pathlib import Path

from hub.sqlite.files import damaged, is_damage, snapshot, translated, translating_errors
from hub.sqlite.migrations import examine, migrate
from hub.sqlite.readers import Readers
from hub.sqlite.room import Room
from hub.sqlite.writer import GroupedWriter, Row, Transaction

_WRITER_SETTINGS = """
    PRAGMA journal_mode = WAL;
    PRAGMA synchronous = FULL;
    PRAGMA fullfsync = ON; -- On macOS a plain fsync stops at the drive's cache.
    PRAGMA foreign_keys = ON;
    PRAGMA temp_store = MEMORY;
    PRAGMA journal_size_limit = 16777216;
"""
# It does not wait for a long reader, such as a backup, since every writer would wait too.
_EMPTY_LOG = "PRAGMA busy_timeout = 50; PRAGMA wal_checkpoint(TRUNCATE); PRAGMA busy_timeout = 5000"
_PAGES_AT_ONCE = 500


class Database:
    def __init__(self, path: Path, writer: GroupedWriter) -> None:
        self._path = path
        self._writer = writer
        self._readers: Readers | None = None
        self._damage: sqlite3.Error | None = None

    @classmethod
    @contextlib.asynccontextmanager
    async def open(
        cls, path: Path, migrations: list[str], *, readers: int, room: Room | None = None
    ) -> AsyncIterator["Database"]:
        """`readers` long reads can run at once. With none, reads take their turn on the writer.

        With `room`, it keeps track of the disk's free space, and can `shrink`.
        """
        async with contextlib.AsyncExitStack() as stack:
            if room:
                stack.callback(room.release_spare)
                room.measure()
            with translating_errors(path):
                connection = await asyncio.to_thread(_connect, path, migrations, room is not None)
                database = cls(path, GroupedWriter(connection, room))
                stack.push_async_callback(database._close)
                if readers:
                    database._readers = await stack.enter_async_context(Readers.open(path, readers))
            yield database

    @contextlib.asynccontextmanager
    async def write(self) -> AsyncIterator[Transaction]:
        if self._damage:
            raise damaged(self._path, self._damage)
        try:
            async with self._writer.transaction() as transaction:
                yield transaction
        except sqlite3.Error as error:
            raise self._failed(error) from error

    async def all(self, sql: str, /, **parameters: object) -> list[Row]:
        if self._readers is None:
            async with self.write() as transaction:
                return await transaction.all(sql, **parameters)
        try:
            return await self._readers.all(sql, parameters)
        except sqlite3.Error as error:
            raise self._failed(error) from error

    async def one(self, sql: str, /, **parameters: object) -> Row | None:
        return next(iter(await self.all(sql, **parameters)), None)

    async def shrink(self) -> bool:
        """Give a few unused pages back to the disk. True if it is worth calling again."""
        unused = await self.one("PRAGMA freelist_count")
        with translating_errors(self._path):
            await self._writer.alone(f"PRAGMA incremental_vacuum({_PAGES_AT_ONCE})")
            if await self.one("PRAGMA freelist_count") != unused:
                return True
            await self._writer.alone(_EMPTY_LOG)
        return False

    def _failed(self, error: sqlite3.Error) -> Exception:
        if is_damage(error):
            self._damage = error
        return translated(error, self._path)

    async def _close(self) -> None:
        with contextlib.ExitStack() as stack:
            if self._damage:  # The last connection to close would write the log into the file.
                with contextlib.suppress(sqlite3.Error):
                    stack.enter_context(snapshot(self._path))
            await self._writer.close()


Queries = Database | Transaction


def _connect(path: Path, migrations: list[str], shrinkable: bool) -> sqlite3.Connection:
    if not path.exists():
        path.touch(0o600)  # SQLite gives its side files the same mode.
    version = examine(path, migrations)
    connection = sqlite3.connect(
        path, isolation_level=None, check_same_thread=False, cached_statements=512
    )
    try:
        if shrinkable and connection.execute("PRAGMA auto_vacuum").fetchone() == (0,):
            connection.execute("PRAGMA auto_vacuum = INCREMENTAL")
            if 0 < version < len(migrations):  # An older file has to be rewritten for that.
                connection.execute("VACUUM")
        connection.executescript(_WRITER_SETTINGS)
        migrate(connection, version, migrations)
    except BaseException:
        connection.close()
        raise
    return connection
