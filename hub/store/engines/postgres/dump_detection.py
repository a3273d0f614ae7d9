"""Telling a database that was loaded from a dump from the one in which the hub last ran.

The mark is where a row lies and who wrote it: its table's OID and its transaction's id. A restart,
a vacuum, a standby's promotion and `pg_upgrade` keep both, and a dump holds neither. The OID alone
would not do, as two new servers number their tables alike. The server's system identifier would not
do either, as `pg_upgrade` changes it.
"""

import asyncpg

_MARK = "SELECT tableoid || '/' || xmin FROM anet_format WHERE version = 1"


async def is_from_a_dump(connection: asyncpg.Connection) -> bool:
    if not await connection.fetchval("SELECT to_regclass('origin') IS NOT NULL"):
        return True  # A dump of an earlier format. `migrate` leaves none without the table.
    return bool(await connection.fetchval(f"SELECT mark <> ({_MARK}) FROM origin"))


async def mark_first_time(connection: asyncpg.Connection) -> None:
    """Format 1 kept no mark, but each hub wrote a row as it started. So no hub has run since a
    restore if those rows all came in one transaction with the format's own."""
    untouched = await connection.fetchval(
        """SELECT bool_and(hubs.xmin = anet_format.xmin) FROM hubs, anet_format
           WHERE version = 1"""
    )
    if untouched:
        await connection.execute("UPDATE origin SET mark = 'elsewhere'")
    else:
        await mark_as_original(connection)


async def mark_as_original(connection: asyncpg.Connection) -> None:
    """The row is written anew, since the next restore may get the same id as the last one did."""
    await connection.execute(
        f"""UPDATE anet_format SET version = 1 WHERE version = 1;
            UPDATE origin SET mark = ({_MARK})"""
    )
