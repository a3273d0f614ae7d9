import asyncio
import re

import pytest

from hub.protocol import limits
from hub.protocol.messages import MessageFilter
from hub.protocol.nodes.models import Presence
from hub.protocol.tasks.models import TaskFilter
from hub.store.tasks.delegation import TreeStore
from tests.support.hub import refused, send
from tests.support.runs import PlayedRun
from tests.support.waiting import eventually


@pytest.fixture
async def nodes(hub):
    return {alias: await hub.node(alias) for alias in "abc"}


@pytest.fixture
async def root(hub, nodes):
    await send(hub.admin, "a", "the whole job")
    return await PlayedRun.start(hub, nodes["a"])


@pytest.fixture
def hand_on(hub, nodes):
    async def hand_on(run, alias):
        await send(run.client, alias)
        return await PlayedRun.start(hub, nodes[alias])

    return hand_on


async def test_an_agent_gets_the_answer_once_and_nothing_runs_because_of_it(hub, nodes, root):
    asking = asyncio.create_task(root.tool("send_task", alias="b", task="review", wait=True))

    async def fetched():
        return (await nodes["b"].link.inbox(1)).assignments

    (work,) = await eventually(fetched)
    assert (work.sender, work.from_agent, work.from_owner) == ("a", True, True)
    await nodes["b"].complete("looks good")
    assert (await asking)["task"]["result"] == "looks good"
    inbox = await nodes["a"].link.inbox(5)
    assert (inbox.assignments, inbox.messages, inbox.running) == ([], [], [root.attempt])


async def test_the_parent_is_the_runs_task_whatever_the_agent_says(hub, root, hand_on):
    other = await send(hub.admin, "c")
    child = await hand_on(root, "b")
    grandchild = await send(child.client, "c", parent_id=other.id)
    assert (grandchild.parent_id, grandchild.root_id, grandchild.depth) == (child.id, root.id, 2)
    below = (await hub.admin.tasks(TaskFilter(root_id=root.id))).tasks
    assert [task.id for task in below] == [grandchild.id, child.id]


async def test_a_failed_child_leaves_its_parent_to_answer(hub, nodes, root, hand_on):
    middle = await hand_on(root, "b")
    await middle.tool("send_task", alias="c", task="try")
    await nodes["c"].fail()
    assert (await middle.tool("wait_task"))["task"]["result"] == "It broke."
    assert (await root.tool("wait_task", timeout_seconds=0))["timed_out"]
    await middle.finish("did it myself")
    assert (await root.tool("wait_task"))["task"]["result"] == "did it myself"


async def test_a_long_result_comes_in_pages_and_a_talk_can_go_on(hub, nodes, root):
    first = (await root.tool("send_task", alias="b", task="write"))["task_id"]
    await nodes["b"].complete("x" * 25_000)
    page = (await root.tool("get_task", task_id=first))["task"]
    rest = (await root.tool("get_task", task_id=first, offset=page["next_offset"]))["task"]
    assert page["result"] + rest["result"] == "x" * 25_000 and "next_offset" not in rest
    second = (await root.tool("send_task", alias="b", task="more", follows=first))["task_id"]
    assert len({(await hub.admin.task(i)).context_id for i in (first, second)}) == 1


async def test_one_run_cannot_repeat_itself_but_the_next_run_may_say_the_same(hub, nodes, root):
    sent = [await root.tool("send_task", alias="b", task="same") for _ in range(3)]
    assert [reply.get("error") for reply in sent] == [None, "duplicate_send", "duplicate_send"]
    await root.finish()
    await send(hub.admin, "a")
    following = await PlayedRun.start(hub, nodes["a"])
    assert (await following.tool("send_task", alias="b", task="same"))["ok"]


async def test_cancelling_a_task_cancels_its_branches_and_no_others(hub, nodes, root, hand_on):
    middle = await hand_on(root, "b")
    leaf = await hand_on(middle, "c")
    sibling = await send(root.client, "c")

    async def states():
        return [(await hub.admin.task(t.id)).state for t in (root, middle, leaf, sibling)]

    await root.tool("cancel_task", task_id=middle.id)
    assert await states() == ["running", "canceled", "canceled", "queued"]
    await root.finish()
    await hub.admin.cancel(root.id)
    assert await states() == ["completed", "canceled", "canceled", "canceled"]
    with refused("task_ended"):
        await hub.admin.cancel(root.id)


async def test_forwarding_in_a_circle_stops_at_the_depth_limit_and_shows_why(hub, nodes, root):
    run, hops = root, 0
    while (sent := await run.tool("send_task", alias="bca"[hops % 3], task="on"))["ok"]:
        await run.finish()
        run, hops = await PlayedRun.start(hub, nodes["bca"[hops % 3]]), hops + 1
    assert (hops, sent["error"]) == (limits.DELEGATION_DEPTH, "depth_limit")
    stopped = await hub.admin.task(sent["task_id"])
    assert (stopped.state, stopped.parent_id) == (
        "rejected",
        run.id,
    ) and "8 times" in stopped.detail


async def test_fanning_out_stops_at_the_run_limit_even_all_at_once(hub, root):
    sends = [send(root.client, "b") for _ in range(limits.RUNS_PER_ROOT + 5)]
    refusals = [
        s for s in await asyncio.gather(*sends, return_exceptions=True) if isinstance(s, Exception)
    ]
    assert [refusal.reason for refusal in refusals] == ["run_limit"] * 5
    assert (await hub.admin.node("b")).queued == limits.RUNS_PER_ROOT
    assert len((await hub.admin.tasks(TaskFilter(state=["rejected"]))).tasks) == 1


async def test_a_wait_on_a_busy_ancestor_is_refused_unless_that_has_room(nodes, root, hand_on):
    child = await hand_on(root, "b")
    stuck = await child.tool("send_task", alias="a", task="question", wait=True)
    assert stuck["error"] == "would_deadlock" and "a is busy" in stuck["message"]
    await nodes["a"].link.report(Presence(status="idle", concurrency=2))
    assert (await child.tool("wait_task", timeout_seconds=0))["timed_out"]


async def test_two_trees_that_wait_for_each_other_are_noticed(hub, nodes, root):
    await send(hub.admin, "b")
    other = await PlayedRun.start(hub, nodes["b"])
    asks = [
        asyncio.create_task(run.tool("send_task", alias=alias, task="help", wait=True))
        for run, alias in ((root, "b"), (other, "a"))
    ]
    done, waiting = await asyncio.wait(asks, return_when=asyncio.FIRST_COMPLETED)
    assert done.pop().result()["error"] == "would_deadlock"
    for ask in waiting:
        ask.cancel()


async def test_a_runs_token_ends_with_the_run(hub, root):
    await root.client.nodes()
    await root.finish()
    with refused("unauthorized", "has ended"):
        await root.client.nodes()


async def test_an_agent_is_offered_the_delegation_tools_and_no_other_door(hub, root):
    offered = {tool["name"] for tool in (await root.rpc("tools/list"))["result"]["tools"]}
    assert offered == {
        *("send_task", "wait_task", "get_task", "list_tasks", "cancel_task", "send_message"),
        *("get_all_status", "get_session_status"),
    }
    assert "error" in await root.rpc("tools/call", name="get_inbox", arguments={"alias": "a"})
    paths = (await hub.admin.connection.request("GET", "/openapi.json"))["paths"]
    headers, let_in = {"Authorization": f"Bearer {root.token}"}, set()
    for path, methods in paths.items():
        for method in methods:
            answer = await hub.http.request(method, re.sub("{.*?}", "none", path), headers=headers)
            if answer.status_code != 403:
                let_in.add(f"{method} {path.replace('{task_id}', 'ID')}")
    assert let_in == {
        *("get /health", "get /v1/nodes", "get /v1/nodes/find", "post /v1/messages"),
        *("post /v1/tasks", "get /v1/tasks", "get /v1/tasks/ID", "get /v1/tasks/ID/wait"),
        *("get /v1/tasks/ID/result", "get /v1/tasks/ID/output", "post /v1/tasks/ID/cancel"),
        *("get /v1/tasks/count", "post /v1/tasks/cancel"),
        *("post /v1/files", "get /v1/tasks/ID/files/{cid}"),
        *("get /v1/uploads/check", "post /v1/uploads/clear"),
    }


async def test_an_agent_sees_nothing_of_its_nodes_other_work(hub, nodes, root):
    earlier = await send(root.client, "b", "from another conversation")
    await root.finish()
    held = await send(await hub.user("mia", "member"), "a", "not admitted")
    await send(hub.admin, "a")
    run = await PlayedRun.start(hub, nodes["a"])
    for task_id in (root.id, earlier.id, held.id):
        with refused("task_not_found"):
            await run.client.task(task_id)
    with refused("permission_denied"):
        await run.client.cancel(run.id)
    assert (await run.tool("list_tasks"))["tasks"] == []
    assert (await run.tool("send_message", alias="b", message="hi"))["ok"]
    assert (await hub.admin.messages(MessageFilter())).messages[0].sender == "a"


async def test_a_guests_task_cannot_reach_more_nodes_through_an_agent(hub, nodes):
    task = await send(await hub.user("mia", "member"), "a")
    await hub.admin.approve(task.id)
    run = await PlayedRun.start(hub, nodes["a"])
    assert (await nodes["a"].link.inbox(0)).excused == []
    child = await send(run.client, "b")
    assert child.state == "held" and (await nodes["a"].link.inbox(0)).excused == [run.attempt]


async def test_a_part_that_starts_while_its_wait_is_checked_is_no_deadlock(
    hub, nodes, root, monkeypatch
):
    await nodes["a"].link.report(Presence(status="idle", concurrency=2))
    await send(root.client, "a", "a part")
    occupants = TreeStore.occupants

    async def once_it_has_started(self, node_id):
        monkeypatch.setattr(TreeStore, "occupants", occupants)
        await PlayedRun.start(hub, nodes["a"])
        return await occupants(self, node_id)

    monkeypatch.setattr(TreeStore, "occupants", once_it_has_started)
    assert (await root.tool("wait_task", timeout_seconds=0)).get("timed_out")
