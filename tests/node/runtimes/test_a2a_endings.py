"""No task stays open at an A2A agent once nobody waits for it."""

import contextlib
import json
import sqlite3

import pytest
from starlette.responses import PlainTextResponse

from hub.sqlite.migrations import load_migrations
from node.config.folder import NodeFolder
from tests.node.runtimes.test_a2a import serve  # noqa: F401
from tests.node.worker.test_backlog import all_ended, backlog
from tests.support.agents import answer
from tests.support.hub import send
from tests.support.machines import Machine
from tests.support.waiting import eventually

AWAY = PlainTextResponse("Back soon.", 503)


@pytest.fixture
async def machine(home):
    machine = await Machine(home, port=0).start()
    yield machine
    await machine.stop()


@pytest.fixture
async def agent(serve, machine):  # noqa: F811
    agent = await serve()
    await machine.client.create_node(alias="n", runtime="a2a", url=agent.url)
    return agent


async def first_is_canceled(agent):
    assert await eventually(lambda: agent.canceled) == [agent.heard[0].task_id]


@pytest.mark.parametrize("ending", ["cancel", "reassign", "delete", "cancel while stopped"])
async def test_any_ending_of_a_waiting_task_cancels_the_remote_one(machine, agent, ending):
    client = machine.client
    asked, other = await answer(client, "n", "ask"), await answer(client, "n", "show")
    if ending == "delete":
        assert "could not be told" not in (await client.delete_node("n") or "")
        assert set(agent.canceled) == {message.task_id for message in agent.heard}
        return
    if ending == "reassign":
        await client.create_node(alias="other", runtime="manual")
        await client.hub.reassign(asked.id, "other")
    else:
        if ending != "cancel":
            await machine.daemon.fleet.control("n", "stop")
        await client.hub.cancel(asked.id)
    await first_is_canceled(agent)
    await machine.daemon.fleet.control("n", "start")
    assert (await answer(client, "n", "yes", continues=other.id)).result == "You said yes"
    assert agent.heard[-1].task_id == agent.heard[1].task_id


@pytest.mark.parametrize("order", ["ask", "hang"])
async def test_the_cancel_outlasts_an_outage_and_a_restart(machine, agent, order):
    if order == "ask":
        task = await answer(machine.client, "n", order)
    else:
        task = await send(machine.client.hub, "n", order)
        await eventually(lambda: agent.heard)
        async with contextlib.aclosing(machine.client.hub.output(task.id)) as output:
            await anext(output)
    agent.instead, requests = AWAY, len(agent.tokens)
    await machine.client.hub.cancel(task.id)
    await eventually(lambda: len(agent.tokens) > requests + 1)
    await machine.stop()
    await machine.start()
    assert not agent.canceled
    agent.instead = None
    await first_is_canceled(agent)


async def test_a_retry_cancels_the_first_remote_task_and_waits_in_its_own(machine, agent):
    asked = await answer(machine.client, "n", "ask")
    agent.instead = AWAY
    await machine.daemon.fleet.control("n", "stop")
    await machine.client.hub.cancel(asked.id)
    await machine.client.hub.retry(asked.id)
    agent.instead = None
    await machine.daemon.fleet.control("n", "start")
    await first_is_canceled(agent)
    await machine.client.hub.wait(asked.id, 30)
    await answer(machine.client, "n", "yes", continues=asked.id)
    first, second, third = (message.task_id for message in agent.heard)
    assert first != second == third


async def test_deleting_the_node_says_so_if_its_agent_cannot_be_told(machine, agent):
    await answer(machine.client, "n", "ask")
    agent.instead = AWAY
    assert "could not be told" in await machine.client.delete_node("n")


async def test_a_question_from_the_first_journal_format_is_still_answered(machine, agent, home):
    asked = await answer(machine.client, "n", "ask")
    await machine.stop()
    file, first = NodeFolder(home.nodes / "n").journal_file, agent.heard[0]
    for part in file.parent.glob(f"{file.name}*"):
        part.unlink()
    memory = json.dumps({"context_id": first.context_id, "asking": {asked.id: first.task_id}})
    with contextlib.closing(sqlite3.connect(file, isolation_level=None)) as journal:
        journal.executescript(f"{load_migrations('node.worker')[0]}; PRAGMA user_version = 1")
        rows = [(asked.context_id, memory), ("another", "not JSON"), ("a third", None)]
        journal.executemany("INSERT INTO conversations VALUES (?, ?)", rows)
    await machine.start()
    await answer(machine.client, "n", "yes", continues=asked.id)
    assert agent.heard[1].task_id == first.task_id


async def test_files_come_with_a_question(machine, agent):
    asked = await answer(machine.client, "n", "show")
    (file,) = asked.remarks[-1].files
    content = await machine.client.hub.connection.download(asked.id, file.cid)
    assert (asked.state, file.name, content) == ("input-required", "sketch.png", b"\x00\xff")


async def test_a_call_that_is_cut_off_is_not_made_again_though_others_wait(machine, agent):
    async def breaks_off(scope, receive, send):
        headers = [(b"content-length", b"99"), (b"content-type", b"text/event-stream")]
        await send({"type": "http.response.start", "status": 200, "headers": headers})

    agent.instead = breaks_off
    done = await all_ended(machine.client, await backlog(machine.client, "n", "one", "two"))
    assert [(task.state, task.attempt) for task in done] == [("failed", 1)] * 2
    assert "closed the connection" in done[0].detail
