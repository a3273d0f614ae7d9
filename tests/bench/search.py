"""Search and the Overview's charts on a hub with 1,000,000 tasks against one with 10,000.

Run: python -m tests.bench.search [TASKS]
"""

import asyncio
import contextlib
import sqlite3
import sys
import tempfile
import time
from pathlib import Path

import httpx

from tests.bench.big_hub import LARGE, SMALL, filled_hub
from tests.bench.measure import medians, report_ratio

READS = [
    "/v1/activity?minutes=1&periods=30",
    "/v1/activity?minutes=360&periods=28",
    "/v1/search?words=absent",
    "/v1/search?words=9999",
]
# Every task's text is "Task N". A search costs in proportion to the texts with its commonest word.
WORST_CASE = "/v1/search?words=task"
_A_BUSY_WEEK = """
    WITH RECURSIVE ago(i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM ago WHERE i < 7 * 24 * 60)
    INSERT INTO activity_minutes SELECT id, :now - i, 90, 10, 1000, 0.5 FROM networks, ago"""


def compare(hubs):
    with httpx.Client(trust_env=False, timeout=60) as http:

        def reading(hub, path):
            url, tokens = hub
            headers = {"Authorization": f"Bearer {tokens['admin']}"}
            return lambda: http.get(url + path, headers=headers).raise_for_status()

        for count, hub in hubs.items():
            start = time.perf_counter()
            while reading(hub, "/v1/search?words=absent")().json()["indexing"]:
                pass
            print(
                f"Indexing {count:,}: {(time.perf_counter() - start) / count * 1e6:.0f} µs a task"
            )
        for path in READS:
            report_ratio(path, *medians([reading(hub, path) for hub in hubs.values()], 11), 2)
        times = medians([reading(hub, WORST_CASE) for hub in hubs.values()], 3)
        for count, seconds in zip(hubs, times, strict=True):
            print(f"A word that all {count:,} tasks have: {seconds * 1000:.0f} ms")


async def main(folder, large):
    async with contextlib.AsyncExitStack() as stack:
        hubs = {}
        for count in (large, SMALL):
            hubs[count] = await stack.enter_async_context(filled_hub(folder / str(count), count))
            with contextlib.closing(sqlite3.connect(folder / str(count) / "hub.db")) as db, db:
                db.execute(_A_BUSY_WEEK, {"now": int(time.time() // 60)})
        await asyncio.to_thread(compare, hubs)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        asyncio.run(main(Path(name), int(sys.argv[1]) if sys.argv[1:] else LARGE))
