"""A turn through anet against the bare program's. Run: python -m tests.bench.turn_overhead

Both start a new process, load the same hub's tools and get the same instant answer, so this is the
worst case: a real model's seconds would dilute what anet adds.
"""

import asyncio
import contextlib
import json
import statistics
import subprocess
import sys
import time

import psutil

from anet_tui.client.client import Client
from tests.bench.measure import report_ratio, throwaway_anet
from tests.support import claude, codex
from tests.support.hub import send
from tests.support.model import ScriptedModel
from tests.support.waiting import eventually

ROUNDS = int(sys.argv[1]) if sys.argv[1:] else 40
TARGET = 1.1
PROMPT = "hello"


class Bare:
    """A program that talks in JSON lines."""

    def __init__(self, command, env, cwd):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
        self.process = subprocess.Popen(command, env=env, cwd=cwd, text=True, **pipes)

    def say(self, **message):
        print(json.dumps(message), file=self.process.stdin, flush=True)

    def hear(self, **wanted):
        messages = map(json.loads, self.process.stdout)
        return next(message for message in messages if wanted.items() <= message.items())


def bare_claude(start, hub_url):
    headers = {"Authorization": "Bearer ${ANET_TOKEN}"}
    hub = {"type": "http", "url": hub_url, "headers": headers, "alwaysLoad": True}
    agent = start(
        claude.CLAUDE,
        "--print",
        "--verbose",
        "--input-format=stream-json",
        "--output-format=stream-json",
        "--include-partial-messages",
        "--permission-mode=manual",
        "--setting-sources=",
        "--strict-mcp-config",
        f"--mcp-config={json.dumps({'mcpServers': {'hub': hub}})}",
    )
    agent.say(type="user", message={"role": "user", "content": PROMPT})
    assert agent.hear(subtype="init")["mcp_servers"][0]["status"] == "connected"
    assert not agent.hear(type="result")["is_error"]


def bare_codex(start, hub_url):
    agent = start(codex.bundled_codex_path(), "app-server")
    agent.say(id=1, method="initialize", params={"clientInfo": {"name": "bare", "version": "1"}})
    agent.hear(id=1)
    agent.say(method="initialized")
    hub = {"url": hub_url, "bearer_token_env_var": "ANET_TOKEN", "required": True}
    agent.say(id=2, method="thread/start", params={"config": {"mcp_servers": {"hub": hub}}})
    thread = agent.hear(id=2)["result"]["thread"]["id"]
    task = [{"type": "text", "text": PROMPT}]
    agent.say(id=3, method="turn/start", params={"threadId": thread, "input": task})
    assert agent.hear(method="turn/completed")["params"]["turn"]["status"] == "completed"


@contextlib.asynccontextmanager
async def run_token(client, cwd):
    """The token of a run that goes on meanwhile, so that both sides are offered the same tools."""
    script = 'echo "$ANET_TOKEN" > token; exec tail -f /dev/null'
    await client.create_node(
        alias="lender", runtime="command", command=["sh", "-c", script], cwd=cwd
    )
    task = await send(client.hub, "lender")
    file = cwd / "token"
    yield await eventually(lambda: file.exists() and file.read_text().strip())
    await client.hub.cancel(task.id)


async def compare(anet, client, model, token, program, bare_turn, agents):
    settings = program.settings(model, anet.home.path.parent / "agent-home")
    alias, hub_url = settings["runtime"], f"{await client.daemon.hub_url()}/mcp"
    await client.create_node(alias=alias, cwd=anet.cwd, **settings)
    env = anet.env | settings["env"] | {"ANET_TOKEN": token}
    started, ours, bare = [], [], []

    def start(*command):
        started.append(Bare(command, env, anet.cwd))
        return started[-1]

    for _ in range(ROUNDS + 1):
        begun = time.perf_counter()
        task = await send(client.hub, alias, PROMPT)
        assert (await client.hub.result(task.id, 60)).result == f"You said: {PROMPT}"
        ours.append(time.perf_counter() - begun)
        await eventually(lambda: not agents())

        begun = time.perf_counter()
        bare_turn(start, hub_url)
        bare.append(time.perf_counter() - begun)
        started.pop().process.communicate()
    report_ratio(alias, statistics.median(ours[1:]), statistics.median(bare[1:]), TARGET)


async def measure(anet, model):
    daemon = psutil.Process(anet.up())
    async with Client.open(anet.home) as client, run_token(client, anet.cwd) as token:
        others = set(daemon.children(recursive=True))

        def agents():
            return set(daemon.children(recursive=True)) - others

        for program, bare_turn in (
            (claude.CLI, bare_claude),
            (claude.SDK, bare_claude),
            (codex.CODEX, bare_codex),
        ):
            await compare(anet, client, model, token, program, bare_turn, agents)
        print(f"Agent processes that the idle nodes hold: {len(agents())} (target 0)")


if __name__ == "__main__":
    with throwaway_anet() as anet, ScriptedModel() as model:
        asyncio.run(measure(anet, model))
