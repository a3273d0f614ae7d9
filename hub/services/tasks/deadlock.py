"""Wait for a delegated task, and detect waits that would deadlock."""

import asyncio
from collections import defaultdict
from dataclasses import dataclass
from functools import partial

from hub.protocol.errors import AnetError, Reason
from hub.protocol.tasks.lifecycle import Move, State
from hub.services.callers import Caller
from hub.services.events.cluster import Cluster, ClusterNotice
from hub.services.tasks.moves import MovePlan
from hub.services.tasks.service import Tasks
from hub.store.records import TaskRecord
from hub.store.store import Store
from hub.store.tasks.writes import TaskChange

_TASKS_LOOKED_AT = 100


class Awaits(ClusterNotice):
    waiter: str
    task_id: str
    seconds: float


class TaskWaits:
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
            if await self._stuck_behind(lineage, task):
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
        """Record another hub's wait for its full length, since that hub may die before it ends."""
        self._awaited[wait.waiter].append(wait.task_id)
        asyncio.get_running_loop().call_later(wait.seconds, self._forget, wait.waiter, wait.task_id)

    def _forget(self, waiter: str, task_id: str) -> None:
        self._awaited[waiter].remove(task_id)
        if not self._awaited[waiter]:
            del self._awaited[waiter]

    async def reject_deadlocked(self) -> None:
        """Reject each task that came back through another server to a node that waits for it.

        Its sender does not wait on this hub, so there is no wait to refuse instead.
        """
        for task in await self._store.trails.queued_and_awaited(_TASKS_LOOKED_AT):
            waiter = await self._store.trails.run_marked(task.awaited_by or "")
            if waiter and await self._stuck_behind({waiter.id}, task):
                await self._store.tasks.change(task.id, partial(_rejected, task))

    async def _stuck_behind(self, lineage: set[str], task: TaskRecord) -> bool:
        """Return whether `task` can never end while the tasks in `lineage` wait for it."""
        needs: dict[str, list[_Need]] = {}
        unread = [task]
        while unread:
            if (other := unread.pop()).id not in needs and other.id not in lineage:
                needs[other.id] = await self._needs_of(other)
                unread += [needed for need in needs[other.id] for needed in need.tasks]
        # Take all to be stuck, and then free each whose needs can be met, until none is left.
        stuck = lineage | needs.keys()
        while free := {
            task_id
            for task_id in stuck - lineage
            if not any(need.is_blocked_by(stuck) for need in needs[task_id])
        }:
            stuck -= free
        # Without `lineage` in it, the deadlock is others', and one of them will be told.
        return task.id in stuck and _leads_to(lineage, task.id, needs, stuck)

    async def _needs_of(self, task: TaskRecord) -> list["_Need"]:
        if task.state is State.RUNNING:
            awaited = await self._store.trails.awaited_by(task, _TASKS_LOOKED_AT)
            for task_id in list(self._awaited.get(task.id, ())):
                awaited += await self._store.task_queries.starting_with(task.network_id, task_id)
            return [_Need(awaited, 1)]
        if task.state is State.QUEUED:
            node = await self._store.nodes.get(task.node_id)
            occupants = await self._store.trees.occupants(node.id)
            if any(other.id == task.id for other in occupants):
                return []  # It has started since it was read.
            earlier_turns = [other for other in occupants if other.context_id == task.context_id]
            return [_Need(occupants, node.concurrency), _Need(earlier_turns, 1)]
        return []


@dataclass(frozen=True)
class _Need:
    """A dependency: a task cannot end while `blocking` of these tasks are stuck."""

    tasks: list[TaskRecord]
    blocking: int

    def is_blocked_by(self, stuck: set[str]) -> bool:
        return sum(task.id in stuck for task in self.tasks) >= self.blocking


def _leads_to(
    lineage: set[str], task_id: str, needs: dict[str, list[_Need]], stuck: set[str]
) -> bool:
    reached, unread = set[str](), [task_id]
    while unread:
        if (current := unread.pop()) in stuck and current not in reached:
            reached.add(current)
            blocked = [need for need in needs.get(current, ()) if need.is_blocked_by(stuck)]
            unread += [task.id for need in blocked for task in need.tasks]
    return bool(reached & lineage)


def _rejected(seen: TaskRecord, task: TaskRecord) -> TaskChange | None:
    if task.version != seen.version:
        return None
    detail = (
        f"It could never start: {task.node} is busy with a task that waits for this one. "
        "Check that no node's URL leads back to that node."
    )
    return MovePlan.of(task, "hub").move(Move.REJECT, Reason.WOULD_DEADLOCK, detail).change()
