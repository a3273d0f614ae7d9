"""Find out which hub a database holds, without changing the database."""

from pathlib import Path

from hub.protocol.errors import AnetError, Reason
from hub.sqlite.files import snapshot, translating_errors
from hub.store.engines.database_url import DatabaseUrl, require_driver


async def stored_hub_id(place: Path | DatabaseUrl) -> str | None:
    if isinstance(place, Path):
        if not place.exists():
            return None
        with translating_errors(place), snapshot(place) as reader:
            return str(reader.execute("SELECT id FROM hub").fetchone()[0])
    require_driver()
    from hub.store.engines.postgres.connections import PATIENCE_SECONDS, connected
    from hub.store.engines.postgres.schema import stored_format

    async with connected(place, PATIENCE_SECONDS) as connection:
        if not await stored_format(connection, place):
            return None
        return str(await connection.fetchval("SELECT id FROM hub"))


async def require_unused_hub(url: DatabaseUrl) -> None:
    """Refuse a database that holds no hub, or that a running hub is connected to."""
    if await stored_hub_id(url) is None:
        raise AnetError(Reason.NOT_FOUND, f"{url} holds no hub; run `pg_restore` first.")
    from hub.store.engines.postgres import locks
    from hub.store.engines.postgres.connections import PATIENCE_SECONDS, connected

    async with connected(url, PATIENCE_SECONDS) as connection:
        running = await connection.fetchval(locks.COUNT_ALIVE)
    if running:
        raise AnetError(
            Reason.DAEMON_RUNNING,
            f"Hubs are running on {url} ({running}); stop each with `anet down` first.",
        )
