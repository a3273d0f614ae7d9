"""A hub on PostgreSQL against one on SQLite, and two hubs against one.

Run: python -m tests.bench.postgres [SECONDS]
"""

import contextlib
import sys
from dataclasses import dataclass

import psutil
import uvloop

from tests.bench import load, workloads
from tests.bench.load import Side
from tests.bench.measure import report_rate, report_ratio, throwaway_anet
from tests.support.postgres import Postgres

DATABASE_CORES = 8


@dataclass
class RunningHub:
    pid: int
    url: str
    token: str
    network_id: str

    def cpu(self):
        return sum(psutil.Process(self.pid).cpu_times()[:2])


@contextlib.contextmanager
def running_hub(database_url=None):
    with throwaway_anet() as anet:
        if database_url:
            anet.env["ANET_DATABASE_URL"] = database_url
        pid, config = anet.up(), anet.config
        yield RunningHub(pid, config["hub"], config["token"], config["network_id"])


async def pairs(connect, hub, workers_hub=None, count=workloads.CLIENTS):
    token_for = workloads.worker_tokens(await connect(hub.url, hub.token), hub.network_id)
    workers_url = workers_hub and workers_hub.url
    return Side(
        hub.pid, await workloads.outside_pairs(connect, hub.url, token_for, workers_url, count)
    )


def database_cpu(server):
    """Of all its processes, those that have ended too."""
    first = psutil.Process(server.pid)
    seconds = sum(first.cpu_times()[:4])
    for process in first.children():
        with contextlib.suppress(psutil.NoSuchProcess):
            seconds += sum(process.cpu_times()[:2])
    return seconds


async def cpu_per_task(side, hubs, server, seconds):
    """The seconds of all hubs together, and those of the database."""
    tasks = 0

    def counted(round_trip):
        async def trip():
            nonlocal tasks
            await round_trip()
            tasks += 1

        return trip

    def used():
        return sum(hub.cpu() for hub in hubs), database_cpu(server)

    before = used()
    await load.run(Side(side.pid, list(map(counted, side.clients))), seconds)
    return [(now - then) / tasks for now, then in zip(used(), before, strict=True)]


def report_capacity(one, two, flush):
    """A hub is one process, so a busy one uses one core."""
    for what, (hubs, database) in {"One hub": one, "Two hubs": two}.items():
        print(
            f"{what}: {hubs * 1000:.2f} ms of hub CPU and {database * 1000:.2f} ms of the "
            "database's for each task"
        )
    hub, database = two
    print(
        f"A busy hub does about {1 / hub:,.0f} tasks/s and keeps {database / hub:.2f} of the "
        f"database's cores busy, so by CPU {DATABASE_CORES} cores carry "
        f"{DATABASE_CORES * hub / database:.0f} hubs."
    )
    commits, seconds = flush
    ceiling = 1 / (commits * seconds)
    print(
        f"A task takes {commits} commits, which enter one at a time, here at {seconds * 1000:.2f} "
        f"ms each: at most {ceiling:,.0f} tasks/s, which {ceiling * hub:.1f} busy hubs reach."
    )


def commit_seconds(server, url, rounds=500):
    """The least that a durable commit takes on this disk."""
    server.sql(url, "CREATE TABLE flushes (at timestamptz)")
    each = "INSERT INTO flushes VALUES (clock_timestamp())"
    server.sql(url, f"DO $$ BEGIN FOR i IN 1..{rounds} LOOP {each}; COMMIT; END LOOP; END $$")
    gaps = "SELECT extract(epoch FROM at - lag(at) OVER (ORDER BY at)) AS gap FROM flushes"
    median = f"SELECT percentile_disc(0.5) WITHIN GROUP (ORDER BY gap) FROM ({gaps}) gaps"
    return float(server.sql(url, median))


def commits_per_task(server, url):
    """Of those that logged an event."""
    commits = "SELECT count(DISTINCT xmin::text) FROM events WHERE kind <> 'node'"
    return int(server.sql(url, f"SELECT round(({commits})::numeric / count(*)) FROM tasks"))


async def main(seconds):
    with Postgres.open() as server, running_hub(url := server.new_database()) as first:
        async with load.lines() as connect:
            within = await pairs(connect, first)
            with running_hub() as sqlite:
                sides = [within, await pairs(connect, sqlite)]
                figures = await load.in_turns(sides, seconds)
            report_rate("Round trips on PostgreSQL against SQLite", *figures, 0.5)
            one = await cpu_per_task(within, [first], server, seconds)

            with running_hub(url) as second:
                sides = [await pairs(connect, first, hub, count=1) for hub in (second, first)]
                across, inside = await load.in_turns(sides, seconds)
                report_ratio("A round trip across two hubs", across.latency, inside.latency, 2)
                spread = await pairs(connect, first, second)
                two = await cpu_per_task(spread, [first, second], server, seconds)
        flush = commits_per_task(server, url), commit_seconds(server, server.new_database())
        report_capacity(one, two, flush)


if __name__ == "__main__":
    uvloop.run(main(float(sys.argv[1]) if sys.argv[1:] else 5))
