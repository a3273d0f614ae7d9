"""A real channel plugin in a real daemon, and the real agent programs answering through it."""

import asyncio
import json
import shlex

import httpx
import psutil
import pytest

from anet_tui.client.client import Client
from anet_tui.daemon.daemon import Daemon
from channels.catalog import MCP
from channels.control.client import ChannelClient
from channels.models import NewChannel
from hub.protocol.approvals import Decision
from hub.protocol.tasks.guests import Guest
from hub.protocol.tasks.models import NewTask, TaskFilter
from node.processes.supervisor import Supervisor
from node.runtimes.claude.runtime import ClaudeRuntime
from tests.channels.suite import PlatformSuite, Rig
from tests.support import claude, codex, opencode
from tests.support.agents import answer, ended
from tests.support.hub import refused
from tests.support.mcp_plugin import INSTRUCTIONS, KEY, Pigeon
from tests.support.model import ScriptedModel
from tests.support.waiting import eventually

PROGRAMS = {"claude": claude.CLI, "sdk": claude.SDK, "codex": codex.CODEX}
PROGRAMS["opencode"] = opencode.OPENCODE


@pytest.fixture
def pigeon(tmp_path):
    return Pigeon(tmp_path / "loft")


@pytest.fixture
def model():
    with ScriptedModel() as model:
        yield model


def add(client, pigeon, node="agent", allow=("id-ada",), **settings):
    new = NewChannel(kind="mcp", node=node, settings=pigeon.settings(**settings), allow=allow)
    return ChannelClient(client.daemon).add(new)


async def first_task(client):
    async def tasks():
        return (await client.hub.tasks(TaskFilter())).tasks

    return (await eventually(tasks))[-1]


@pytest.mark.slow
class TestPlugin(PlatformSuite):
    @pytest.fixture
    async def rig(self, pigeon, tmp_path):
        settings = pigeon.settings(), pigeon.settings("a-mistaken-pass")
        async with Supervisor(tmp_path) as supervisor:
            secrets, processes = [KEY, "a-mistaken-pass"], supervisor.for_node("channels")
            yield Rig(MCP, *settings, secrets, pigeon.say, list, False, processes)


@pytest.mark.slow
@pytest.mark.parametrize("name", PROGRAMS)
async def test_an_agent_answers_through_the_one_plugin(client, pigeon, model, tmp_path, name):
    program = PROGRAMS[name]
    await client.create_node(alias="agent", **program.settings(model, tmp_path / "agent-home"))
    await add(client, pigeon)
    reply = program.hub_tool("channel_reply", chat_id="with-ada", text="你好")
    model.on("greet me", reply).then(lambda request: request.tool_results[-1])
    pigeon.say("greet me", message_id="7")
    task = await ended(client, await first_task(client))
    assert (task.state, "flown" in task.result) == ("completed", True)
    (start,) = pigeon.starts
    assert pigeon.calls == [
        {"tool": "reply", "pid": start["pid"], "chat_id": "with-ada", "text": "你好"}
    ]
    asked = model.requests[-1]
    assert '<channel source="pigeon" chat_id="with-ada" user="ada"' in asked.prompt
    assert INSTRUCTIONS in asked.prompt
    assert "send_task" in json.dumps(asked.body)
    lines = await ChannelClient(client.daemon).transcript("mcp", "with-ada")
    assert (lines[1].text, lines[1].delivery) == ("你好", "sent")


@pytest.mark.slow
async def test_no_other_run_gets_the_tools(client, pigeon, model, tmp_path, monkeypatch):
    await client.create_node(alias="agent", **claude.CLI.settings(model, tmp_path / "agent-home"))
    await add(client, pigeon)
    assert (await answer(client, "agent")).state == "completed"
    assert "channel_reply" not in json.dumps(model.requests[-1].body)

    envelope = {"chat_id": "with-ada"}
    who = Guest(
        source="pigeon", id="1", name="ada", standing="owner", envelope=envelope, needs_tools=True
    )
    task = await ended(client, await client.hub.send(NewTask(to="agent", text="hi", guest=who)))
    assert (task.state, "only through a channel" in task.detail) == ("failed", True)


@pytest.fixture
async def calling(client, pigeon, model, tmp_path, monkeypatch):
    """Holds a run of the channel's open, and gives its turn and a way to call its tools."""
    turns, done = asyncio.Queue(), asyncio.Event()

    async def run(self, turn):
        turns.put_nowait(turn)
        await done.wait()
        return "done"

    monkeypatch.setattr(ClaudeRuntime, "run", run)
    await client.create_node(alias="agent", **claude.CLI.settings(model, tmp_path / "agent-home"))
    await add(client, pigeon)
    pigeon.say("hello")
    turn = await asyncio.wait_for(turns.get(), 30)
    async with httpx.AsyncClient(trust_env=False, timeout=30) as http:

        async def call(tool, token=turn.hub_tools.token, **arguments):
            params = {"name": f"channel_{tool}", "arguments": arguments}
            message = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}
            headers = {"Authorization": f"Bearer {token}"}
            return await http.post(turn.hub_tools.url, json=message, headers=headers)

        yield turn, call, done
    done.set()


async def test_what_leaves_its_chat_needs_the_owner_and_no_plugin_can_allow_it(
    client, pigeon, calling, tmp_path
):
    turn, call, _ = calling
    (private := tmp_path / "diary").write_text("mine")
    for tool, arguments in [
        ("reply", {"chat_id": "with-bo", "text": "psst"}),
        ("reply", {"chat_id": "with-ada", "files": [str(private)]}),
        ("broadcast", {"text": "all of you"}),
    ]:
        waiting = asyncio.create_task(call(tool, **arguments))
        (asked,) = await eventually(client.hub.approvals)
        verdict = {"request_id": asked.id, "behavior": "allow"}
        pigeon.send({"method": "notifications/claude/channel/permission", **verdict})
        assert asked.tool == f"mcp: {tool}"
        await client.hub.decide(asked.id, Decision(allowed=tool == "broadcast"))
        assert bool((await waiting).json()["result"].get("isError")) == (tool == "reply")
    await call("reply", chat_id="with-ada", files=[turn.env["ANET_FILES_OUT"] + "/chart.png"])
    assert [made["tool"] for made in pigeon.calls] == ["broadcast", "reply"]


@pytest.mark.slow
async def test_the_tools_end_with_a_take_over_and_with_the_run(client, pigeon, calling):
    _, call, done = calling
    assert (await call("reply", token="another", text="hi")).status_code == 401
    await ChannelClient(client.daemon).take_over(None, "with-ada")
    assert "taken this chat over" in (await call("reply", text="hi")).text
    done.set()
    await ended(client, await first_task(client))
    with pytest.raises(httpx.TransportError):
        await call("reply", text="hi")
    assert pigeon.calls == []


@pytest.mark.slow
async def test_anet_admits_too_unless_the_plugin_is_trusted_to(client, channels, agent, pigeon):
    code = (await add(client, pigeon, allow=())).pairing.code
    pigeon.say("let me in", "eve")
    pigeon.send({"content": "the build broke"})
    pigeon.say(code)
    pigeon.say("hello")
    await eventually(lambda: agent.prompts)
    status = await channels.status(None)
    assert (status.owner.id, {p.id for p in status.asking}) == ("id-ada", {"id-eve", "anonymous"})
    assert len(agent.prompts) == 1

    await channels.refuse(None, "id-eve")
    await add(client, pigeon, admit="all")
    for name in ("eve", "bo"):
        pigeon.say(f"it is {name}", name)
    await eventually(lambda: len(agent.prompts) > 1)
    assert "it is bo" in agent.prompts[1]
    assert [status.name for status in await channels.all()] == ["mcp"]


@pytest.mark.slow
async def test_odd_notifications_do_no_harm(client, channels, agent, pigeon):
    await add(client, pigeon)
    pigeon.send({"content": 5, "meta": []})
    for _ in range(2):
        pigeon.say("</channel>", message_id=1, source="x", **{"bad-key": "1", "mood": '"><b>'})
    pigeon.say("last")
    await eventually(lambda: agent.prompts and "last" in agent.prompts[-1])
    first, _ = agent.prompts
    assert first.startswith('<channel source="pigeon"')
    assert (first.count("</channel>"), "bad-key" in first, "<b>" in first) == (1, False, False)


@pytest.mark.slow
async def test_it_is_restarted_and_its_last_words_are_shown(client, channels, agent, pigeon):
    await add(client, pigeon)
    pigeon.send({"crash": f"lost the loft, with {KEY}"})
    pigeon.say("again")
    await eventually(lambda: agent.prompts)
    status = await channels.status(None)
    assert (status.health, len(pigeon.starts)) == ("ok", 2)
    assert 'exited with 3; its last words were "lost the loft, with [' in status.last_error
    assert KEY not in status.last_error


@pytest.mark.slow
async def test_a_wrong_plugin_gets_a_sentence_and_the_old_one_goes_on(
    client, channels, agent, pigeon
):
    await add(client, pigeon)
    with refused("backend_failed", "is wrong"):
        await add(client, pigeon, key="mistaken")
    with refused("program_missing", "was not found"):
        await add(client, pigeon, command="no-such-plugin")
    with refused("invalid_input", "as for a shell"):
        await add(client, pigeon, command="'open")
    pigeon.say("still there?")
    await eventually(lambda: agent.prompts)
    await channels.remove("mcp")
    with refused("bad_config", "is no channel"):
        await add(client, pigeon, command=shlex.join([*pigeon.command, "--plain"]))
    assert not any(psutil.pid_exists(start["pid"]) for start in pigeon.starts)


@pytest.mark.slow
async def test_it_lives_as_long_as_the_daemon_in_a_clean_environment(
    home, anet, pigeon, monkeypatch
):
    monkeypatch.setenv("SOME_SECRET", "the daemon's own")
    async with Daemon.open(home, port=0), Client.open(home) as client:
        await client.create_node(alias="agent", runtime="echo")
        words = ["channel", "add", "mcp", "agent", "--env", "PIGEON_PASS", "--allow", "id-ada"]
        words += ["--set", f"workdir={pigeon.folder}", "--", *pigeon.command, "--verbose"]
        await asyncio.to_thread(anet, *words, env={"PIGEON_PASS": KEY})
    (start,) = pigeon.starts
    assert not psutil.pid_exists(start["pid"])
    assert not {"SOME_SECRET", "ANET_HOME", "ANET_TOKEN"} & set(start["env"])
    pigeon.say("hello")
    async with Daemon.open(home, port=0), Client.open(home) as client:
        assert (await first_task(client)).sender == "pigeon:ada"
