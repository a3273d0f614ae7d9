"""Grouped commits: writes that wait together share one trip to the disk.

Statements run on the event loop, where they cost microseconds. Only the commit, which waits for
the disk, runs in a thread; writers that arrive meanwhile form the next group.
"""

import asyncio
import contextlib
import functools
import logging
import sqlite3
from collections.abc import AsyncIterator, Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from hub.sqlite.disk_reserve import DiskReserve

Row = dict[str, Any]

log = logging.getLogger(__name__)


def fetch_all(
    connection: sqlite3.Connection, sql: str, parameters: Mapping[str, object]
) -> list[Row]:
    # `dict(sqlite3.Row)` would search the row for each name in turn.
    cursor = connection.execute(sql, parameters)
    names = [column[0] for column in cursor.description or ()]
    return [dict(zip(names, row, strict=True)) for row in cursor]


class SqliteTransaction:
    """A write transaction. Its methods never suspend, and are async only to match PostgreSQL's."""

    def __init__(self, connection: sqlite3.Connection) -> None:
        self._connection = connection
        self.callbacks: list[Callable[[], object]] = []

    async def execute(self, sql: str, /, **parameters: object) -> int:
        """Run a statement, and return the number of changed rows."""
        return self._connection.execute(sql, parameters).rowcount

    async def all(self, sql: str, /, **parameters: object) -> list[Row]:
        return fetch_all(self._connection, sql, parameters)

    async def one(self, sql: str, /, **parameters: object) -> Row | None:
        return next(iter(await self.all(sql, **parameters)), None)

    async def insert(self, table: str, row: Mapping[str, object]) -> int:
        """Insert a row, and return its number."""
        sql = _insertion(table, tuple(row))
        return self._connection.execute(sql, tuple(row.values())).lastrowid or 0

    async def update(self, table: str, changes: Mapping[str, object], **match: object) -> int:
        sql = _update(table, tuple(changes), tuple(match))
        return self._connection.execute(sql, (*changes.values(), *match.values())).rowcount

    def on_commit(self, callback: Callable[[], object]) -> None:
        """Run `callback` after the commit, in write order, even if the writer was cancelled."""
        self.callbacks.append(callback)


@functools.cache
def _insertion(table: str, columns: tuple[str, ...]) -> str:
    return f"INSERT INTO {table} ({', '.join(columns)}) VALUES ({', '.join('?' * len(columns))})"


@functools.cache
def _update(table: str, changed: tuple[str, ...], matched: tuple[str, ...]) -> str:
    assignments = ", ".join(f"{column} = ?" for column in changed)
    conditions = " AND ".join(f"{column} = ?" for column in matched)
    return f"UPDATE {table} SET {assignments} WHERE {conditions}"


@dataclass
class _Group:
    changes_before: int
    callbacks: list[Callable[[], object]] = field(default_factory=list)
    failure: sqlite3.Error | None = None


class GroupedWriter:
    def __init__(
        self,
        connection: sqlite3.Connection,
        reserve: DiskReserve | None,
        on_written: Callable[[], None],
    ) -> None:
        self._connection = connection
        self._reserve = reserve
        self._on_written = on_written
        self._lock = asyncio.Lock()
        self._open: tuple[_Group, asyncio.Task[None]] | None = None

    @contextlib.asynccontextmanager
    async def transaction(self) -> AsyncIterator[SqliteTransaction]:
        """Open a transaction that exits once on disk. An exception undoes only its own writes."""
        async with self._lock:
            group, commit = self._open or self._begin()
            transaction = SqliteTransaction(self._connection)
            try:
                self._connection.execute("SAVEPOINT operation")
                yield transaction
                self._connection.execute("RELEASE operation")
            except BaseException:
                self._undo(group)
                raise
            group.callbacks += transaction.callbacks
        await asyncio.shield(commit)
        if group.failure:
            raise group.failure

    async def alone(self, script: str) -> None:
        """Run a script in a thread, outside any transaction."""
        await asyncio.shield(self._between_groups(lambda: self._connection.executescript(script)))

    async def close(self) -> None:
        await asyncio.shield(self._between_groups(self._connection.close))

    async def _between_groups(self, action: Callable[[], object]) -> None:
        """Run `action` in a thread, after the writers that are already waiting have committed."""
        async with self._lock:
            if self._open:
                await self._finish(self._open[0])
            await asyncio.to_thread(action)

    def _begin(self) -> tuple[_Group, asyncio.Task[None]]:
        if self._reserve:
            self._reserve.measure()
        self._connection.execute("BEGIN IMMEDIATE")
        group = _Group(self._connection.total_changes)
        self._open = group, asyncio.create_task(self._commit(group))
        return self._open

    def _undo(self, group: _Group) -> None:
        try:
            self._connection.execute("ROLLBACK TO operation")
            self._connection.execute("RELEASE operation")
        except sqlite3.Error:
            # On a full disk SQLite may have rolled back the whole group by itself.
            group.failure = sqlite3.OperationalError("another write in the same commit failed")
            self._open = None
            self._connection.rollback()

    async def _commit(self, group: _Group) -> None:
        # The lock is fair, so every writer that was already waiting joins the group first.
        async with self._lock:
            if self._open and self._open[0] is group:
                await self._finish(group)

    async def _finish(self, group: _Group) -> None:
        self._open = None
        try:
            if self._connection.total_changes == group.changes_before:
                self._connection.commit()  # It has only read, and waits for no disk.
            else:
                await asyncio.to_thread(self._connection.commit)
                self._on_written()
        except sqlite3.Error as error:
            group.failure = error
            self._connection.rollback()
            return
        for callback in group.callbacks:
            try:
                callback()
            except Exception:
                log.exception("A callback failed after its write was committed")
