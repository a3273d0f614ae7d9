"""SIGKILL of the buyer, the seller or the hub, each a real daemon, with a call at every step."""

import asyncio
import contextlib
import os
import signal
import uuid

import pytest

from anet_tui.client.client import Client
from anet_tui.settings import HomeConfig
from hub.protocol.errors import AnetError
from hub.protocol.identity.receipts import verify_result
from node.identity.chain import ChainQuery
from tests.support.agents import gone
from tests.support.machines import shells
from tests.support.payments import allow, funds, grant, offer, skill_task
from tests.support.waiting import eventually

pytestmark = pytest.mark.slow

PRICE = 3
STEPS = ("settled", "quoted", "authorized", "working", "delivered", "held")
# Notes its run, and waits for a line if there is a pipe of its name.
SKILL = 'echo "$0" >> runs; if [ -p "$0" ]; then read _ < "$0"; fi; cat'


@pytest.fixture(scope="module")
def machines(tmp_path_factory):
    with shells(tmp_path_factory.mktemp("market")) as shell:
        hub, buyer, seller = map(shell, ("hub", "buyer", "seller"))
        hub.up()
        for anet in (buyer, seller):
            anet.home.create()
            HomeConfig.read(hub.home).model_copy(update={"own_hub": None}).write(anet.home)
        yield {"hub": hub, "buyer": buyer, "seller": seller}


@contextlib.contextmanager
def gate(path):
    """Held open at both ends, so that the line waits for whoever comes to read it."""
    os.mkfifo(path)
    pipe = os.open(path, os.O_RDWR)
    try:
        yield lambda: os.write(pipe, b"go\n")
    finally:
        os.close(pipe)


@contextlib.contextmanager
def frozen(pid):
    os.kill(pid, signal.SIGSTOP)
    try:
        yield
    finally:
        with contextlib.suppress(ProcessLookupError):
            os.kill(pid, signal.SIGCONT)


class Trade:
    """Two new nodes, and one call for each step."""

    def __init__(self, buying, selling, workdir):
        self.buying, self.selling, self.workdir = buying, selling, workdir
        self.buyer, self.seller = (f"{role}-{uuid.uuid4().hex[:8]}" for role in "bs")
        self.tasks = {}

    async def quote_all(self):
        await self.buying.create_node(alias=self.buyer, runtime="manual")
        await self.selling.create_node(alias=self.seller, runtime="manual", concurrency=2)
        await grant(self.buying.hub, self.buyer, 100)
        await allow(self.buying, self.buyer, explicit_max=PRICE, daily_max=PRICE * len(STEPS))
        for step in STEPS:
            await offer(
                self.selling, self.seller, step, command=["sh", "-c", SKILL, step], price=PRICE
            )
            task = await self.buying.daemon.send(self.buyer, skill_task(self.seller, step))
            self.tasks[step] = await self.buying.hub.wait(task.id, 30)

    async def pay(self, step):
        assert (await self.buying.daemon.market.pay(self.buyer, self.tasks[step])).authorization_id

    async def ended(self, step):
        async def once_ended():  # The hub's own wait would return at a quote that is yet unpaid.
            task = await self.buying.hub.task(self.tasks[step].id)
            return task.state.ended and task

        return await eventually(once_ended)

    def runs(self):
        return sorted((self.workdir / "runs").read_text().split())

    async def has_noted(self, client, node, event, step):
        chain = await client.daemon.chain_entries(node, ChainQuery(event_type=f"anet.{event}"))
        return self.tasks[step].id in [entry.payload["task_id"] for entry in chain]


@pytest.mark.parametrize("victim", ["buyer", "seller", "hub"])
async def test_sigkill_at_any_step_loses_no_credit_and_runs_nothing_twice(
    machines, victim, project
):
    running = (asyncio.to_thread(anet.up) for anet in machines.values())
    pids = dict(zip(machines, await asyncio.gather(*running), strict=True))
    async with (
        Client.open(machines["buyer"].home) as buying,
        Client.open(machines["seller"].home) as selling,
    ):
        trade = Trade(buying, selling, project)
        await trade.quote_all()
        with gate(project / "working") as end_work, gate(project / "delivered") as deliver:
            await trade.pay("settled")
            await trade.ended("settled")
            for step in ("working", "delivered"):
                await trade.pay(step)
            await eventually(lambda: len(trade.runs()) == 3)
            await trade.pay("held")  # Both of the seller's places are taken.
            assert await funds(buying.hub, trade.buyer) == (100 - 4 * PRICE, 3 * PRICE)

            with frozen(pids["hub"]):  # It hears of neither the result nor the authorization.
                deliver()
                paying = asyncio.create_task(trade.pay("authorized"))
                await eventually(
                    lambda: trade.has_noted(
                        selling, trade.seller, "interaction.receipt", "delivered"
                    )
                )
                await eventually(
                    lambda: trade.has_noted(buying, trade.buyer, "payment.authorized", "authorized")
                )
                assert trade.runs() == ["delivered", "settled", "working"]
                os.kill(pids[victim], signal.SIGKILL)
                await eventually(lambda: gone(pids[victim]))
            with contextlib.suppress(AnetError):  # The node must finish it by itself.
                await paying
            await asyncio.to_thread(machines[victim].up)
            end_work()
            await trade.pay("quoted")
            tasks = {step: await trade.ended(step) for step in STEPS}

        if victim == "seller":
            cut = tasks.pop("working")
            assert (cut.pay_state, cut.effect_status) == ("returned", "UNVERIFIED")
        for step, task in tasks.items():
            assert (task.pay_state, verify_result(task).status) == ("released", "verified"), step
        assert trade.runs() == sorted(STEPS)
        earned = PRICE * len(tasks)
        for client, node, balance in (
            (buying, trade.buyer, 100 - earned),
            (selling, trade.seller, earned),
        ):
            books = await client.daemon.market.reconcile(node)
            assert (books.balance, books.held, books.problems) == (balance, 0, [])
