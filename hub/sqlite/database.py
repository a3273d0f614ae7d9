"""One SQLite file in WAL mode. A write is on disk by the time it returns."""

import asyncio
import contextlib
import shutil
import sqlite3
from collections.abc import AsyncIterator
from pathlib import Path

from hub.protocol.errors import AnetError, Reason
from hub.protocol.limits import MIB
from hub.sqlite.disk_reserve import KEPT_BYTES, DiskReserve
from hub.sqlite.files import is_damage, snapshot, translated, translating_errors
from hub.sqlite.migrations import examine, migrate
from hub.sqlite.readers import Readers
from hub.sqlite.write_health import WriteHealth
from hub.sqlite.writer import GroupedWriter, Row, SqliteTransaction
from hub.support.open_files import ran_out

_WRITER_SETTINGS = """
    PRAGMA journal_mode = WAL;
    PRAGMA synchronous = FULL;
    PRAGMA fullfsync = ON; -- On macOS a plain fsync stops at the drive's cache.
    PRAGMA foreign_keys = ON;
    PRAGMA secure_delete = ON;
    PRAGMA temp_store = MEMORY;
    PRAGMA journal_size_limit = 16777216;
"""
# It does not wait for a long reader, such as a backup, since every writer would wait too.
_EMPTY_LOG = "PRAGMA busy_timeout = 50; PRAGMA wal_checkpoint(TRUNCATE); PRAGMA busy_timeout = 5000"
_LOG_TRIES = 5
_PAGES_AT_ONCE = 500
_REWRITTEN_BYTES = 64 * MIB


class Database:
    def __init__(self, path: Path, writer: GroupedWriter, health: WriteHealth) -> None:
        self.health = health
        self._path = path
        self._writer = writer
        self._readers: Readers | None = None

    @classmethod
    @contextlib.asynccontextmanager
    async def open(
        cls,
        path: Path,
        migrations: list[str],
        *,
        readers: int,
        reserve: DiskReserve | None = None,
        health: WriteHealth | None = None,
        checked: bool = False,
    ) -> AsyncIterator["Database"]:
        """Open the database, and create or migrate it if needed.

        `readers` long reads can run at once; with 0, reads share the writer's connection. With
        `reserve`, it tracks the disk's free space and can `shrink`. `checked` skips the checks,
        for a file that this process has had open and that is unchanged since.
        """
        async with contextlib.AsyncExitStack() as stack:
            if reserve:
                stack.callback(reserve.release_spare)
                reserve.measure()
            with translating_errors(path):
                connection = await asyncio.to_thread(
                    _connect, path, migrations, reserve is not None, checked
                )
                health = health or WriteHealth()
                database = cls(path, GroupedWriter(connection, reserve, health.worked), health)
                stack.push_async_callback(database._close)
                if readers:
                    database._readers = await stack.enter_async_context(Readers.open(path, readers))
            yield database

    @contextlib.asynccontextmanager
    async def write(self) -> AsyncIterator[SqliteTransaction]:
        if self.health.damage:
            raise self.health.damage_refusal()
        try:
            async with self._writer.transaction() as transaction:
                yield transaction
        except sqlite3.Error as error:
            raise self._failed(error, writing=True) from error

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
        """Release some unused pages to the disk. Return True if it is worth calling again."""
        unused = await self.one("PRAGMA freelist_count")
        with translating_errors(self._path):
            await self._writer.alone(f"PRAGMA incremental_vacuum({_PAGES_AT_ONCE})")
            if await self.one("PRAGMA freelist_count") != unused:
                return True
        await self.scrub()
        return False

    async def scrub(self) -> None:
        """Erase all traces of deleted rows from the file and its write-ahead log.

        `secure_delete` misses the copies that stay behind in a page when a row moves to another.
        Only rewriting the file removes those, and every writer waits for that.
        """
        (found,) = await self.all(
            "SELECT page_count * page_size AS size FROM pragma_page_count, pragma_page_size"
        )
        with translating_errors(self._path):
            free = shutil.disk_usage(self._path).free - KEPT_BYTES
            if found["size"] <= min(_REWRITTEN_BYTES, free):
                await self._writer.alone("VACUUM")
            log = self._path.with_name(f"{self._path.name}-wal")
            for _ in range(_LOG_TRIES):
                await self._writer.alone(_EMPTY_LOG)
                if not (log.exists() and log.stat().st_size):
                    return

    def _failed(self, error: sqlite3.Error, writing: bool = False) -> Exception:
        failure = translated(error, self._path)
        if is_damage(error):
            self.health.damage = str(failure)
        elif writing and isinstance(failure, AnetError):
            self.health.failed(failure)
        return failure

    async def _close(self) -> None:
        with contextlib.ExitStack() as stack:
            if self.health.damage:  # The last connection to close would write the log into it.
                with contextlib.suppress(sqlite3.Error):
                    stack.enter_context(snapshot(self._path))
            await self._writer.close()


Queries = Database | SqliteTransaction


def _connect(
    path: Path, migrations: list[str], shrinkable: bool, checked: bool
) -> sqlite3.Connection:
    try:
        if not path.exists():
            path.touch(0o600)  # SQLite gives its side files the same mode.
        version = len(migrations) if checked else examine(path, migrations)
    except OSError as error:
        raise ran_out(error) or AnetError(
            Reason.STORAGE_FAILED,
            f"{path} cannot be opened ({error.strerror}); check that disk's space and rights.",
        ) from None
    connection = sqlite3.connect(
        path, isolation_level=None, check_same_thread=False, cached_statements=512
    )
    try:
        if shrinkable and connection.execute("PRAGMA auto_vacuum").fetchone() == (0,):
            connection.execute("PRAGMA auto_vacuum = INCREMENTAL")
        connection.executescript(_WRITER_SETTINGS)
        migrate(connection, version, migrations)
    except BaseException:
        connection.close()
        raise
    return connection
