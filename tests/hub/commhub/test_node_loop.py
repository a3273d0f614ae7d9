"""A worker that knows only CommHub's node loop, with both of its habits: it reports no more than
the start of a task's text, and it replies with the inbox's id."""

import asyncio
import contextlib

import pytest

from tests.hub.wire import has
from tests.support.waiting import eventually


def javascript_slice(text, units):
    return text.encode("utf-16-le")[: 2 * units].decode("utf-16-le", "surrogatepass")


class NodeLoop:
    """The test plays its model: it reads `prompts` and writes `answers`."""

    def __init__(self, wire):
        self.wire = wire
        self.prompts, self.answers, self.replies = asyncio.Queue(), asyncio.Queue(), asyncio.Queue()

    @contextlib.asynccontextmanager
    async def running(self, resume_id="run-1"):
        await self.wire.report("idle", resume_id=resume_id)
        async with self.wire.events() as frames, asyncio.TaskGroup() as group:
            await frames.until("connected")
            loop = group.create_task(self._loop(frames, resume_id))
            yield self
            loop.cancel()

    async def answer(self, text="done", status="replied"):
        self.answers.put_nowait((text, status))
        return await self.replies.get()

    async def _loop(self, frames, resume_id):
        while await frames.until("new_task", "broadcast"):
            for row in await self.wire.inbox():
                await self.wire.ack(row["id"])
                if row["type"] in ("task", "broadcast"):
                    await self._run(row, resume_id)

    async def _run(self, row, resume_id):
        wire, start = self.wire, javascript_slice(row["content"], 200)
        await wire.report("working", task=start, resume_id=resume_id)
        self.prompts.put_nowait(row["content"])
        text, status = await self.answers.get()
        await wire.report("idle", resume_id=resume_id)
        reply = {"text": f"[{wire.alias}] {text}", "status": status, "in_reply_to": row["id"]}
        self.replies.put_nowait(await wire.tool("send_reply", alias=row["from_session"], **reply))


@pytest.fixture
def node(worker):
    return NodeLoop(worker)


async def test_a_task_shows_as_running_wherever_its_text_is_cut(admin, node):
    texts = ["short", "x" * 200, "y" * 999, "😀" * 150, "a" + "😀" * 150, "nul\0" * 99, " é\n" * 99]
    async with node.running():
        for text in texts:
            task_id = await admin.send("w", text)
            assert await node.prompts.get() == text
            assert await admin.status(task_id) == "running", text
            has(await node.answer(), ok=True)
            has(await admin.task(task_id), status="replied", result="[w] done")


async def test_three_nodes_each_get_their_exact_text_once(admin):
    texts = {f"n{size}": f"{size}é " * (size * 256) for size in (2, 4, 7)}
    nodes = {alias: NodeLoop(await admin.worker(alias)) for alias in texts}
    async with nodes["n2"].running(), nodes["n4"].running(), nodes["n7"].running():
        await asyncio.gather(*(admin.send(alias, text) for alias, text in texts.items()))
        for alias, node in nodes.items():
            has(await node.answer(), ok=True)
            assert [node.prompts.get_nowait()] == [texts[alias]] and node.prompts.empty()
            assert await node.wire.inbox() == []


async def test_a_retry_is_answered_under_its_new_inbox_id(admin, node):
    async with node.running():
        task_id = await admin.send("w")
        for _ in range(2):
            await node.answer("no", "failed")
            await admin.ok("retry_task", task_id=task_id)
        has(await node.answer("yes"), ok=True)
    has(await admin.task(task_id), status="replied", result="[w] yes")


async def test_a_reassigned_task_takes_only_its_new_node_s_answer(admin, node):
    async with node.running(), NodeLoop(await admin.worker("v")).running() as other:
        task_id = await admin.send("w")
        await node.prompts.get()
        await admin.ok("reassign_task", task_id=task_id, new_alias="v")
        await other.prompts.get()
        has(await node.answer("late"), ok=False, error="reply_not_applied", reply_queued=False)
        assert await admin.status(task_id) == "running"
        await other.answer()
    has(await admin.task(task_id), result="[v] done", to_name="v")


async def test_a_cancelled_task_stays_cancelled_and_keeps_the_late_result(hub, admin, node):
    async with node.running():
        task_id = await admin.send("w")
        await node.prompts.get()
        await admin.ok("cancel_task", task_id=task_id)
        has(await node.answer("late"), error="reply_task_terminal", task_status="cancelled")
    task = await hub.admin.task(task_id)
    assert (task.state, task.result, task.late_result) == ("canceled", None, "[w] late")


@pytest.mark.parametrize("text", ["short", "template " * 50])
async def test_a_heartbeat_for_a_cancelled_run_leaves_the_retry_in_the_inbox(admin, node, text):
    async with node.running():
        task_id = await admin.send("w", text)
        await node.prompts.get()
        await admin.ok("cancel_task", task_id=task_id)
        await admin.ok("retry_task", task_id=task_id)
        await node.wire.report("working", task=text[:200])
        has(await node.answer("old"), error="reply_not_applied")
        has(await node.answer("new"), ok=True)
    has(await admin.task(task_id), result="[w] new")


async def test_of_tasks_that_begin_alike_the_fetched_one_starts(admin, worker):
    start = "x" * 200
    tasks = [await admin.send("w", start + end) for end in "abc"]
    await worker.report("working", task=start)
    assert len(await worker.inbox()) == 3
    for task_id in tasks[1:]:
        await worker.report("idle")
        await worker.ack(task_id)
        await worker.report("working", task=start)
    assert [await admin.status(t) for t in tasks] == ["delivered", "running", "running"]


async def test_a_broadcast_runs_and_is_answered(admin, node):
    async with node.running():
        (task_id,) = (await admin.ok("broadcast", message="all"))["message_ids"]
        has(await node.answer(), ok=True)
    has(await admin.task(task_id), result="[w] done")


async def test_work_sent_during_an_absence_runs_on_reconnect(admin, node):
    await node.wire.report("offline")
    stored = has(await admin.tool("send_task", alias="w", task="waiting"), queued=True)
    async with node.running():
        await node.answer()
    assert await admin.status(stored["task_id"]) == "replied"


async def test_only_a_restart_interrupts_what_was_fetched(hub, admin, node):
    async with node.running():
        task_id = await admin.send("w")
        await node.prompts.get()

    async def unreachable():
        return (await hub.admin.task(task_id)).node_unreachable

    await eventually(unreachable)
    async with node.running():
        assert await admin.status(task_id) == "running"
    async with node.running("run-2"):
        has(await admin.task(task_id), status="failed", reason="interrupted")
        assert await node.wire.inbox() == []


async def test_a_running_node_is_renamed_with_work_queued(hub, admin, node):
    async with node.running():
        tasks = [await admin.send("w", "one")]
        await node.prompts.get()
        tasks.append(await admin.send("w", "two"))
        await hub.admin.rename_node("w", "v")
        sent = await admin.ok("send_task", alias="w", task="three")
        tasks.append(has(sent, renamed_from="w", renamed_to="v")["task_id"])
        for _ in tasks:
            has(await node.answer(), ok=True)
    for task_id in tasks:
        has(await admin.task(task_id), status="replied", to_name="v")
    assert [row["alias"] for row in (await admin.get("/api/nodes"))["nodes"]] == ["v"]


async def test_the_same_text_fifty_times_is_one_task_in_each_network(admin, worker, person):
    sends = [admin.tool("send_task", alias="w", task="same") for _ in range(50)]
    refusals = [sent for sent in await asyncio.gather(*sends) if not sent["ok"]]
    assert [refusal["error"] for refusal in refusals] == ["duplicate_send"] * 49
    has(refusals[0]["details"], "from age_ms hint_zh hint_en", target="w", window_ms=300_000)
    assert len(await worker.inbox()) == 1
    stranger = await person("sam")
    await stranger.worker("w")
    await stranger.send("w", "same")


async def test_the_same_text_passes_after_five_minutes_or_with_an_id(admin, worker, database):
    await admin.send("w")
    database.execute("UPDATE tasks SET created_at = created_at - 301")
    await admin.send("w")
    assert await admin.send("w", message_id="m") == await admin.send("w", message_id="m")
    assert len(await worker.inbox()) == 3


async def test_a_failed_child_leaves_its_parent_open(admin):
    a, b, c = [await admin.worker(alias) for alias in "abc"]
    parent = await a.send("b")
    await a.ok("cancel_task", task_id=parent)
    await a.ok("retry_task", task_id=parent)
    (row,) = await b.inbox()
    await b.ack(row["id"])
    child = await b.send("c", parent_task_id=row["id"])
    has(await b.task(child), parent_task_id=parent)
    await c.ok("send_reply", in_reply_to=child, text="I cannot", status="failed")
    has(await a.task(parent), status="acked", result=None)
    has((await b.inbox())[0], type="reply", content="I cannot")
    await b.ok("send_reply", in_reply_to=row["id"], text="I did it myself")
    has(await a.task(parent), status="replied", result="I did it myself")
    assert [(r["type"], r["content"]) for r in await a.inbox()] == [("reply", "I did it myself")]
    has(await admin.ok("list_tasks"), count=2)


@pytest.mark.parametrize("replies_with", ["id", "task_id"])
async def test_a_late_reply_never_answers_the_retry_that_the_node_has_fetched(
    admin, worker, replies_with
):
    task_id = await admin.send("w")
    (first,) = await worker.inbox()
    await worker.ack(first["id"])
    await admin.ok("cancel_task", task_id=task_id)
    await admin.ok("retry_task", task_id=task_id)
    (second,) = await worker.inbox()
    await worker.ack(second["id"])
    old = first[replies_with]
    has(await worker.tool("send_reply", in_reply_to=old, text="old"), error="reply_not_applied")
    has(await worker.tool("report_completion", alias="w", task=old, result="old"), ok=False)
    await worker.ok("send_reply", in_reply_to=second[replies_with], text="new")
    has(await admin.task(task_id), status="replied", result="new")


async def test_the_tasks_own_id_answers_a_retry_once_the_first_attempt_is_answered(admin, worker):
    task_id = await admin.send("w")
    await worker.ok("send_reply", in_reply_to=task_id, text="no", status="failed")
    await admin.ok("retry_task", task_id=task_id)
    await worker.ack(task_id)
    await worker.ok("send_reply", in_reply_to=task_id, text="yes")
    has(await admin.task(task_id), status="replied", result="yes")
