"""The directory of nodes' key logs and cards. A published card opens a node to other networks."""

import json

from hub.protocol.errors import AnetError, Reason
from hub.protocol.identity.cards import verify_card
from hub.protocol.identity.keys import KeyLog
from hub.protocol.identity.signing import Keys
from hub.protocol.nodes.directory import CARD_BYTES, Entry, EntryFilter, EntryPage, NodeProfile
from hub.protocol.tasks.lifecycle import Move
from hub.services.callers import Caller
from hub.services.nodes.inbound import reviewed
from hub.services.nodes.registry import NodeRegistry, require_latest
from hub.services.tasks.moves import MovePlan
from hub.store.records import NodeRecord, TaskRecord
from hub.store.store import Store
from hub.store.tasks.writes import TaskChange, TaskRule


class Profiles:
    def __init__(self, store: Store, registry: NodeRegistry) -> None:
        self._store = store
        self._registry = registry

    async def publish(self, caller: Caller, profile: NodeProfile) -> None:
        node_id = caller.as_node()
        if len(json.dumps(profile.card)) > CARD_BYTES:
            raise AnetError(Reason.TOO_LARGE, "The card is over 64 KiB; shorten what it says.")
        verify_card(profile.card, Keys(profile.key_log, caller.aid or "none"))

        def decide(node: NodeRecord, known: KeyLog | None) -> TaskRule | None:
            require_latest(profile.key_log, known)
            fresh = profile.key_log.rotations[len(known.rotations) if known else 0 :]
            if any(rotation.emergency for rotation in fresh):
                return _compromised
            if node.policy != profile.gatekeeping:
                return lambda task: reviewed(task, profile.gatekeeping)
            return None

        await self._store.profiles.replace(node_id, profile, decide)

    async def page(self, caller: Caller, wanted: EntryFilter) -> EntryPage:
        found = await self._store.profiles.entries(caller.network_id, wanted)
        more = len(found) > wanted.limit
        entries = found[: wanted.limit]
        return EntryPage(entries=entries, next_cursor=entries[-1].aid if more else None)

    async def entry(self, caller: Caller, name: str) -> Entry:
        node = await self._registry.reachable(caller, name)
        if node.aid:
            wanted = EntryFilter(unpublished=True)
            for entry in await self._store.profiles.entries(caller.network_id, wanted, node.aid):
                return entry
        raise AnetError(Reason.NOT_FOUND, f"{node.alias} is an outside worker, and has no card.")

    async def key_log(self, aid: str) -> KeyLog:
        """Return an AID's key log. It holds no secrets, so anyone with the AID may read it."""
        if (log := await self._store.profiles.key_log(aid)) is None:
            raise AnetError(Reason.NODE_NOT_FOUND, "This hub has never seen that AID; check it.")
        return log


def _compromised(task: TaskRecord) -> TaskChange:
    detail = "The node's key was replaced in an emergency; check with its owner, then retry."
    return MovePlan.of(task, task.node).move(Move.CANCEL, Reason.KEY_COMPROMISE, detail).change()
