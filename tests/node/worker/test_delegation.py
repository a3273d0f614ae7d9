"""Real agents that hand work to each other, in real daemons."""

import asyncio
import json
import re
import sys

import pytest

from anet_tui.client.client import Client
from anet_tui.daemon.daemon import Daemon
from hub.protocol.approvals import Decision, ToolUse
from hub.protocol.tasks.models import TaskFilter
from hub.support import clock
from node.runtimes.echo import Echo
from node.worker import run
from tests.support import claude
from tests.support.agents import GATED, answer, ended, git, gone, runs
from tests.support.codex import CODEX
from tests.support.command import BIN
from tests.support.hub import send
from tests.support.machines import second_home
from tests.support.model import ScriptedModel
from tests.support.waiting import eventually

ANET = str(BIN / "anet")


@pytest.fixture
async def two_machines(home):
    """Joined over TLS on a pinned certificate, which no agent program knows."""
    async with Daemon.open(home, port=0, tls=True), Client.open(home) as here:
        far = second_home(home)
        async with Daemon.open(far), Client.open(far) as there:
            yield here, there


async def test_claude_fixes_a_bug_runs_the_tests_and_has_codex_review_it(
    two_machines, project, tmp_path
):
    here, there = two_machines
    git(project, "init", "-q")
    git(project, "commit", "-qm", "first", "--allow-empty")
    with ScriptedModel() as model:
        coder = await there.create_node(
            alias="coder", worktree=True, **claude.CLI.settings(model, tmp_path / "claude")
        )
        await here.create_node(alias="reviewer", **CODEX.settings(model, tmp_path / "codex"))
        tests = f"{sys.executable} -Bc 'import calc; print(calc.add(2, 2))' && cat calc.py"
        model.on("Review this", "The fix is right.")
        (
            model.on(
                "fix this bug", claude.CLI.write(f"{coder.workdir}/calc.py", "add = int.__add__\n")
            )
            .then(claude.CLI.shell(tests))
            .then(
                claude.CLI.hub_tool(
                    "send_task",
                    alias="reviewer",
                    task=lambda r: f"Review this:\n{r.tool_results[-1]}",
                )
            )
            .then(claude.CLI.hub_tool("wait_task"))
            .then(
                lambda r: (
                    f"Fixed. The reviewer says: {json.loads(r.tool_results[-1])['task']['result']}"
                )
            )
        )
        task = await send(here.hub, "coder", "fix this bug and have the reviewer check it")
        asked = []
        for _ in range(2):
            (waiting,) = await eventually(here.hub.approvals)
            asked.append(await here.hub.approval(waiting.id))
            await here.hub.decide(waiting.id, Decision(allowed=True))
        task = await ended(here, task)

    assert task.result == "Fixed. The reviewer says: The fix is right."
    assert "+add = int.__add__" in asked[0].detail and asked[1].subjects == [tests]
    assert [step.status for step in task.steps] == ["done"] * 4
    assert "+add = int.__add__" in task.diff.patch and not (project / "calc.py").exists()
    (review,) = (await here.hub.tasks(TaskFilter(root_id=task.id))).tasks
    assert (review.sender, review.sender_id, review.parent_id) == ("coder", coder.aid, task.id)
    assert task.cost > 0 and review.usage.tokens > 0
    (put_to_codex,) = [r.prompt for r in model.requests if r.path.endswith("/responses")]
    assert "another agent, 'coder'" in put_to_codex and "not your operator's words" in put_to_codex
    assert re.search(r"<(request-\w+)>\nReview this:\n4\nadd = int.__add__\s*</\1>$", put_to_codex)


@pytest.mark.slow
async def test_anet_run_by_an_agent_acts_as_that_agent(client, daemon):
    await client.create_node(alias="echo", runtime="echo")
    await client.create_node(alias="agent", runtime="command", command=["sh"])
    task = await answer(client, "agent", f"{ANET} send echo 'exact words' --wait")
    (child,) = (await client.hub.tasks(TaskFilter(root_id=task.id))).tasks
    assert (task.result, child.sender) == ("exact words", "agent")
    forbidden = ["down", "approvals ls", "node create x --runtime echo", "node stop echo"]
    tried = await answer(
        client, "agent", "\n".join(f"{ANET} {c} 2>&1 </dev/null; echo $?" for c in forbidden)
    )
    assert tried.result.count("[permission_denied]\n1\n") == len(forbidden)


async def test_cancelling_the_root_ends_the_agents_of_its_branches(client, project):
    await client.create_node(alias="slow", runtime="command", command=GATED)
    await client.create_node(
        alias="lead", runtime="command", command=[ANET, "send", "slow", "--wait"]
    )
    task = await send(client.hub, "lead")
    await eventually(lambda: runs(project))
    await client.hub.cancel(task.id)
    await eventually(lambda: gone(*runs(project)))


async def test_waiting_for_the_owner_counts_towards_no_time_out(client, monkeypatch):
    async def ask_first(self, turn):
        use = ToolUse(tool="Bash", kind="command", subjects=["make"])
        return str((await turn.permissions.ask(use)).allowed)

    async def several_time_outs_pass():
        waited = (await client.hub.approvals())[0].created_at
        return (await client.hub.health())["time"] - waited.timestamp() > 0.9

    monkeypatch.setattr(Echo, "run", ask_first)
    monkeypatch.setattr(run, "TICK_SECONDS", clock.TICK_SECONDS / 100)
    await client.create_node(alias="asker", runtime="echo", turn_timeout=0.3)
    task = await send(client.hub, "asker")
    (waiting,) = await eventually(client.hub.approvals)
    await eventually(several_time_outs_pass)
    await client.hub.decide(waiting.id, Decision(allowed=True))
    assert (await ended(client, task)).result == "True"


async def test_permissions_usage_and_trees_from_the_command_line(client, anet, tmp_path):
    async def command(*arguments, **options):
        return await asyncio.to_thread(anet.run, *arguments, **options)

    operator = {"ANET_TOKEN": client.hub.connection.token}
    with ScriptedModel() as model:
        model.on("build", claude.CLI.shell("touch one")).then(claude.CLI.shell("touch two")).then(
            claude.CLI.shell("rm one")
        ).then(lambda r: r.tool_results[-1])
        await client.create_node(alias="coder", **claude.CLI.settings(model, tmp_path / "claude"))
        with anet.start("send", "coder", "build", "--wait") as waiting:
            assert "still waiting" in await asyncio.to_thread(waiting.stderr.readline)
            (first,) = json.loads((await command("approvals", "ls", "--json")).out)
            allow = ["approvals", "allow", first["id"], "--always", "--pattern", "touch *", "--yes"]
            assert "[tty_required]" in (await command(*allow)).err
            assert (await command(*allow, env=operator)).returncode == 0
            (second,) = await eventually(client.hub.approvals)
            assert "rm one" in (await command("approvals", "show", second.id)).out
            await command("approvals", "deny", second.id[:8], "--reason", "Keep that file.")
            assert "Keep that file." in await asyncio.to_thread(waiting.stdout.read)
    assert re.search(
        r"coder +command +always +wildcard +touch \*", (await command("approvals", "rules")).out
    )
    assert re.search(r"coder +1 +40 +20 +\S*\$", (await command("usage")).out)
    assert re.search(
        r"coder +✓ completed .*\$", (await command("task", "tree", first["task_id"])).out
    )
