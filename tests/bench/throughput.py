"""The hub against a2a-sdk's server, a bare Starlette app, and a bare MCP tool.

Run: python -m tests.bench.throughput [SECONDS] [a2a] [latency] [round_trip] [tool]
"""

import sys

import uvloop

from tests.bench import load, rivals, workloads
from tests.bench.load import Side
from tests.bench.measure import report_rate, report_ratio, throwaway_anet


async def a2a(hub, connect, seconds):
    with rivals.running(rivals.peer) as (url, pid):
        ours = Side(hub.pid, await workloads.a2a_senders(connect, hub.url, hub.token))
        theirs = Side(pid, await workloads.a2a_senders(connect, url))
        report_rate("A2A SendMessage", *await load.in_turns([ours, theirs], seconds), 8)


async def latency(hub, connect, seconds):
    with rivals.running(rivals.peer) as (url, pid):
        sides = [
            Side(hub.pid, await workloads.a2a_senders(connect, hub.url, hub.token, count=1)),
            Side(pid, await workloads.a2a_senders(connect, url, count=1)),
        ]
        ours, theirs = await load.in_turns(sides, seconds)
    report_ratio("A2A SendMessage from one client", ours.latency, theirs.latency, 0.33)


async def round_trip(hub, connect, seconds):
    async def no_token(alias):
        return ""

    token_for = workloads.worker_tokens(await connect(hub.url, hub.token), hub.network_id)
    with rivals.running(rivals.floor) as (url, pid):
        ours = Side(hub.pid, await workloads.outside_pairs(connect, hub.url, token_for))
        theirs = Side(pid, await workloads.outside_pairs(connect, url, no_token))
        report_rate("Outside round trip", *await load.in_turns([ours, theirs], seconds), 0.5)


async def tool(hub, connect, seconds):
    """The call that workers make most: reading an inbox, here with one task in it."""
    operator = await connect(hub.url, hub.token)
    token = await workloads.worker_tokens(operator, hub.network_id)("reader")
    await (await connect(hub.url, token)).follow("/events/reader")
    await operator.post("/api/task", {"alias": "reader", "task": load.task_text()})
    with rivals.running(rivals.bare_tool) as (url, pid):
        ours = await workloads.tool_callers(connect, hub.url, token, "get_inbox", alias="reader")
        theirs = await workloads.tool_callers(connect, url, "", "echo", ok=load.task_text())
        figures = await load.in_turns([Side(hub.pid, ours), Side(pid, theirs)], seconds)
    report_rate("A tool call on /mcp", *figures, 0.7)


class EchoHub:
    """A daemon as `anet up` starts it, with one `echo` node."""

    def __init__(self, anet):
        self.pid = anet.up()
        self.url, self.token = anet.config["hub"], anet.config["token"]
        self.network_id = anet.config["network_id"]
        anet("node", "create", "echo", "--runtime", "echo", "--concurrency", workloads.CLIENTS)


async def main(seconds, measures):
    for measure in measures:
        with throwaway_anet() as anet:
            async with load.lines() as connect:
                await measure(EchoHub(anet), connect, seconds)


if __name__ == "__main__":
    seconds, *names = sys.argv[1:] or ["5"]
    chosen = [globals()[name] for name in names] or [a2a, latency, round_trip, tool]
    uvloop.run(main(float(seconds), chosen))
