"""Rename a node. Tasks refer to its id, so its history and queue need no update."""

from hub.protocol.base import check_alias, normal_alias
from hub.protocol.errors import AnetError, Reason
from hub.services import access
from hub.services.accounts import audit
from hub.services.accounts.authentication import Authenticator, new_id
from hub.services.callers import Caller, Principal
from hub.services.events.bus import Bus, Renamed
from hub.services.events.cluster import ClusterNotice
from hub.services.nodes.registry import NodeRegistry, alias_taken, name_of_a_member
from hub.store.accounts.audit import AuditEntry
from hub.store.nodes.renames import Rename
from hub.store.records import NodeRecord
from hub.store.store import Store


class NodeRenamed(ClusterNotice):
    rename: Rename


class Renames:
    def __init__(
        self, store: Store, bus: Bus, registry: NodeRegistry, authenticator: Authenticator
    ) -> None:
        self._store = store
        self._bus = bus
        bus.cluster.on(NodeRenamed, self._publish)
        self._registry = registry
        self._authenticator = authenticator

    async def prepare(self, caller: Caller, name: str, new_alias: str) -> str:
        """Prepare a rename. Nothing changes until `commit`, so a crash keeps the old name."""
        node = await self._registry.find(caller, name)
        access.require_node_owner_or_admin(caller, node)
        new_alias = check_alias(new_alias) if node.aid else normal_alias(new_alias)
        if new_alias == node.alias:
            raise AnetError(Reason.ALIAS_TAKEN, "The node has that name already; give a new one.")
        if await self._registry.is_another_member(node.network_id, node.owner_id, new_alias):
            raise name_of_a_member(new_alias)
        rename = Rename(new_id("txn"), caller.network_id, node.id, node.alias, new_alias)
        await self._store.renames.prepare(
            rename, lambda others: _require_free(rename, others), _entry(caller, rename, "prepared")
        )
        return rename.id

    async def commit(self, principal: Principal, rename_id: str) -> None:
        if rename := await self._settle(principal, rename_id, "committed"):
            await self._authenticator.changed(None)
            self._bus.cluster.tell(notice := NodeRenamed(rename=rename))
            await self._publish(notice)

    async def _publish(self, notice: NodeRenamed) -> None:
        renamed = Renamed(notice.rename, await self._store.nodes.get(notice.rename.node_id))
        for topic in (notice.rename.node_id, notice.rename.network_id):
            self._bus.publish(topic, renamed)

    async def abort(self, principal: Principal, rename_id: str) -> None:
        await self._settle(principal, rename_id, "aborted")

    async def _settle(self, principal: Principal, rename_id: str, state: str) -> Rename | None:
        principal.require_person()
        rename = await self._store.renames.get(rename_id)
        if rename is None or rename.network_id not in principal.callers:
            raise AnetError(Reason.NOT_FOUND, "There is no such rename; prepare it again.")
        caller = principal.within(rename.network_id)
        access.require_node_owner_or_admin(
            caller, await self._registry.find(caller, rename.node_id)
        )

        def decide(current: Rename, others: list[NodeRecord]) -> bool:
            if current.state not in ("prepared", state):
                raise AnetError(
                    Reason.WRONG_STATE,
                    f"That rename was {current.state} for good; start a new one.",
                )
            if current.state == "prepared" and state == "committed":
                _require_free(current, others)
            return current.state == "prepared"

        settled = await self._store.renames.settle(
            rename, state, decide, _entry(caller, rename, state)
        )
        return rename if settled else None


def _require_free(rename: Rename, others: list[NodeRecord]) -> None:
    if any(other.id != rename.node_id for other in others):
        raise alias_taken(rename.new_alias)


def _entry(caller: Caller, rename: Rename, state: str) -> AuditEntry:
    detail = f"{rename.old_alias} to {rename.new_alias}"
    return audit.entry(caller, f"node_rename_{state}", ("node", rename.node_id), detail)
