"""What crosses from one network to another, and what never does."""

from contextlib import aclosing

import pytest

from hub.protocol.identity.receipts import sign_request, verify_sender
from hub.protocol.messages import NewMessage
from hub.protocol.nodes.directory import EntryFilter
from hub.protocol.reports import Usage
from hub.protocol.tasks.models import Step, TaskFilter, Words
from hub.protocol.tasks.work import Outcome
from tests.support.hub import refused, send


@pytest.fixture
async def node(node):
    await node.publish(policy="open")
    return node


async def test_only_a_published_node_is_reached_and_only_by_aid_with_tasks(hub, node, sam):
    private = await hub.node("private")
    await private.publish(published=False, policy="open")
    (entry,) = (await sam.directory(EntryFilter(unpublished=True))).entries
    assert (entry.aid, entry.alias) == (node.aid, None)
    assert len((await hub.admin.directory(EntryFilter(unpublished=True))).entries) == 2
    for call in (
        send(sam, "seller"),
        send(sam, private.aid),
        sam.entry(private.aid),
        sam.node(node.aid),
        sam.send_message(NewMessage(to=node.aid, text="hi")),
    ):
        with refused("node_not_found"):
            await call
    task = await send(sam, node.aid)
    await node.fail()
    await node.publish(published=False, policy="open")
    for call in (send(sam, node.aid, continues=task.id), sam.retry(task.id)):
        with refused("node_not_found"):
            await call


async def test_an_alias_cannot_stand_in_for_a_published_aid(hub, node):
    member = await hub.user("mia", "member")
    await hub.node(node.aid, member)
    assert (await send(hub.admin, node.aid)).node == "seller"


async def test_the_directory_pages(hub, node, sam):
    for alias in "ab":
        await (await hub.node(alias)).publish()
    first = await sam.directory(EntryFilter(limit=2))
    rest = await sam.directory(EntryFilter(limit=2, cursor=first.next_cursor))
    assert len({entry.aid for entry in first.entries + rest.entries}) == 3 and not rest.next_cursor


async def test_the_sender_follows_the_task_from_their_own_network(hub, node, sam):
    async with aclosing(sam.events()) as events:
        start = await anext(events)
        await send(hub.admin, "seller", "not sam's")
        await node.complete()
        task = await send(sam, node.aid)
        await node.complete("the answer")
        pushed = [await anext(events) for _ in range(4)]
    async with aclosing(sam.events(start.id)) as events:
        replayed = [await anext(events) for _ in range(4)]
    assert [e.id for e in pushed] == [e.id for e in replayed] and pushed[-1].task.external
    whole = await sam.task(task.id[:8])
    assert (whole.result, len(whole.timeline)) == ("the answer", 4)
    for wanted in (TaskFilter(), TaskFilter(node=node.aid, state=["completed"])):
        assert [found.id for found in (await sam.tasks(wanted)).tasks] == [task.id]


async def test_nobody_else_in_the_senders_network_or_a_third_sees_it(hub, node, sam):
    sender = await hub.user("mia", "member")
    theirs = await hub.node("theirs", sam)
    await theirs.publish(policy="open")
    async with aclosing(hub.admin.events()) as events:
        await anext(events)
        task = await send(sender, theirs.aid)
        mine = await send(hub.admin, "seller")
        assert (await anext(events)).task.id == mine.id
    for client in (hub.admin, await hub.user("third"), hub.client(node.token)):
        assert task.id not in [found.id for found in (await client.tasks(TaskFilter())).tasks]
        with refused("task_not_found"):
            await client.cancel(task.id)


async def test_the_sender_learns_nothing_of_how_the_node_works(hub, node, sam):
    task = await send(sam, node.aid)
    attempt = (await node.take()).attempt
    assert [chunk async for chunk in sam.output(task.id)] == []
    step = Step(id="1", title="Read secret.txt", status="done")
    await node.link.finish(
        Outcome(
            attempt=attempt,
            reason="backend_failed",
            detail="secret path",
            partial_output="secret words",
            steps=[step],
            usage=Usage(cost=1.5),
        )
    )
    seen = await sam.task(task.id)
    assert (seen.reason, seen.cost) == ("backend_failed", None)
    assert (
        "secret" not in seen.model_dump_json() + (await sam.tasks(TaskFilter())).model_dump_json()
    )
    assert (await hub.admin.task(task.id)).detail == "secret path"


async def test_a_conversation_belongs_to_whoever_began_it(hub, node, sam):
    mine = await send(hub.admin, "seller")
    with refused("permission_denied"):
        await send(sam, node.aid, context_id=mine.context_id)
    with refused("task_not_found"):
        await send(sam, node.aid, continues=mine.id)
    tasks = [await send(sam, node.aid, context_id="chosen") for _ in range(2)]
    assert {task.context_id for task in tasks} == {"chosen"}


async def test_a_forged_or_replayed_request_gets_nothing(hub, node, sam):
    buyer, thief = await hub.node("buyer", sam), await hub.node("thief", sam)
    other = await hub.node("other")
    await other.publish(policy="open")
    signature = sign_request(buyer.identity.signer(), node.aid, "m", Words(text="work"))
    signed = {"to": node.aid, "text": "work", "message_id": "m", "signature": signature}
    for token, change in [
        (thief.token, {}),
        (sam.connection.token, {}),
        (buyer.token, {"text": "other work"}),
        (buyer.token, {"message_id": "another"}),
        (buyer.token, {"to": other.aid}),
    ]:
        with refused("unverified"):
            await send(hub.client(token), **signed | change)
    first, replayed = [await send(hub.client(buyer.token), **signed) for _ in range(2)]
    assert (
        first.id == replayed.id
        and verify_sender(await hub.admin.task(first.id)).status == "verified"
    )


async def test_a_node_publishes_only_its_own_card(hub, node):
    node.identity = (await hub.node("other")).identity
    with refused("unverified", "another identity's"):
        await node.publish()


async def test_a_task_that_stays_ended_is_retried_as_a_new_one(hub, node, sam):
    file = await sam.attach("a.txt", b"data")
    task = await send(sam, node.aid, "work", stays_ended=True, files=[file])
    await node.fail()
    again = await sam.retry(task.id)
    assert (again.retry_of, again.context_id) == (task.id, task.context_id) and again.id != task.id
    assert (await sam.retry(task.id)).id == again.id
    assert (await node.complete()).files == [file]
    assert [(await sam.task(t.id)).state for t in (task, again)] == ["failed", "completed"]
    with refused("task_ended"):
        await sam.retry(again.id)
