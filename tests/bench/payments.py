"""What paying costs, and whether a long ledger slows a balance.

Run: python -m tests.bench.payments

The skill is a local service that answers at once, which is the worst case: real work would dilute
what paying adds.
"""

import asyncio
import contextlib
import sqlite3
import statistics
import tempfile
import time
from functools import partial
from pathlib import Path

from anet_tui.client.client import Client
from hub.protocol.payments.ledger import LedgerQuery
from tests.bench.measure import report_ratio, throwaway_anet
from tests.support.hub import TestHub
from tests.support.payments import allow, funds, grant, offer, skill_task

ROUNDS = 200
SMALL, LARGE = 1_000, 1_000_000

# Grants of one credit, all to the node whose balance is read. Each is two entries.
_GRANTS = """
    WITH RECURSIVE numbers(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM numbers WHERE i < :count)
    INSERT INTO transfers (seq, at, kind, party, reference)
    SELECT i, :now, 'grant', :aid, printf('%08d', i) FROM numbers"""


async def medians(*sides):
    """Seconds per side. The sides take turns, so that a busy moment hurts all alike."""
    samples = [[] for _ in sides]
    for _ in range(ROUNDS + 1):
        for side, times in zip(sides, samples, strict=True):
            start = time.perf_counter()
            await side()
            times.append(time.perf_counter() - start)
    return [statistics.median(times[1:]) for times in samples]


async def answer_at_once(reader, writer):
    await reader.readuntil(b"\r\n\r\n{}")
    writer.write(b"HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\n{}")
    writer.close()


async def paid_against_free(anet):
    service = await asyncio.start_server(answer_at_once, "127.0.0.1", 0)
    url = f"http://127.0.0.1:{service.sockets[0].getsockname()[1]}"
    async with service, Client.open(anet.home) as client:
        await client.create_node(alias="buyer", runtime="manual", cwd=anet.cwd)
        seller = await client.create_node(alias="seller", runtime="manual", cwd=anet.cwd)
        for skill, price in (("paid", 1), ("free", 0)):
            await offer(client, "seller", skill, url=url, price=price, per_caller_per_min=1_000)
        await grant(client.hub, "buyer", ROUNDS + 1)
        await allow(client, "buyer", [seller.aid], auto_max=1, daily_max=ROUNDS + 1)

        async def call(skill):
            task = await client.daemon.send("buyer", skill_task(seller.aid, skill))
            assert (await client.hub.wait(task.id, 30)).effect_status == "OK"

        paid, free = await medians(partial(call, "paid"), partial(call, "free"))
        assert await funds(client.hub, "seller") == (ROUNDS + 1, 0)
        report_ratio("A paid call against a free one", paid, free, 3)


@contextlib.asynccontextmanager
async def node_with(entries):
    with tempfile.TemporaryDirectory() as folder:
        async with TestHub.open(Path(folder)) as hub:
            node = await hub.node("rich")
            facts = {"count": entries // 2, "aid": node.aid, "now": time.time()}
            with contextlib.closing(sqlite3.connect(Path(folder) / "hub.db")) as books, books:
                books.execute(_GRANTS, facts)
                for side in (("hub", -1), (node.aid, 1)):
                    books.execute("INSERT INTO entries SELECT seq, ?, 0, ? FROM transfers", side)
            assert await funds(hub.admin, "rich") == (entries // 2, 0)
            yield hub.client(node.token)


async def long_against_short():
    async with node_with(LARGE) as large, node_with(SMALL) as small:
        for what, limit in (("A balance", 0), ("A balance with its latest 50 entries", 50)):
            reads = (partial(node.balance, LedgerQuery(limit=limit)) for node in (large, small))
            what += f", at {LARGE:,} entries against {SMALL:,}"
            report_ratio(what, *await medians(*reads), 1.1)


if __name__ == "__main__":
    with throwaway_anet() as anet:
        anet.up()
        asyncio.run(paid_against_free(anet))
    asyncio.run(long_against_short())
