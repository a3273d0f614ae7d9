"""Which nodes can be reached."""

import asyncio
import contextlib
import time
from collections.abc import AsyncIterator, Mapping

from hub.protocol.clock import AwakeClock
from hub.protocol.nodes import Presence
from hub.services.bus import Bus, Subscription
from hub.services.callers import Caller
from hub.services.node_requests import NodeRequests
from hub.store.nodes import NO_HOLD
from hub.store.store import Store

OFFLINE_AFTER_SECONDS = 600


class Presences:
    def __init__(self, store: Store, bus: Bus, requests: NodeRequests, clock: AwakeClock) -> None:
        self._store = store
        self._bus = bus
        self._requests = requests
        self._clock = clock
        self._heard_at: dict[str, float] = {}

    @property
    def online(self) -> int:
        return len(self._heard_at)

    @property
    def connected(self) -> int:
        return sum(self._bus.listeners(node_id) for node_id in self._heard_at)

    @contextlib.asynccontextmanager
    async def connection(self, caller: Caller) -> AsyncIterator[Subscription]:
        """The node is online from now until its last connection closes."""
        node_id = caller.as_node()
        try:
            with self._bus.subscribe(caller, node_id) as pushes:
                await self.heard(node_id, {})
                yield pushes
        finally:
            if not self._bus.listeners(node_id):
                await asyncio.shield(self.lost(node_id))

    async def report(self, caller: Caller, presence: Presence) -> None:
        hold = presence.hold
        held = {
            "hold": hold.model_dump_json() if hold else None,
            "draining": int(hold is not None and hold.cause == "draining"),
        }
        await self.heard(caller.as_node(), presence.model_dump() | held)

    async def heard(self, node_id: str, columns: Mapping[str, object], online: bool = True) -> None:
        self._heard_at[node_id] = self._clock.now()
        if not online:
            del self._heard_at[node_id]
        await self._store.nodes.set_presence(
            node_id, {**columns, "online": online, "last_seen_at": time.time()}
        )

    async def lost(self, node_id: str) -> None:
        # A node that came back between its stream closing and this call is not lost.
        if self._bus.listeners(node_id):
            return
        self._heard_at.pop(node_id, None)
        self._requests.abandon(node_id)
        await self._store.nodes.set_presence(node_id, {"online": False, **NO_HOLD})

    async def drop_silent(self) -> None:
        """A half-open stream looks alive, so only heartbeats count."""
        cutoff = self._clock.now() - OFFLINE_AFTER_SECONDS
        for node_id in [node for node, heard in self._heard_at.items() if heard < cutoff]:
            self._bus.hang_up(node_id)
            await self.lost(node_id)
