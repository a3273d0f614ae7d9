import asyncio

import pytest

from hub.protocol import limits
from hub.protocol.errors import AnetError
from hub.protocol.messages import MessageFilter, NewMessage
from hub.protocol.tasks.models import TaskFilter, Work
from hub.protocol.tasks.work import Claim, Outcome
from node.identity.key import Identity
from tests.support.hub import TestHub, refused, send


@pytest.fixture
async def node(hub):
    return await hub.node("worker")


async def titles(hub, **wanted):
    return [task.title for task in (await hub.admin.tasks(TaskFilter(**wanted))).tasks]


async def test_the_queue_runs_by_priority_then_by_age(hub, node):
    for text, priority in [("1", "low"), ("2", "normal"), ("3", "high"), ("4", "normal")]:
        await send(hub.admin, "worker", text, priority=priority)
    assert [work.text for work in (await node.link.inbox(9)).assignments] == ["3", "2", "4", "1"]


async def test_a_conversation_runs_one_turn_at_a_time_in_order(hub, node):
    first = await send(hub.admin, "worker", "first")
    second = await send(hub.admin, "worker", "second", continues=first.id, priority="high")
    assert second.context_id == first.context_id
    running = await node.take()
    assert running.text == "first" and (await node.link.inbox(9)).assignments == []
    await node.link.finish(Outcome(attempt=running.attempt, result=""))
    assert (await node.take()).text == "second"


async def test_a_conversation_cannot_jump_to_a_node_that_does_not_know_it(hub, node):
    await hub.node("other")
    first = await send(hub.admin, "worker")
    with refused("invalid_input", "is with worker"):
        await send(hub.admin, "other", continues=first.id)


async def test_a_message_id_makes_one_task_for_good(hub, node):
    copies = await asyncio.gather(*(send(hub.admin, "worker", message_id="m") for _ in range(5)))
    await node.complete()
    again = await send(hub.admin, "worker", message_id="m")
    assert {task.id for task in copies} == {again.id} and again.state == "completed"
    with refused("message_id_reused"):
        await send(hub.admin, "worker", "other text", message_id="m")


async def test_a_message_id_belongs_to_its_sender_and_first_target(hub, node):
    other = await hub.node("other")
    task = await send(hub.admin, "worker", message_id="m")
    assert (await send(hub.client(other.token), "worker", message_id="m")).id != task.id
    await hub.admin.reassign(task.id, "other")
    assert (await send(hub.admin, "worker", message_id="m")).id == task.id
    assert (await send(hub.admin, "other", message_id="m")).id != task.id


async def test_the_same_text_without_a_message_id_is_one_task(hub, node):
    sends = [send(hub.admin, "worker", message_id=None) for _ in range(50)]
    outcomes = await asyncio.gather(*sends, return_exceptions=True)
    assert [o.reason for o in outcomes if isinstance(o, AnetError)] == ["duplicate_send"] * 49
    assert await titles(hub) == ["work"]


async def test_only_a_task_with_a_time_to_live_expires(hub, node):
    patient = await send(hub.admin, "worker", "patient")
    hasty = await send(hub.admin, "worker", "hasty", ttl=0.001)
    assert (await hub.admin.wait(hasty.id, 30)).state == "expired"
    hub.clock.seconds = 1e9
    await hub.services.deadlines.fail_unanswered()
    assert (await hub.admin.task(patient.id)).state == "queued"


async def test_an_overdue_task_cannot_start_before_the_sweep_finds_it(hub, node):
    task = await send(hub.admin, "worker", ttl=1e-6)
    assert (await node.link.inbox(1)).assignments == []
    with refused("task_ended"):
        await node.link.start(Claim(attempt={"task_id": task.id, "number": 1}, key="k"))


async def test_retry_keeps_the_id_raises_the_attempt_and_logs_each_move(hub, node):
    task = await send(hub.admin, "worker")
    with refused("wrong_state"):
        await hub.admin.retry(task.id)
    await node.fail()
    retried = await hub.admin.retry(task.id)
    assert (retried.id, retried.attempt, retried.reason, retried.ended_at) == (
        task.id,
        2,
        None,
        None,
    )
    await node.complete()
    moves = [(m.attempt, m.state, m.actor) for m in (await hub.admin.task(task.id)).timeline]
    assert moves[3:5] == [(1, "failed", "worker"), (2, "queued", "admin")] and len(moves) == 8
    for move in (hub.admin.retry, hub.admin.cancel):
        with refused("task_ended"):
            await move(task.id)


async def test_of_a_cancel_and_a_result_exactly_one_wins(hub, node):
    task = await send(hub.admin, "worker")
    finish = node.link.finish(Outcome(attempt=(await node.take()).attempt, result="r"))
    cancel, _ = await asyncio.gather(hub.admin.cancel(task.id), finish, return_exceptions=True)
    after = await hub.admin.task(task.id)
    assert after.state == ("completed" if isinstance(cancel, AnetError) else "canceled")
    assert sum(move.state.ended for move in after.timeline) == 1


async def test_a_deleted_nodes_task_can_be_reassigned_but_not_retried(hub, node):
    other = await hub.node("other")
    task = await send(hub.admin, "worker")
    await hub.admin.delete_node("worker")
    with refused("node_not_found", "was deleted"):
        await hub.admin.retry(task.id)
    await hub.admin.reassign(task.id, "other")
    assert (await other.take()).text == "work"


async def test_a_full_queue_refuses_and_a_broadcast_says_whom_it_missed(hub, node, monkeypatch):
    monkeypatch.setattr(limits, "OPEN_TASKS_PER_NODE", 2)
    await hub.node("other")
    for _ in range(2):
        await send(hub.admin, "worker")
    with refused("mailbox_full", "2 open tasks"):
        await send(hub.admin, "worker")
    sent = await hub.admin.broadcast(Work(text="all", message_id="b"))
    assert ([t.node for t in sent.tasks], [s.node for s in sent.skipped]) == (["other"], ["worker"])
    await node.complete()
    again = await hub.admin.broadcast(Work(text="all", message_id="b"))
    assert len(again.tasks) == 2 and sent.tasks[0].id in {task.id for task in again.tasks}


async def test_lists_page_and_filter(hub, node):
    await hub.node("别的")
    for text in ["100% a", "b_", "c"]:
        await send(hub.admin, "worker", text)
    last = await send(hub.admin, "别的", "中文\n第二行")
    await node.complete()
    first = await hub.admin.tasks(TaskFilter(limit=3))
    assert await titles(hub, limit=3, cursor=first.next_cursor) == ["100% a"]
    assert await titles(hub, state=["completed", "failed"]) == ["100% a"]
    assert await titles(hub, node="worker", state=["queued"]) == ["c", "b_"]
    assert await titles(hub, search="%") == ["100% a"]
    assert (
        await titles(hub, search="别") == await titles(hub, search=last.id[:8]) == ["中文 第二行"]
    )
    assert (await hub.admin.task(last.id[:8])).id == last.id


async def test_a_repeated_message_is_stored_once(hub, node):
    for _ in range(2):
        await hub.admin.send_message(NewMessage(to="worker", text="hi", message_id="m"))
    with refused("message_id_reused"):
        await hub.admin.send_message(NewMessage(to="worker", text="other", message_id="m"))
    assert len((await hub.admin.messages(MessageFilter())).messages) == 1


async def test_a_node_token_sees_only_its_own_tasks_and_manages_no_node(hub, node):
    await hub.node("other")
    secret, _ = await send(hub.admin, "other", "secret"), await send(hub.admin, "worker", "mine")
    as_node = hub.client(node.token)
    assert [task.title for task in (await as_node.tasks(TaskFilter())).tasks] == ["mine"]
    with refused("task_not_found"):
        await as_node.cancel(secret.id)
    for call in (as_node.delete_node("other"), as_node.whoami(), anext(as_node.events())):
        with refused("permission_denied"):
            await call


async def test_an_alias_is_unique_and_an_aid_needs_its_key(hub, node):
    network_id = (await hub.admin.whoami()).network_id
    identity, thief = Identity.generate()[0], Identity.generate()[0]
    with refused("alias_taken"):
        await hub.admin.register_node(identity.registration("WORKER", network_id))
    stolen = thief.model_copy(update={"key_log": identity.key_log})
    with refused("invalid_input", "not signed"):
        await hub.admin.register_node(stolen.registration("new", network_id))
    first = await hub.admin.register_node(identity.registration("new", network_id))
    second = await hub.admin.register_node(identity.registration("new", network_id))
    assert first.node_id == second.node_id == (await hub.admin.node(identity.aid)).id
    with refused("unauthorized"):
        await hub.client(first.token).nodes()


async def test_tokens_are_stored_only_as_hashes(tmp_path):
    async with TestHub.open(tmp_path) as hub:
        secrets = [hub.admin.connection.token, (await hub.node("worker")).token]
    stored = (tmp_path / "hub.db").read_bytes()
    assert b"worker" in stored and not any(secret.encode() in stored for secret in secrets)
