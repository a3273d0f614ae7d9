"""SQL for delegated tasks: those in one tree, and those sent by way of another server."""

import json
from collections.abc import Callable, Sequence

from hub.protocol.errors import AnetError, Reason
from hub.protocol.tasks.work import Attempt
from hub.store.engines.base import Engine, Queries
from hub.store.records import TaskRecord
from hub.store.sql import among
from hub.store.tasks.queries import PAUSED_NODES, select_tasks
from hub.store.tasks.writes import TaskChange, TaskStore

BranchRule = Callable[[list[TaskRecord]], list[TaskChange | None]]
"""Is shown a task and then all below it, and gives a change for each."""
_RUNNING_CLAIMS = "SELECT claim FROM tasks INDEXED BY tasks_by_claim WHERE state = 'running'"


async def _with_all_below_their_roots(db: Queries, tops: Sequence[TaskRecord]) -> list[TaskRecord]:
    """Return the tasks and all descendants of their roots, parents before their children."""
    numbers = json.dumps([top.seq for top in tops])
    roots = f"SELECT coalesce(root_id, id) FROM tasks WHERE seq {among('n')}"
    tasks = await select_tasks(db, f"t.seq {among('n')}", n=numbers)
    tasks += await select_tasks(db, f"t.root_id IN ({roots})", n=numbers)
    return sorted(tasks, key=lambda task: task.seq)


def _branch_of(top_id: str, tasks: dict[str, TaskRecord]) -> list[TaskRecord]:
    if top_id not in tasks:
        raise AnetError(Reason.TASK_NOT_FOUND, "The task has just been pruned.")
    branch: dict[str | None, TaskRecord] = {}
    for task in tasks.values():
        if task.id == top_id or task.parent_id in branch:
            branch[task.id] = task
    return list(branch.values())


class TreeStore:
    def __init__(self, db: Engine, tasks: TaskStore) -> None:
        self._db = db
        self._tasks = tasks

    async def lineage(self, task: TaskRecord) -> set[str]:
        """Return the ids of the task and all its ancestors."""
        ids = {task.id}
        if (needed := task.parent_id) is None:
            return ids
        children_first = "t.id = :root OR t.root_id = :root ORDER BY t.seq DESC"
        for other in await select_tasks(self._db, children_first, root=task.root_id or task.id):
            if other.id == needed:
                ids.add(other.id)
                needed = other.parent_id
        return ids

    async def change_branch(self, top: TaskRecord, decide: BranchRule) -> TaskRecord:
        (outcome,) = await self.change_branches([top], decide)
        if isinstance(outcome, AnetError):
            raise outcome.bare()
        return outcome[0]

    async def change_branches(
        self, tops: Sequence[TaskRecord], decide: BranchRule
    ) -> list[list[TaskRecord] | AnetError]:
        """Apply `decide` to each task and its descendants, all in one transaction.

        For each of `tops`, return its error, or the task followed by its changed descendants.
        """
        outcomes: list[list[TaskRecord] | AnetError] = []
        async with self._db.write() as tx:
            tasks = {task.id: task for task in await _with_all_below_their_roots(tx, tops)}
            for top in tops:
                try:
                    branch = _branch_of(top.id, tasks)
                    changes = decide(branch)
                except AnetError as error:
                    outcomes.append(error.with_traceback(None))
                    continue
                changed = {}
                for task, change in zip(branch, changes, strict=True):
                    if change:
                        changed[task.id] = await self._tasks.apply(tx, task, change)
                tasks |= changed
                outcomes.append([changed.pop(top.id, branch[0]), *changed.values()])
        return outcomes

    async def occupants(self, node_id: str) -> list[TaskRecord]:
        condition = "t.node_id = :node_id AND t.state = 'running'"
        return await select_tasks(self._db, condition, "tasks_by_node", node_id=node_id)

    async def excused(self, node_id: str) -> list[Attempt]:
        """List a node's runs that have a deeper task waiting for approval or a paused node."""
        rows = await self._db.all(
            f"""SELECT id AS task_id, attempt AS number FROM tasks t INDEXED BY tasks_by_node
               WHERE node_id = :node_id AND state = 'running' AND EXISTS (
                   SELECT 1 FROM tasks below WHERE below.root_id = coalesce(t.root_id, t.id)
                   AND below.depth > t.depth
                   AND (below.state = 'held' OR below.approvals_waiting > 0
                        OR below.state = 'queued' AND below.node_id IN ({PAUSED_NODES})
                        OR below.state = 'running'
                           AND below.node_id IN (SELECT id FROM nodes WHERE status = 'paused')))""",
            node_id=node_id,
        )
        return [Attempt.model_validate(row) for row in rows]


class TrailStore:
    def __init__(self, db: Engine) -> None:
        self._db = db

    async def run_marked(self, mark: str) -> TaskRecord | None:
        """Return the running task whose claim begins with `mark`."""
        found = await select_tasks(
            self._db,
            """t.state = 'running' AND t.claim >= :mark AND t.claim < :mark || '~'
               ORDER BY t.started_at LIMIT 1""",
            "tasks_by_claim",
            mark=mark,
        )
        return next(iter(found), None)

    async def awaited_by(self, run: TaskRecord, limit: int) -> list[TaskRecord]:
        condition = "t.state IN ('queued', 'running') AND t.awaited_by = :claim LIMIT :limit"
        return await select_tasks(
            self._db, condition, "tasks_awaited", claim=run.claim or "", limit=limit
        )

    async def queued_and_awaited(self, limit: int) -> list[TaskRecord]:
        """List queued tasks that a run waits for, newest first, as the newest closes a loop."""
        return await select_tasks(
            self._db,
            f"""t.state = 'queued' AND t.awaited_by IS NOT NULL
                AND EXISTS ({_RUNNING_CLAIMS} AND claim = t.awaited_by)
                ORDER BY t.seq DESC LIMIT :limit""",
            "tasks_awaited",
            limit=limit,
        )
