"""Tasks that are parts of other tasks."""

from collections.abc import Callable

from hub.protocol.work import Attempt
from hub.store.engine import Database, Queries
from hub.store.records import TaskRecord
from hub.store.task_queries import PAUSED_NODES, select_tasks
from hub.store.tasks import Change, TaskStore


async def _tree_of(db: Queries, task: TaskRecord) -> list[TaskRecord]:
    """Parents before their children."""
    return await select_tasks(
        db, "t.id = :root OR t.root_id = :root ORDER BY t.seq", root=task.root_id or task.id
    )


class TreeStore:
    def __init__(self, db: Database, tasks: TaskStore) -> None:
        self._db = db
        self._tasks = tasks

    async def lineage(self, task: TaskRecord) -> set[str]:
        """The ids of the task and of all above it."""
        ids = {task.id}
        needed = task.parent_id
        for other in reversed(await _tree_of(self._db, task) if needed else []):
            if other.id == needed:
                ids.add(other.id)
                needed = other.parent_id
        return ids

    async def change_branch(
        self, top: TaskRecord, decide: Callable[[list[TaskRecord]], list[Change | None]]
    ) -> TaskRecord:
        """`decide` is shown `top` and then all below it, and gives a change for each."""
        async with self._db.write() as tx:
            branch: dict[str | None, TaskRecord] = {}
            for task in await _tree_of(tx, top):
                if task.id == top.id or task.parent_id in branch:
                    branch[task.id] = task
            tasks = list(branch.values())
            changed = [
                await self._tasks.apply(tx, task, change) if change else task
                for task, change in zip(tasks, decide(tasks), strict=True)
            ]
            return changed[0]

    async def occupants(self, node_id: str) -> list[TaskRecord]:
        condition = "t.node_id = :node_id AND t.state = 'running'"
        return await select_tasks(self._db, condition, "tasks_by_node", node_id=node_id)

    async def excused(self, node_id: str) -> list[Attempt]:
        """A node's runs that have, further down their tree, a task that waits or is paused."""
        rows = await self._db.all(
            f"""SELECT id AS task_id, attempt AS number FROM tasks t INDEXED BY tasks_by_node
               WHERE node_id = :node_id AND state = 'running' AND EXISTS (
                   SELECT 1 FROM tasks below WHERE below.root_id = coalesce(t.root_id, t.id)
                   AND below.depth > t.depth
                   AND (below.state = 'held' OR below.approvals_waiting > 0
                        OR below.state = 'queued' AND below.node_id IN ({PAUSED_NODES})))""",
            node_id=node_id,
        )
        return [Attempt.model_validate(row) for row in rows]
