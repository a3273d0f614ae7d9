"""A real hub in a process of its own, which makes traffic while it is told to.

It prints its address and token. Then each line on stdin is a rate of events a second, answered
with the rate that it reached since the line before.
"""

import asyncio
import contextlib
import itertools
import sqlite3
import sys
import time
from pathlib import Path

from hub.protocol import limits
from hub.protocol.tasks.models import NewTask
from tests.support.hub import TestHub, send

_STORED = """
    WITH RECURSIVE numbers(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM numbers WHERE i < :count)
    INSERT INTO tasks (
        seq, id, network_id, context_id, hands, node_id, first_node_id, sender, sender_id,
        sender_user_id, fingerprint, title, priority, state, admitted, broadcast, wants_reply,
        created_at, updated_at, ended_at)
    SELECT i + 1, printf('%08x-0000-4000-8000-000000000000', i), :network, printf('c%08x', i), '[]',
        node_id(i), node_id(i), 'admin', :user, :user, printf('%08x', i), 'Review change ' || i,
        'normal', iif(i % 11, 'completed', 'failed'), 1, 0, 0,
        :now - :count + i, :now - :count + i, :now - :count + i
    FROM numbers"""
_TEXTS = "INSERT INTO task_texts (task_seq, text) SELECT seq, title FROM tasks WHERE seq > 1"
_BATCHES_A_SECOND = 20
_LINE = "The quick brown fox jumps over 那只懒狗, and then reads src/auth.py once more.\n"


async def fill(hub, admin, file, nodes, tasks):
    played = [await hub.node(f"w{number}") for number in range(nodes)]
    ids = [node.id for node in await hub.admin.nodes()]
    await asyncio.gather(*(hub.services.presences.heard(node_id, {}) for node_id in ids))
    if not tasks:
        return ids
    if tasks > 1_000:
        await send(hub.admin, "w0", "enormous")
        await played[0].complete(_LINE * (limits.RESULT_BYTES // len(_LINE.encode())))
    values = {"network": admin.network_id, "user": admin.user_id, "now": time.time()}
    with contextlib.closing(sqlite3.connect(file)) as db, db:
        db.create_function("node_id", 1, lambda number: ids[number % nodes])
        db.execute(_STORED, values | {"count": tasks})
        db.execute(_TEXTS)
    return ids


class Traffic:
    """Each task is sent and then canceled, which makes two events."""

    def __init__(self, services, admin, ids):
        self.rate = self.events = 0
        self._services, self._admin, self._ids = services, admin, itertools.cycle(ids)

    async def run(self):
        open_tasks, due = [], time.monotonic()
        while True:
            due = max(due + 1 / _BATCHES_A_SECOND, time.monotonic() - 0.5)
            await asyncio.sleep(due - time.monotonic())
            ending = [self._services.tasks.cancel(self._admin, task.id) for task in open_tasks]
            new = [self._send() for _ in range(self.rate // _BATCHES_A_SECOND // 2)]
            open_tasks = (await asyncio.gather(*ending, *new))[len(ending) :]
            self.events += len(ending) + len(new)

    def _send(self):
        task = NewTask(to=next(self._ids), text=f"Check build {self.events}")
        return self._services.sending.task(self._admin, task)


async def main(folder, nodes, tasks):
    async with TestHub.open(folder) as hub:
        token = hub.admin.connection.token
        admin = (await hub.services.authenticator.authenticate(token)).within()
        ids = await fill(hub, admin, folder / "hub.db", nodes, tasks)
        traffic = Traffic(hub.services, admin, ids)
        running = asyncio.create_task(traffic.run())
        print(hub.url, token, flush=True)
        since = time.monotonic()
        while line := await asyncio.to_thread(sys.stdin.readline):
            assert not running.done(), running.exception()
            print(traffic.events / (time.monotonic() - since), flush=True)
            traffic.rate, traffic.events, since = int(line), 0, time.monotonic()
        running.cancel()


if __name__ == "__main__":
    asyncio.run(main(Path(sys.argv[1]), *map(int, sys.argv[2:])))
