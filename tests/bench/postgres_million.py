"""The reads of `big_hub`, on PostgreSQL. Both hubs get there as `anet hub migrate` takes them.

Run: python -m tests.bench.postgres_million [TASKS]
"""

import asyncio
import contextlib
import sys
import tempfile
import time
from pathlib import Path

from hub.store.engines.database_url import DatabaseUrl
from hub.store.engines.postgres.copy_from_sqlite import copy_hub
from tests.bench.big_hub import LARGE, SMALL, compare, filled_hub
from tests.support.hub import TestHub
from tests.support.postgres import Postgres


@contextlib.asynccontextmanager
async def migrated_hub(server, folder, count):
    async with filled_hub(folder, count) as (_, tokens):
        pass
    url, start = DatabaseUrl(server.new_database()), time.perf_counter()
    rows = await copy_hub(folder / "hub.db", url, lambda stage, done, total: None)
    print(f"{count:,} tasks: {rows:,} rows migrated in {time.perf_counter() - start:.0f} s")
    server.sql(url.whole, "TRUNCATE search_backlog")  # Indexing would disturb the timing.
    async with TestHub.open(url) as hub:
        yield hub.url, tokens


async def main(folder, count):
    with Postgres.open(durable=False) as server:
        async with (
            migrated_hub(server, folder / "large", count) as large,
            migrated_hub(server, folder / "small", SMALL) as small,
        ):
            await asyncio.to_thread(compare, large, small)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        asyncio.run(main(Path(name), int(sys.argv[1]) if sys.argv[1:] else LARGE))
