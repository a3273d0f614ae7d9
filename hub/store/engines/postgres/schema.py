"""Migrate a PostgreSQL database to the current format. Only the first hub to start does it."""

import asyncio
import functools

import asyncpg

from hub.protocol.errors import AnetError, Reason
from hub.sqlite.migrations import load_migrations
from hub.store.engines.database_url import DatabaseUrl
from hub.store.engines.postgres import locks
from hub.store.engines.postgres.dump_detection import mark_first_time

_LOOKS = 20
_UNGUARDED_HUBS = """
    SELECT DISTINCT coalesce(client_hostname, host(client_addr), 'user ' || usename) AS place
    FROM pg_stat_activity WHERE datname = current_database() AND application_name = 'anet'
    ORDER BY place"""


@functools.cache
def known_format() -> int:
    return len(load_migrations("hub.store.engines.postgres"))


async def migrate(connection: asyncpg.Connection, url: DatabaseUrl) -> None:
    migrations = load_migrations("hub.store.engines.postgres")
    async with connection.transaction():
        await connection.execute(f"SELECT pg_advisory_xact_lock({locks.MIGRATING})")
        await connection.execute("CREATE TABLE IF NOT EXISTS anet_format (version integer)")
        version = await stored_format(connection, url)
        if version == 1:
            await _require_no_first_format_hubs(connection, url)
        for number, script in enumerate(migrations[version:], start=version + 1):
            await connection.execute(f"{locks.for_writing([])}; {script}")
            await connection.execute("INSERT INTO anet_format VALUES ($1)", number)
        if await connection.fetchval("SELECT mark IS NULL FROM origin"):
            await mark_first_time(connection)


async def _require_no_first_format_hubs(connection: asyncpg.Connection, url: DatabaseUrl) -> None:
    """Raise if format 1 hubs are connected. Later ones stop by themselves after an upgrade."""
    for _ in range(_LOOKS):
        if not (hubs := await connection.fetch(_UNGUARDED_HUBS)):
            return
        await asyncio.sleep(0.1)  # The connections of a hub that has just stopped take a moment.
        await connection.execute("SELECT pg_stat_clear_snapshot()")
    raise AnetError(
        Reason.WRONG_STATE,
        f"{url} needs an upgrade, and hubs of an older anet still use it (from "
        f"{', '.join(hub['place'] for hub in hubs)}); stop each with `anet down --drain`, and "
        "start them on this version.",
    )


async def stored_format(connection: asyncpg.Connection, url: DatabaseUrl) -> int:
    """Return the format version, or 0 if the database holds no hub. Raise if it is too new."""
    if not await connection.fetchval("SELECT to_regclass('anet_format') IS NOT NULL"):
        return 0
    version: int = await connection.fetchval("SELECT max(version) FROM anet_format") or 0
    if version > (known := known_format()):
        raise AnetError(
            Reason.STORAGE_FAILED,
            f"{url} was written by a newer anet (format {version}, this one reads up to "
            f"{known}); upgrade anet to open it.",
        )
    return version


async def numbered_columns(connection: asyncpg.Connection) -> dict[str, str]:
    """Return the identity column of each table that has one."""
    rows = await connection.fetch(
        """SELECT table_name, column_name FROM information_schema.columns
           WHERE table_schema = current_schema() AND is_identity = 'YES'"""
    )
    return {row["table_name"]: row["column_name"] for row in rows}
