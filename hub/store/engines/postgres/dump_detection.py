"""Detect whether a database was loaded from a dump since the hub last ran in it.

The mark is one row's table OID and transaction id. A restart, a vacuum, a standby's promotion and
`pg_upgrade` keep both, and a dump holds neither. The OID alone is not enough, as two new servers
number their tables alike. The server's system identifier does not work either, as `pg_upgrade`
changes it.
"""

import asyncpg

_MARK = "SELECT tableoid || '/' || xmin FROM anet_format WHERE version = 1"


async def is_from_a_dump(connection: asyncpg.Connection) -> bool:
    if not await connection.fetchval("SELECT to_regclass('origin') IS NOT NULL"):
        return True  # A dump of an earlier format. `migrate` leaves none without the table.
    return bool(await connection.fetchval(f"SELECT mark <> ({_MARK}) FROM origin"))


async def mark_first_time(connection: asyncpg.Connection) -> None:
    """Set the first mark of a database.

    Format 1 had no mark, but each hub wrote a row when it started. If those rows all come from the
    same transaction as the format's own row, no hub has run since a restore.
    """
    untouched = await connection.fetchval(
        """SELECT bool_and(hubs.xmin = anet_format.xmin) FROM hubs, anet_format
           WHERE version = 1"""
    )
    if untouched:
        await connection.execute("UPDATE origin SET mark = 'elsewhere'")
    else:
        await mark_as_original(connection)


async def mark_as_original(connection: asyncpg.Connection) -> None:
    """Set the mark. Rewrite its row first, as the next restore may repeat the last one's id."""
    await connection.execute(
        f"""UPDATE anet_format SET version = 1 WHERE version = 1;
            UPDATE origin SET mark = ({_MARK})"""
    )
