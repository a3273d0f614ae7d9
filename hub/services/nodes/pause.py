"""Pause and resume nodes. The hub stores a pause, so it also holds while a node is offline."""

import asyncio
import secrets
from collections.abc import Iterable

from hub.protocol.accounts.models import Role
from hub.protocol.nodes.models import Pause
from hub.services.accounts import audit
from hub.services.callers import Caller
from hub.services.nodes.forwarding import NodeRequests
from hub.services.nodes.registry import NodeRegistry
from hub.store.records import NodeRecord
from hub.store.store import Store


class Pauses:
    def __init__(self, store: Store, registry: NodeRegistry, requests: NodeRequests) -> None:
        self._store = store
        self._registry = registry
        self._requests = requests

    async def pause(
        self, caller: Caller, name: str | None, everywhere: Iterable[Caller] = ()
    ) -> list[NodeRecord]:
        """Pause the named node, or all the caller's nodes here and in `everywhere`'s networks."""
        pause = Pause(id=secrets.token_hex(8), cause="operator")
        return await self._set(await self._chosen(caller, name, everywhere), pause)

    async def resume(
        self, caller: Caller, name: str | None, everywhere: Iterable[Caller] = ()
    ) -> list[NodeRecord]:
        """Resume nodes. A node that is waiting for its model provider retries at once."""
        nodes = await self._set(await self._chosen(caller, name, everywhere), None)
        waiting = [node for node in nodes if node.pause and node.pause.by_provider]
        await asyncio.gather(*map(self._requests.try_again, waiting))
        return [await self._store.nodes.get(node.id) for node in nodes]

    async def _chosen(
        self, caller: Caller, name: str | None, everywhere: Iterable[Caller]
    ) -> list[tuple[Caller, NodeRecord]]:
        if name is not None:
            return [(caller, await self._requests.own_node(caller, name))]
        caller.require_person(Role.MEMBER)
        return [
            (there, node)
            for there in {each.network_id: each for each in (caller, *everywhere)}.values()
            if there.role.includes(Role.MEMBER)
            for node in await self._registry.all(there)
            if node.owner_id == caller.user_id and node.aid
        ]

    async def _set(
        self, chosen: list[tuple[Caller, NodeRecord]], pause: Pause | None
    ) -> list[NodeRecord]:
        action = "node_paused" if pause else "node_resumed"
        entries = {n.id: audit.entry(by, action, ("node", n.id), n.alias) for by, n in chosen}
        return await self._store.nodes.set_pause(entries, pause)
