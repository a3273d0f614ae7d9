"""An idle daemon's memory and CPU, with 100 nodes. Run: python -m tests.bench.idle_nodes"""

import asyncio
import time

import psutil

from anet_tui.client.client import Client
from tests.bench.measure import throwaway_anet
from tests.support.agents import answer

NODES = 100
IDLE_SECONDS = 120  # Two rounds of its slowest regular chores.


async def add_nodes(anet, numbers):
    """Each has done one task, so that its journal and log are open."""
    async with Client.open(anet.home) as client:
        for number in numbers:
            alias = f"node-{number}"
            await client.create_node(alias=alias, runtime="command", command=["cat"], cwd=anet.cwd)
            assert (await answer(client, alias)).state == "completed"


def main():
    with throwaway_anet() as anet:
        daemon = psutil.Process(anet.up())
        empty = daemon.memory_info().rss / 1e6
        asyncio.run(add_nodes(anet, range(NODES)))
        daemon.cpu_percent()
        time.sleep(IDLE_SECONDS)
        cpu, full = daemon.cpu_percent(), daemon.memory_info().rss / 1e6
        helpers = sum(child.memory_info().rss for child in daemon.children(recursive=True)) / 1e6
    print(f"{NODES} idle nodes, against {empty:.0f} MB with none:")
    for figure, unit, target in (
        (cpu, "% of a core", 1),
        (full + helpers, " MB with its helper processes", 200),
        ((full - empty) / NODES, " MB a node", 1),
    ):
        verdict = "met" if figure < target else "MISSED"
        print(f"  {figure:.2f}{unit} (target under {target}, {verdict})")


if __name__ == "__main__":
    main()
