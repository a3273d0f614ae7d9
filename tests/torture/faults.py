"""Carries the plan's faults out. They overlap, unless they are of one kind and target."""

import asyncio
import time
from collections import Counter, defaultdict

from tests.torture import records

_REPLIES_LOST = 3
_REQUESTS_REPEATED = 40


class Faults:
    def __init__(self, network, clients, database):
        self.struck = Counter()
        """By kind and target."""
        self._network = network
        self._processes = network.machines | clients
        self._database = database
        self._busy = defaultdict(asyncio.Lock)

    async def begin(self, fault, group):
        """Returns once it has struck. The recovery goes on in `group`."""
        # These need a process that is up.
        kind = "kill" if fault.kind in ("sleep", "no descriptors") else fault.kind
        await (busy := self._busy[kind, fault.target]).acquire()
        self.struck[fault.kind, fault.target] += 1
        records.write(self._network.folder / "faults", at=time.time(), **vars(fault))
        group.create_task(self._strike(fault)).add_done_callback(lambda _: busy.release())

    async def _strike(self, fault):
        process, road = self._processes.get(fault.target), self._network.roads.get(fault.target)
        match fault.kind:
            case "kill":
                await process.kill()
                await process.start()
            case "sleep":
                await process.sleep(fault.seconds)
            case "no descriptors":
                await process.starve(fault.seconds)
            case "clock jump":
                process.clock.set(fault.jump)
                await asyncio.sleep(
                    1 + fault.seconds
                )  # The hub looks at its deadlines once a second.
                process.clock.set(0)
            case "cut":
                road.cut()
            case "stall":
                await road.stall(fault.seconds)
            case "half-open":
                road.half_open(fault.seconds)
            case "lost replies":
                road.lose_replies(_REPLIES_LOST)
            case "duplicates":
                road.repeat_requests(_REQUESTS_REPEATED)
            case "database restart":
                await asyncio.to_thread(self._database.crash_and_restart)
