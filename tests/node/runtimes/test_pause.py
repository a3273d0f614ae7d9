"""Pauses, limits and interruptions as the real programs take them, through a real daemon."""

import asyncio
import socket
import time
from types import SimpleNamespace

import pytest

from anet_tui.client import pause
from hub.protocol.nodes.pause import notices
from node.worker.failures import CARRY_ON
from tests.node.pause.test_auto_pause import notice_for
from tests.node.runtimes.test_shared import PROGRAMS, streamed
from tests.node.worker.test_backlog import backlog, broken, states
from tests.support import claude, codex
from tests.support.agents import answer, ended
from tests.support.hub import send
from tests.support.model import Gate, Refuse
from tests.support.waiting import eventually

pytestmark = pytest.mark.slow


@pytest.fixture(params=PROGRAMS)
async def agent(request, client, model, tmp_path):
    settings = PROGRAMS[request.param].settings(model, tmp_path / "agent-home")
    return await client.create_node(alias="agent", **settings)


def subscriber(model, folder):
    """A Claude login rather than a key. Whatever else it asks about one ends at the model."""
    settings = claude.CLI.settings(model, folder)
    del settings["env"]["ANTHROPIC_API_KEY"]
    settings["env"] |= {"CLAUDE_CODE_OAUTH_TOKEN": "dummy-login", "HTTPS_PROXY": model.url}
    return settings


def claude_limit(reset):
    said = {"status": "rejected", "reset": str(reset), "representative-claim": "five_hour"}
    headers = {f"anthropic-ratelimit-unified-{name}": value for name, value in said.items()}
    return Refuse(429, "limit", headers, type="rate_limit_error")


def codex_limit(reset):
    said = {"used-percent": "100", "window-minutes": "300", "reset-at": str(reset)}
    headers = {f"x-codex-primary-{name}": value for name, value in said.items()}
    return Refuse(429, "limit", headers, type="usage_limit_reached", resets_at=reset)


async def test_a_paused_turn_goes_on_in_its_conversation(client, agent, model):
    opening = await answer(client, "agent", "The word is plum.")
    model.on("essay", "Chapter one. ", Gate())
    model.on(CARRY_ON, "Chapter two.")
    task = await send(client.hub, "agent", "Write the essay.", continues=opening.id)
    await streamed(client, task, "Chapter one.")
    assert [node.status for node in await pause.pause_nodes(client, None)] == ["paused"]
    await client.hub.resume(None)
    done = await ended(client, task)
    assert (done.result, done.partial_output) == ("Chapter two.", "Chapter one. ")
    assert ("user", "The word is plum.") in model.requests[-1].said
    assert model.requests[-1].prompt.endswith("Write the essay.")


@pytest.mark.parametrize("name", ["claude-cli", "codex"])
async def test_a_paused_turn_finds_its_files_again(client, model, tmp_path, name):
    program = PROGRAMS[name]
    settings = program.settings(model, tmp_path / "agent-home")
    await client.create_node(alias="agent", skip_permissions=True, **settings)
    write = 'echo {} >> "$ANET_FILES_OUT/essay.txt"'
    model.on("essay", program.shell(write.format("one"))).then("Chapter one. ", Gate())
    model.on(CARRY_ON, program.shell(write.format("two"))).then("Done.")
    task = await send(client.hub, "agent", "Write the essay.")
    await streamed(client, task, "Chapter one.")
    await pause.pause_nodes(client, None)
    await client.hub.resume(None)
    (file,) = (await ended(client, task)).result_files
    assert await client.hub.connection.download(task.id, file.cid) == b"one\ntwo\n"


@pytest.mark.parametrize("name", ["claude-cli", "codex"])
@pytest.mark.parametrize("trouble", ["down", "overloaded", "overloaded, with a broken MCP server"])
async def test_an_endpoint_in_trouble_burns_no_backlog(client, model, tmp_path, name, trouble):
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{unheard.getsockname()[1]}"
        endpoint = SimpleNamespace(url=url, openai_url=url) if trouble == "down" else model
        settings = PROGRAMS[name].settings(endpoint, tmp_path / "agent-home")
        # claude shows it as a step of every run, and codex does not begin without it.
        servers = {"extra": {"command": "false"}} if "MCP" in trouble else {}
        await client.create_node(alias="agent", mcp_servers=servers, **settings)
        model.on("job", Refuse(529, "Overloaded", type="overloaded_error"))
        tasks = await backlog(client, "agent", *(f"job {n}" for n in range(4)))

        async def two_were_tried():
            return (await client.hub.task(tasks[1].id)).reason

        assert await eventually(two_were_tried) == "node_error"
        assert "queue is kept" in await broken(client, "agent")
        assert await states(client, tasks) == ["queued"] * 4


async def test_an_interruption_redirects_the_turn(client, agent, model):
    opening = await answer(client, "agent", "The word is plum.")
    model.on("essay", "Chapter one. ", Gate())
    task = await send(client.hub, "agent", "Write the essay.", continues=opening.id)
    await streamed(client, task, "Chapter one.")
    turn = await pause.turn_to_interrupt(client, "agent")
    instead = await send(client.hub, "agent", "A poem instead.", continues=turn.id)
    assert (await pause.turn_ahead_of(client, instead)).id == task.id
    await client.hub.interrupt(instead.id)
    assert (await ended(client, instead)).result == "You said: A poem instead."
    assert ("user", "The word is plum.") in model.requests[-1].said
    assert (await client.hub.task(task.id)).partial_output == "Chapter one. "


@pytest.mark.parametrize(("status", "cause"), [(401, "login"), (429, "limit")])
async def test_a_refusal_pauses_the_node_and_ends_no_task(client, agent, model, status, cause):
    model.on("go", Refuse(status, "rate limit reached" if status == 429 else "no such key"))
    task = await send(client.hub, "agent", "go")
    assert (await notice_for(client, "agent")).pause.cause == cause
    model.on("go", "Gone.")
    await client.hub.resume("agent")
    assert (await ended(client, task)).result == "Gone."


@pytest.mark.parametrize(
    ("settings", "limit"), [(subscriber, claude_limit), (codex.codex_settings, codex_limit)]
)
async def test_the_notice_has_the_providers_reset_time(client, model, tmp_path, settings, limit):
    await client.create_node(alias="agent", **settings(model, tmp_path / "agent-home"))
    reset = int(time.time()) + 3600
    model.on("go", limit(reset))
    await send(client.hub, "agent", "go")
    assert (await notice_for(client, "agent")).pause.resets_at.timestamp() == reset


async def test_claude_without_a_login_or_without_credit(claude, model):
    model.on("go", Refuse(400, "Your credit balance is too low to access the Anthropic API."))
    node = claude()
    assert "Credit balance" in await node.failure(reason="usage_limit")
    del node.env["ANTHROPIC_API_KEY"]
    assert "log in" in await node.failure(reason="login_expired")


async def test_six_nodes_with_thirty_tasks_meet_a_limit_and_finish_after_it(
    client, model, tmp_path
):
    aliases = [f"n{number}" for number in range(6)]
    for alias in aliases:
        await client.create_node(alias=alias, **subscriber(model, tmp_path / "agent-home"))
    await client.hub.pause(None)
    tasks = [await send(client.hub, aliases[n % 6], f"job {n}") for n in range(30)]
    reset, refusals, together = [], [], Gate()

    def reply(request):
        if not reset or time.time() < reset[0]:
            refusals.append(request)
            together.hold()
            return claude_limit(reset[0])
        return f"Did {request.prompt}."

    model.on("job", reply)
    await client.hub.resume(None)
    await eventually(lambda: len(refusals) == 6, patience=90)
    reset.append(int(time.time()) + 6)
    together.release()
    assert (await notice_for(client, *aliases)).pause.resets_at.timestamp() == reset[0]
    for _ in range(4):
        done = await asyncio.gather(*(ended(client, task) for task in tasks))
    assert [task.result for task in done] == [f"Did job {n}." for n in range(30)]
    assert len(refusals) == 6 and sum(task.attempt for task in done) == 36
    assert notices(await client.hub.nodes()) == []
