"""Reads from a hub with 1,000,000 tasks against one with 10,000.

Run: python -m tests.bench.big_hub
"""

import asyncio
import contextlib
import sqlite3
import tempfile
import time
from pathlib import Path

import httpx

from tests.bench.measure import medians, report_ratio
from tests.support.hub import TestHub

NODES = 1_000
SMALL, LARGE = 10_000, 1_000_000

# Both hubs hold the same 2,000 oldest and rarest tasks, so a filter fills its page in both or in
# neither, and whatever scans for them has the whole table to cross. Of the rest, w0 is sent a
# third and w1 sends a third.
_TASKS = """
    WITH RECURSIVE numbers(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM numbers WHERE i < :count),
    drawn AS (
        SELECT i,
            CASE WHEN i <= 2000 THEN iif(i % 2, 0, 2) WHEN i % 3 = 0 THEN 0
                 ELSE 4 + i % (:nodes - 4) END AS node,
            CASE WHEN i <= 2000 THEN iif(i % 3, 3, 1) WHEN i % 3 = 1 THEN 1 END AS sender,
            CASE WHEN i <= 2000 THEN rare_state(i) WHEN i % 11 = 0 THEN 'failed'
                 WHEN i % 13 = 0 THEN 'canceled' ELSE 'completed' END AS state
        FROM numbers)
    INSERT INTO tasks (
        seq, id, network_id, context_id, hands, node_id, first_node_id, sender, sender_id,
        sender_user_id, sender_node_id, fingerprint, title, priority, state, admitted, broadcast,
        wants_reply, created_at, updated_at)
    SELECT i, printf('%08x-0000-4000-8000-000000000000', i), :network, printf('c%08x', i), '[]',
        node_id(node), node_id(node), coalesce('w' || sender, 'admin'),
        coalesce(node_id(sender), :user), :user, node_id(sender), printf('%08x', i), 'Task ' || i,
        'normal', state, state NOT IN ('held', 'rejected'), 0, 0, :now, :now
    FROM drawn"""
_RARE = ["queued", "accepted", "held", "running", "rejected", "expired", "completed"]

READS = [
    ("admin", "/api/status"),
    ("admin", "/v1/nodes"),
    ("admin", "/api/stats"),
    ("admin", "/api/tasks"),
    ("admin", "/api/tasks?status=replied"),
    ("admin", "/api/tasks?status=expired"),
    ("admin", "/api/tasks?status=failed"),
    ("admin", "/api/tasks?status=acked"),
    ("admin", "/api/tasks?to_name=w2"),
    ("admin", "/api/tasks?from_name=w3"),
    ("admin", "/api/tasks?from_name=nobody"),
    ("admin", "/api/tasks?to_name=w0&status=expired"),
    ("admin", "/api/tasks?from_name=w1&status=running"),
    ("admin", "/api/tasks?from_name=admin&status=expired"),
    ("admin", "/api/tasks?to_name=w0&from_name=w1"),
    ("admin", "/api/tasks?to_name=w0&from_name=w3&status=replied"),
    ("admin", "/v1/tasks?cursor=5000"),
    ("admin", "/v1/tasks?state=completed&state=failed&state=canceled"),
    ("admin", "/v1/tasks?state=queued&state=running&state=input-required"),
    ("admin", "/v1/tasks?state=held&inbound=true"),
    ("admin", "/v1/tasks?node=w0&state=completed&state=failed"),
    ("admin", "/v1/tasks?sender_node=w1&node=w2"),
    ("admin", "/v1/tasks?sender_node=w1&sender=admin"),
    ("w0", "/api/status"),
    ("w0", "/api/tasks"),
    ("w0", "/api/tasks?from_name=w3"),
    ("w0", "/api/tasks?status=expired"),
    ("w1", "/api/tasks?to_name=w2"),
    ("w1", "/api/tasks?from_name=admin"),
    ("w2", "/api/tasks"),
    ("w2", "/api/tasks?status=replied"),
    ("w3", "/v1/tasks"),
    ("w3", "/v1/tasks?state=completed&state=failed"),
]


@contextlib.asynccontextmanager
async def filled_hub(folder, count):
    """Its address, and tokens by holder. The tasks go straight into the file, to save an hour."""
    folder.mkdir()
    async with TestHub.open(folder) as hub:
        token = hub.admin.connection.token
        admin = (await hub.services.authenticator.authenticate(token)).within()
        add = hub.services.registry.add_worker
        nodes = await asyncio.gather(*(add(admin, f"w{number}") for number in range(NODES)))
        await asyncio.gather(*(hub.services.presences.heard(node.node_id, {}) for node in nodes))
        ids = {number: node.node_id for number, node in enumerate(nodes)}
        values = {"network": admin.network_id, "user": admin.user_id, "now": time.time()}
        values |= {"count": count, "nodes": NODES}
        with contextlib.closing(sqlite3.connect(folder / "hub.db")) as db, db:
            db.execute("PRAGMA cache_size = -500000")
            db.create_function("node_id", 1, ids.get)
            db.create_function("rare_state", 1, lambda number: _RARE[number % len(_RARE)])
            db.execute(_TASKS, values)
            db.execute("INSERT INTO task_texts (task_seq, text) SELECT seq, title FROM tasks")
        yield hub.url, {"admin": token} | {f"w{n}": nodes[n].token for n in range(4)}


def compare(large, small):
    with httpx.Client(trust_env=False, timeout=60) as http:

        def reading(hub, holder, path):
            url, tokens = hub
            headers = {"Authorization": f"Bearer {tokens[holder]}"}
            return lambda: http.get(url + path, headers=headers).raise_for_status()

        for holder, path in READS:
            sides = [reading(hub, holder, path) for hub in (large, small)]
            report_ratio(f"{holder} {path}", *medians(sides, rounds=21), 2)


async def main(folder):
    async with (
        filled_hub(folder / "large", LARGE) as large,
        filled_hub(folder / "small", SMALL) as small,
    ):
        await asyncio.to_thread(compare, large, small)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        asyncio.run(main(Path(name)))
