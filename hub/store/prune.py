"""Remove old tasks in short batches, and tell other machines what has been removed."""

import json
import secrets
from collections.abc import Sequence
from typing import NamedTuple

from hub.protocol.errors import AnetError, Reason
from hub.store.engines.base import Engine, Queries, Row, Transaction
from hub.store.sql import literals

_ROWS = 100
_PARTS = ("task_texts", "task_outputs", "remarks", "approvals", "spending")
_WITH_FILES = """
    SELECT files FROM task_texts WHERE files IS NOT NULL
    UNION SELECT files FROM task_outputs WHERE files IS NOT NULL
    UNION SELECT files FROM remarks WHERE files <> '[]'"""
# A task stays while any task in its tree is open, or ended at `due` or later.
_STAYS = """(
    EXISTS (SELECT 1 FROM tasks r WHERE r.id = coalesce(t.root_id, t.id)
            AND (r.ended_at IS NULL OR r.ended_at >= :due))
    OR EXISTS (SELECT 1 FROM tasks c WHERE c.root_id = coalesce(t.root_id, t.id)
               AND (c.ended_at IS NULL OR c.ended_at >= :due)))"""


class PruneHistory:
    """Looks up what was pruned. Trees that ended before `due` count as pruned; 0 means none."""

    def __init__(self, db: Engine) -> None:
        self._db = db

    async def record(self, at: float, older_than: float) -> None:
        """Record a prune, replacing the earlier ones that it covers so the table stays small."""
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
        """Split task ids into those that are kept and those that are pruned."""
        among, given = _among(ids)
        stored = await self._db.all(
            f"SELECT id, {_STAYS} AS stays FROM tasks t WHERE id {among}", due=due, **given
        )
        pruned = await self._db.all(f"SELECT id FROM pruned_tasks WHERE id {among}", **given)
        kept = {row["id"] for row in stored if row["stays"]}
        return kept, {row["id"] for row in stored + pruned} - kept

    async def pruned_contexts(self, network_id: str, ids: Sequence[str], due: float) -> set[str]:
        """Return the conversations with no task left on any node, since tasks can move."""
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
    """Build an `IN` clause and its values, padded so that few statements need to be prepared."""
    padded = [*ids, *[""] * (-len(ids) % 50 if ids else 50)]
    given: dict[str, object] = {f"id{number}": value for number, value in enumerate(padded)}
    return f"IN ({', '.join(f':{name}' for name in given)})", given


class Starter(NamedTuple):
    sender_user_id: str
    sender_id: str


async def refuse_pruned_send(
    tx: Queries, node_id: str, sender_id: str, message_id: str | None
) -> None:
    if message_id is None:
        return
    for row in await tx.all(
        """SELECT task_id FROM pruned_sends
           WHERE node_id = :node_id AND sender_id = :sender_id AND message_id = :message_id""",
        node_id=node_id,
        sender_id=sender_id,
        message_id=message_id,
    ):
        raise AnetError(
            Reason.MESSAGE_ID_REUSED,
            f"The message id {message_id!r} made task {row['task_id']}, which was pruned, or came "
            "after the backup that was restored; to run it again, choose a new id.",
            task_id=row["task_id"],
        )


class PruningStore:
    """Deletes in batches. A method that takes `after` returns the next one, or None at the end."""

    def __init__(self, db: Engine) -> None:
        self._db = db
        self.shrink = db.shrink
        self.history = PruneHistory(db)

    async def starter(self, node_id: str, context_id: str) -> Starter | None:
        """Return who began a pruned conversation, which its agent still remembers."""
        row = await self._db.one(
            """SELECT sender_user_id, sender_id FROM pruned_conversations
               WHERE node_id = :node_id AND context_id = :context_id""",
            node_id=node_id,
            context_id=context_id,
        )
        return Starter(**row) if row else None

    async def tasks(self, before: float, after: int, dry_run: bool) -> tuple[int | None, list[Row]]:
        """Remove a batch of whole trees in which every task ended before `before`."""
        async with self._db.write() as tx:
            last = await _batch_end(tx, "tasks", after)
            roots = """SELECT r.id FROM tasks r
                WHERE r.seq > :after AND r.seq <= :last AND r.root_id IS NULL
                  AND r.ended_at < :before AND NOT EXISTS (
                      SELECT 1 FROM tasks c WHERE c.root_id = r.id
                      AND (c.ended_at IS NULL OR c.ended_at >= :before))"""
            found = await tx.all(
                f"""SELECT seq, network_id, sender_network_id FROM tasks WHERE id IN ({roots})
                    UNION ALL SELECT seq, network_id, sender_network_id FROM tasks
                    WHERE root_id IN ({roots})""",
                after=after,
                last=last or after,
                before=before,
            )
            if found and not dry_run:
                await remove_tasks(tx, literals(row["seq"] for row in found))
        return last, found

    async def messages(
        self, before: float, after: int, dry_run: bool
    ) -> tuple[int | None, list[Row]]:
        """Remove a batch of old plain messages and pruned tasks' replies.

        Return the plain ones. A message that still waits in a node's inbox is kept.
        """
        async with self._db.write() as tx:
            last = await _batch_end(tx, "messages", after)
            found = await tx.all(
                """SELECT seq, task_id, network_id FROM messages m
                   WHERE seq > :after AND seq <= :last AND created_at < :before
                     AND (delivered_at IS NOT NULL OR NOT EXISTS (
                         SELECT 1 FROM nodes WHERE id = m.to_node_id AND deleted_at IS NULL))
                     AND NOT EXISTS (SELECT 1 FROM tasks WHERE id = m.task_id)""",
                after=after,
                last=last or after,
                before=before,
            )
            if found and not dry_run:
                numbers = literals(row["seq"] for row in found)
                await remove_events(tx, "message", numbers)
                await tx.execute(f"DELETE FROM messages WHERE seq IN ({numbers})")
        return last, [row for row in found if row["task_id"] is None]

    async def node_texts(self, before: float) -> None:
        """Remove the text of pruned tasks from nodes' reports and permission rules."""
        async with self._db.write() as tx:
            await tx.execute(
                """DELETE FROM rules WHERE context_id IS NOT NULL AND created_at < :before
                   AND NOT EXISTS (SELECT 1 FROM tasks t WHERE t.context_id = rules.context_id
                                   AND t.node_id = rules.node_id)""",
                before=before,
            )
            for row in await tx.all(
                """SELECT id, report FROM nodes n WHERE report IS NOT NULL
                   AND NOT EXISTS (SELECT 1 FROM tasks WHERE node_id = n.id)
                   AND (last_seen_at < :before OR status <> 'working' AND EXISTS (
                       SELECT 1 FROM pruned_conversations WHERE node_id = n.id))""",
                before=before,
            ):
                report = json.loads(row["report"]) | {"task": None, "output": None}
                await tx.update("nodes", {"report": json.dumps(report)}, id=row["id"])

    async def completions(self, before: float, after: int) -> int | None:
        async with self._db.write() as tx:
            last = await _batch_end(tx, "completions", after)
            await tx.execute(
                """DELETE FROM completions
                   WHERE seq > :after AND seq <= :last AND completed_at < :before""",
                after=after,
                last=last or after,
                before=before,
            )
        return last

    async def unused_files(self, before: float) -> list[str]:
        """List old files that no task uses. Attaching renews a file's time, which protects it."""
        old = await self._db.all("SELECT cid FROM files WHERE uploaded_at < :at", at=before)
        lists = await self._db.all(_WITH_FILES) if old else []
        used = {file["cid"] for row in lists for file in json.loads(row["files"])}
        return [row["cid"] for row in old if row["cid"] not in used]

    async def remove_file(self, cid: str, before: float) -> int:
        async with self._db.write() as tx:
            return await tx.execute(
                "DELETE FROM files WHERE cid = :cid AND attached AND uploaded_at < :at",
                cid=cid,
                at=before,
            )


async def _batch_end(tx: Transaction, table: str, after: int) -> int | None:
    (row,) = await tx.all(
        f"""SELECT max(seq) AS seq
            FROM (SELECT seq FROM {table} WHERE seq > :after ORDER BY seq LIMIT {_ROWS}) batch""",
        after=after,
    )
    return int(row["seq"]) if row["seq"] else None


async def remove_tasks(tx: Transaction, numbers: str) -> None:
    these = f"FROM tasks t WHERE t.seq IN ({numbers})"
    await tx.execute(f"INSERT INTO pruned_tasks SELECT id {these} ON CONFLICT DO NOTHING")
    await tx.execute(
        f"""INSERT INTO pruned_sends SELECT first_node_id, sender_id, message_id, id
            {these} AND message_id IS NOT NULL ON CONFLICT DO NOTHING"""
    )
    await tx.execute(
        f"""INSERT INTO pruned_conversations SELECT node_id, context_id, sender_user_id, sender_id
            {these} AND NOT EXISTS (
                SELECT 1 FROM tasks o INDEXED BY tasks_by_context
                WHERE o.context_id = t.context_id AND o.node_id = t.node_id AND o.seq < t.seq)
            ON CONFLICT DO NOTHING"""
    )
    for of in ("node_id", "network_id"):
        counts = f"SELECT {of} AS of_id, state, count(*) AS gone {these} GROUP BY {of}, state"
        for row in await tx.all(counts):
            await tx.execute(
                """UPDATE task_counts SET count = count - :gone
                   WHERE of_id = :of_id AND state = :state""",
                **row,
            )
    for kind in ("task", "outbound"):
        await remove_events(tx, kind, numbers)
    for table in _PARTS:
        await tx.execute(f"DELETE FROM {table} WHERE task_seq IN ({numbers})")
    await tx.execute(f"DELETE FROM tasks WHERE seq IN ({numbers})")


async def remove_events(tx: Transaction, kind: str, numbers: str) -> None:
    await tx.execute(f"DELETE FROM events WHERE kind = '{kind}' AND subject_seq IN ({numbers})")
