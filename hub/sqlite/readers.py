"""Run reads alongside the writer: on the event loop, or in a thread if they take long.

Most reads take less time than passing them to a thread would. One that exceeds its time limit on
the loop is stopped, and run again in a thread.
"""

import contextlib
import sqlite3
import time
from collections.abc import AsyncIterator, Mapping
from pathlib import Path

import aiosqlite

from hub.sqlite.writer import Row, fetch_all

_LOOP_SECONDS = 0.003
_STEPS_BETWEEN_CHECKS = 2_000


class Readers:
    def __init__(self, near: sqlite3.Connection, threads: list[aiosqlite.Connection]) -> None:
        self._near = near
        self._busy = dict.fromkeys(threads, 0)
        self._deadline = 0.0
        near.set_progress_handler(self._is_overdue, _STEPS_BETWEEN_CHECKS)

    @classmethod
    @contextlib.asynccontextmanager
    async def open(cls, path: Path, threads: int) -> AsyncIterator["Readers"]:
        async with contextlib.AsyncExitStack() as stack:
            near = sqlite3.connect(path, cached_statements=512)
            stack.callback(near.close)
            pool = [
                await stack.enter_async_context(aiosqlite.connect(path)) for _ in range(threads)
            ]
            for reader in pool:
                reader.row_factory = sqlite3.Row
            yield cls(near, pool)

    async def all(self, sql: str, parameters: Mapping[str, object]) -> list[Row]:
        self._deadline = time.perf_counter() + _LOOP_SECONDS
        try:
            return fetch_all(self._near, sql, parameters)
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode != sqlite3.SQLITE_INTERRUPT:
                raise
        reader = min(self._busy, key=self._busy.__getitem__)
        self._busy[reader] += 1
        try:
            rows = await reader.execute_fetchall(sql, parameters)
            return [dict(zip(row.keys(), row, strict=True)) for row in rows]
        finally:
            self._busy[reader] -= 1

    def _is_overdue(self) -> bool:
        return time.perf_counter() > self._deadline
