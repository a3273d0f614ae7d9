"""SQL for networks and their members."""

import time
from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass

from hub.protocol.accounts.models import Member, Network, Role
from hub.store.accounts.audit import AuditEntry, audited, insert_audit
from hub.store.engines.base import Engine, Queries, Transaction
from hub.store.nodes.registry import NodeStore
from hub.store.tasks.writes import EndTask

MEMBERS_ROWS = (
    ("tokens", "user_id"),
    ("schedules", "user_id"),
    ("invites", "created_by_id"),
    ("hosts", "owner_id"),
    ("members", "user_id"),
)
"""The tables whose rows go with a member, and the column that names the member."""


@dataclass(frozen=True)
class NetworkDraft:
    id: str
    name: str
    owner_id: str
    description: str | None = None


async def insert_network(tx: Transaction, network: NetworkDraft) -> None:
    now = time.time()
    await tx.insert("networks", asdict(network) | {"created_at": now, "updated_at": now})
    await insert_member(tx, network.id, network.owner_id, Role.OWNER)


async def insert_member(tx: Transaction, network_id: str, user_id: str, role: Role) -> bool:
    """Add a member. Return False if the user already is one."""
    inserted = await tx.execute(
        "INSERT INTO members VALUES (:network_id, :user_id, :role, :now) ON CONFLICT DO NOTHING",
        network_id=network_id,
        user_id=user_id,
        role=role,
        now=time.time(),
    )
    return inserted > 0


async def _networks_of(db: Queries, user_id: str) -> list[Network]:
    rows = await db.all(
        """SELECT w.*, w.id AS network_id, w.name AS network_name, m.role AS member_role
           FROM members m JOIN networks w ON w.id = m.network_id
           WHERE m.user_id = :user_id ORDER BY m.joined_at""",
        user_id=user_id,
    )
    return [Network.model_validate(row) for row in rows]


class NetworkStore:
    def __init__(self, db: Engine, nodes: NodeStore) -> None:
        self._db = db
        self._nodes = nodes

    async def of_user(self, user_id: str) -> list[Network]:
        return await _networks_of(self._db, user_id)

    async def members(self, network_id: str) -> list[Member]:
        rows = await self._db.all(
            """SELECT m.*, u.username, u.display_name FROM members m
               JOIN users u ON u.id = m.user_id
               WHERE m.network_id = :network_id ORDER BY m.joined_at""",
            network_id=network_id,
        )
        return [Member.model_validate(row) for row in rows]

    async def create(
        self, network: NetworkDraft, check: Callable[[list[Network]], None], audit: AuditEntry
    ) -> None:
        """Create a network. `check` first gets the networks that its owner belongs to."""
        async with audited(self._db, audit) as tx:
            check(await _networks_of(tx, network.owner_id))
            await insert_network(tx, network)

    async def update(
        self, network_id: str, columns: Mapping[str, object], audit: AuditEntry
    ) -> None:
        async with audited(self._db, audit) as tx:
            await tx.update("networks", {**columns, "updated_at": time.time()}, id=network_id)

    async def delete(self, network_id: str, end_task: EndTask, audit: AuditEntry) -> None:
        async with audited(self._db, audit) as tx:
            await self._nodes.delete_where(tx, end_task, "network_id = :id", id=network_id)
            for table, _ in MEMBERS_ROWS:
                await tx.execute(f"DELETE FROM {table} WHERE network_id = :id", id=network_id)
            await tx.update("networks", {"deleted_at": time.time()}, id=network_id)

    async def add_member(
        self, network_id: str, user_id: str, role: Role, audit: AuditEntry
    ) -> bool:
        async with self._db.write() as tx:
            if added := await insert_member(tx, network_id, user_id, role):
                await insert_audit(tx, audit)
            return added

    async def set_role(self, network_id: str, user_id: str, role: Role, audit: AuditEntry) -> None:
        async with audited(self._db, audit) as tx:
            await tx.update("members", {"role": role}, network_id=network_id, user_id=user_id)
            if not role.includes(Role.ADMIN):
                await tx.execute(
                    """DELETE FROM invites WHERE network_id = :network_id
                       AND created_by_id = :user_id AND role IS NOT NULL""",
                    network_id=network_id,
                    user_id=user_id,
                )

    async def remove_member(
        self, network_id: str, user_id: str, end_task: EndTask, audit: AuditEntry
    ) -> None:
        """Remove a member with their nodes, tokens, schedules, invites and machines."""
        keys = {"network_id": network_id, "user_id": user_id}
        theirs = "network_id = :network_id AND {} = :user_id".format
        async with audited(self._db, audit) as tx:
            await self._nodes.delete_where(tx, end_task, theirs("owner_id"), **keys)
            for table, column in MEMBERS_ROWS:
                await tx.execute(f"DELETE FROM {table} WHERE {theirs(column)}", **keys)
