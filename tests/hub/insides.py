"""A hub's database from behind, where a test makes rows older or sees that none has changed."""

import json
import sqlite3

import pytest

only_on_sqlite = pytest.mark.parametrize("place", ["sqlite"], indirect=True)
only_on_postgres = pytest.mark.parametrize("place", ["postgres"], indirect=True)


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
    Refusal = AssertionError

    def __init__(self, server, url):
        self._server, self._url = server, url
        self._saved = []

    def execute(self, statements):
        return self._server.sql(self._url, statements)

    def select(self, query):
        rows = json.loads(self.execute(f"SELECT coalesce(json_agg(r), '[]') FROM ({query}) r"))
        return [tuple(row.values()) for row in rows]

    def tables(self):
        """Less those that only say which hubs are running."""
        names = self.select(
            "SELECT tablename FROM pg_tables WHERE schemaname = 'public' ORDER BY 1"
        )
        return [name for (name,) in names if name not in ("hubs", "notices")]

    def contents(self, tables):
        return self.execute(
            "; ".join(f"SELECT r::text FROM {name} r ORDER BY 1" for name in tables)
        )

    def save(self):
        self._saved = self.tables()
        copies = (f"CREATE TABLE saved.{name} AS TABLE {name}" for name in self._saved)
        self.execute(f"CREATE SCHEMA saved; {'; '.join(copies)}")

    def restore(self):
        each = (
            f"DELETE FROM {name}; INSERT INTO {name} TABLE saved.{name}" for name in self._saved
        )
        self.execute(f"SET session_replication_role = replica; {'; '.join(each)}")

    def close(self):
        pass
