"""What a sender's trail does to its task, with the runs and the other server played by the test."""

import pytest

from hub.protocol import limits
from hub.protocol.accounts.models import Role
from hub.protocol.nodes.models import Presence
from hub.protocol.tasks.guests import Guest
from hub.protocol.tasks.trails import Trail
from tests.support.hub import refused, send
from tests.support.runs import PlayedRun


@pytest.fixture
async def nodes(hub):
    return {alias: await hub.node(alias) for alias in "ab"}


@pytest.fixture
def start(hub, nodes):
    async def start(alias):
        """A run, and the trail that it sends along."""
        (work,) = (await nodes[alias].link.inbox(1)).assignments
        run = await PlayedRun.start(hub, nodes[alias])
        return run, work.trail.through(run.token)

    return start


async def state_after_the_check(hub, task):
    await hub.services.waits.reject_deadlocked()
    task = await hub.admin.task(task.id)
    return task.reason if task.state == "rejected" else task.state


async def test_only_the_nodes_owner_joins_the_runs_tree(hub, start):
    await send(hub.admin, "a")
    run, trail = await start("a")
    own = await send(hub.admin, "b", trail=trail)
    assert (own.parent_id, own.root_id, own.depth) == (run.id, run.id, 1)
    guest = Guest(source="gateway", id="x", name="x", standing="admitted")
    others = [await hub.user("member", Role.MEMBER), await hub.user("boss", Role.ADMIN)]
    for sender, options in [*((other, {}) for other in others), (hub.admin, {"guest": guest})]:
        task = await send(sender, "b", trail=trail, **options)
        assert (task.parent_id, task.root_id, task.depth) == (None, None, 1)
        assert task.state == "held" or options
    assert not (await others[0].task(run.id)).readable
    with refused("unauthorized"):
        await hub.client(trail.runs[0]).nodes()


async def test_a_trail_never_lowers_the_depth(hub, start):
    await send(hub.admin, "a", trail=Trail(depth=limits.DELEGATION_DEPTH - 1))
    run, trail = await start("a")
    for sender in (hub.admin, run.client):
        with refused("depth_limit"):
            await send(sender, "b", trail=Trail(depth=0, runs=trail.runs))


async def test_a_part_carries_the_trail_on(hub, start):
    await send(hub.admin, "a", trail=Trail(depth=2, runs=["0" * 32]))
    run, _ = await start("a")
    await send(run.client, "b")
    _, trail = await start("b")
    assert (trail.depth, trail.runs[0]) == (4, "0" * 32)


async def test_two_runs_that_call_each_others_nodes_are_noticed(hub, start):
    for alias in "ab":
        await send(hub.admin, alias)
    (_, from_a), (_, from_b) = await start("a"), await start("b")
    first = await send(hub.admin, "b", trail=from_a)
    assert await state_after_the_check(hub, first) == "queued"
    second = await send(hub.admin, "a", trail=from_b)
    assert await state_after_the_check(hub, second) == "would_deadlock"
    assert await state_after_the_check(hub, first) == "queued"


async def test_runs_that_fill_a_node_between_them_are_noticed(hub, nodes, start):
    await nodes["a"].link.report(Presence(status="idle", concurrency=2))
    for _ in range(2):
        await send(hub.admin, "a")
    (_, one), (_, other) = await start("a"), await start("a")
    first = await send(hub.admin, "a", trail=one)
    assert await state_after_the_check(hub, first) == "queued"
    second = await send(hub.admin, "a", trail=other)
    assert await state_after_the_check(hub, second) == "would_deadlock"
    assert await state_after_the_check(hub, first) == "queued"
