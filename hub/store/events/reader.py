"""Read the event log, and remove superseded events."""

import json

from hub.protocol.tasks.models import Transition
from hub.store.engines.base import Engine, Queries, Row
from hub.store.messages import select_messages
from hub.store.nodes.registry import select_nodes
from hub.store.records import ListScope, StoredEvent, Subject
from hub.store.sql import Where, among
from hub.store.tasks.queries import select_tasks

_SWEPT_ROWS = 2_000


class EventStore:
    def __init__(self, db: Engine) -> None:
        self._db = db

    async def head(self) -> tuple[str, int]:
        """Return this hub's id and the number of its latest event."""
        (row,) = await self._db.all(
            "SELECT id, (SELECT coalesce(max(seq), 0) FROM events) AS seq FROM hub"
        )
        return row["id"], row["seq"]

    async def after(self, network_id: str, seq: int, limit: int) -> list[StoredEvent]:
        rows = await self._db.all(
            """SELECT * FROM events WHERE network_id = :network_id AND seq > :seq
               ORDER BY seq LIMIT :limit""",
            network_id=network_id,
            seq=seq,
            limit=limit,
        )
        return await _with_subjects(self._db, rows)

    async def moves(
        self, scope: ListScope, task_seq: int | None, limit: int, cursor: str | None
    ) -> list[StoredEvent]:
        """List state changes, newest first, with one extra row if there is another page."""
        where = Where()
        where.add("e.kind = 'task' AND e.state IS NOT NULL")
        where.add("e.network_id = :network_id", network_id=scope.network_id)
        where.add("e.subject_seq = :task_seq", task_seq=task_seq)
        where.add(
            """SELECT node_id = :me AND admitted OR sender_node_id = :me
               FROM tasks WHERE seq = e.subject_seq""",
            me=scope.only_node_id,
        )
        where.before("e.seq", cursor)
        rows = await self._db.all(
            f"""SELECT * FROM events e INDEXED BY events_by_{"task" if task_seq else "network"}
                WHERE {where} ORDER BY e.seq DESC LIMIT :limit""",
            limit=limit + 1,
            **where.values,
        )
        return await _with_subjects(self._db, rows)

    async def drop_superseded(self, after: int, before: float) -> int | None:
        """Remove a batch of old node and task updates that a later event replaces.

        State changes stay. Return the batch's last number, or None if nothing is old enough.
        """
        later = " OR ".join(
            f"""kind = '{kind}' AND EXISTS (SELECT 1 FROM events l WHERE l.kind = '{kind}'
                AND l.subject_seq = events.subject_seq AND l.seq > events.seq
                AND l.network_id = events.network_id)"""
            for kind in ("node", "task", "outbound")
        )
        (batch,) = await self._db.all(
            f"""SELECT max(seq) AS seq FROM (
                    SELECT seq, at FROM events WHERE seq > :after ORDER BY seq LIMIT {_SWEPT_ROWS}
                ) batch WHERE at < :before""",
            after=after,
            before=before,
        )
        if batch["seq"] is None:
            return None
        async with self._db.write() as tx:
            await tx.execute(
                f"""DELETE FROM events WHERE seq > :after AND seq <= :last AND at < :before
                    AND state IS NULL AND ({later})""",
                after=after,
                last=batch["seq"],
                before=before,
            )
        return int(batch["seq"])


async def latest_event(db: Queries) -> int:
    (row,) = await db.all("SELECT coalesce(max(seq), 0) AS seq FROM events")
    return int(row["seq"])


async def events_since(db: Queries, seq: int, limit: int) -> list[StoredEvent]:
    """Return the events after `seq`, from all networks."""
    later = "SELECT * FROM events WHERE seq > :seq ORDER BY seq LIMIT :limit"
    return await _with_subjects(db, await db.all(later, seq=seq, limit=limit))


async def _with_subjects(db: Queries, rows: list[Row]) -> list[StoredEvent]:
    """Load each event's subject, and omit the events whose subject has just been pruned."""

    def of(*kinds: str) -> list[int]:
        return list({row["subject_seq"] for row in rows if row["kind"] in kinds})

    subjects: dict[tuple[str, int], Subject] = {}
    if numbers := of("task", "outbound"):
        for task in await select_tasks(db, f"t.seq {among('n')}", n=json.dumps(numbers)):
            subjects["task", task.seq] = subjects["outbound", task.seq] = task
    if numbers := of("message"):
        for message in await select_messages(db, f"m.seq {among('n')}", n=json.dumps(numbers)):
            subjects["message", message.seq] = message
    if numbers := of("node"):
        for node in await select_nodes(db, f"n.seq {among('n')}", n=json.dumps(numbers)):
            subjects["node", node.seq] = node
    return [
        StoredEvent(
            row["seq"],
            subject,
            Transition.model_validate(row) if row["state"] else None,
            outbound=row["kind"] == "outbound",
        )
        for row in rows
        if (subject := subjects.get((row["kind"], row["subject_seq"])))
    ]
