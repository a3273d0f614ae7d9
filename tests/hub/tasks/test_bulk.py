"""Canceling and retrying many tasks in one request."""

import pytest

from hub.protocol import limits
from hub.protocol.tasks.bulk import BulkOrder, CountQuery
from hub.protocol.tasks.models import TaskFilter
from hub.services.tasks import bulk
from tests.support.hub import refused, send


@pytest.fixture(autouse=True)
def small_batches(monkeypatch):
    monkeypatch.setattr(bulk, "BATCH", 2)


@pytest.fixture
async def node(hub):
    return await hub.node("w")


async def states(hub):
    """By title."""
    return {task.title: task.state for task in (await hub.admin.tasks(TaskFilter())).tasks}


async def queue(client, *texts, to="w", **options):
    return [(await send(client, to, text, **options)).id for text in texts]


def move(client, name, **order):
    return client.move_many(name, BulkOrder(**order))


def reasons(result):
    return {task.id: task.reason for task in result.refused}


async def test_each_id_is_done_or_refused_with_its_reason(hub, node):
    over, one, two, _ = await queue(hub.admin, "over", "one", "two", "spared")
    await node.complete()
    result = await move(hub.admin, "cancel", ids=[over, one[:8], "ffff0000", two, one])
    assert [(task.id, task.state) for task in result.done] == [(one, "canceled"), (two, "canceled")]
    assert reasons(result) == {over: "task_ended", "ffff0000": "task_not_found"}
    result = await move(hub.admin, "retry", ids=[one, over, two])
    assert [(task.state, task.attempt) for task in result.done] == [("queued", 2)] * 2
    assert reasons(result) == {over: "task_ended"}
    assert (await states(hub))["spared"] == "queued"


@pytest.mark.parametrize("seconds", [20, -1])
async def test_a_selection_takes_its_node_and_state_alone(hub, node, monkeypatch, seconds):
    monkeypatch.setattr(bulk, "REQUEST_SECONDS", seconds)  # Out of time, it goes on by cursor.
    await hub.node("other")
    await queue(hub.admin, "running", *"abcde")
    await queue(hub.admin, "elsewhere", to="other")
    await node.take()
    assert len((await move(hub.admin, "cancel", node="w", state=["queued"])).done) == 5
    untouched = {"running": "running", "elsewhere": "queued"}
    assert await states(hub) == untouched | dict.fromkeys("abcde", "canceled")
    assert len((await move(hub.admin, "retry", node="w")).done) == 5
    assert await states(hub) == untouched | dict.fromkeys("abcde", "queued")


async def test_what_arrives_after_the_count_is_left_alone(hub, node):
    await hub.node("other")
    _, _, back = await queue(hub.admin, "starts", "waits", "back")
    (moved,) = await queue(hub.admin, "moved", to="other")
    await hub.admin.cancel(back)
    count = await hub.admin.count(CountQuery(move="cancel", node="w"))
    assert count.states == {"queued": 2}
    await node.take()
    await queue(hub.admin, "new")
    await hub.admin.retry(back)
    await hub.admin.reassign(moved, "w")
    await move(hub.admin, "cancel", node="w", as_of=count.as_of)
    assert await states(hub) == {
        **dict.fromkeys(["starts", "waits"], "canceled"),
        **dict.fromkeys(["new", "back", "moved"], "queued"),
    }


@pytest.mark.parametrize("selection", [{"state": ["running"]}, {"search": "running"}])
async def test_what_enters_the_state_after_the_count_is_left_alone(hub, node, selection):
    await queue(hub.admin, "first", "second")
    await node.take()
    count = await hub.admin.count(CountQuery(move="cancel", **selection))
    await node.take()
    await move(hub.admin, "cancel", as_of=count.as_of, **selection)
    assert await states(hub) == {"first": "canceled", "second": "running"}


async def test_a_member_moves_only_their_own_and_a_viewer_none(hub, node):
    await node.publish(policy="approve")
    sam, viewer = await hub.user("sam", "member"), await hub.user("vi", "viewer")
    (theirs,) = await queue(hub.admin, "theirs")
    await queue(sam, "own")
    assert reasons(await move(sam, "cancel", node="w")) == {theirs: "permission_denied"}
    assert await states(hub) == {"theirs": "queued", "own": "canceled"}
    assert not (await sam.count(CountQuery(move="cancel", search="theirs"))).total
    (again,) = (await move(sam, "retry", node="w")).done
    assert again.state == "held", "it is admitted afresh"
    with refused("permission_denied"):
        await move(viewer, "cancel", node="w")


async def test_branches_go_too_and_count_as_done(hub, node):
    await hub.node("helper")
    (top,) = await queue(hub.admin, "top")
    await node.take()
    named, _ = await queue(hub.client(node.token), "named", "unnamed", to="helper", parent_id=top)
    result = await move(hub.admin, "cancel", ids=[top, named])
    assert ([task.id for task in result.done], result.refused) == ([top, named], [])
    assert set((await states(hub)).values()) == {"canceled"}


async def test_retries_stop_at_the_limit_of_the_queue(hub, node, monkeypatch):
    ids = await queue(hub.admin, *"abcde")
    await move(hub.admin, "cancel", node="w")
    monkeypatch.setattr(limits, "OPEN_TASKS_PER_NODE", 3)
    result = await move(hub.admin, "retry", state=["canceled"])
    assert [task.id for task in result.done] == ids[:3]
    assert reasons(result) == dict.fromkeys(ids[3:], "mailbox_full")


async def test_a_task_that_stays_ended_is_retried_once(hub, node):
    (first,) = await queue(hub.admin, "a2a", stays_ended=True)
    await node.fail()
    (done,) = (await move(hub.admin, "retry", node="w")).done
    assert (done.id, (await hub.admin.task(done.new_id)).retry_of) == (first, first)
    assert (await hub.admin.count(CountQuery(move="retry", node="w"))).total == 0


async def test_a_task_that_stays_ended_is_not_retried_once_another_node_has_it(hub, node):
    other = await hub.node("other")
    (first,) = await queue(hub.admin, "a2a", stays_ended=True)
    await node.fail()
    await hub.admin.reassign(first, "other")
    await other.complete()
    assert not (await move(hub.admin, "retry", state=["failed"])).done


@pytest.mark.parametrize("body", [{}, {"ids": []}, {"ids": ["abcd"], "node": "w"}, {"node": ""}])
async def test_a_request_that_does_not_name_its_tasks_cancels_nothing(hub, node, body):
    await queue(hub.admin, "kept")
    with refused("invalid_input"):
        await hub.admin.connection.request("POST", "/v1/tasks/cancel", body)
    assert await states(hub) == {"kept": "queued"}
