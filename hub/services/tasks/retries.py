"""Retry a task on its node, or reassign it. The inbound policy is checked again either way."""

import uuid
from collections.abc import Sequence
from dataclasses import fields

from hub.protocol.errors import AnetError, Reason
from hub.protocol.nodes.pause import can_continue
from hub.protocol.tasks.lifecycle import Move, State
from hub.services import access
from hub.services.callers import Caller
from hub.services.nodes.inbound import admit, participants_with
from hub.services.nodes.registry import NodeRegistry
from hub.services.payments.skills import needs_the_operator
from hub.services.tasks.moves import MovePlan, placement, require_room
from hub.services.tasks.service import Tasks, audited_plan
from hub.store.records import NodeRecord, TaskRecord
from hub.store.store import Store
from hub.store.tasks.queues import Queue, Tree
from hub.store.tasks.writes import QueueRule, TaskChange, TaskDraft


class Retries:
    def __init__(self, store: Store, registry: NodeRegistry, tasks: Tasks) -> None:
        self._store = store
        self._registry = registry
        self._tasks = tasks

    async def retry(self, caller: Caller, task_id: str, ttl: float | None = None) -> TaskRecord:
        """Queue an ended task again. `ttl` replaces its time to live, if it has one."""
        task = await self._tasks.find(caller, task_id)
        return await self._requeue(caller, task, Move.RETRY, await self._node_of(caller, task), ttl)

    async def retry_each(
        self, caller: Caller, tasks: Sequence[TaskRecord]
    ) -> dict[str, TaskRecord | AnetError]:
        """Retry several tasks. Those that keep their ids share one transaction."""
        outcomes: dict[str, TaskRecord | AnetError] = {}
        nodes: dict[str, NodeRecord] = {}
        together = []
        for task in tasks:
            try:
                if task.node_id not in nodes:
                    nodes[task.node_id] = await self._node_of(caller, task)
                node = nodes[task.node_id]
                if task.stays_ended and task.state.ended:
                    outcomes[task.id] = await self._requeue(caller, task, Move.RETRY, node)
                else:
                    together.append((task, node.id, _again(caller, task, Move.RETRY, node)))
            except AnetError as error:
                if error.transient:
                    raise
                outcomes[task.id] = error.with_traceback(None)
        return outcomes | await self._store.tasks.requeue_each(together)

    async def continue_task(self, caller: Caller, task_id: str) -> TaskRecord:
        """Retry a task, keep its partial output, and tell the agent to continue from there."""
        task = await self._tasks.find(caller, task_id)
        access.require_task_manager(caller, task)
        if not can_continue(task):
            raise _nothing_to_continue(task)
        node = await self._node_of(caller, task)
        return await self._requeue(caller, task, Move.RETRY, node, continuing=True)

    async def _node_of(self, caller: Caller, task: TaskRecord) -> NodeRecord:
        node = await self._store.nodes.get(task.node_id)
        if node.network_id != caller.network_id:  # It may have withdrawn its card since.
            return await self._registry.reachable(caller, node.aid or node.id)
        return node

    async def reassign(self, caller: Caller, task_id: str, to: str) -> TaskRecord:
        task = await self._tasks.find(caller, task_id)
        # Only its sender's side may take a task to another network.
        from_here = task.home_network_id == caller.network_id
        node = await (self._registry.reachable if from_here else self._registry.find)(caller, to)
        if node.id == task.node_id:
            raise AnetError(
                Reason.INVALID_INPUT,
                f"The task is already with {node.alias}; name another node, or retry it.",
            )
        return await self._requeue(caller, task, Move.REASSIGN, node)

    async def _requeue(
        self,
        caller: Caller,
        seen: TaskRecord,
        move: Move,
        node: NodeRecord,
        ttl: float | None = None,
        continuing: bool = False,
    ) -> TaskRecord:
        if seen.stays_ended and seen.state.ended:
            successor = await self._as_new_task(caller, seen, move, node, continuing)
            return access.task_for(caller, successor)
        decide = _again(caller, seen, move, node, ttl, continuing)
        return access.task_for(caller, await self._store.tasks.requeue(seen, node.id, decide))

    async def _as_new_task(
        self, caller: Caller, ended: TaskRecord, move: Move, node: NodeRecord, continuing: bool
    ) -> TaskRecord:
        """Retry as a new task, since A2A promises that an ended task never changes."""
        _require_unchanged(caller, ended, ended)
        MovePlan.of(ended, caller.name).move(move)  # It refuses what the lifecycle does.
        whole = await self._store.task_queries.whole(ended)
        known = dict(whole) | dict(ended)
        copied = {f.name: known.get(f.name) for f in fields(TaskDraft)}
        fresh = {
            "id": str(uuid.uuid4()),
            "node_id": node.id,
            "retry_of": ended.id,
            "signature": None,
        }
        # Asking twice retries once.
        draft = TaskDraft(**copied | fresh | {"message_id": f"retry of {ended.id}"})  # type: ignore[arg-type]

        def decide(earlier: TaskRecord | None, queue: Queue, tree: Tree) -> TaskChange | TaskRecord:
            plan = MovePlan.new_task(caller.name, ended.ttl).set(
                continued_from=1 if continuing else None
            )
            return earlier or _entering(plan, caller, ended, node, queue)

        return await self._store.tasks.create(draft, decide)


def _again(
    caller: Caller,
    seen: TaskRecord,
    move: Move,
    node: NodeRecord,
    ttl: float | None = None,
    continuing: bool = False,
) -> QueueRule:
    def decide(task: TaskRecord, queue: Queue) -> TaskChange:
        _require_unchanged(caller, task, seen)
        note = f"from {task.node} to {queue.alias}" if move is Move.REASSIGN else "retried"
        action = "task_reassigned" if move is Move.REASSIGN else "task_retried"
        plan = audited_plan(caller, task, action).living_for(task.ttl and (ttl or task.ttl))
        plan.move(move, detail="continued" if continuing else note)
        plan.set(node_id=node.id, previous_node_id=task.node_id)
        if continuing:
            plan.set(continued_from=task.continued_from or task.attempt)
        return _entering(plan, caller, task, node, queue)

    return decide


def _nothing_to_continue(task: TaskRecord) -> AnetError:
    if task.node_paused:
        case, why = "node_paused", f"waits for {task.node}, which is paused"
    elif not task.state.ended:
        case, why = "task_open", f"is {task.state}, and has not been cut short"
    elif task.state is State.COMPLETED:
        case, why = "task_completed", "is completed"
    else:
        case, why = "task_unfinished", "has no unfinished turn to go on from"
    facts = {"case": case, "task_status": task.state, "node": task.node}
    return AnetError(Reason.WRONG_STATE, f"The task {why}.", **facts)


def _require_unchanged(caller: Caller, task: TaskRecord, seen: TaskRecord) -> None:
    access.require_task_manager(caller, task)
    if task.reason in (Reason.DEPTH_LIMIT, Reason.RUN_LIMIT):
        caller.require_person()  # Or a retry would be a way round the limit.
    if task.attempt != seen.attempt:
        raise AnetError(
            Reason.STALE_ATTEMPT,
            "Someone else has just retried or reassigned the task; look at it again.",
        )


def _entering(
    plan: MovePlan, caller: Caller, task: TaskRecord, node: NodeRecord, queue: Queue
) -> TaskChange:
    require_room(queue)
    plan.set(charged_to=caller.user_id)
    taken = admit(plan, queue, participants_with(caller, task.participants), task.sender_id)
    if plan.state is State.INPUT_REQUIRED and caller.user_id != task.sender_user_id:
        # Or a seller could have the buyer's node pay by itself for what it has called off.
        plan.set(**needs_the_operator(queue.price))
    stays = taken or caller.network_id == node.network_id
    return plan.set(**placement(task.home_network_id, node.network_id if stays else None)).change()
