"""A hub's database from behind, where a test makes rows older or sees that none has changed."""

import asyncio
import json
import sqlite3
from concurrent.futures import ThreadPoolExecutor

import asyncpg
import pytest

only_on_sqlite = pytest.mark.parametrize("place", ["sqlite"], indirect=True)


class InsideSqlite:
    Refusal = sqlite3.IntegrityError

    def __init__(self, folder):
        self._live = sqlite3.connect(
            folder / "hub.db", isolation_level=None, check_same_thread=False
        )
        self._saved = sqlite3.connect(":memory:", check_same_thread=False)

    def execute(self, statements):
        self._live.executescript(statements)

    def select(self, query):
        return self._live.execute(query).fetchall()

    def tables(self):
        return [
            name for (name,) in self.select("SELECT name FROM sqlite_schema WHERE type = 'table'")
        ]

    def contents(self, tables):
        return [self.select(f"SELECT * FROM {name}") for name in tables]

    def save(self):
        self._live.backup(self._saved)

    def restore(self):
        self._saved.backup(self._live)

    def close(self):
        self._live.close()
        self._saved.close()


class InsidePostgres:
    """Keeps one connection, on a loop of its own, since the test's loop waits for each call."""

    Refusal = asyncpg.PostgresError

    def __init__(self, url):
        self._loop, self._thread = asyncio.new_event_loop(), ThreadPoolExecutor(1)
        self._live = self._run(asyncpg.connect(url, statement_cache_size=0))
        self._saved = []

    def _run(self, work):
        return self._thread.submit(self._loop.run_until_complete, work).result()

    def execute(self, statements):
        self._run(self._live.execute(statements))

    def select(self, query):
        as_json = f"SELECT coalesce(json_agg(r), '[]') FROM ({query}) r"
        return [tuple(row.values()) for row in json.loads(self._run(self._live.fetchval(as_json)))]

    def tables(self):
        """Less those that only say which hubs are running."""
        names = self.select(
            "SELECT tablename FROM pg_tables WHERE schemaname = 'public' ORDER BY 1"
        )
        return [name for (name,) in names if name not in ("hubs", "notices")]

    def contents(self, tables):
        each = (f"SELECT '{name}' AS name, r::text AS content FROM {name} r" for name in tables)
        return self.select(f"{' UNION ALL '.join(each)} ORDER BY 1, 2")

    def save(self):
        # Writing the format's row anew would make the database look restored from a dump.
        self._saved = [name for name in self.tables() if name != "anet_format"]
        copies = (f"CREATE TABLE saved.{name} AS TABLE {name}" for name in self._saved)
        self.execute(f"CREATE SCHEMA saved; {'; '.join(copies)}")

    def restore(self):
        each = (
            f"DELETE FROM {name}; INSERT INTO {name} TABLE saved.{name}" for name in self._saved
        )
        self.execute(f"SET LOCAL session_replication_role = replica; {'; '.join(each)}")

    def close(self):
        self._run(self._live.close())
        self._loop.close()
        self._thread.shutdown()
