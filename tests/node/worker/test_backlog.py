"""One bad task never takes the queue with it, and one broken node never burns its backlog."""

import asyncio
import socket

import pytest

from hub.protocol.nodes.pause import notices
from node.pause import auto_pause
from node.worker import loop
from tests.support.agents import answer, ended
from tests.support.hub import refused, send
from tests.support.model import Cut, Finish, Gate, Refuse, ScriptedModel
from tests.support.waiting import eventually


@pytest.fixture
def model():
    with ScriptedModel() as scripted:
        yield scripted


@pytest.fixture
def create(client, model):
    def create(alias="a", **settings):
        settings = {"url": model.openai_url, "model": "m"} | settings
        return client.create_node(alias=alias, runtime="openai", **settings)

    return create


@pytest.fixture
def impatient(monkeypatch):
    monkeypatch.setattr(auto_pause, "FIRST_WAIT_SECONDS", 0.02)
    monkeypatch.setattr(loop, "LOOK_AGAIN_SECONDS", 0.02)


async def backlog(client, alias, *texts):
    await client.hub.pause(alias)
    tasks = [await send(client.hub, alias, text) for text in texts]
    await client.hub.resume(alias)
    return tasks


async def states(client, tasks):
    return [(await client.hub.task(task.id)).state for task in tasks]


async def all_ended(client, tasks):
    return await asyncio.gather(*(ended(client, task) for task in tasks))


async def broken(client, alias):
    async def says_why():
        node = await client.hub.node(alias)
        return node.status == "error" and not node.running and node.detail

    return await eventually(says_why)


async def paused(client):
    return notices(await client.hub.nodes())


@pytest.mark.parametrize("status", [429, 500])
async def test_a_request_that_is_always_refused_steps_aside_at_once(client, create, model, status):
    await create()
    model.on("poison", Refuse(status, "not this one"))
    bad, *good = await backlog(client, "a", "poison", "one", "two")
    assert [task.result for task in await all_ended(client, good)] == [
        "You said: one",
        "You said: two",
    ]
    assert await states(client, [bad]) == ["queued"]


@pytest.mark.slow
@pytest.mark.parametrize("headers", [{}, {"Retry-After": "1"}])
async def test_it_ends_with_the_cause(client, create, model, impatient, headers):
    await create()
    model.on("poison", Refuse(429, "not this one", headers))
    bad, good = await all_ended(client, await backlog(client, "a", "poison", "fine"))
    assert (bad.reason, good.state) == ("backend_failed", "completed")
    assert "not this one" in bad.detail and await paused(client) == []


async def test_two_such_requests_end_too(client, create, model, impatient):
    await create()
    model.on("poison", Refuse(429, "not this one"))
    tasks = await backlog(client, "a", "poison 1", "poison 2", *(f"fine {n}" for n in range(6)))
    done = await all_ended(client, tasks)
    assert [task.state for task in done] == ["failed"] * 2 + ["completed"] * 6


@pytest.mark.slow
async def test_a_limit_on_all_requests_fails_none(client, create, model, impatient):
    await create()
    model.on("job", Refuse(429, "slow down"))
    tasks = await backlog(client, "a", *(f"job {n}" for n in range(3)))
    await eventually(lambda: len(model.requests) >= 7)
    model.on("job", "Done.")
    assert [task.result for task in await all_ended(client, tasks)] == ["Done."] * 3


async def test_a_limit_holds_no_node_on_another_model(client, create, model):
    await create("a"), await create("b", model="other")
    model.on("poison", Refuse(429, "slow down", {"Retry-After": "3600"}))
    await send(client.hub, "a", "poison")
    assert [notice.aliases for notice in await eventually(lambda: paused(client))] == [["a"]]
    assert (await answer(client, "b", "hello")).state == "completed"


async def test_cancelling_the_only_refused_task_lifts_the_pause(client, create, model):
    await create("a"), await create("b")
    model.on("poison", Refuse(429, "slow down", {"Retry-After": "3600"}))
    bad = await send(client.hub, "a", "poison")
    await eventually(lambda: paused(client))
    waiting = [await send(client.hub, alias, "hello") for alias in "ab"]
    await client.hub.cancel(bad.id)
    assert [task.state for task in await all_ended(client, waiting)] == ["completed"] * 2


@pytest.mark.parametrize("gone", ["folder", "program"])
async def test_a_node_that_has_lost_its_folder_or_program_keeps_its_queue_and_goes_on(
    client, project, impatient, gone
):
    paths = {"folder": project / "work", "program": project / "agent"}
    paths["folder"].mkdir()
    paths["program"].symlink_to("/bin/cat")
    command, workdir = [str(paths["program"])], str(paths["folder"])
    await client.create_node(alias="a", runtime="command", command=command, workdir=workdir)
    away = paths[gone].rename(project / "away")
    tasks = [await send(client.hub, "a", f"job {n}") for n in range(5)]
    assert str(paths[gone]) in await broken(client, "a")
    assert str(paths[gone]) in (await client.daemon.status())["nodes"][0]["detail"]
    with refused("invalid_input" if gone == "folder" else "program_missing"):
        await client.control_node("a", "start")
    assert await states(client, tasks) == ["queued"] * 5
    away.rename(paths[gone])
    assert [(task.state, task.attempt) for task in await all_ended(client, tasks)] == [
        ("completed", 1)
    ] * 5


async def test_status_shows_a_lost_folder_before_any_task_meets_it(client, project):
    (project / "work").mkdir()
    await client.create_node(alias="a", runtime="command", command=["cat"], workdir="work")
    (project / "work").rmdir()
    assert (await client.daemon.status())["nodes"][0]["status"] == "error"


async def test_a_program_that_cannot_be_started_keeps_its_queue(client, project):
    program = project / "agent"
    program.write_text("#!/no/such/interpreter\n")
    program.chmod(0o755)
    await client.create_node(alias="a", runtime="command", command=[str(program)])
    tasks = await backlog(client, "a", *(f"job {n}" for n in range(5)))

    async def two_were_tried():
        return (await client.hub.task(tasks[1].id)).reason == "node_error"

    await eventually(two_were_tried)
    assert "interpreter" in await broken(client, "a")
    assert await states(client, tasks) == ["queued"] * 5
    program.write_text("#!/bin/sh\ncat")
    await client.control_node("a", "start")
    assert [task.result for task in await all_ended(client, tasks)] == [
        f"job {n}" for n in range(5)
    ]


@pytest.mark.parametrize(
    "settings",
    [
        {"runtime": "openai", "model": "m", "url": "http://127.0.0.1:{}/v1"},
        {"runtime": "agent-url", "url": "agent://127.0.0.1:{}/far"},
    ],
    ids=["openai", "agent-url"],
)
async def test_an_endpoint_that_is_down_fails_a_lone_task_but_no_backlog(client, settings):
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        url = settings["url"].format(unheard.getsockname()[1])
        await client.create_node(alias="a", **settings | {"url": url})
        assert (await answer(client, "a")).state == "failed"
        tasks = await backlog(client, "a", *(f"job {n}" for n in range(5)))

        async def two_were_tried():
            return (await client.hub.task(tasks[1].id)).reason == "node_error"

        await eventually(two_were_tried)
        assert "127.0.0.1" in await broken(client, "a")
        assert await states(client, tasks) == ["queued"] * 5


async def test_a_node_whose_tasks_all_fail_alike_stops(client, project):
    await client.create_node(alias="a", runtime="command", command=["sh", "-c", "./tool"])
    tasks = await backlog(client, "a", *(f"job {n}" for n in range(6)))
    assert "failed alike" in await broken(client, "a")
    assert await states(client, tasks) == ["failed"] * 3 + ["queued"] * 3
    (project / "tool").symlink_to("/bin/cat")
    await client.control_node("a", "start")
    assert [task.state for task in await all_ended(client, tasks[3:])] == ["completed"] * 3


async def test_a_node_whose_endpoint_breaks_off_every_answer_stops(client, create, model):
    await create()
    model.on("job", lambda request: f"About {request.prompt}", Cut())
    tasks = await backlog(client, "a", *(f"job {n}" for n in range(6)))
    await all_ended(client, tasks[:3])
    assert "failed alike" in await broken(client, "a")
    assert await states(client, tasks) == ["failed"] * 3 + ["queued"] * 3


async def test_one_outage_that_cuts_several_runs_does_not_stop_their_node(client, create, model):
    await create(concurrency=3)
    model.on("job", "So far", gate := Gate(), Cut())
    model.on("next", later := Gate(), "Done.")
    tasks = await backlog(client, "a", *(f"{'job' if n < 3 else 'next'} {n}" for n in range(9)))
    await eventually(lambda: len(model.requests) == 3)
    gate.release()
    await all_ended(client, tasks[:3])
    later.release()
    assert [task.result for task in await all_ended(client, tasks[3:])] == ["Done."] * 6


async def test_tasks_that_a_content_filter_stops_do_not_stop_their_node(client, create, model):
    await create()
    model.on("rude", Finish("content_filter"))
    tasks = await backlog(client, "a", *(f"rude {n}" for n in range(3)), "polite")
    assert [task.state for task in await all_ended(client, tasks)] == ["failed"] * 3 + ["completed"]


async def test_a_program_that_says_no_to_each_task_is_not_broken(client):
    await client.create_node(alias="a", runtime="command", command=["false"])
    tasks = await backlog(client, "a", *(f"job {n}" for n in range(6)))
    assert [task.state for task in await all_ended(client, tasks)] == ["failed"] * 6
