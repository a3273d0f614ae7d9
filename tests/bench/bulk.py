"""Canceling and retrying a full queue in one request, against one request a task.

Run: python -m tests.bench.bulk [TASKS]

Meanwhile a reader follows the events, and another client keeps sending, to show any stall.
"""

import asyncio
import contextlib
import sys
import tempfile
import time
from pathlib import Path

import uvloop

from hub.protocol import limits
from hub.protocol.tasks.bulk import BulkOrder
from hub.store.engines.database_url import DatabaseUrl
from tests.bench.measure import report_ratio
from tests.support.hub import TestHub, send
from tests.support.postgres import Postgres

SINGLES = 200
SENDERS = 20


async def fill(hub, node, count):
    await hub.node(node)
    numbers, ids = iter(range(count)), []

    async def sender():
        for number in numbers:
            ids.append((await send(hub.admin, node, f"job {number}")).id)

    await asyncio.gather(*(sender() for _ in range(SENDERS)))
    return ids


async def read_events(events, count):
    """Fails if the hub drops the stream."""
    while count:
        event = await anext(events)
        count -= bool(event.task and event.task.node == "full")


async def keep_sending(hub, waits):
    while True:
        start = time.perf_counter()
        await send(hub.admin, "bystander")
        waits.append(time.perf_counter() - start)
        await asyncio.sleep(0.05)


async def measure(engine, place, count):
    async with TestHub.open(place) as hub:
        await hub.node("bystander")
        few = await fill(hub, "few", SINGLES)
        await fill(hub, "full", count)
        for move in ("cancel", "retry"):
            start = time.perf_counter()
            for task_id in few:
                await getattr(hub.admin, move)(task_id)
            singly = (time.perf_counter() - start) / SINGLES * count
            async with contextlib.aclosing(hub.admin.events()) as events:
                await anext(events)
                waits = []
                reader = asyncio.create_task(read_events(events, count))
                bystander = asyncio.create_task(keep_sending(hub, waits))
                start = time.perf_counter()
                result = await hub.admin.move_many(move, BulkOrder(node="full"))
                together = time.perf_counter() - start
                bystander.cancel()
                await reader
            assert len(result.done) == count
            report_ratio(f"{engine}, {move} {count:,}", together, singly, 0.5)
            print(f"  the slowest of {len(waits)} sends meanwhile: {max(waits) * 1000:.0f} ms")


async def main(count):
    with tempfile.TemporaryDirectory() as folder:
        await measure("SQLite", Path(folder), count)
    with Postgres.open() as server:
        await measure("PostgreSQL", DatabaseUrl(server.new_database()), count)


if __name__ == "__main__":
    uvloop.run(main(int(sys.argv[1]) if sys.argv[1:] else limits.OPEN_TASKS_PER_NODE))
