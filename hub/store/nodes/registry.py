"""SQL for nodes and their presence."""

import json
import time
from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass

from hub.protocol.base import name_key
from hub.protocol.errors import AnetError, Reason
from hub.protocol.nodes.models import Pause
from hub.store.accounts.audit import AuditEntry, audited, insert_audit
from hub.store.accounts.tokens import TokenDraft, insert_token
from hub.store.engines.base import Engine, Queries, Row, Transaction
from hub.store.events.log import EventLog
from hub.store.records import NodeRecord
from hub.store.tasks.writes import EndTask, TaskStore


def _count(states: str) -> str:
    return f"""(SELECT coalesce(sum(count), 0) FROM task_counts
                WHERE of_id = n.id AND state IN ({states}))"""


_GONE = {"online": False, "hold": None, "draining": False}
"""A node's own pause lasts only while it is connected."""

_QUIET = ("last_seen_at", "hub_id", "report", "process")
_RUNNING = _count("'running'")
_SELECT = f"""
    SELECT n.seq, n.id, n.network_id, n.alias, n.aid, n.owner_id, u.username AS owner, n.detail,
           n.runtime, n.model, n.host, n.workdir, n.concurrency, n.last_seen_at, n.created_at,
           n.report, n.process, n.published, n.gatekeeping AS policy,
           coalesce(n.pause, n.hold) AS pause,
           n.deleted_at IS NOT NULL AS deleted, {_RUNNING} AS running,
           {_count("'queued', 'accepted'")} AS queued, {_count("'held'")} AS held,
           CASE WHEN NOT n.online THEN 'offline'
                WHEN n.status = 'idle' AND {_RUNNING} > 0 THEN 'working'
                WHEN n.status = 'idle' AND coalesce(n.pause, n.hold) IS NOT NULL THEN 'paused'
                ELSE n.status END AS status
    FROM nodes n JOIN users u ON u.id = n.owner_id"""


async def select_nodes(db: Queries, condition: str, /, **values: object) -> list[NodeRecord]:
    rows = await db.all(f"{_SELECT} WHERE {condition}", **values)
    return [
        NodeRecord.model_validate(row | {"pause": json.loads(row["pause"] or "null")})
        for row in rows
    ]


async def namesakes(
    db: Queries, network_id: str, alias: str, aid: str | None = None
) -> list[NodeRecord]:
    return await select_nodes(
        db,
        """n.network_id = :network_id AND n.alias_key = :key AND n.deleted_at IS NULL
           OR n.aid = :aid AND n.deleted_at IS NULL""",
        network_id=network_id,
        key=name_key(alias),
        aid=aid,
    )


async def _presence(db: Queries, node_id: str) -> Row | None:
    return await db.one("SELECT * FROM nodes WHERE id = :id AND deleted_at IS NULL", id=node_id)


async def _renew_times_to_live(tx: Transaction, node_id: str) -> None:
    """Restart the time to live of a node's queued tasks, so that a pause does not use it up."""
    await tx.execute(
        """UPDATE tasks SET expires_at = :now + ttl
           WHERE node_id = :id AND state = 'queued' AND ttl IS NOT NULL""",
        id=node_id,
        now=time.time(),
    )


async def _bind_aid(tx: Transaction, aid: str, user_id: str) -> None:
    """Bind an AID to its first account, so the key alone gives no access to credit or peers."""
    keys = {"aid": aid, "user_id": user_id}
    await tx.execute(
        "INSERT INTO aid_owners VALUES (:aid, :user_id) ON CONFLICT DO NOTHING", **keys
    )
    if not await tx.one("SELECT 1 FROM aid_owners WHERE aid = :aid AND user_id = :user_id", **keys):
        raise AnetError(
            Reason.AID_TAKEN, "This node's AID belongs to another account on this hub.", aid=aid
        )


@dataclass(frozen=True)
class NodeRow:
    id: str
    network_id: str
    owner_id: str
    alias: str
    aid: str | None = None
    key_log: str | None = None


class NodeStore:
    def __init__(self, db: Engine, log: EventLog, tasks: TaskStore) -> None:
        self._db = db
        self._log = log
        self._tasks = tasks

    async def all(self, network_id: str) -> list[NodeRecord]:
        return await select_nodes(
            self._db,
            "n.network_id = :network_id AND n.deleted_at IS NULL ORDER BY n.alias_key",
            network_id=network_id,
        )

    async def with_aid(self, aid: str) -> NodeRecord | None:
        found = await select_nodes(self._db, "n.aid = :aid AND n.deleted_at IS NULL", aid=aid)
        return next(iter(found), None)

    async def everywhere(self) -> list[NodeRecord]:
        return await select_nodes(self._db, "n.deleted_at IS NULL")

    async def get(self, node_id: str) -> NodeRecord:
        (node,) = await select_nodes(self._db, "n.id = :id", id=node_id)
        return node

    async def find(self, network_id: str, name: str) -> NodeRecord | None:
        """Find a node by id, AID, alias or old alias, in that order, so no alias hides an AID."""
        found = await select_nodes(
            self._db,
            # One index fits each lookup, which leaves no planner a worse choice.
            """n.id = coalesce(
                   (SELECT CASE WHEN network_id = :network_id AND deleted_at IS NULL THEN id END
                    FROM nodes WHERE id = :name),
                   (SELECT CASE WHEN network_id = :network_id THEN id END
                    FROM nodes WHERE aid = :name AND deleted_at IS NULL),
                   (SELECT id FROM nodes
                    WHERE network_id = :network_id AND alias_key = :key AND deleted_at IS NULL),
                   (SELECT node_id FROM renames
                    WHERE network_id = :network_id AND old_key = :key AND state = 'committed'
                    ORDER BY created_at DESC LIMIT 1))""",
            network_id=network_id,
            name=name,
            key=name_key(name),
        )
        return next((n for n in found if n.network_id == network_id and not n.deleted), None)

    async def register(
        self,
        draft: NodeRow,
        token: TokenDraft | str,
        decide: Callable[[list[NodeRecord]], NodeRecord | None],
        audit: Callable[[NodeRecord], AuditEntry],
    ) -> NodeRecord:
        """Register a node with a new token, or with the id of a token that has no node yet.

        `decide` gets the nodes with this alias or AID, and may return one to use instead of
        `draft`.
        """
        async with self._db.write() as tx:
            if draft.aid:
                await _bind_aid(tx, draft.aid, draft.owner_id)
            # Two first calls with one fresh token may race, and the loser finds its node made.
            made = isinstance(token, str) and await select_nodes(tx, "n.id = :id", id=draft.id)
            node = decide(made or await namesakes(tx, draft.network_id, draft.alias, draft.aid))
            if node is None:
                key = name_key(draft.alias)
                row = {**asdict(draft), "alias_key": key, "created_at": time.time()}
                key_log = row.pop("key_log")
                await tx.insert("nodes", row)
                if key_log:
                    await tx.insert("node_papers", {"node_id": draft.id, "key_log": key_log})
                node = await self.logged(tx, draft.id)
            if draft.aid:  # Whoever holds the key has the only token.
                await tx.execute("DELETE FROM tokens WHERE node_id = :id", id=node.id)
            if isinstance(token, str):
                await tx.execute(
                    """UPDATE tokens SET node_id = :node_id, name = 'node:' || :alias
                       WHERE id = :id AND node_id IS NULL""",
                    id=token,
                    node_id=node.id,
                    alias=node.alias,
                )
            else:
                await insert_token(tx, token, node.id)
            await insert_audit(tx, audit(node))
            return node

    async def delete(self, node_id: str, end_task: EndTask, audit: AuditEntry) -> None:
        async with audited(self._db, audit) as tx:
            await self.delete_where(tx, end_task, "id = :id", id=node_id)

    async def delete_where(
        self, tx: Transaction, end_task: EndTask, condition: str, **values: str
    ) -> None:
        for row in await tx.all(
            f"SELECT id FROM nodes WHERE {condition} AND deleted_at IS NULL", **values
        ):
            await self._tasks.change_open(tx, row["id"], end_task)
            await tx.execute("DELETE FROM tokens WHERE node_id = :id", id=row["id"])
            await tx.update("nodes", {"deleted_at": time.time(), "online": False}, id=row["id"])
            await self.logged(tx, row["id"])

    async def set_presence(
        self, node_id: str, columns: Mapping[str, object], connects: bool = False
    ) -> None:
        """Update a node's presence. Assign it to this hub if it connects here or was offline."""
        async with self._db.write(node_id) as tx:
            if before := await _presence(tx, node_id):
                here = {"hub_id": self._db.peers.own_id} if connects or not before["online"] else {}
                await self._change_presence(tx, before, {**columns, **here})

    async def set_lost(self, node_id: str) -> bool:
        """Mark a node offline. Return False instead if it has connected to another hub since."""
        async with self._db.write(node_id) as tx:
            before = await _presence(tx, node_id)
            if before and before["hub_id"] == self._db.peers.own_id:
                await self._change_presence(tx, before, _GONE)
            return not before or before["hub_id"] == self._db.peers.own_id

    async def location(self, node_id: str) -> tuple[int | None, float | None]:
        """Return the hub at which the node is online, and when any hub last heard from it."""
        row = await _presence(self._db, node_id)
        return (row["hub_id"], row["last_seen_at"]) if row and row["online"] else (None, None)

    async def _change_presence(
        self, tx: Transaction, before: Row, columns: Mapping[str, object]
    ) -> None:
        """Write presence columns. Log no event for a heartbeat that changes nothing."""
        await tx.update("nodes", columns, id=before["id"])
        if before["hold"] and not columns.get("hold", True):
            await _renew_times_to_live(tx, before["id"])
        if any(before[name] != new for name, new in columns.items() if name not in _QUIET):
            await self.logged(tx, before["id"])

    async def set_pause(
        self, audits: Mapping[str, AuditEntry], pause: Pause | None
    ) -> list[NodeRecord]:
        """Pause or resume these nodes in one transaction. Skip those already in that state."""
        nodes = []
        async with self._db.write() as tx:
            for node_id, audit in audits.items():
                if await tx.execute(
                    f"""UPDATE nodes SET pause = :pause
                        WHERE id = :id AND pause IS {"NULL" if pause else "NOT NULL"}""",
                    id=node_id,
                    pause=pause.model_dump_json() if pause else None,
                ):
                    await _renew_times_to_live(tx, node_id)
                    await insert_audit(tx, audit)
                    await self.logged(tx, node_id)
                nodes += await select_nodes(tx, "n.id = :id", id=node_id)
        return nodes

    async def mark_stranded_offline(self) -> list[str]:
        """Mark the nodes of hubs that have stopped as offline, and return their ids."""
        stranded = """SELECT * FROM nodes WHERE (online OR hold IS NOT NULL)
                      AND coalesce(hub_id, 0) NOT IN (SELECT id FROM hubs)"""
        if not await self._db.one(f"{stranded} LIMIT 1"):
            return []
        async with self._db.write() as tx:
            rows = await tx.all(stranded)
            for row in rows:
                await self._change_presence(tx, row, _GONE)
        return [row["id"] for row in rows]

    async def logged(self, tx: Transaction, node_id: str) -> NodeRecord:
        (node,) = await select_nodes(tx, "n.id = :id", id=node_id)
        await self._log.append(tx, node)
        return node
