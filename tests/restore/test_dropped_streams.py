import asyncio
import random

from anet_tui.settings import HomeConfig
from tests.bench.soak import drop
from tests.support.agents import GATED, started
from tests.support.waiting import eventually


async def test_a_viewer_that_leaves_as_output_arrives_is_forgotten(daemon, client, project):
    await client.create_node(alias="gated", runtime="command", command=GATED, cwd=project)
    task, config, chance = (
        await started(client, "gated"),
        HomeConfig.read(daemon.home),
        random.Random(1),
    )

    async def come_and_go():
        for _ in range(20):
            await drop(config.hub, f"/v1/tasks/{task.id}/output", config.token, chance)

    await asyncio.gather(*(come_and_go() for _ in range(10)))
    await eventually(lambda: daemon.hub.own.bus.streams == 1, 10)  # The node's own.
