"""Bringing a database up to this version's format, once, whichever hub comes first."""

import asyncpg

from hub.protocol.errors import AnetError, Reason
from hub.sqlite.migrations import load_migrations
from hub.store.address import DatabaseUrl
from hub.store.postgres import locks


async def migrate(connection: asyncpg.Connection, url: DatabaseUrl) -> None:
    migrations = load_migrations("hub.store.postgres")
    async with connection.transaction():
        await connection.execute(f"SELECT pg_advisory_xact_lock({locks.MIGRATING})")
        await connection.execute("CREATE TABLE IF NOT EXISTS anet_format (version integer)")
        version = await stored_format(connection, url)
        for number, script in enumerate(migrations[version:], start=version + 1):
            await connection.execute(f"{locks.for_writing([])}; {script}")
            await connection.execute("INSERT INTO anet_format VALUES ($1)", number)


async def stored_format(connection: asyncpg.Connection, url: DatabaseUrl) -> int:
    """0 if the database holds no hub. One that is too new is refused."""
    if not await connection.fetchval("SELECT to_regclass('anet_format') IS NOT NULL"):
        return 0
    version: int = await connection.fetchval("SELECT max(version) FROM anet_format") or 0
    if version > (known := len(load_migrations("hub.store.postgres"))):
        raise AnetError(
            Reason.STORAGE_FAILED,
            f"{url} was written by a newer anet (format {version}, this one reads up to "
            f"{known}); upgrade anet to open it.",
        )
    return version


async def numbered_columns(connection: asyncpg.Connection) -> dict[str, str]:
    """By table, the column that the database numbers."""
    rows = await connection.fetch(
        """SELECT table_name, column_name FROM information_schema.columns
           WHERE table_schema = current_schema() AND is_identity = 'YES'"""
    )
    return {row["table_name"]: row["column_name"] for row in rows}
