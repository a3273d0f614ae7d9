"""What has been pruned, as a machine that holds copies of it asks."""

import secrets
from collections.abc import Sequence

from hub.store.engine import Database, Row

# A task stays while any task in its tree is open, or ended at `due` or later.
_STAYS = """(
    EXISTS (SELECT 1 FROM tasks r WHERE r.id = coalesce(t.root_id, t.id)
            AND (r.ended_at IS NULL OR r.ended_at >= :due))
    OR EXISTS (SELECT 1 FROM tasks c WHERE c.root_id = coalesce(t.root_id, t.id)
               AND (c.ended_at IS NULL OR c.ended_at >= :due)))"""


class FateStore:
    """Trees that ended before `due` count as pruned already. With 0, none does."""

    def __init__(self, db: Database) -> None:
        self._db = db

    async def record(self, at: float, older_than: float) -> None:
        """It replaces each earlier prune that it covers, so the table stays a few rows."""
        async with self._db.write() as tx:
            await tx.execute(
                "DELETE FROM prunes WHERE at - older_than <= :before", before=at - older_than
            )
            await tx.execute(
                "INSERT INTO prunes VALUES (:id, :at, :older_than)",
                id=secrets.token_hex(8),
                at=at,
                older_than=older_than,
            )

    async def since_token(self, token_id: str) -> list[Row]:
        return await self._db.all(
            """SELECT p.id, p.at, p.older_than FROM prunes p, tokens k
               WHERE k.id = :id AND p.at >= k.created_at ORDER BY p.at""",
            id=token_id,
        )

    async def network_of(self, node_id: str, owner_id: str) -> str | None:
        sql = "SELECT network_id FROM nodes WHERE id = :id AND owner_id = :owner"
        row = await self._db.one(sql, id=node_id, owner=owner_id)
        return row["network_id"] if row else None

    async def tasks(self, ids: Sequence[str], due: float) -> tuple[set[str], set[str]]:
        """Those that stay, and those that are pruned."""
        among, given = _among(ids)
        stored = await self._db.all(
            f"SELECT id, {_STAYS} AS stays FROM tasks t WHERE id {among}", due=due, **given
        )
        pruned = await self._db.all(f"SELECT id FROM pruned_tasks WHERE id {among}", **given)
        kept = {row["id"] for row in stored if row["stays"]}
        return kept, {row["id"] for row in stored + pruned} - kept

    async def pruned_contexts(self, network_id: str, ids: Sequence[str], due: float) -> set[str]:
        """On any of the network's nodes, since a task may have moved to another."""
        among, given = _among(ids)
        stored = f"""SELECT DISTINCT context_id FROM tasks t INDEXED BY tasks_by_context
            WHERE context_id {among} AND network_id = :network_id"""
        known = await self._db.all(
            f"""{stored} UNION SELECT context_id FROM pruned_conversations p
                JOIN nodes n ON n.id = p.node_id
                WHERE context_id {among} AND n.network_id = :network_id""",
            network_id=network_id,
            **given,
        )
        in_use = await self._db.all(
            f"{stored} AND {_STAYS}", network_id=network_id, due=due, **given
        )
        return {row["context_id"] for row in known} - {row["context_id"] for row in in_use}

    async def begun(self, node_id: str, before: float, due: float) -> set[str]:
        rows = await self._db.all(
            f"""SELECT id FROM tasks t WHERE node_id = :node_id AND created_at < :before
                AND (started_at IS NOT NULL OR attempt > 1) AND {_STAYS}""",
            node_id=node_id,
            before=before,
            due=due,
        )
        return {row["id"] for row in rows}


def _among(ids: Sequence[str]) -> tuple[str, dict[str, object]]:
    """An `IN` and its values. Its length is rounded up, since each statement is kept prepared."""
    padded = [*ids, *[""] * (-len(ids) % 50 if ids else 50)]
    given: dict[str, object] = {f"id{number}": value for number, value in enumerate(padded)}
    return f"IN ({', '.join(f':{name}' for name in given)})", given
