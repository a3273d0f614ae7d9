"""A write transaction on PostgreSQL."""

import functools
import json
from collections.abc import Mapping

import asyncpg

from hub.store.engines.base import Row
from hub.store.engines.postgres import locks
from hub.store.engines.postgres.connections import PostgresSession
from hub.store.engines.postgres.dialect import escaped, translated


class Writing(PostgresSession):
    def __init__(self, connection: asyncpg.Connection, numbered: Mapping[str, str]) -> None:
        super().__init__(connection)
        self._numbered = numbered
        self.events: list[Row] = []

    async def execute(self, sql: str, /, **parameters: object) -> int:
        return _rows_changed(await self.connection.execute(*translated(sql, parameters)))

    async def insert(self, table: str, row: Mapping[str, object]) -> int:
        sql = _insertion(table, tuple(row), self._numbered.get(table, "0"))
        number: int = await self.connection.fetchval(sql, *row.values())
        return number

    async def update(self, table: str, changes: Mapping[str, object], **match: object) -> int:
        sql = _update(table, tuple(changes), tuple(match))
        return _rows_changed(await self.connection.execute(sql, *changes.values(), *match.values()))

    def log(self, event: Row) -> None:
        self.events.append({k: escaped(v) if isinstance(v, str) else v for k, v in event.items()})

    async def commit(self) -> None:
        """Store the events and commit.

        Events are numbered under a lock that the commit releases, so they become visible in order.
        It is all one request, so the lock never waits for the network or for this hub. Such a
        request takes no parameters, so the events are sent as hexadecimal.
        """
        if not self.events:
            await self.connection.execute("COMMIT")
            return
        await self.connection.execute(
            f"""SELECT pg_advisory_xact_lock({locks.COMMITTING});
                SELECT log_events('{json.dumps(self.events).encode().hex()}'); COMMIT"""
        )


def _rows_changed(status: str) -> int:
    return int(status.rpartition(" ")[2])


@functools.cache
def _insertion(table: str, columns: tuple[str, ...], returned: str) -> str:
    values = ", ".join(f"${number}" for number in range(1, len(columns) + 1))
    return f"INSERT INTO {table} ({', '.join(columns)}) VALUES ({values}) RETURNING {returned}"


@functools.cache
def _update(table: str, changed: tuple[str, ...], matched: tuple[str, ...]) -> str:
    equal = [f"{column} = ${number}" for number, column in enumerate(changed + matched, start=1)]
    assignments, conditions = equal[: len(changed)], equal[len(changed) :]
    return f"UPDATE {table} SET {', '.join(assignments)} WHERE {' AND '.join(conditions)}"
