"""SQL for renaming a node in two phases."""

import time
from collections.abc import Callable
from dataclasses import asdict, dataclass, fields

from hub.protocol.base import name_key
from hub.store.accounts.audit import AuditEntry, audited, insert_audit
from hub.store.engines.base import Engine, Queries
from hub.store.nodes.registry import NodeStore, namesakes
from hub.store.records import NodeRecord


@dataclass(frozen=True)
class Rename:
    id: str
    network_id: str
    node_id: str
    old_alias: str
    new_alias: str
    state: str = "prepared"


async def _get(db: Queries, rename_id: str) -> Rename | None:
    columns = ", ".join(field.name for field in fields(Rename))
    row = await db.one(f"SELECT {columns} FROM renames WHERE id = :id", id=rename_id)
    return Rename(**row) if row else None


class RenameStore:
    def __init__(self, db: Engine, nodes: NodeStore) -> None:
        self._db = db
        self._nodes = nodes

    async def get(self, rename_id: str) -> Rename | None:
        return await _get(self._db, rename_id)

    async def prepare(
        self, rename: Rename, check: Callable[[list[NodeRecord]], None], audit: AuditEntry
    ) -> None:
        """Prepare a rename and abort any earlier one. `check` gets the new alias's holders."""
        async with audited(self._db, audit) as tx:
            check(await namesakes(tx, rename.network_id, rename.new_alias))
            await tx.update(
                "renames", {"state": "aborted"}, node_id=rename.node_id, state="prepared"
            )
            extra = {"old_key": name_key(rename.old_alias), "created_at": time.time()}
            await tx.insert("renames", asdict(rename) | extra)

    async def settle(
        self,
        rename: Rename,
        state: str,
        decide: Callable[[Rename, list[NodeRecord]], bool],
        audit: AuditEntry,
    ) -> bool:
        """Commit or abort a rename, if `decide` returns True for its current state."""
        async with self._db.write() as tx:
            current = await _get(tx, rename.id) or rename
            if not decide(current, await namesakes(tx, rename.network_id, rename.new_alias)):
                return False
            await tx.update("renames", {"state": state}, id=rename.id)
            if state == "committed":
                names = {"alias": rename.new_alias, "alias_key": name_key(rename.new_alias)}
                await tx.update("nodes", names, id=rename.node_id)
                await tx.update(
                    "tokens", {"name": f"node:{rename.new_alias}"}, node_id=rename.node_id
                )
                await self._nodes.logged(tx, rename.node_id)
            await insert_audit(tx, audit)
            return True
