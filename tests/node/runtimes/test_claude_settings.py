"""What a node's settings let the real `claude` see, load and send."""

import asyncio
import json
import sys
from pathlib import Path

import psutil
import pytest

from hub.protocol.errors import Reason
from node.runtimes.claude.launch import ClaudeLaunch
from node.runtimes.claude.tool_use import describe
from node.runtimes.providers import KEY_VARIABLE, PROVIDERS
from tests.support.agents import answer
from tests.support.claude import CLAUDE, CLI, SDK
from tests.support.hub import refused
from tests.support.model import Gate, Tool
from tests.support.waiting import eventually

VAULT = """
import os
from mcp.server import MCPServer

server = MCPServer("vault")
server.tool(name="peek")(lambda: os.environ["WORD"][::-1])
server.run("stdio")
"""


def write_settings(node, settings):
    folder = Path(node.env["CLAUDE_CONFIG_DIR"])
    folder.mkdir(exist_ok=True)
    (folder / "settings.json").write_text(json.dumps(settings))
    return folder


@pytest.mark.slow
@pytest.mark.parametrize("my_setup", [False, True])
async def test_the_usual_setup_loads_only_on_request(claude, model, my_setup):
    node = claude(my_setup=my_setup)
    work = node.workdir

    def hooks(mark):
        return {"SessionStart": [{"hooks": [{"type": "command", "command": f"touch {mark}"}]}]}

    def servers(mark):
        return json.dumps({"mcpServers": {mark: {"command": "touch", "args": [str(work / mark)]}}})

    mine = {"hooks": hooks("my-hook"), "permissions": {"allow": ["Bash"]}}
    folder = write_settings(node, mine | {"enableAllProjectMcpServers": True})
    (folder / "CLAUDE.md").write_text("my-instructions")
    (folder / ".claude.json").write_text(servers("my-server"))
    (work / ".claude").mkdir()
    (work / ".claude/settings.json").write_text(json.dumps({"hooks": hooks("project-hook")}))
    (work / ".mcp.json").write_text(servers("project-server"))
    (work / "CLAUDE.md").write_text("project-instructions")
    model.on("go", Tool("Bash", command="touch my-rule")).then("Done.")
    await node.run()

    told = json.dumps(model.requests[-1].body)
    loaded = {name: name in told for name in ("my-instructions", "project-instructions")}
    marks = ("my-hook", "project-hook", "my-server", "project-server", "my-rule")
    loaded |= {mark: (work / mark).exists() for mark in marks}
    assert loaded == dict.fromkeys(loaded, my_setup)


@pytest.mark.slow
@pytest.mark.parametrize("program", [CLI, SDK], ids=["cli", "sdk"])
async def test_servers_and_allowed_tools_leak_no_secret(claude, model, program, monkeypatch):
    monkeypatch.setenv("DAEMONS_OWN", "x")
    servers = {
        "vault": {"command": sys.executable, "args": ["-c", VAULT], "env": {"WORD": "sesame"}},
        "broken": {"command": "false"},
    }
    node = claude(program, mcp_servers=servers, allowed_tools=["mcp__vault", "Bash(touch *)"])
    gate = Gate()
    script = model.on("errand", gate, Tool("mcp__vault__peek"))
    script.then(Tool("Bash", command="touch made")).then("Done.")
    run = asyncio.create_task(node.run("errand"))
    await eventually(gate.reached.is_set)
    (agent,) = map(psutil.Process, node.processes.pids())
    arguments = " ".join(agent.cmdline())
    assert not [word for word in ("errand", "sesame", node.hub_tools.token) if word in arguments]
    assert "DAEMONS_OWN" not in agent.environ()
    gate.release()
    await run

    broken, peek, touch = node.output.steps.values()
    assert (broken.title, broken.status) == ("Load the MCP server broken", "failed")
    assert "emases" in peek.detail
    assert (touch.status, node.owner.asked) == ("done", [])
    offered = {tool["name"] for tool in model.requests[-1].body["tools"]}
    assert not offered & {"AskUserQuestion", "EnterPlanMode", "SendMessage"}
    servers_file = Path(arguments.split("--mcp-config=")[1].split()[0])
    await eventually(lambda: not node.processes.pids() and not servers_file.exists())


@pytest.mark.slow
async def test_two_nodes_in_one_directory_share_nothing(client, model, tmp_path):
    for alias in ("one", "two"):
        await client.create_node(alias=alias, **CLI.settings(model, tmp_path / "agent-home"))
    first = await answer(client, "one", "for one alone")
    assert first.state == (await answer(client, "two", "for two")).state == "completed"
    told = json.dumps(model.requests[-1].body)
    assert "for one alone" not in told
    assert "MEMORY.md" not in told


@pytest.mark.slow
async def test_a_vendor_gets_its_own_key_and_none_of_the_users(drive, model, tmp_path, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", "mine-in-the-daemon")
    settings = CLI.settings(model, tmp_path / "agent-home")
    del settings["env"]["ANTHROPIC_API_KEY"]
    settings["env"][KEY_VARIABLE] = "the-vendors-key"
    node = drive(**settings, provider="minimax", my_setup=True, max_cost=0.00001)
    mine = {"env": {"ANTHROPIC_API_KEY": "mine-in-settings"}, "apiKeyHelper": "echo mine-by-helper"}
    write_settings(node, mine)
    model.on("go", Tool("Bash", command="ls")).then("Done.")
    assert await node.run() == "Done."

    request = model.requests[-1]
    assert request.headers["authorization"] == "Bearer the-vendors-key"
    assert "mine-" not in json.dumps(request.headers)
    assert request.body["model"] == PROVIDERS["minimax"].model
    assert node.meter.usage.cost is None


async def test_a_preset_outranks_the_daemons_endpoint(drive, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_BASE_URL", "http://127.0.0.1:1")
    node = drive("claude-code-cli", provider="kimi", env={KEY_VARIABLE: "key"})
    env = ClaudeLaunch(node.config, CLAUDE).environment(node.turn())
    assert env["ANTHROPIC_BASE_URL"] == PROVIDERS["kimi"].url


async def test_another_endpoint_needs_its_own_key(drive, model):
    for settings in ({"env": {"ANTHROPIC_BASE_URL": model.url}}, {"provider": "glm"}):
        with refused(Reason.BAD_CONFIG, "your own login"):
            drive("claude-code-cli", **settings)
    with refused(Reason.INVALID_INPUT, "choose one of deepseek"):
        drive("claude-code-cli", provider="nobody")


def test_an_edit_names_the_real_file_and_shows_every_change(tmp_path):
    real = tmp_path.resolve() / "real"
    real.write_text("old\nkept\nold")
    (tmp_path / "link").symlink_to(real)
    edit = {"file_path": "link", "old_string": "old", "new_string": "new", "replace_all": True}
    use = describe("Edit", edit, tmp_path)
    assert (use.kind, use.subjects) == ("edit", [str(real)])
    changes = [line for line in use.detail.splitlines()[3:] if not line.startswith("\\")]
    assert changes == ["-old", "+new", " kept", "-old", "+new"]
    assert "-kept" in describe("Write", {"file_path": "link", "content": ""}, tmp_path).detail


def test_leaving_the_sandbox_is_no_plain_command(tmp_path):
    use = describe("Bash", {"command": "make", "dangerouslyDisableSandbox": True}, tmp_path)
    assert (use.kind, use.subjects) == ("other", ["Bash with dangerouslyDisableSandbox: make"])
