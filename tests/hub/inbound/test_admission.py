import pytest

from hub.protocol.messages import NewMessage
from hub.protocol.tasks.models import TaskFilter, Work
from tests.support.hub import refused, send
from tests.support.runs import PlayedRun


@pytest.mark.parametrize(
    ("policy", "standing", "acts", "outcome"),
    [
        ("approve", None, False, "pending_approval"),
        ("approve", "allow", False, "peer"),
        ("approve", "allow", True, "pending_approval"),
        ("approve", "trust", True, "peer"),
        ("approve", "deny", False, "denied"),
        ("open", None, False, "public"),
        ("open", None, True, "pending_approval"),
        ("open", "deny", False, "denied"),
        ("closed", None, False, "not_accepting"),
        ("closed", "allow", False, "peer"),
        ("closed", "deny", False, "not_accepting"),
    ],
)
async def test_the_policy_decides(hub, node, sam, sam_id, policy, standing, acts, outcome):
    await node.publish(policy=policy, acts=acts, peers={sam_id: standing} if standing else {})
    task = await send(sam, node.aid)
    assert (task.reason or task.trust) == outcome
    assert len((await node.link.inbox(1)).assignments) == (task.state == "queued")
    assert (await send(hub.admin, "seller")).trust == "owner"


async def test_a_denied_person_gains_nothing_by_a_new_node_or_a_trusted_one(hub, node, sam, sam_id):
    friend = await hub.user("fred")
    relay, puppet = await hub.node("relay", friend), await hub.node("puppet", sam)
    await relay.publish(policy="open")
    await node.publish(peers={sam_id: "deny", puppet.aid: "trust", relay.aid: "trust"})
    assert (await send(hub.client(puppet.token), node.aid)).reason == "denied"
    await send(sam, relay.aid)
    run = await PlayedRun.start(hub, relay)
    assert (await send(run.client, node.aid)).reason == "denied"
    assert (await send(hub.client(relay.token), node.aid)).trust == "peer"


async def test_a_task_that_is_turned_away_leaves_nothing_with_the_node(hub, node, sam):
    await node.publish(policy="closed")
    task = await send(sam, node.aid)
    assert (await hub.admin.tasks(TaskFilter())).tasks == []
    with refused("task_not_found"):
        await hub.client(node.token).task(task.id)
    await node.publish(policy="open")
    assert (await sam.retry(task.id)).state == "queued"
    assert [found.id for found in (await hub.admin.tasks(TaskFilter())).tasks] == [task.id]


async def test_the_approval_queue_has_limits_and_an_end(hub, node, sam):
    await node.publish(max_pending=4)
    member = await hub.user("mia", "member")
    reasons = [(await send(who, node.aid)).reason for who in [sam] * 4 + [member] * 2]
    waiting, full = "pending_approval", "pending_full"
    assert reasons == [waiting, waiting, waiting, full, waiting, full]
    await hub.services.deadlines.reject_unapproved()
    assert (await hub.admin.node("seller")).held == 4
    await node.publish(pending_hours=1e-9)
    await hub.services.deadlines.reject_unapproved()
    assert {task.reason for task in (await sam.tasks(TaskFilter())).tasks} == {
        "pending_expired",
        full,
    }


async def test_a_new_policy_reaches_the_tasks_that_are_open(hub, node, sam, sam_id):
    tasks = [await send(sam, node.aid) for _ in range(3)]
    await hub.admin.approve(tasks[1].id)

    async def states():
        return [(await sam.task(task.id)).state for task in tasks]

    await node.publish(peers={sam_id: "allow"})
    await node.take()
    assert await states() == ["running", "queued", "queued"]
    await node.publish()
    assert await states() == ["running", "queued", "held"]
    await node.publish(peers={sam_id: "deny"})
    assert await states() == ["canceled", "rejected", "rejected"]


async def test_follow_ups_retries_and_broadcasts_are_admitted_afresh(hub, node):
    member = await hub.user("mia", "member")
    first = await send(member, "seller")
    await hub.admin.approve(first.id)
    await node.fail()
    assert (await send(member, "seller", continues=first.id)).state == "held"
    assert (await member.retry(first.id)).state == "held"
    await node.publish(policy="closed")
    (task,) = (await member.broadcast(Work(text="all", message_id="b"))).tasks
    assert task.reason == "not_accepting"


async def test_a_message_is_refused_where_a_task_would_be(hub, node):
    member, hello = await hub.user("mia", "member"), NewMessage(to="seller", text="hello")
    await member.send_message(hello)
    await node.publish(peers={(await member.whoami()).user_id: "deny"})
    with refused("denied"):
        await member.send_message(hello)
    await node.publish(policy="closed")
    with refused("not_accepting"):
        await member.send_message(hello)
    assert (await hub.admin.send_message(hello)).title == "hello"
