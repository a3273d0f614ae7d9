"""Stop a running hub from using a database that has been upgraded or restored from a dump."""

import asyncpg

from hub.protocol.errors import AnetError, Reason
from hub.store.engines.database_url import DatabaseUrl
from hub.store.engines.postgres.dump_detection import is_from_a_dump
from hub.store.engines.postgres.schema import known_format, stored_format


class DatabaseGuard:
    def __init__(self, url: DatabaseUrl) -> None:
        self._url = url
        self._refusal: AnetError | None = None
        self.newer_formats = f"SELECT FROM anet_format WHERE version > {known_format()}"
        """A query to send along with another. If it finds a row, call `check`."""
        self.refuses_dumps = False
        """False while the hub starts, since that is when it deals with a restored database."""

    def require_clear(self) -> None:
        """Raise what the last `check` raised."""
        if self._refusal:
            raise self._refusal.bare()

    async def check(self, connection: asyncpg.Connection) -> None:
        try:
            if not await stored_format(connection, self._url):
                raise self._changed("has been emptied; restore it, and restart the hub")
            if self.refuses_dumps and await is_from_a_dump(connection):
                raise self._changed("was restored from a dump under this hub; restart the hub")
        except AnetError as error:
            self._refusal = error.bare()
            raise
        self._refusal = None

    def _changed(self, how: str) -> AnetError:
        return AnetError(
            Reason.STORAGE_FAILED, f"The database {self._url} {how}.", case="database_changed"
        )
