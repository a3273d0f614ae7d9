"""Where the daemon's processor time goes under the loads of `throughput`.

Run: python -m tests.bench.shares [SECONDS]

A timer on the process's CPU time samples the main thread, and each sample counts for the innermost
frame that a group names. Python is interrupted only between bytecodes, so a call into C counts for
its caller, and the commits' thread for whatever the main one is doing.
"""

import json
import re
import signal
import subprocess
import sys
from collections import Counter

import uvloop

from anet_tui.daemon.process import run_daemon
from node.home import Home
from tests.bench import load, workloads
from tests.bench.measure import throwaway_anet
from tests.bench.throughput import EchoHub

GROUPS = {
    "SQLite's statements and rows": r"/hub/sqlite/",
    "Signing, verifying and hashing": r"/(jwt|rfc8785|cryptography)/|/(signing|chain)\.py",
    "HTTP, routing and JSON": r"-packages/(uvicorn|starlette|fastapi|a2a|mcp|google)/|/json/",
    "pydantic's models": r"/pydantic/",
    "Paths and logging": r"/logging/|/pathlib",
    "anet's own rules and worker": r"/(hub|node|channels)/",
    "asyncio": r"/asyncio/",
}


def group_of(frame):
    while frame:
        for group, pattern in GROUPS.items():
            if re.search(pattern, frame.f_code.co_filename):
                return group
        frame = frame.f_back
    return "asyncio"


def sampled_daemon():
    samples = Counter()
    signal.signal(signal.SIGPROF, lambda _, frame: samples.update([group_of(frame)]))
    signal.signal(signal.SIGUSR1, lambda *_: signal.setitimer(signal.ITIMER_PROF, 0.004, 0.004))
    run_daemon(Home.from_environment(), True, {"port": 0}, lambda url: print(url, flush=True))
    signal.setitimer(signal.ITIMER_PROF, 0)
    print(json.dumps(samples))


async def a2a_call(hub, connect):
    return await workloads.a2a_senders(connect, hub.url, hub.token)


async def round_trip(hub, connect):
    token_for = workloads.worker_tokens(await connect(hub.url, hub.token), hub.network_id)
    return await workloads.outside_pairs(connect, hub.url, token_for)


async def measure(workload, seconds):
    command = [sys.executable, "-c", f"from {__spec__.name} import *; sampled_daemon()"]
    with (
        throwaway_anet() as anet,
        subprocess.Popen(command, env=anet.env, stdout=subprocess.PIPE) as daemon,
    ):
        try:
            daemon.stdout.readline()
            async with load.lines() as connect:
                side = load.Side(daemon.pid, await workload(EchoHub(anet), connect))
                await load.run(side, 1)
                daemon.send_signal(signal.SIGUSR1)
                figures = await load.run(side, seconds)
        finally:
            daemon.terminate()
        samples = Counter(json.load(daemon.stdout))
    print(f"{workload.__name__}: {figures}")
    for group in GROUPS:
        print(f"  {samples[group] / samples.total():4.0%}  {group}")


if __name__ == "__main__":
    for each in (a2a_call, round_trip):
        uvloop.run(measure(each, float(sys.argv[1]) if sys.argv[1:] else 10))
