"""SQL for external workers' completion reports."""

import time
from collections.abc import Callable
from dataclasses import asdict, dataclass
from datetime import datetime

from hub.protocol.base import Model, Stamp
from hub.store.accounts.quotas import allowance_of, size_of
from hub.store.engines.base import Engine
from hub.store.records import ListScope, TaskRecord
from hub.store.sql import Where, seconds
from hub.store.tasks.charges import charge_answer
from hub.store.tasks.queries import select_tasks
from hub.store.tasks.writes import TaskChange, TaskStore


@dataclass(frozen=True)
class CompletionDraft:
    id: str
    network_id: str
    node_id: str
    sender_user_id: str | None
    task: str
    result: str
    artifacts: str | None
    score: float | None
    duration_minutes: float | None


class Completion(Model):
    seq: int
    id: str
    session_name: str
    task: str | None
    result: str | None
    artifacts: str | None
    score: float | None
    duration_minutes: float | None
    network_id: str
    completed_at: Stamp


class CompletionStore:
    def __init__(self, db: Engine, tasks: TaskStore) -> None:
        self._db = db
        self._tasks = tasks

    async def add(
        self,
        draft: CompletionDraft,
        task_id: str | None,
        decide: Callable[[TaskRecord], TaskChange],
    ) -> None:
        async with self._db.write() as tx:
            for task in await select_tasks(tx, "t.id = :id", id=task_id):
                change = decide(task)
                await charge_answer(tx, task, size_of(draft.task, draft.result, draft.artifacts))
                await self._tasks.apply(tx, task, change)
            if task_id is None:
                owner = "SELECT owner_id FROM nodes WHERE id = :id"
                (node,) = await tx.all(owner, id=draft.node_id)
                (await allowance_of(tx, node["owner_id"])).require_overdraft()
            await tx.insert("completions", asdict(draft) | {"completed_at": time.time()})

    async def page(
        self,
        scope: ListScope,
        node_id: str | None,
        since: datetime | None,
        limit: int,
        cursor: str | None = None,
    ) -> list[Completion]:
        """List newest first, with one extra row if there are more. Hide unreadable content."""
        where = Where()
        where.add("c.network_id = :network_id", network_id=scope.network_id)
        where.add("c.node_id = :me", me=scope.only_node_id)
        where.add("c.node_id = :node_id", node_id=node_id)
        where.add("c.completed_at >= :since", since=seconds(since))
        where.before("c.seq", cursor)
        content = ", ".join(
            f"CASE WHEN :reader IN ('', n.owner_id, c.sender_user_id) THEN c.{name} END AS {name}"
            for name in ("task", "result", "artifacts")
        )
        rows = await self._db.all(
            f"""SELECT c.seq, c.id, n.alias AS session_name, c.score, c.duration_minutes,
                       c.network_id, c.completed_at, {content}
                FROM completions c CROSS JOIN nodes n ON n.id = c.node_id
                WHERE {where} ORDER BY c.seq DESC LIMIT :limit""",
            reader=scope.content_of_user_id or "",
            limit=limit + 1,
            **where.values,
        )
        return [Completion.model_validate(row) for row in rows]
