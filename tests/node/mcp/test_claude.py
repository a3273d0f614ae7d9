"""The real `claude` program, wired by `anet agents wire`, works with another user's agent."""

import asyncio
import json
import subprocess

import pytest

from tests.support.claude import CLAUDE, claude_env
from tests.support.model import ScriptedModel, Tool

pytestmark = pytest.mark.slow


def last_answer(request):
    return json.JSONDecoder().raw_decode(request.tool_results[-1])[0]


async def test_claude_finds_an_agent_and_gets_a_verified_result(anet, me, publish, tmp_path):
    aid = await publish("parrot", description="Repeats things")
    with ScriptedModel() as model:
        model.on("delegate", Tool("mcp__anet__list_agents", query="repeats")).then(
            Tool(
                "mcp__anet__send_message",
                to=lambda request: last_answer(request)["agents"][0]["aid"],
                text="Pieces of eight",
            )
        ).then(lambda request: json.dumps(last_answer(request)))
        env = claude_env(model, tmp_path / "claude")
        await asyncio.to_thread(anet, "--id", "me", "agents", "wire", "claude", env=env)
        printed = await asyncio.to_thread(
            subprocess.check_output,
            [CLAUDE, "-p", "delegate", "--allowedTools", "mcp__anet"],
            env={"PATH": "/usr/bin:/bin", **env},
            cwd=anet.cwd,
            stdin=subprocess.DEVNULL,
            timeout=90,
        )
    task = json.loads(printed)
    assert "Pieces of eight" in task["artifacts"][0]["parts"][0]["text"]
    facts = task["metadata"]
    assert (facts["anet.receipt_verified"], facts["anet.peer_aid"]) == ("verified", aid)
