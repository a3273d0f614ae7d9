"""One SQLite file in WAL mode. What a write acknowledges is on disk."""

import asyncio
import contextlib
import sqlite3
from collections.abc import AsyncIterator, Iterator
from pathlib import Path

from hub.protocol.errors import AnetError, Reason
from hub.sqlite.migrations import migrate, stored_version
from hub.sqlite.readers import Readers
from hub.sqlite.writer import GroupedWriter, Row, Transaction

_WRITER_SETTINGS = """
    PRAGMA journal_mode = WAL;
    PRAGMA synchronous = FULL;
    PRAGMA fullfsync = ON; -- On macOS a plain fsync stops at the drive's cache.
    PRAGMA foreign_keys = ON;
    PRAGMA temp_store = MEMORY;
    PRAGMA journal_size_limit = 16777216;
"""


class Database:
    def __init__(self, path: Path, writer: GroupedWriter, readers: Readers | None) -> None:
        self._path = path
        self._writer = writer
        self._readers = readers

    @classmethod
    @contextlib.asynccontextmanager
    async def open(
        cls, path: Path, migrations: list[str], *, readers: int
    ) -> AsyncIterator["Database"]:
        """`readers` long reads can run at once. With none, reads take their turn on the writer."""
        async with contextlib.AsyncExitStack() as stack:
            with _translating_errors(path):
                writer = GroupedWriter(await asyncio.to_thread(_connect, path, migrations))
                stack.push_async_callback(writer.close)
                pool = (
                    await stack.enter_async_context(Readers.open(path, readers))
                    if readers
                    else None
                )
            yield cls(path, writer, pool)

    @contextlib.asynccontextmanager
    async def write(self) -> AsyncIterator[Transaction]:
        with _translating_errors(self._path):
            async with self._writer.transaction() as transaction:
                yield transaction

    async def all(self, sql: str, /, **parameters: object) -> list[Row]:
        if self._readers is None:
            async with self.write() as transaction:
                return await transaction.all(sql, **parameters)
        try:
            return await self._readers.all(sql, parameters)
        except sqlite3.Error as error:
            raise _translated(error, self._path) from error

    async def one(self, sql: str, /, **parameters: object) -> Row | None:
        return next(iter(await self.all(sql, **parameters)), None)


Queries = Database | Transaction


def _connect(path: Path, migrations: list[str]) -> sqlite3.Connection:
    if not path.exists():
        path.touch(0o600)  # SQLite gives its side files the same mode.
    connection = sqlite3.connect(
        path, isolation_level=None, check_same_thread=False, cached_statements=512
    )
    try:
        version = stored_version(connection, path, migrations)
        connection.executescript(_WRITER_SETTINGS)
        migrate(connection, version, migrations)
    except BaseException:
        connection.close()
        raise
    return connection


@contextlib.contextmanager
def _translating_errors(path: Path) -> Iterator[None]:
    try:
        yield
    except sqlite3.Error as error:
        raise _translated(error, path) from error


def _translated(error: sqlite3.Error, path: Path) -> Exception:
    if isinstance(error, sqlite3.IntegrityError | sqlite3.ProgrammingError):
        return error  # A fault of ours, not of the disk.
    return AnetError(
        Reason.STORAGE_FAILED,
        f"The database {path} failed ({error}); "
        "check its disk for space, or restore the file from a backup.",
    )
