"""Throughput with 1,000,000 stored tasks against an empty hub's.

Run: python -m tests.bench.million [SECONDS] [TASKS]

Real tasks are sent first. They are then copied in the files, with new random ids and with their
texts, results, receipts, events, search terms and chain entries. That takes about 4 GB of disk.
"""

import asyncio
import contextlib
import sqlite3
import sys
import time

import uvloop

from tests.bench import load, workloads
from tests.bench.measure import report_rate, throwaway_anet
from tests.bench.throughput import EchoHub

SEED_ROUNDS = 4
_UUID = (
    "lower(printf('%s-%s-%s-%s-%s', "
    + ", ".join(f"hex(randomblob({size}))" for size in (4, 2, 2, 2, 6))
    + "))"
)


def multiply(db, table, copies, changes, where="TRUE"):
    """In `changes`, `copy` is the copy's number."""
    names = [column[1] for column in db.execute(f"PRAGMA table_info({table})")]
    db.execute(f"CREATE TEMP TABLE seed AS SELECT * FROM {table} WHERE {where}")
    db.execute(
        f"""WITH RECURSIVE c(copy) AS (
                SELECT 1 UNION ALL SELECT copy + 1 FROM c WHERE copy < {copies})
            INSERT INTO {table} SELECT {", ".join(changes.get(name, name) for name in names)}
            FROM c CROSS JOIN seed"""
    )
    db.execute("DROP TABLE seed")


@contextlib.contextmanager
def bulk_writing(path):
    with contextlib.closing(sqlite3.connect(path)) as db:
        db.executescript(
            "PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF; PRAGMA cache_size = -1500000"
        )
        with db:
            yield db
        db.execute("PRAGMA journal_mode = WAL")


def fill(home, count):
    with bulk_writing(home.server / "hub.db") as db:
        (seeds,) = db.execute("SELECT max(seq) FROM tasks").fetchone()
        copies = -(-count // seeds) - 1
        seq, task_seq, subject_seq = (
            f"{column} + copy * {seeds}" for column in ("seq", "task_seq", "subject_seq")
        )
        random = {"id": _UUID, "context_id": _UUID, "fingerprint": "lower(hex(randomblob(32)))"}
        random["message_id"] = f"iif(message_id IS NULL, NULL, {_UUID})"
        multiply(db, "tasks", copies, {"seq": seq, **random})
        multiply(db, "task_texts", copies, {"task_seq": task_seq})
        multiply(db, "task_outputs", copies, {"task_seq": task_seq})
        multiply(db, "events", copies, {"seq": "NULL", "subject_seq": subject_seq}, "kind = 'task'")
        multiply(db, "task_terms", copies, {"seq": seq, "terms": f"terms || ' ' || ({seq})"})
        multiply(db, "messages", copies, {"seq": "NULL", "id": _UUID})
        db.execute("DELETE FROM search_backlog")
        (stored,) = db.execute("SELECT count(*) FROM tasks").fetchone()
    with bulk_writing(home.nodes / "echo" / "journal.db") as db:
        entry = f"json_set(entry, '$.payload.task_id', {_UUID})"
        multiply(db, "evidence", copies, {"seq": "NULL", "entry": entry})
    return stored


async def sides_of(hub, connect):
    token_for = workloads.worker_tokens(await connect(hub.url, hub.token), hub.network_id)
    return {
        "A2A SendMessage": await workloads.a2a_senders(connect, hub.url, hub.token),
        "Outside round trip": await workloads.outside_pairs(connect, hub.url, token_for),
    }


async def full_hub(anet, connect, count):
    hub = EchoHub(anet)
    clients = [client for side in (await sides_of(hub, connect)).values() for client in side]
    for _ in range(SEED_ROUNDS):
        await asyncio.gather(*(client() for client in clients))
    while "indexing" in anet.run("search", "absent").err:
        pass
    anet("down")
    start, stored = time.perf_counter(), fill(anet.home, count)
    size = sum(file.stat().st_size for file in anet.home.path.rglob("*.db"))
    print(f"{stored:,} tasks in {size / 1e9:.1f} GB, made in {time.perf_counter() - start:.0f} s")
    hub.pid = anet.up()
    return hub


async def main(seconds, count):
    with throwaway_anet() as large, throwaway_anet() as small:
        async with load.lines() as connect:
            hubs = [await full_hub(large, connect, count), EchoHub(small)]
            for name in ("A2A SendMessage", "Outside round trip"):
                sides = [load.Side(hub.pid, (await sides_of(hub, connect))[name]) for hub in hubs]
                report_rate(f"{name}, full and empty", *await load.in_turns(sides, seconds), 0.8)


if __name__ == "__main__":
    seconds, count = [*sys.argv[1:], *("5", "1000000")[len(sys.argv) - 1 :]]
    uvloop.run(main(float(seconds), int(count)))
