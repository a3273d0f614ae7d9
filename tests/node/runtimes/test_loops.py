"""Nodes whose URL leads back to themselves, through A2A or agent://."""

import pytest

from hub.protocol import limits
from hub.protocol.tasks.models import TaskFilter
from node.gateway.settings import NewClient
from node.home import Home
from tests.support.agents import answer
from tests.support.machines import Machine

ROOMY = limits.DELEGATION_DEPTH + 2


async def stand_in(client, alias, target, target_alias, concurrency):
    hub = target.hub.connection
    await client.create_node(
        alias=alias,
        runtime="a2a",
        url=str(hub.pool.base_url.join(f"/a2a/{target_alias}")),
        env={"A2A_TOKEN": hub.token},
        concurrency=concurrency,
    )


async def depths(*clients):
    pages = [await client.hub.tasks(TaskFilter()) for client in clients]
    return sorted(task.depth for page in pages for task in page.tasks)


@pytest.fixture
async def elsewhere(home):
    machine = await Machine(Home(home.path.with_name("elsewhere")), port=0).start()
    yield machine.client
    await machine.stop()


async def test_a_node_that_calls_itself_meets_the_depth_limit(client):
    await stand_in(client, "n", client, "n", ROOMY)
    task = await answer(client, "n")
    assert await depths(client) == list(range(limits.DELEGATION_DEPTH + 2))
    assert (task.state, task.reason) == ("failed", "depth_limit") and "URL" in task.detail
    assert len((await client.hub.tasks(TaskFilter(root_id=task.id))).tasks) == ROOMY - 1


@pytest.mark.parametrize("concurrency", [1, 3])
async def test_a_node_that_waits_for_itself_is_told(client, concurrency):
    await stand_in(client, "n", client, "n", concurrency)
    task = await answer(client, "n")
    assert await depths(client) == list(range(concurrency + 1))
    assert (task.state, task.reason) == ("failed", "would_deadlock")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("concurrency", "reason", "tasks"), [(1, "would_deadlock", 3), (ROOMY, "depth_limit", ROOMY)]
)
async def test_a_loop_through_two_hubs_ends(client, elsewhere, concurrency, reason, tasks):
    await stand_in(client, "here", elsewhere, "there", concurrency)
    await stand_in(elsewhere, "there", client, "here", concurrency)
    assert (await answer(client, "here")).reason == reason
    assert await depths(client, elsewhere) == list(range(tasks))


@pytest.mark.parametrize(
    ("concurrency", "reason", "tasks"), [(1, "would_deadlock", 2), (ROOMY, "depth_limit", ROOMY)]
)
async def test_a_loop_through_the_homes_own_gateway_ends(client, concurrency, reason, tasks):
    gateway = client.daemon.gateway
    await gateway.start(port=0)
    await client.create_node(
        alias="n",
        runtime="agent-url",
        url=f"agent://127.0.0.1:{(await gateway.status()).port}/n",
        env={"AGC_TOKEN": (await gateway.authorize(NewClient(name="self"))).token},
        concurrency=concurrency,
    )
    assert (await answer(client, "n")).reason == reason
    assert await depths(client) == list(range(tasks))
