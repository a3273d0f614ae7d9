"""Who reaches which node, and what each of them sees."""

import asyncio

import pytest
from a2a.client.errors import AgentCardResolutionError
from a2a.utils import errors

from anet_tui.settings import HomeConfig
from hub.protocol.accounts.models import NewNetwork, NewUser
from hub.protocol.identity.receipts import Digest, open_receipt
from hub.protocol.nodes.directory import Listing
from hub.protocol.nodes.inbound import InboundChange
from hub.protocol.tasks.models import TaskFilter
from tests.hub.a2a.outsider import assembled, facts, result, state
from tests.hub.wire import rpc
from tests.support.agents import answer
from tests.support.hub import PASSWORD
from tests.support.machines import Machine, second_home
from tests.support.waiting import eventually


@pytest.fixture
async def sam(client, home):
    """Another user's daemon, in a network of their own on the same hub."""
    signed_in = await client.hub.accounts.register(NewUser(username="sam", password=PASSWORD))
    there = second_home(home)
    HomeConfig.update(there, token=signed_in.token, network_id=signed_in.network_id)
    machine = await Machine(there).start()
    yield machine.client
    await machine.stop()


@pytest.fixture
async def seller(sam):
    node = await sam.create_node(alias="seller", runtime="command", command=["tr", "a-z", "A-Z"])
    await sam.daemon.change_listing("seller", Listing(published=True, description="Crème 翻译"))
    return node


async def approve_next(owner):
    async def held():
        return (await owner.hub.tasks(TaskFilter(state=["held"]))).tasks

    await owner.hub.approve((await eventually(held))[0].id)


async def test_a_stranger_waits_for_approval_and_can_prove_the_result(client, sam, seller, visit):
    stranger = await visit(client.hub, seller.aid)
    assert stranger.card.description == "Crème 翻译"
    task, _ = await asyncio.gather(stranger.send("hello"), approve_next(sam))
    assert (result(task), facts(task)["anet.trust"]) == ("HELLO", "approved")
    key_log = await client.hub.key_log(seller.aid)
    receipt = open_receipt(facts(task)["anet.receipt"], key_log, seller.aid)
    assert (receipt.requests, receipt.result) == ([Digest.of("hello")], Digest.of("HELLO"))

    stream = stranger.stream("again", context_id=task.context_id)
    held = (await anext(stream)).task
    assert (state(held), facts(held)["anet.inbound"]) == ("SUBMITTED", "pending_approval")
    await approve_next(sam)
    assert assembled([event async for event in stream]) == "AGAIN"
    assert [found.id for found in (await stranger.list()).tasks] == [held.id, task.id]


async def test_another_network_reaches_only_a_published_aid(client, sam, seller, visit):
    stranger = await visit(client.hub, seller.aid)
    await sam.daemon.change_listing("seller", Listing(published=False))
    for name in ("seller", seller.id, seller.aid):
        with pytest.raises(AgentCardResolutionError, match="404"):
            await visit(client.hub, name, signed=False)
    with pytest.raises(errors.A2AError, match="404"):
        await stranger.send("hello")


async def test_a_task_that_is_turned_away_is_rejected_with_the_reason(client, sam, seller, visit):
    await sam.daemon.change_inbound("seller", InboundChange(policy="closed"))
    stranger = await visit(client.hub, seller.aid)
    task = await stranger.send("hello")
    assert (state(task), facts(task)["anet.reason"]) == ("REJECTED", "not_accepting")
    assert await stranger.get(task.id) == task


async def test_one_of_our_nodes_stands_for_a_strangers(client, sam, seller):
    url = str(client.hub.connection.pool.base_url.join(f"/a2a/{seller.aid}"))
    env = {"A2A_TOKEN": client.hub.connection.token}
    await client.create_node(alias="proxy", runtime="a2a", url=url, env=env)
    task, _ = await asyncio.gather(answer(client, "proxy", "hello"), approve_next(sam))
    assert task.result == "HELLO"


async def test_tasks_and_conversations_are_their_senders_alone(hub, visit):
    await hub.node("n")
    sibling, member = await hub.node("sibling"), await hub.user("mia", "member")
    callers = [
        await visit(holder, "n", token, signed=False)
        for holder, token in ((member, None), (hub.admin, None), (hub.admin, sibling.token))
    ]
    tasks = [await caller.send("mine", wait=False, message_id="same") for caller in callers]
    for caller, own in zip(callers, tasks, strict=True):
        assert [task.id for task in (await caller.list()).tasks] == [own.id]
        for task_id in {task.id for task in tasks} - {own.id}:
            answering, watching = caller.send("x", task_id=task_id), caller.subscribe(task_id)
            for call in (caller.get(task_id), caller.cancel(task_id), answering, anext(watching)):
                with pytest.raises(errors.TaskNotFoundError):
                    await call
    with pytest.raises(errors.InvalidParamsError, match="not yours"):
        await callers[0].send("go on", context_id=tasks[1].context_id)
    again = await callers[0].send("go on", wait=False, context_id=tasks[0].context_id)
    assert again.context_id == tasks[0].context_id


async def test_a_person_in_two_networks_reaches_both_and_is_never_guessed_for(hub, visit, admin):
    lab = hub.client(admin.token, await hub.admin.accounts.create_network(NewNetwork(name="lab")))
    await hub.node("only-there", lab)
    twins = [await hub.node("twin"), await hub.node("twin", lab)]
    await (await visit(hub.admin, "only-there", signed=False)).send("hello", wait=False)
    refusal = await admin.expect(400, "POST", "/a2a/twin", rpc("ListTasks"))
    assert all(twin.aid in refusal["message"] for twin in twins)
    await (await visit(hub.admin, twins[1].aid, signed=False)).send("hello", wait=False)
    there = (await lab.tasks(TaskFilter())).tasks
    assert [(task.node, task.external) for task in there] == [
        ("twin", False),
        ("only-there", False),
    ]


async def test_an_outside_worker_is_an_agent_with_an_unsigned_card(hub, admin, visit):
    worker = await admin.worker("team/w 1")
    outsider = await visit(hub.admin, "team/w 1", signed=False)
    assert not outsider.card.signatures
    task = await outsider.send("hello", wait=False)
    await worker.tool("report_completion", alias=worker.alias, task="hello", result="hi")
    task = await outsider.get(task.id)
    assert (result(task), facts(task)["anet.receipt_verified"]) == ("hi", "unknown")


async def test_nothing_is_served_without_a_token(hub, nobody):
    await hub.node("n")
    await nobody.expect(401, "POST", "/a2a/n", rpc("ListTasks"))
    for name in ("agent-card.json", "jwks.json"):
        await nobody.expect(401, "GET", f"/a2a/n/.well-known/{name}")
