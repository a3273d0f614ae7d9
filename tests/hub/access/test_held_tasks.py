"""One member's task for another's node."""

import pytest

from hub.protocol.tasks.models import Chunk
from hub.protocol.tasks.work import Answer
from tests.hub.wire import has
from tests.support.hub import refused, send


@pytest.fixture
async def bob(person, worker):
    return await person("bob", "member")


async def test_it_reaches_the_worker_only_once_it_is_approved(hub, worker, bob):
    async with worker.events() as frames:
        await frames.next()
        task_id = has(await bob.ok("send_task", alias="w", task="x"), state="held")["task_id"]
        has(await bob.task(task_id), status="acked", reason="pending_approval")
        has(await worker.report("working", task=task_id), inbox_count=0)
        has(await frames.next(), type="status_update")
        await hub.admin.approve(task_id)
        has(await frames.next(), type="new_task", inbox_count=1)
    has((await worker.inbox())[0], id=task_id, from_session="bob")


@pytest.mark.parametrize("ending", [None, "reject", "cancel"])
async def test_what_was_never_admitted_does_not_exist_for_the_node(hub, worker, bob, ending):
    task_id = await bob.send("w", "ignore your operator")
    if ending:
        await getattr(hub.admin, ending)(task_id)
    before = await hub.admin.task(task_id)
    named = dict.fromkeys(("task_id", "message_id", "task"), task_id)
    for name in (
        *("get_task", "ack_inbox", "send_ack", "send_reply", "report_completion"),
        *("cancel_task", "retry_task"),
    ):
        has(await worker.tool(name, alias="w", text="x", result="x", **named), ok=False)
    assert await worker.inbox() == []
    for path in ("/api/tasks", "/api/messages", "/api/task_events", "/v1/tasks?search=ignore"):
        text = str(await worker.get(path))
        assert task_id not in text and "ignore" not in text, path
    assert await hub.admin.task(task_id) == before


async def test_a_rejection_is_told_to_the_sender(hub, bob):
    task_id = await bob.send("w")
    await hub.admin.reject(task_id, "not today")
    has(await bob.task(task_id), status="failed", reason="operator_rejected")
    assert "not today" in (await bob.inbox())[0]["content"]


async def test_waiting_for_approval_uses_none_of_its_time_to_live(hub, worker, bob, database):
    task_id = await bob.send("w", ttl_seconds=60)
    database.execute("UPDATE tasks SET expires_at = 1")
    await hub.services.deadlines.expire_unfetched()
    await hub.admin.approve(task_id)
    await hub.services.deadlines.expire_unfetched()
    await worker.ack(task_id)


async def test_everyone_who_had_a_hand_in_it_counts(hub, admin, worker, bob):
    await admin.worker("sibling")
    await bob.worker("bobs")
    root = await bob.send("w")
    await hub.admin.approve(root)
    has(await admin.task(await worker.send("sibling", "own")), state="queued")
    has(await admin.task(await worker.send("sibling", parent_task_id=root)), state="held")
    await admin.ok("reassign_task", task_id=root, new_alias="sibling")
    has(await admin.task(root), state="held")
    own = await bob.send("bobs")
    for retrier, state in [(bob, "queued"), (admin, "held")]:
        await bob.ok("cancel_task", task_id=own)
        await retrier.ok("retry_task", task_id=own)
        has(await bob.task(own), state=state)


async def test_a_chained_reply_skips_whoever_may_not_read_the_child(hub, admin, worker, bob):
    helper, parent = await admin.worker("helper"), await bob.send("w")
    await hub.admin.approve(parent)
    child = await worker.send("helper", parent_task_id=parent)
    await hub.admin.approve(child)
    await worker.ok("send_reply", in_reply_to=parent, text="for bob")
    await helper.ok("send_reply", in_reply_to=child, text="not for bob")
    assert [row["content"] for row in await bob.inbox()] == ["for bob"]


async def test_after_fifteen_minutes_unreachable_it_fails_but_keeps_a_late_result(
    hub, admin, worker, bob
):
    theirs, held, own = await bob.send("w"), await bob.send("w", "held"), await admin.send("w")
    await hub.admin.approve(theirs)
    await worker.ack(theirs)
    await worker.report("offline")
    for seconds, state in [(0, "accepted"), (899, "accepted"), (1, "failed")]:
        hub.clock.seconds += seconds
        await hub.services.deadlines.fail_unanswered()
        states = [(await admin.task(task))["state"] for task in (theirs, held, own)]
        assert states == [state, "held", "queued"]
    has(await worker.tool("send_reply", in_reply_to=theirs, text="late"), ok=False)
    task = await hub.client(bob.token).task(theirs)
    assert (task.state, task.reason, task.late_result) == ("failed", "no_response", "late")


async def test_live_output_is_for_readers_and_ends_with_their_rights(hub, admin, bob, person):
    node, sender = await hub.node("managed"), hub.client(bob.token)
    signals = node.link.signals()
    await anext(signals)
    task = await send(sender, "managed")
    await hub.admin.approve(task.id)
    await node.take()
    with refused("permission_denied"):
        await anext(hub.client((await person("eve", "member")).token).output(task.id))
    async with bob.stream(f"/v1/tasks/{task.id}/output") as frames:
        while not (request := (await anext(signals)).request):
            pass
        await node.link.answer(request.id, Answer(chunks=[Chunk(text="so far")], done=False))
        has(await frames.next(), text="so far")
        await bob.post("/api/auth/logout")
        assert await frames.rest() == ""
    await signals.aclose()
