"""Copy a SQLite hub into an empty PostgreSQL database, in one transaction."""

import contextlib
import hashlib
import marshal
import sqlite3
import tempfile
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import asyncpg

from hub.protocol.errors import AnetError, Reason
from hub.protocol.limits import MIB
from hub.sqlite import files, migrations
from hub.store.engines.database_url import DatabaseUrl
from hub.store.engines.postgres import locks
from hub.store.engines.postgres.connections import connected
from hub.store.engines.postgres.dialect import escaped, unescaped
from hub.store.engines.postgres.schema import migrate, numbered_columns

Progress = Callable[[str, int, int], None]
"""Is given the stage, the rows done, and all rows."""

_ROWS_AT_ONCE = 2_000
_BYTES_AT_ONCE = 32 * MIB
# In the order of their making, in which each comes after those that it refers to.
_TABLES = """
    SELECT relname, array_agg(attname ORDER BY attnum), array_agg(atttypid = 'bool'::regtype
                                                                  ORDER BY attnum)
    FROM pg_class c JOIN pg_attribute ON attrelid = c.oid AND attnum > 0 AND NOT attisdropped
    WHERE relnamespace = to_regnamespace(quote_ident(current_schema())) AND relkind = 'r'
    GROUP BY c.oid, relname ORDER BY c.oid"""


@dataclass(frozen=True)
class _Table:
    name: str
    columns: list[str]
    booleans: list[bool]

    @property
    def everything(self) -> str:
        return f"SELECT {', '.join(self.columns)} FROM {self.name}"


@dataclass
class _Tally:
    """A row count and checksum that do not depend on the order of the rows."""

    rows: int = 0
    digest: int = 0
    widest: int = 1

    def add(self, row: Iterable[object]) -> None:
        written = marshal.dumps(tuple(row), 2)  # type: ignore[arg-type]  # Later ones mark sharing.
        self.rows += 1
        self.digest += int.from_bytes(hashlib.blake2b(written, digest_size=16).digest())
        self.widest = max(self.widest, len(written))


async def copy_hub(source: Path, url: DatabaseUrl, progress: Progress) -> int:
    """Copy a hub and return the row count. Each row is read back and compared before the commit."""
    async with connected(url) as target:
        with files.translating_errors(source), _unfit_rows(source):
            await (whole := target.transaction()).start()
            await target.execute(
                f"""SET idle_in_transaction_session_timeout = 0; SET statement_timeout = 0;
                    SET enable_seqscan = on; SELECT pg_advisory_xact_lock({locks.MIGRATING})"""
            )
            if await target.fetch(_TABLES):
                raise AnetError(
                    Reason.WRONG_STATE, f"{url} is not empty; make a new database with `createdb`."
                )
            with _unchanging(source), _up_to_date(source) as reader:
                rows = await _fill(target, url, reader, progress)
            await whole.commit()
            return rows


async def _fill(
    target: asyncpg.Connection, url: DatabaseUrl, reader: sqlite3.Connection, progress: Progress
) -> int:
    await migrate(target, url)
    await target.execute("DELETE FROM hub")  # The copy keeps its id, which event ids carry.
    await target.reset_type_codec("text", schema="pg_catalog")  # COPY takes only binary codecs.
    tables = _shared_tables(reader, [_Table(*row) for row in await target.fetch(_TABLES)])
    total = sum(reader.execute(f"SELECT count(*) FROM {t.name}").fetchone()[0] for t in tables)

    def counting(stage: str) -> Callable[[], None]:
        done = 0

        def count() -> None:
            nonlocal done
            done += 1
            if done % 100 == 1 or done == total:
                progress(stage, done, total)

        return count

    count = counting("Copying")
    copied = [await _copy(target, reader, table, count) for table in tables]
    await _continue_numbering(target, reader)
    count = counting("Verifying")
    for table, expected in zip(tables, copied, strict=True):
        if await _read_back(target, table, expected.widest, count) != expected:
            raise AnetError(
                Reason.STORAGE_FAILED,
                f"The copy of `{table.name}` differs from the original, so {url} was left empty; "
                "keep using SQLite, and report this.",
            )
    await target.execute(f"ANALYZE {', '.join(table.name for table in tables)}")
    return int(total)


def _shared_tables(reader: sqlite3.Connection, tables: list[_Table]) -> list[_Table]:
    """Return the tables to copy: all but the search index, which each engine builds itself."""
    names = reader.execute(
        """SELECT name FROM pragma_table_list
           WHERE schema = 'main' AND type = 'table' AND name NOT LIKE 'sqlite%'"""
    )
    columns = "SELECT name FROM pragma_table_info(?)"
    ours = {name: {c for (c,) in reader.execute(columns, [name])} for (name,) in names.fetchall()}
    theirs = {table.name: set(table.columns) for table in tables}
    if strange := [name for name in ours if ours[name] != theirs.get(name)]:
        raise AnetError(
            Reason.WRONG_STATE,
            f"The table {strange[0]!r:.60} is not as anet made it, so nothing was copied; "
            "take out what was added to it.",
        )
    return [table for table in tables if table.name in ours]


async def _copy(
    target: asyncpg.Connection, reader: sqlite3.Connection, table: _Table, count: Callable[[], None]
) -> _Tally:
    tally = _Tally()

    def records() -> Iterator[list[object]]:
        for row in reader.execute(table.everything):
            tally.add(row)
            count()
            yield list(map(_for_postgres, row, table.booleans))

    # The counts, balances and search notes that triggers would make are among the rows.
    await target.execute(f"ALTER TABLE {table.name} DISABLE TRIGGER USER")
    await target.copy_records_to_table(table.name, records=records(), columns=table.columns)
    await target.execute(f"ALTER TABLE {table.name} ENABLE TRIGGER USER")
    return tally


async def _read_back(
    target: asyncpg.Connection, table: _Table, widest: int, count: Callable[[], None]
) -> _Tally:
    tally, at_once = _Tally(), min(_ROWS_AT_ONCE, _BYTES_AT_ONCE // widest + 1)
    cursor = await target.cursor(table.everything)
    while rows := await cursor.fetch(at_once):
        for row in rows:
            tally.add(map(_as_in_sqlite, row))
            count()
    return tally


def _for_postgres(value: object, is_boolean: bool) -> object:
    if isinstance(value, str):
        return escaped(value)
    return bool(value) if is_boolean and value is not None else value


def _as_in_sqlite(value: object) -> object:
    if isinstance(value, str):
        return unescaped(value)
    return int(value) if isinstance(value, bool) else value


async def _continue_numbering(target: asyncpg.Connection, reader: sqlite3.Connection) -> None:
    """Advance each sequence past the copied rows, and past the numbers of pruned events."""
    spent = dict(reader.execute("SELECT name, seq FROM sqlite_sequence"))
    for table, column in (await numbered_columns(target)).items():
        await target.execute(
            f"""SELECT setval(pg_get_serial_sequence('{table}', '{column}'),
                              greatest(max({column}), $1::bigint) + 1, false) FROM {table}""",
            spent.get(table, 0),
        )


@contextlib.contextmanager
def _up_to_date(source: Path) -> Iterator[sqlite3.Connection]:
    """Open the source for reading. If its format is old, upgrade and open a temporary copy."""
    scripts = migrations.load_migrations("hub.store.engines.sqlite")
    with files.snapshot(source) as reader:
        version = migrations.stored_version(reader, source, scripts)
        files.require_sound(reader, source)
        if version == len(scripts):
            yield reader
            return
        with tempfile.TemporaryDirectory(dir=source.parent, prefix=".creating-") as folder:
            files.copy(reader, upgraded := Path(folder, source.name))
            with contextlib.closing(sqlite3.connect(upgraded, isolation_level=None)) as copy:
                migrations.migrate(copy, version, scripts)
                yield copy


@contextlib.contextmanager
def _unchanging(source: Path) -> Iterator[None]:
    with files.snapshot(source) as watcher:
        watcher.execute("COMMIT")  # From here on it sees what others write.
        before = watcher.execute("PRAGMA data_version").fetchone()
        yield
        if watcher.execute("PRAGMA data_version").fetchone() != before:
            raise AnetError(
                Reason.BUSY,
                f"{source} was written to meanwhile, so the copy was undone; "
                "stop whatever uses that file, and try again.",
            )


@contextlib.contextmanager
def _unfit_rows(source: Path) -> Iterator[None]:
    """Report a wrong type or a broken reference, which SQLite allows in a manual edit."""
    try:
        yield
    except (asyncpg.IntegrityConstraintViolationError, asyncpg.DataError, TypeError) as error:
        raise AnetError(
            Reason.STORAGE_FAILED,
            f"PostgreSQL does not take a row of {source} ({getattr(error, 'message', error)}), "
            "so nothing was copied; correct that row.",
        ) from None
