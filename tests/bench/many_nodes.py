"""One hub with 5,000 connected nodes: its memory, a broadcast, and a restart.

Run: python -m tests.bench.many_nodes [NODES]

The nodes are outside workers on bare sockets, which redial as anet's own nodes do.
"""

import asyncio
import contextlib
import resource
import sys
import time

import psutil
import uvloop

from hub.support.backoff import Backoff
from tests.bench import load, workloads
from tests.bench.measure import throwaway_anet
from tests.support.waiting import eventually

WARM_UP = 100
PATIENCE = 600


class Crowd:
    def __init__(self, url):
        self.url = url
        self.connected, self.reached, self.stays = set(), set(), []

    async def stay(self, alias, token):
        backoff = Backoff()
        while True:
            with (
                contextlib.suppress(OSError),
                contextlib.closing(await load.Line.to(self.url, token)) as line,
            ):
                await line.follow(f"/events/{alias}")
                self.connected.add(alias)
                backoff.reset()
                while await line.event("broadcast"):
                    self.reached.add(alias)
            self.connected.discard(alias)
            await backoff.wait()

    async def grow(self, anet, connect, size):
        aliases = (f"node-{number}" for number in range(len(self.stays), size))

        async def enrol():
            operator = await connect(self.url, anet.config["token"])
            token_for = workloads.worker_tokens(operator, anet.config["network_id"])
            for alias in aliases:
                self.stays.append(asyncio.create_task(self.stay(alias, await token_for(alias))))

        await asyncio.gather(*(enrol() for _ in range(workloads.CLIENTS)))
        await eventually(lambda: len(self.connected) == size, PATIENCE)

    async def broadcast(self, anet, connect):
        self.reached.clear()
        operator, start = await connect(self.url, anet.config["token"]), time.perf_counter()
        await operator.post("/api/broadcast", {"message": load.task_text()})
        await eventually(lambda: len(self.reached) == len(self.stays), PATIENCE)
        print(f"A broadcast reached all {len(self.reached):,} in {since(start)}")


def since(start):
    return f"{time.perf_counter() - start:.1f} s"


async def main(anet, size):
    daemon = psutil.Process(anet.up())
    crowd = Crowd(anet.config["hub"])
    async with load.lines() as connect:
        await crowd.grow(anet, connect, WARM_UP)
        few = daemon.memory_info().rss
        await crowd.grow(anet, connect, size)
        many = daemon.memory_info().rss
        each = (many - few) / (size - WARM_UP) / 1000
        print(
            f"{size:,} connected nodes: {many / 1e6:.0f} MB, {each:.1f} KB each "
            f"(target under 60 KB, {'met' if each < 60 else 'MISSED'})"
        )
        await crowd.broadcast(anet, connect)

        start = time.perf_counter()
        await asyncio.to_thread(anet, "down")
        await eventually(lambda: not crowd.connected)
        print(f"The daemon stopped in {since(start)}")
        await asyncio.to_thread(anet.up)
        start = time.perf_counter()
        await eventually(lambda: len(crowd.connected) == size, PATIENCE)
        print(f"All {size:,} were back {since(start)} after it was up again")
        await crowd.broadcast(anet, connect)
    for stay in crowd.stays:
        stay.cancel()


if __name__ == "__main__":
    size = int(sys.argv[1]) if sys.argv[1:] else 5_000
    resource.setrlimit(
        resource.RLIMIT_NOFILE, (size + 1_000, resource.getrlimit(resource.RLIMIT_NOFILE)[1])
    )
    with throwaway_anet() as anet:
        uvloop.run(main(anet, size))
