"""A daemon's memory and descriptors under lasting work.

First come many small tasks, while streams are dropped all the time. Then come large results, files
and long streams, one at a time, on the hub's own machine and on one that has joined it.

Run: python -m tests.bench.soak [SECONDS [LARGE_TASKS]]
"""

import asyncio
import contextlib
import random
import socket
import statistics
import struct
import sys
import tempfile
import time
from pathlib import Path
from urllib.parse import urlsplit

import psutil
import uvloop

from anet_tui.client.client import Client
from tests.bench import load, workloads
from tests.bench.measure import throwaway_anet
from tests.bench.throughput import EchoHub
from tests.support.agents import ended
from tests.support.hub import send
from tests.support.machines import join_words, shells

ROUNDS = 12
DROPPERS = 8
PACE_SECONDS = 0.12
"""A dropped wait is held until its time is up, so memory follows the rate. This fixes the rate."""
LARGE_WORK = {
    "results": "head -c 3000000 /dev/urandom | base64 -w0",
    "files": 'head -c 4000000 /dev/urandom > "$ANET_FILES_OUT/data"',
    "streams": "for _ in $(seq 100); do head -c 30000 /dev/urandom | base64 -w0; done",
}


async def drop(url, path, token, chance):
    """Opens a stream and leaves it: before or after its answer, with a goodbye or a reset."""
    place = urlsplit(url)
    reader, writer = await asyncio.open_connection(place.hostname, place.port)
    request = (
        f"GET {path} HTTP/1.1\r\nHost: {place.netloc}\r\nAuthorization: Bearer {token}\r\n\r\n"
    )
    writer.write(request.encode())
    if chance.random() < 0.8:
        with contextlib.suppress(TimeoutError):  # A wait says nothing until its task moves.
            status = await asyncio.wait_for(reader.readline(), 0.1)
            assert b" 200 " in status, (path, status)
    if chance.random() < 0.5:
        linger = struct.pack("ii", 1, 0)
        writer.get_extra_info("socket").setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, linger)
    writer.close()


async def streams_of(anet, hub, connect):
    anet("node", "create", "slow", "--runtime", "command", "--", "sh", "-c", "echo hi; sleep 1e6")
    task = anet("send", "slow", "work").strip()
    token_for = workloads.worker_tokens(await connect(hub.url, hub.token), hub.network_id)
    ours = ["/v1/events", f"/v1/tasks/{task}/output", f"/v1/tasks/{task}/wait?seconds=30"]
    return [
        *((path, hub.token) for path in ours),
        ("/events/outside", await token_for("outside")),
        ("/v1/node/signals", await token_for("native")),
    ]


async def main(anet, seconds):
    hub, chance, dropped, tasks = EchoHub(anet), random.Random(1), 0, 0
    daemon, samples = psutil.Process(hub.pid), []

    async def keep_dropping(until):
        nonlocal dropped
        while time.monotonic() < until:
            dropping = drop(hub.url, *chance.choice(streams), chance)
            await asyncio.gather(dropping, asyncio.sleep(PACE_SECONDS))
            dropped += 1

    async with load.lines() as connect:
        streams = await streams_of(anet, hub, connect)
        side = load.Side(hub.pid, await workloads.a2a_senders(connect, hub.url, hub.token, 4))
        for _ in range(ROUNDS):
            until = time.monotonic() + seconds / ROUNDS
            droppers = (keep_dropping(until) for _ in range(DROPPERS))
            figures, *_ = await asyncio.gather(load.run(side, seconds / ROUNDS), *droppers)
            tasks += figures.rate * seconds / ROUNDS
            await asyncio.sleep(0.5)  # For the daemon to notice the last of them.
            samples.append((daemon.memory_info().rss / 1e6, daemon.num_fds()))
    print(f"{dropped:,} dropped streams and {tasks:,.0f} tasks in {seconds:.0f} s")
    for what, series in zip(("MB", "Descriptors"), zip(*samples, strict=True), strict=True):
        report_growth(what, series)


def report_growth(what, series):
    third = ROUNDS // 3  # In the first, caches fill.
    ratio = statistics.median(series[-third:]) / statistics.median(series[third:-third])
    print(
        f"{what}: {' '.join(f'{value:.0f}' for value in series)}; the last third is "
        f"{ratio:.2f}x the second (target 1.03x, {'met' if ratio <= 1.03 else 'MISSED'})"
    )


async def large_work(name, count, machine):
    here, there = machine(f"{name}-hub"), machine(f"{name}-node")
    daemons = {"the hub's daemon": psutil.Process(here.up())}
    there(*join_words(here))
    daemons["the joined daemon"] = psutil.Process(there.json("status")["pid"])
    here("node", "create", "near", "--runtime", "command", "--", "sh")
    there("node", "create", "far", "--runtime", "command", "--", "sh")
    samples, highest = {place: [] for place in daemons}, 0
    async with Client.open(here.home) as client:
        for _ in range(ROUNDS):
            for node in ("near", "far") * -(-count // ROUNDS):
                task = await send(client.hub, node, LARGE_WORK[name])
                if name == "streams":
                    await client.hub.wait(task.id, 60, after=task.version)
                    assert [chunk async for chunk in client.hub.output(task.id)]
                done = await ended(client, task)
                assert done.state == "completed", done.detail
                for file in done.result_files:
                    await client.hub.connection.download(task.id, file.cid)
                highest = max(highest, *(each.memory_info().rss / 1e6 for each in daemons.values()))
            for place, daemon in daemons.items():
                samples[place].append(daemon.memory_info().rss / 1e6)
    print(f"{count} {name} of 4 MB on each machine: {highest:.0f} MB at most (target 250)")
    for place, series in samples.items():
        report_growth(f"MB of {place}", series)


if __name__ == "__main__":
    with throwaway_anet() as anet:
        uvloop.run(main(anet, float(sys.argv[1]) if sys.argv[1:] else 300))
    for name in LARGE_WORK:
        with tempfile.TemporaryDirectory() as folder, shells(Path(folder)) as machine:
            uvloop.run(large_work(name, int(sys.argv[2]) if sys.argv[2:] else 150, machine))
