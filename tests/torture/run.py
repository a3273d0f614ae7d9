"""One run: set up, strike as the errands get done, let things settle, take the evidence down."""

import asyncio
import contextlib
import time
from collections import Counter
from dataclasses import asdict, dataclass

from tests.torture import plan, records
from tests.torture.clock import CAN_JUMP
from tests.torture.evidence import take_down_ending
from tests.torture.faults import Faults
from tests.torture.network import Network
from tests.torture.processes import CAN_STARVE, PATIENCE, Process, Stuck
from tests.torture.wire import ENDED, Refused, needs_the_operator, new_task

_OPEN = "&".join(
    f"state={state}" for state in ("queued", "accepted", "held", "running", "input-required")
)


@dataclass(frozen=True)
class Options:
    seed: int
    tasks: int
    kills: int
    silence: float
    """How long the last half-open connections stay so, unless anet gives them up first."""


@dataclass
class Happened:
    faults: Counter
    harm: Counter
    seconds: float
    stuck: str | None


class Run:
    def __init__(self, folder, options, database=None, progress=lambda done, faults: None):
        self._folder, self._options, self._progress = folder, options, progress
        self._network = Network(folder, options.seed, database and database.url)
        self._clients = {
            name: Process.of_module(name, folder, "sender", index)
            for index, name in enumerate(plan.SENDERS)
        } | {"watcher": Process.of_module("watcher", folder, "watcher")}
        self._faults = Faults(self._network, self._clients, database)
        hubs = list(self._network.hubs)
        self._plan = plan.faults(
            options.seed, options.tasks, options.kills, hubs, bool(database), CAN_JUMP, CAN_STARVE
        )

    async def play(self):
        began, stuck = time.monotonic(), None
        self._folder.save("options", asdict(self._options))
        self._folder.save("allowed", 0)
        async with self._network.running(), contextlib.AsyncExitStack() as stack:
            await self._network.add_daemons()
            for client in self._clients.values():
                stack.push_async_callback(client.kill)
                await client.start()
            await self._until("the watcher to begin", (self._folder / "moves").exists)
            try:
                await self._torment()
                await self._settle()
            except Stuck as error:  # The checker then names the tasks.
                stuck = str(error)
            await self._await_watcher(await take_down_ending(self._network))
        harm = sum((road.harm for road in self._network.roads.values()), Counter())
        return Happened(self._faults.struck, harm, time.monotonic() - began, stuck)

    async def _torment(self):
        stuck, ahead = None, plan.ahead(self._options.tasks)
        for road in self._network.roads.values():
            road.share_repeated = 0.05
        async with asyncio.TaskGroup() as recoveries:
            try:
                for fault in self._plan:
                    await self._errands_done(fault.after, allowed=fault.after + ahead)
                    if fault.kind in plan.OF_A_ROAD:
                        await self._until("traffic", self._network.roads[fault.target].in_use)
                    await self._faults.begin(fault, recoveries)
            except Stuck as error:  # What has been killed must still come back.
                stuck = error
        if stuck:
            raise stuck
        # Now no kill comes to a daemon's rescue, and it has to notice the silence itself.
        road = self._network.roads[plan.DAEMONS[0]]
        await self._until("a worker and a boss to connect", lambda: road.nodes_listening() >= 2)
        road.half_open(self._options.silence, clients_notice=0)
        await self._errands_done(self._options.tasks, allowed=self._options.tasks)

    async def _errands_done(self, count, allowed):
        self._folder.save("allowed", allowed)
        while (done := self._folder.count_done()) < count:
            self._progress(done, self._faults.struck.total())
            await self._until("another errand to end", lambda d=done: self._folder.count_done() > d)

    async def _settle(self):
        for road in self._network.roads.values():
            await road.calm()
        await self._until("the last tasks to end", self._all_have_ended, every=0.25)
        # A node may still hold the result of a canceled run. It reports before it takes new work.
        await asyncio.gather(*map(self._fill_slots, self._network.nodes))
        await self._until("the tasks that fill the slots", self._all_have_ended, every=0.25)

    async def _fill_slots(self, node):
        """These tasks wait for each other, so they complete only if every slot is free."""
        for slot in range(plan.SLOTS):
            task = new_task(node, f"slot {slot} of {node}", "meet")
            await self._network.ask("POST", "/v1/tasks", task)

    async def _all_have_ended(self):
        """A quote that its node could not pay, and whose sender has gone, is the operator's."""
        with contextlib.suppress(Refused):
            page = await self._network.ask("GET", f"/v1/tasks?{_OPEN}")
            for task in filter(needs_the_operator, page["tasks"]):
                records.write(self._folder / "told", what="cancel", id=task["id"])
                await self._network.ask("POST", f"/v1/tasks/{task['id']}/cancel")
            return all(task["state"] in ENDED for task in page["tasks"])
        return False

    async def _await_watcher(self, ending):
        moves = sum(len(task["timeline"]) for task in ending["tasks"])
        file = self._folder / "moves"
        with contextlib.suppress(Stuck):  # The checker says which moves are missing.
            await self._until("the stream", lambda: file.read_bytes().count(b"\n") > moves, 0.25)

    async def _until(self, what, probe, every=0.05):
        deadline = time.monotonic() + PATIENCE
        while not (await probe() if asyncio.iscoroutinefunction(probe) else probe()):
            for process in (self._network.machines | self._clients).values():
                if process.died:
                    raise Stuck(f"{process.name} ended by itself; see {process.name}.log")
            if time.monotonic() > deadline:
                raise Stuck(f"The run waited in vain for {what}")
            await asyncio.sleep(every)
