"""Track which nodes are online."""

import asyncio
import contextlib
import time
from collections.abc import AsyncIterator, Mapping

from hub.protocol.nodes.models import Presence
from hub.services.callers import Caller
from hub.services.events.bus import Bus, Subscription
from hub.services.nodes.forwarding import NodeRequests
from hub.store.store import Store
from hub.support.clock import AwakeClock

OFFLINE_AFTER_SECONDS = 600


class Presences:
    def __init__(self, store: Store, bus: Bus, requests: NodeRequests, clock: AwakeClock) -> None:
        self._store = store
        self._bus = bus
        self._requests = requests
        self._clock = clock
        self._heard_at: dict[str, tuple[float, float]] = {}
        """By our own clock, and as it was stored."""

    @property
    def online(self) -> int:
        return len(self._heard_at)

    @property
    def connected(self) -> int:
        return sum(self._bus.listeners(node_id) for node_id in self._heard_at)

    @contextlib.asynccontextmanager
    async def connection(self, caller: Caller) -> AsyncIterator[Subscription]:
        """Open a node's push stream. The node is online until its last connection closes."""
        node_id = caller.as_node()
        try:
            with self._bus.subscribe(caller, node_id) as pushes:
                await self.heard(node_id, {}, connects=True)
                yield pushes
        finally:
            if not self._bus.listeners(node_id):
                await asyncio.shield(self.lost(node_id))

    async def report(self, caller: Caller, presence: Presence) -> None:
        hold = presence.hold
        held = {
            "hold": hold.model_dump_json() if hold else None,
            "draining": hold is not None and hold.cause == "draining",
        }
        await self.heard(caller.as_node(), presence.model_dump() | held)

    async def heard(
        self,
        node_id: str,
        columns: Mapping[str, object],
        online: bool = True,
        connects: bool = False,
    ) -> None:
        self._heard_at[node_id] = self._clock.now(), (now := time.time())
        if not online:
            del self._heard_at[node_id]
        seen = {**columns, "online": online, "last_seen_at": now}
        await self._store.nodes.set_presence(node_id, seen, connects)

    async def lost(self, node_id: str) -> None:
        # A node that came back between its stream closing and this call is not lost.
        if self._bus.listeners(node_id):
            return
        self._heard_at.pop(node_id, None)
        if await self._store.nodes.set_lost(node_id) and not self._bus.listeners(node_id):
            self._requests.abandon(node_id)

    async def drop_silent(self) -> None:
        """Mark nodes offline if no hub has had a heartbeat. A half-open stream looks alive."""
        cutoff = self._clock.now() - OFFLINE_AFTER_SECONDS
        for node_id, heard in [item for item in self._heard_at.items() if item[1][0] < cutoff]:
            hub_id, last_seen = await self._store.nodes.location(node_id)
            if self._heard_at.get(node_id) != heard:
                continue
            if hub_id == self._bus.cluster.own_id and last_seen and last_seen != heard[1]:
                self._heard_at[node_id] = self._clock.now(), last_seen
            else:
                self._bus.hang_up(node_id)
                await self.lost(node_id)

    async def drop_those_of_ended_hubs(self) -> None:
        for node_id in await self._store.nodes.mark_stranded_offline():
            self._requests.abandon(node_id)
