"""Nodes at work, in a real daemon, with real programs as their agents."""

import asyncio
import json
from contextlib import aclosing

import pytest

from anet_tui.client.client import Client
from anet_tui.daemon.daemon import Daemon
from hub.api.local_link import LocalLink
from hub.protocol import limits
from hub.protocol.messages import NewMessage
from hub.protocol.tasks.models import TaskFilter
from hub.protocol.tasks.work import Attempt
from node.worker.journal import Journal
from tests.support.agents import GATED, answer, ended, gone, python, release, runs, started
from tests.support.hub import refused, send
from tests.support.model import ScriptedModel
from tests.support.waiting import eventually


@pytest.fixture
def command(client):
    async def create(argv, alias="agent", **settings):
        return await client.create_node(alias=alias, runtime="command", command=argv, **settings)

    return create


async def test_three_new_nodes_each_get_their_exact_text_once(client, command, project):
    texts = {f"n{size}": f"{size} 字\r\n".ljust(size * 1024) for size in (2, 4, 7)}
    for alias in texts:
        await command(["tee", "-a", alias], alias)
    done = await asyncio.gather(*(answer(client, alias, text) for alias, text in texts.items()))
    assert [task.result for task in done] == list(texts.values())
    assert {alias: (project / alias).read_bytes().decode() for alias in texts} == texts


async def test_a_viewer_who_comes_mid_run_sees_the_output_from_its_start(client, command, project):
    await command(GATED)
    task = await started(client, "agent", "the end")
    async with aclosing(client.hub.output(task.id)) as output:
        assert (await anext(output)).text == "started "
        await eventually(lambda: release(project))
        assert "".join([chunk.text async for chunk in output]) == "the end"
    done = await ended(client, task)
    assert (done.result, done.version) == ("started the end", 3)  # No commit for any chunk.


async def test_cancel_ends_the_agent_and_keeps_what_it_wrote(client, command, project):
    await command(GATED)
    task = await started(client, "agent")
    await client.hub.cancel(task.id)

    async def partial_output():
        return (await client.hub.task(task.id)).partial_output

    assert await eventually(partial_output) == "started "
    assert gone(*runs(project)) and (await client.hub.task(task.id)).state == "canceled"


async def test_reassigning_a_running_task_stops_it_and_runs_it_elsewhere(client, command, project):
    await command(GATED)
    await client.create_node(alias="echo", runtime="echo")
    task = await started(client, "agent")
    await client.hub.reassign(task.id, "echo")
    assert (await ended(client, task)).result == "work"
    await eventually(lambda: gone(*runs(project)))


async def test_a_node_runs_as_many_tasks_at_once_as_it_may(client, command):
    await command(GATED, concurrency=2)
    first, _ = [await started(client, "agent") for _ in range(2)]
    await send(client.hub, "agent")
    node = await client.hub.node("agent")
    assert (node.status, node.running, node.queued) == ("working", 2, 1)
    await client.hub.cancel(first.id)

    async def queue_moved_up():
        return (await client.hub.node("agent")).queued == 0

    await eventually(queue_moved_up)


@pytest.mark.parametrize(
    ("source", "reason", "saying", "kept"),
    [
        ("print('a', flush=True); input(); import signal; signal.pause()", "timeout", "1 s", "a\n"),
        ("import sys; print('a'); sys.exit('no luck')", "backend_failed", "no luck", "a\n"),
        ("import os; os.write(1, b'a\\xff')", "invalid_output", "UTF-8", "a"),
        ("while True: print('字' * 9999)", "result_too_large", "4 MiB", "字" * 9999),
    ],
    ids=["hangs", "exits", "garbles", "floods"],
)
async def test_a_misbehaving_agent_fails_its_task_with_the_cause(
    client, command, source, reason, saying, kept
):
    await command(python(source), turn_timeout=1 if reason == "timeout" else 60)
    task = await answer(client, "agent", "line\n")
    assert (task.state, task.reason, task.result) == ("failed", reason, None)
    assert saying in task.detail and task.partial_output.startswith(kept)
    assert (await client.hub.node("agent")).status == "idle"


async def test_a_result_at_the_limit_arrives_whole(client, command):
    await command(python(f"print('x' * {limits.RESULT_BYTES - 1})"))
    assert len((await answer(client, "agent")).result) == limits.RESULT_BYTES


async def test_stopping_interrupts_the_run_and_keeps_the_queue(client, command, project):
    await command(GATED)
    cut, waiting = await started(client, "agent"), await send(client.hub, "agent")
    await client.control_node("agent", "stop")
    cut = await client.hub.task(cut.id)
    assert (cut.reason, cut.partial_output) == ("interrupted", "started ")
    assert (await client.hub.node("agent")).status == "stopped" and gone(*runs(project))
    assert (await client.hub.task(waiting.id)).state == "queued"
    await client.hub.control_node("agent", "start")
    await eventually(lambda: release(project))
    assert (await ended(client, waiting)).state == "completed"


async def test_a_message_is_delivered_and_starts_no_run(client, command, project):
    await command(GATED)
    sent = await client.hub.send_message(NewMessage(to="agent", text="note this"))

    async def delivered():
        return (await client.hub.message(sent.id)).delivered_at

    await eventually(delivered)
    assert "message from admin: note this" in await client.hub.node_logs("agent", 10)
    assert runs(project) == [] and (await client.hub.tasks(TaskFilter())).tasks == []


async def test_an_agent_inherits_no_token(client, command, monkeypatch):
    monkeypatch.setenv("ANET_TOKEN", client.hub.connection.token)
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "hidden")
    await command(["env"], env={"GIVEN": "yes"})
    seen = (await answer(client, "agent")).result
    assert "GIVEN=yes" in seen and "utok_" not in seen and "hidden" not in seen


async def test_a_broken_config_is_explained_and_the_queue_outlasts_it(client, home):
    await client.create_node(alias="echo", runtime="echo")
    file = home.nodes / "echo" / "config.json"
    good = json.loads(file.read_text())
    file.write_text(json.dumps(good | {"concurrency": "many"}))
    with refused("bad_config", "concurrency"):
        await client.control_node("echo", "restart")
    node, task = await client.hub.node("echo"), await send(client.hub, "echo")
    assert node.status == "error" and str(file) in node.detail
    file.write_text(json.dumps(good | {"note": "mine"}), encoding="utf-8-sig")
    await client.control_node("echo", "start")
    assert (await ended(client, task)).state == "completed"


async def test_openai_history_is_per_conversation(client):
    with ScriptedModel() as model:
        await client.create_node(alias="o", runtime="openai", model="m", url=model.openai_url)
        first = await answer(client, "o", "one")
        await answer(client, "o", "elsewhere")
        await answer(client, "o", "two", continues=first.id)
    assert [text for _, text in model.requests[-1].said] == ["one", "You said: one", "two"]


async def test_a_claim_that_never_arrived_is_not_reported_as_interrupted(home, monkeypatch):
    async with Daemon.open(home, port=0) as daemon, Client.open(home) as client:
        await client.create_node(alias="w", runtime="echo")
        await client.control_node("w", "stop")
        task = await send(client.hub, "w", "hello")
        folder = daemon.fleet.find("w").folder
    async with Journal.open(folder) as journal, journal.transaction() as tx:
        await journal.begin(tx, Attempt(task_id=task.id, number=1))
    folder.set_stopped(False)
    reports, finish = [], LocalLink.finish

    async def overhear(link, outcome):
        reports.append(outcome.reason)
        await finish(link, outcome)

    monkeypatch.setattr(LocalLink, "finish", overhear)
    async with Daemon.open(home), Client.open(home) as client:
        assert (await client.hub.result(task.id, 30)).result == "hello"
    assert reports == [None]
