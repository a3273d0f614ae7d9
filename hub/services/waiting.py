"""An agent's wait for a task that it has handed on, unless that wait could never end."""

import asyncio
from collections import defaultdict

from hub.protocol.errors import AnetError, Reason
from hub.protocol.lifecycle import State
from hub.services.callers import Caller
from hub.services.cluster import Cluster, Notice
from hub.services.tasks import Tasks
from hub.store.records import TaskRecord
from hub.store.store import Store


class Awaits(Notice):
    waiter: str
    task_id: str
    seconds: float


class Waiting:
    def __init__(self, store: Store, tasks: Tasks, cluster: Cluster) -> None:
        self._store = store
        self._tasks = tasks
        self._awaited: defaultdict[str, list[str]] = defaultdict(list)
        self._cluster = cluster
        cluster.on(Awaits, self._note_from_elsewhere)

    async def wait(
        self, caller: Caller, task_id: str, seconds: float, after: int | None = None
    ) -> TaskRecord:
        if caller.run is None:
            return await self._tasks.wait(caller, task_id, seconds, after=after)
        waiter, task = caller.run.task_id, await self._tasks.find(caller, task_id)
        self._awaited[waiter].append(task.id)
        self._cluster.tell(Awaits(waiter=waiter, task_id=task.id, seconds=seconds))
        try:
            lineage = await self._store.trees.lineage(await self._tasks.find(caller, waiter))
            if await self._stuck_behind(lineage, task, set()):
                raise AnetError(
                    Reason.WOULD_DEADLOCK,
                    f"This wait could never end: {task.node} is busy with a task that depends on "
                    "yours. Cancel what you sent, and answer without it.",
                    task_id=task.id,
                )
            # A held task may yet be admitted, and an agent has nothing to do about it but wait.
            return await self._tasks.wait(
                caller, task.id, seconds, through_approval=True, after=after
            )
        finally:
            self._forget(waiter, task.id)

    def _note_from_elsewhere(self, wait: Awaits) -> None:
        """For as long as it can last, since its hub may not live to say that it has ended."""
        self._awaited[wait.waiter].append(wait.task_id)
        asyncio.get_running_loop().call_later(wait.seconds, self._forget, wait.waiter, wait.task_id)

    def _forget(self, waiter: str, task_id: str) -> None:
        self._awaited[waiter].remove(task_id)
        if not self._awaited[waiter]:
            del self._awaited[waiter]

    async def _stuck_behind(self, lineage: set[str], task: TaskRecord, seen: set[str]) -> bool:
        """Whether `task` can end only after one of `lineage` has."""
        if task.id in lineage:
            return True
        if task.id in seen:  # Others' deadlock, which one of them will be told of.
            return False
        seen = seen | {task.id}
        if task.state is State.RUNNING:
            for awaited_id in list(self._awaited.get(task.id, ())):
                for awaited in await self._store.task_queries.starting_with(
                    task.network_id, awaited_id
                ):
                    if await self._stuck_behind(lineage, awaited, seen):
                        return True
        elif task.state is State.QUEUED:
            node = await self._store.nodes.get(task.node_id)
            stuck = [
                occupant
                for occupant in await self._store.trees.occupants(node.id)
                if await self._stuck_behind(lineage, occupant, seen)
            ]
            its_turn_is_next = any(other.context_id == task.context_id for other in stuck)
            return its_turn_is_next or len(stuck) >= node.concurrency
        return False
