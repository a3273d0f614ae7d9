import json
import sys
from pathlib import Path

import pytest
from rich.cells import cell_len

from tests.support.agents import git
from tests.support.claude import CLAUDE
from tests.support.model import ScriptedModel
from tests.support.waiting import eventually


async def test_a_newcomer_adds_an_agent_found_on_path_and_talks_to_it(
    control_room, tmp_path, monkeypatch
):
    program = tmp_path / "bin" / "llama-server"
    program.parent.mkdir()
    program.touch(0o755)
    monkeypatch.setenv("PATH", str(program.parent))
    with ScriptedModel() as model:
        async with control_room() as me:
            await me.see("Add your first agent", "Found on PATH: llama.cpp")
            await me.press("enter")
            for answer in (model.openai_url, "small"):
                await me.press("tab")
                me.type(answer)
            await me.see(model.openai_url, "small", without=[":8080/"])
            await me.press("enter")
            await me.see("Write to llama")
            me.type("hello there")
            await me.press("enter")
            await me.see("You said")


@pytest.mark.slow
async def test_with_no_agent_installed_the_welcome_opens_on_one_that_works(
    control_room, tmp_path, monkeypatch
):
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setitem(sys.modules, "claude_agent_sdk", None)
    async with control_room() as me:
        await me.see("Missing: claude is not on PATH", "Missing: claude_agent_sdk is not installed")
        assert me.selected.startswith("echo")
        await me.press("enter")
        await me.see("New echo node")
        await me.press("enter")
        await me.see("Write to echo")


async def test_the_old_name_works_as_the_rename_dialog_says(control_room, client, echo, send):
    async with control_room() as me:
        await me.press("R")
        await me.see("The old name leads to it")
        await me.press(*"polly", "enter")
        await me.see("polly", without=["Rename parrot"])
    assert (await send("parrot", "hi", wait=True)).state == "completed"
    assert "polly" in [node.alias for node in await client.hub.nodes()]


@pytest.mark.slow
async def test_a_refused_form_keeps_what_was_typed(control_room, client, echo):
    async with control_room() as me:
        me.type("acommand")
        await me.press("enter")
        await me.see("New command node")
        me.type("../x")
        await me.press("enter")
        await me.see("Command is empty")
        me.type("no-such-program 'a b")
        await me.press("enter")
        await me.see("no closing quotation")
        me.type("'")
        await me.press("enter")
        await me.see("cannot name a node", "../x", "no-such-program 'a b'")
        await me.press("up")
        me.type("审查")
        await me.press("enter")
        await me.see("✗", "no-such-program 'a b'", without=["cannot name a node"])
        await me.press("down")
        me.type("cat")
        await me.press("down", "down")
        me.type("3")
        await me.press("down")
        me.type("MOOD='very good'")
        await me.press("enter")
        await me.see("2/2 online", without=["New command node"])
        assert "审查" in me.selected
    config = json.loads((client.home.nodes / "审查" / "config.json").read_text())
    assert (config["concurrency"], config["env"]) == (3, {"MOOD": "very good"})


async def test_stop_start_and_restart(control_room, client, echo):
    async with control_room() as me:
        await me.press("u")
        await me.see("This node has already started.")
        await me.press("x")
        await me.see("■ stopped", "0/1 online")
        await me.press("u")
        await me.see("● idle", "1/1 online")
        starts = (await client.node_logs("parrot")).count("Started")
        await me.press("r")

        async def restarted():
            return (await client.node_logs("parrot")).count("Started") > starts

        await eventually(restarted)


async def test_stopping_a_working_node_asks_first(control_room, gated, send):
    await send("slow", "work")
    async with control_room() as me:
        await me.see("▶ working", "1 running")
        await me.press("x")
        await me.see("This interrupts 1 running task.")
        await me.press("down", "enter")
        await me.see("■ stopped", "0 running")


async def test_deleting_opens_on_cancel(control_room, client, echo):
    async with control_room() as me:
        await me.press("d")
        await me.see("Delete parrot?", "destroys its key")
        await me.press("enter")
        await me.see(without=["Delete parrot?"])
        assert len(await client.hub.nodes()) == 1
        await me.press("d", "down", "enter")
        await me.see("Add your first agent")
    assert await client.hub.nodes() == []


async def test_the_log_follows_the_nodes_work(control_room, echo, send):
    async with control_room() as me:
        await me.press("l")
        task = await send("parrot", "hi")
        await me.see(f"{task.id[:8]}: completed", without=["STATUS"])
        await me.press("escape")
        await me.see("STATUS")


async def test_filter_and_palette_find_a_node(control_room, client, echo):
    await client.create_node(alias="zebra", runtime="echo")
    async with control_room() as me:
        me.type("/zeb")
        await me.press("enter")
        await me.see("Nodes · /zeb", "zebra", without=["parrot"])
        await me.press("escape")
        await me.see("parrot")
        me.type(":parr")
        await me.press("enter")
        await me.see("─ parrot ─")


async def test_chinese_aliases_keep_columns_straight(control_room, client, echo):
    for alias in ("审查员", "很" * 30):
        await client.create_node(alias=alias, runtime="echo")
    async with control_room() as me:
        await me.see("审查员", "很很", "…")
        rows = [line for line in me.screen.splitlines() if "idle" in line and "echo" in line]
    assert len(rows) == 3
    assert len({cell_len(row.partition("echo")[0]) for row in rows}) == 1


@pytest.mark.slow
async def test_a_provider_a_worktree_and_my_setup(control_room, client, project):
    git(project, "init", "-q")
    git(project, "commit", "-qm", "first", "--allow-empty")
    async with control_room() as me:
        await me.press(*"aclaude-code-cli", "enter")
        await me.see("New claude-code-cli node")
        await me.press("ctrl+u", *"coder", "tab")
        me.paste(CLAUDE)
        await me.press("tab", "tab", "space", "enter")
        await me.see("‹ DeepSeek ›", "✗ Provider's key is empty", "My usual setup", "esc close")
        await me.press(*"hush", "shift+tab", "shift+tab", "shift+tab", "shift+tab")
        await me.press("shift+tab", "space", "shift+tab", "space")
        await me.see("••••", "yes: its own branch", "yes: your instructions", without=["hush"])
        await me.press("enter")
        await me.see("Write to coder")
        folder = client.home.nodes / "coder"
        config = json.loads((folder / "config.json").read_text())
        assert (config["provider"], config["my_setup"]) == ("deepseek", True)
        assert "hush" not in json.dumps(config) and "hush" in (folder / ".env").read_text()

        (Path(config["worktree"]["path"]) / "unmerged.py").touch()
        await me.press("escape", "2", "d", "down", "enter")
        await me.see("Deleted coder", "anet/coder", "▌Close")


@pytest.mark.slow
async def test_a_manual_node_needs_only_a_name(control_room):
    async with control_room() as me:
        await me.press(*"amanual", "enter")
        await me.see("New manual node", without=["Folder"])
        await me.press("enter")
        await me.see("Write to manual")
