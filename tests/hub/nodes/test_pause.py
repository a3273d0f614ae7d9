"""The hub's part in pausing, continuing and interrupting, with nodes that the test plays."""

import time

import pytest

from hub.protocol.accounts.models import NewNetwork
from hub.protocol.nodes.models import Pause, Presence
from hub.protocol.nodes.pause import reassign_warning
from hub.protocol.tasks.work import Outcome
from tests.support.hub import refused, send
from tests.support.runs import PlayedRun
from tests.support.waiting import eventually


@pytest.fixture
async def node(hub):
    return await hub.node("worker")


async def offered(node):
    return [work.text for work in (await node.link.inbox(9)).assignments]


async def test_all_means_the_callers_own_nodes_in_every_network(hub, node):
    bob = await hub.user("bob", "member")
    await hub.node("bobs", bob)
    other = await hub.admin.accounts.create_network(NewNetwork(name="other"))
    await hub.node("elsewhere", hub.client(hub.admin.connection.token, other))
    assert {each.alias for each in await hub.admin.pause(None)} == {"worker", "elsewhere"}
    assert (await bob.node("bobs")).pause is None
    with refused("permission_denied", "owner"):
        await bob.resume("worker")
    assert [each.pause for each in await hub.admin.resume(None)] == [None, None]


async def test_a_suspended_attempt_is_queued_once_and_keeps_its_output(hub, node):
    task = await send(hub.admin, "worker")
    cut = Outcome(attempt=(await node.take()).attempt, reason="paused", partial_output="first")
    await hub.admin.pause("worker")
    await node.link.finish(cut)
    with refused("stale_attempt"):
        await node.link.finish(cut)
    paused = await hub.admin.task(task.id)
    assert (paused.state, paused.attempt, paused.partial_output) == ("queued", 2, "first")
    assert paused.node_paused and await offered(node) == []
    with refused("wrong_state", "anet resume worker"):
        await hub.admin.continue_task(task.id)
    await hub.admin.resume("worker")
    assert (await node.complete()).continuing
    done = await hub.admin.task(task.id)
    assert (done.result, done.reason, done.partial_output) == ("done", None, "first")


async def test_a_task_that_stays_ended_is_never_ended_by_a_limit(hub, node):
    task = await send(hub.admin, "worker", stays_ended=True)
    attempt = (await node.take()).attempt
    await node.link.finish(Outcome(attempt=attempt, reason="usage_limit", detail="org-1234"))
    assert not (await node.complete()).continuing
    done = await hub.admin.task(task.id)
    assert [move.state for move in done.timeline if move.state.ended] == ["completed"]
    assert "org-1234" not in done.model_dump_json()


@pytest.mark.parametrize("by", ["owner", "limit"])
async def test_a_pause_uses_up_no_time_to_live(hub, node, by):
    hold = Pause(id="x", cause="limit") if by == "limit" else None
    await (node.link.report(Presence(status="idle", hold=hold)) if hold else hub.admin.pause(None))
    task = await send(hub.admin, "worker", ttl=0.3)
    await eventually(lambda: time.time() > task.expires_at.timestamp())
    await hub.services.deadlines.expire_unfetched()
    lifted = time.time()
    await (node.link.report(Presence(status="idle")) if hold else hub.admin.resume(None))
    assert (await hub.admin.task(task.id)).expires_at.timestamp() >= lifted + 0.3


async def test_a_run_that_waits_for_a_paused_node_is_excused_from_its_time_out(hub, node):
    await hub.node("helper")
    await send(hub.admin, "worker")
    run = await PlayedRun.start(hub, node)
    await send(run.client, "helper")
    assert (await node.link.inbox(0)).excused == []
    await hub.admin.pause("helper")
    assert (await node.link.inbox(0)).excused == [run.attempt]


async def test_continue_keeps_the_partial_output_and_retry_drops_it(hub, node):
    task = await send(hub.admin, "worker")
    for words, continuing in [("one", False), ("two", True)]:
        work = await node.take()
        assert (work.continuing, work.context_id) == (continuing, task.context_id)
        await node.link.finish(
            Outcome(attempt=work.attempt, reason="timeout", partial_output=words)
        )
        await hub.admin.continue_task(task.id)
    await hub.admin.cancel(task.id)
    assert (await hub.admin.task(task.id)).partial_output == "one\n\ntwo"
    await hub.admin.retry(task.id)
    assert not (await node.complete()).continuing
    assert (await hub.admin.task(task.id)).partial_output is None
    with refused("wrong_state", "--continue"):
        await hub.admin.continue_task(task.id)


async def test_continuing_a_task_that_stays_ended_makes_a_new_one(hub, node):
    task = await send(hub.admin, "worker", stays_ended=True)
    await node.fail()
    successor = await hub.admin.continue_task(task.id)
    assert (successor.retry_of, successor.context_id) == (task.id, task.context_id)
    assert (await node.complete()).continuing
    assert (await hub.admin.task(task.id)).state == "failed"


async def test_an_interruption_goes_before_all_that_waits_and_loses_none_of_it(hub, node):
    running = await send(hub.admin, "worker", "long")
    await node.take()
    await send(hub.admin, "worker", "unrelated")
    await send(hub.admin, "worker", "patient", continues=running.id)
    urgent = await send(hub.admin, "worker", "urgent", continues=running.id)
    await hub.admin.interrupt(urgent.id)
    assert "interrupted it" in (await hub.admin.task(running.id)).detail
    work = await node.take()
    assert (await hub.admin.interrupt(urgent.id)).state == "running"
    await node.link.finish(Outcome(attempt=work.attempt, result="done"))
    later = [(await node.complete()).text for _ in range(2)]
    assert [work.text, *later] == ["urgent", "unrelated", "patient"]


async def test_only_a_task_that_had_started_may_still_run_on_an_unreachable_node(hub, node):
    first, second = [await send(hub.admin, "worker") for _ in range(2)]
    await node.take()
    assert "may still be running" in reassign_warning(await hub.admin.task(first.id))
    assert reassign_warning(await hub.admin.task(second.id)) is None
