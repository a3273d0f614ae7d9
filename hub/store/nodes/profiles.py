"""SQL for nodes' key logs, cards and inbound policies."""

import json
from collections.abc import Callable

from hub.protocol.identity.keys import KeyLog
from hub.protocol.nodes.directory import Card, Entry, EntryFilter, NodeProfile
from hub.store.engines.base import Engine, Queries
from hub.store.nodes.registry import NodeStore, select_nodes
from hub.store.records import NodeRecord
from hub.store.tasks.writes import TaskRule, TaskStore


async def _key_log(db: Queries, aid: str) -> KeyLog | None:
    row = await db.one(
        """SELECT key_log FROM nodes n JOIN node_papers p ON p.node_id = n.id WHERE n.aid = :aid
           ORDER BY length(key_log) DESC LIMIT 1""",
        aid=aid,
    )
    return KeyLog.model_validate_json(row["key_log"]) if row else None


class ProfileStore:
    def __init__(self, db: Engine, nodes: NodeStore, tasks: TaskStore) -> None:
        self._db = db
        self._nodes = nodes
        self._tasks = tasks

    async def key_log(self, aid: str) -> KeyLog | None:
        """Return the longest key log seen for the AID, even if its node has been deleted."""
        return await _key_log(self._db, aid)

    async def card(self, node_id: str) -> Card:
        row = await self._db.one("SELECT card FROM node_papers WHERE node_id = :id", id=node_id)
        return json.loads(row["card"]) if row and row["card"] else {}

    async def replace(
        self,
        node_id: str,
        profile: NodeProfile,
        decide: Callable[[NodeRecord, KeyLog | None], TaskRule | None],
    ) -> None:
        """Store a profile. `decide` gets the old node, and may return a rule for open tasks."""
        async with self._db.write() as tx:
            (node,) = await select_nodes(tx, "n.id = :id", id=node_id)
            review = decide(node, await _key_log(tx, node.aid or ""))
            await tx.execute(
                """INSERT INTO node_papers VALUES (:id, :key_log, :card)
                   ON CONFLICT (node_id) DO UPDATE SET key_log = :key_log, card = :card""",
                id=node_id,
                key_log=profile.key_log.model_dump_json(),
                card=json.dumps(profile.card),
            )
            if (node.published, node.policy) != (profile.published, profile.gatekeeping):
                policy = profile.gatekeeping.model_dump_json()
                columns = {"published": profile.published, "gatekeeping": policy}
                await tx.update("nodes", columns, id=node_id)
                await self._nodes.logged(tx, node_id)
            if review:
                await self._tasks.change_open(tx, node_id, review)

    async def published(self, aid: str) -> NodeRecord | None:
        condition = "n.aid = :aid AND n.deleted_at IS NULL AND n.published"
        return next(iter(await select_nodes(self._db, condition, aid=aid)), None)

    async def entries(
        self, network_id: str, wanted: EntryFilter, aid: str | None = None
    ) -> list[Entry]:
        """List directory entries by AID, with one extra row if there is another page."""
        rows = await self._db.all(
            f"""SELECT n.aid, CASE WHEN n.network_id = :network_id THEN n.alias END AS alias,
                       n.published, n.online, n.last_seen_at, p.key_log, p.card
                FROM nodes n JOIN node_papers p ON p.node_id = n.id
                WHERE n.aid {"=" if aid else ">"} :aid AND n.deleted_at IS NULL
                  AND (n.published OR :unpublished AND n.network_id = :network_id)
                ORDER BY n.aid LIMIT :limit""",
            network_id=network_id,
            aid=aid or wanted.cursor or "",
            unpublished=wanted.unpublished,
            limit=wanted.limit + 1,
        )
        return [
            Entry.model_validate(
                row | {name: json.loads(row[name] or "null") for name in ("card", "key_log")}
            )
            for row in rows
        ]
