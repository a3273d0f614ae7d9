"""What every agent runtime does alike, shown with the real programs through a real daemon."""

import asyncio
import contextlib
import dataclasses
import json
import uuid

import psutil
import pytest

from anet_tui.client.client import Client
from anet_tui.daemon.daemon import Daemon
from hub.protocol.approvals import Decision
from hub.protocol.tasks.models import TaskFilter
from node.runtimes.base import Exchange
from tests.support import claude, codex, opencode
from tests.support.agents import answer, ended, gone
from tests.support.hub import send
from tests.support.model import Cut, Gate, Refuse, ScriptedModel
from tests.support.waiting import eventually

PROGRAMS = {
    "claude-cli": claude.CLI,
    "claude-sdk": claude.SDK,
    "codex": codex.CODEX,
    "opencode": opencode.OPENCODE,
}


@pytest.fixture(params=PROGRAMS)
def program(request):
    return PROGRAMS[request.param]


@pytest.fixture
def settings(program, model, tmp_path):
    return program.settings(model, tmp_path / "agent-home")


async def streamed(client, task, text):
    async def seen():
        heard = ""
        async with contextlib.aclosing(client.hub.output(task.id)) as output:
            async for chunk in output:
                if text in (heard := heard + chunk.text):
                    return True
        return False

    await eventually(seen)


async def next_approval(client):
    (waiting,) = await eventually(client.hub.approvals)
    return await client.hub.approval(waiting.id)


def last_told(model):
    return json.dumps(model.requests[-1].body)


@pytest.mark.slow
async def test_streams_and_resumes_after_a_restart(home, settings, model):
    gate = Gate()
    model.on("first", "你", gate, "好")
    async with Daemon.open(home, port=0), Client.open(home) as client:
        await client.create_node(alias="agent", system_prompt="Mind the gap.", **settings)
        first = await send(client.hub, "agent", "first")
        await streamed(client, first, "你")
        gate.release()
        first = await ended(client, first)
        assert (first.state, first.result) == ("completed", "你好")
        assert "Mind the gap." in last_told(model)

    async with Daemon.open(home, port=0), Client.open(home) as client:
        second = await answer(client, "agent", "second", continues=first.id)
    assert second.result == "You said: second"
    said = model.requests[-1].said
    assert said[-3:] == [("user", "first"), ("assistant", "你好"), ("user", "second")]
    # The scripted model reports the same for each call, and each task has only its own share.
    assert (first.input_tokens, first.output_tokens) == (10, 5)
    assert (second.input_tokens, second.output_tokens) == (10, 5)
    assert second.cost == pytest.approx(first.cost)


@pytest.mark.slow
async def test_cancel_ends_a_running_command(client, program, settings, model, project):
    await client.create_node(alias="agent", skip_permissions=True, **settings)
    model.on("slow", "Starting.", program.shell("touch begun; tail -f begun"))
    task = await send(client.hub, "agent", "slow")

    def command():
        family = psutil.Process().children(recursive=True)
        with contextlib.suppress(psutil.Error):
            return next((p for p in family if p.cmdline() == ["tail", "-f", "begun"]), None)

    tail = await eventually(command)
    await client.hub.cancel(task.id)
    await eventually(lambda: gone(tail.pid))

    after = await answer(client, "agent", "again", continues=task.id)
    assert after.result == "You said: again"
    assert (await client.hub.task(task.id)).state == "canceled"


@pytest.mark.slow
async def test_the_owner_allows_and_denies(client, program, settings, model, project):
    await client.create_node(alias="agent", **settings)
    notes = project.resolve() / "notes.txt"
    script = model.on("work", program.shell("touch allowed"))
    script.then(program.write(notes, "a new line\n")).then(program.shell("touch denied"))
    script.then("Understood.")
    model.on("Not on a Friday", "Understood.")  # Where a reason travels as the next prompt.
    task = await send(client.hub, "agent")

    command = await next_approval(client)
    assert (command.kind, command.subjects) == ("command", ["touch allowed"])
    assert not (project / "allowed").exists()
    await client.hub.decide(command.id, Decision(allowed=True))

    edit = await next_approval(client)
    assert (edit.kind, edit.subjects) == ("edit", [str(notes)])
    assert "+a new line" in edit.detail.splitlines()
    assert not notes.exists()
    await client.hub.decide(edit.id, Decision(allowed=True))

    refusal = Decision(allowed=False, reason="Not on a Friday.")
    await client.hub.decide((await next_approval(client)).id, refusal)

    task = await ended(client, task)
    assert (task.state, task.result) == ("completed", "Understood.")
    assert [step.status for step in task.steps] == ["done", "done", "denied"]
    assert "touch allowed" in task.steps[0].title
    assert "Not on a Friday." in last_told(model)
    assert {path.name for path in project.iterdir()} == {"allowed", "notes.txt"}


async def test_hub_tools_act_as_the_node_unasked(client, program, settings, model):
    with ScriptedModel() as proxy:
        unused = {"http_proxy": proxy.url, "HTTP_PROXY": proxy.url, "no_proxy": "", "NO_PROXY": ""}
        await client.create_node(alias="agent", **settings | {"env": settings["env"] | unused})
        await client.create_node(alias="helper", runtime="echo")
        call = program.hub_tool("send_task", alias="helper", task="a part")
        model.on("work", call).then("Handed on.")
        task = await answer(client, "agent")
    assert (task.state, task.result) == ("completed", "Handed on.")
    (step,) = task.steps
    assert (step.status, "send_task" in step.title) == ("done", True)
    (child,) = (await client.hub.tasks(TaskFilter(root_id=task.id))).tasks
    assert (child.sender, child.node, child.parent_id) == ("agent", "helper", task.id)


@pytest.mark.slow
@pytest.mark.parametrize("cap", [{"max_turns": 2}, {"max_tokens": 25}], ids=str)
async def test_a_cap_stops_work_mid_turn(client, program, settings, model, cap):
    await client.create_node(alias="agent", skip_permissions=True, **settings, **cap)
    script = model.on("work", program.shell("echo 1"))
    script.then(program.shell("echo 2")).then(program.shell("echo 3")).then(Gate())
    task = await answer(client, "agent")
    assert (task.state, task.reason) == ("failed", "cap_reached")
    assert next(iter(cap)) in task.detail
    assert task.input_tokens >= 20


@pytest.mark.slow
async def test_a_model_error_fails_the_task_with_its_cause(client, settings, model):
    cases = {
        "403": [Refuse(403, "not this model")],
        "500": [Refuse(500, "it broke")],
        "empty answer": [],
        "": ["half", Cut()],
    }
    await client.create_node(alias="agent", **settings)
    for number, (cause, parts) in enumerate(cases.items()):
        model.on(f"case-{number}", *parts)
        task = await answer(client, "agent", f"case-{number}")
        assert (task.state, task.reason, task.result) == ("failed", "backend_failed", None), cause
        if settings["runtime"] == "opencode":  # Of an error that it retries, it tells no status.
            cause = {"500": "it broke"}.get(cause, cause)
        assert cause in task.detail
    assert task.partial_output.startswith("half")


@pytest.mark.slow
async def test_a_dead_endpoint(client, program, tmp_path):
    with ScriptedModel() as dead:
        settings = program.settings(dead, tmp_path / "agent-home")
    await client.create_node(alias="agent", **settings)
    task = await answer(client, "agent")
    assert (task.state, task.reason) == ("failed", "backend_failed")
    assert "connect" in task.detail.lower()


@pytest.mark.slow
async def test_a_lost_conversation_fails_once(drive, settings, model):
    node = drive(**settings)
    node.conversation.id = str(uuid.uuid4())
    node.conversation.exchanges.append(Exchange("first", "an answer"))
    assert "no longer has this conversation" in await node.failure("second")
    assert model.requests == []
    assert await node.run("second") == "You said: second"


@pytest.mark.slow
async def test_hub_tools_that_do_not_load_fail_the_turn_first(drive, settings, model):
    node = drive(**settings)
    node.hub_tools = dataclasses.replace(node.hub_tools, token="a-token-that-nobody-issued")
    assert "hub's tools" in await asyncio.wait_for(node.failure(), 30)
    assert model.requests == []
