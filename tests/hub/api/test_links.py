"""One suite for both implementations of `HubLink`."""

import asyncio
from contextlib import aclosing

import pytest

from hub.api.local_link import LocalLink
from hub.protocol import limits
from hub.protocol.messages import NewMessage
from hub.protocol.nodes.models import Presence
from hub.protocol.tasks.models import Chunk
from hub.protocol.tasks.work import Answer, Attempt, Claim, Outcome
from tests.support.hub import refused, send
from tests.support.waiting import eventually


@pytest.fixture(params=["in process", "http"])
def join(request, hub):
    async def join(alias):
        node = await hub.node(alias)
        if request.param == "in process":
            node.link = LocalLink(hub.services, node.token)
        return node

    return join


@pytest.fixture
async def node(join):
    return await join("worker")


async def status(hub):
    return (await hub.admin.node("worker")).status


async def test_a_task_is_hinted_fetched_claimed_and_finished(hub, node):
    async with aclosing(node.link.signals()) as signals:
        assert (await anext(signals)).kind == "connected"
        task = await send(hub.admin, "worker", "你好\r\n\0 ")
        assert (await anext(signals)).kind == "inbox"
        assert (await node.complete("答案\n")).text == "你好\r\n\0 "
    done = await hub.admin.task(task.id)
    assert done.result == "答案\n"
    assert [move.state for move in done.timeline] == ["queued", "accepted", "running", "completed"]


async def test_a_node_is_online_exactly_while_its_stream_is_open(hub, node):
    assert await status(hub) == "offline"
    async with aclosing(node.link.signals()) as signals:
        await anext(signals)
        assert await status(hub) == "idle"
        task = await send(hub.admin, "worker")
        await node.take()
        await node.link.report(Presence(status="idle"))
        assert await status(hub) == "working"

    async def unreachable():
        return (await hub.admin.task(task.id)).node_unreachable

    await eventually(unreachable)
    assert (await status(hub), (await hub.admin.task(task.id)).state) == ("offline", "running")


async def test_a_silent_node_goes_offline_after_ten_minutes(hub, node):
    async with aclosing(node.link.signals()) as signals:
        await anext(signals)
        hub.clock.seconds = 599
        await hub.services.presences.drop_silent()
        assert await status(hub) == "idle"
        hub.clock.seconds = 601
        await hub.services.presences.drop_silent()
        assert [signal async for signal in signals] == []

    async def offline():
        return await status(hub) == "offline"

    await eventually(offline)


async def test_an_attempt_starts_once_but_its_claimant_may_ask_again(hub, node):
    await send(hub.admin, "worker")
    attempt = (await node.take()).attempt
    await node.link.start(Claim(attempt=attempt, key="key"))
    with refused("wrong_state"):
        await node.link.start(Claim(attempt=attempt, key="another daemon"))
    assert (await node.link.inbox(5)).running == [attempt]


async def test_a_repeated_report_lands_once(hub, node):
    task = await send(hub.admin, "worker")
    attempt = (await node.complete("first")).attempt
    before = await hub.admin.task(task.id)
    await node.link.finish(Outcome(attempt=attempt, result="second"))
    assert await hub.admin.task(task.id) == before


async def test_a_result_after_a_cancel_is_kept_but_reopens_nothing(hub, node):
    task = await send(hub.admin, "worker")
    attempt = (await node.take()).attempt
    await hub.admin.cancel(task.id)
    await node.link.finish(Outcome(attempt=attempt, result="too late"))
    after = await hub.admin.task(task.id)
    assert (after.state, after.result, after.late_result) == ("canceled", None, "too late")


async def test_the_result_of_an_old_attempt_is_refused(hub, node, join):
    other = await join("other")
    task = await send(hub.admin, "worker")
    attempt = (await node.take()).attempt
    await hub.admin.reassign(task.id, "other")
    with refused("stale_attempt"):
        await node.link.finish(Outcome(attempt=attempt, result="old"))
    await other.complete("new")
    done = await hub.admin.task(task.id)
    assert (done.result, done.attempt, done.node, done.late_result) == ("new", 2, "other", None)


async def test_a_node_cannot_touch_unknown_unstarted_or_other_nodes_tasks(hub, node, join):
    await join("other")
    theirs, mine = await send(hub.admin, "other"), await send(hub.admin, "worker")
    for task_id, reason in [("x", "task_not_found"), (theirs.id, "task_not_found")]:
        with refused(reason):
            await node.link.start(Claim(attempt=Attempt(task_id=task_id, number=1), key="k"))
    with refused("wrong_state"):
        await node.link.finish(Outcome(attempt=Attempt(task_id=mine.id, number=1), result="x"))


async def test_the_largest_text_and_result_pass_whole(hub, node):
    task = await send(hub.admin, "worker", "\0" * limits.TEXT_BYTES)
    assert len((await node.complete("\1" * limits.RESULT_BYTES)).text) == limits.TEXT_BYTES
    assert (await hub.admin.task(task.id)).result == "\1" * limits.RESULT_BYTES


async def test_a_message_waits_until_acknowledged_and_is_no_task(hub, node):
    sent = await hub.admin.send_message(NewMessage(to="worker", text="fyi"))
    inbox = await node.link.inbox(5)
    assert ([message.text for message in inbox.messages], inbox.assignments) == (["fyi"], [])
    await node.link.acknowledge(sent.id)
    assert (await node.link.inbox(5)).messages == []
    assert (await hub.admin.message(sent.id)).delivered_at


async def test_only_the_node_that_was_asked_can_answer(hub, node, join):
    other = await join("other")
    async with aclosing(node.link.signals()) as signals:
        await anext(signals)
        asking = asyncio.create_task(hub.admin.node_logs("worker", 7))
        request = (await anext(signals)).request
        assert (request.action, request.lines) == ("logs", 7)
        assert not await other.link.answer(request.id, Answer(chunks=[Chunk(text="forged")]))
        assert await node.link.answer(request.id, Answer(chunks=[Chunk(text="a\u2028b")]))
        assert await asking == "a\u2028b"


async def test_deleting_a_node_ends_its_stream_its_token_and_its_open_tasks(hub, node):
    task = await send(hub.admin, "worker")
    async with aclosing(node.link.signals()) as signals:
        await anext(signals)
        await hub.admin.delete_node("worker")
        assert [signal.kind async for signal in signals] == ["inbox"]
    with refused("unauthorized"):
        await node.link.inbox(1)
    kept = await hub.admin.task(task.id)
    assert (kept.state, kept.reason, kept.text) == ("canceled", "node_deleted", "work")
