"""Read, wait for, cancel, approve and reject existing tasks."""

import asyncio
import contextlib
from functools import partial

from hub.protocol import limits
from hub.protocol.errors import AnetError, Reason, ignoring
from hub.protocol.tasks.lifecycle import Move, State
from hub.protocol.tasks.models import Priority, Task, TaskFilter, TaskPage
from hub.services import access
from hub.services.accounts import audit
from hub.services.callers import Caller
from hub.services.events.bus import Bus
from hub.services.nodes.inbound import APPROVED
from hub.services.nodes.registry import NodeRegistry
from hub.services.tasks.moves import MovePlan
from hub.store.records import StoredEvent, TaskRecord
from hub.store.sql import paged
from hub.store.store import Store
from hub.store.tasks.writes import TaskChange, TaskRule

_SHORTEST_PREFIX = 4
_WORKINGS: dict[str, object] = {"steps": [], "partial_output": None, "diff": None}
_CONTENT: dict[str, object] = {
    "text": "",
    **dict.fromkeys(("result", "late_result", "receipt", "signature")),
    **{name: [] for name in ("files", "result_files", "remarks")},
}


def task_not_found(task_id: str) -> AnetError:
    return AnetError(Reason.TASK_NOT_FOUND, f"There is no task {task_id[:40]!r}.")


class Tasks:
    def __init__(self, store: Store, bus: Bus, registry: NodeRegistry) -> None:
        self._store = store
        self._bus = bus
        self._registry = registry

    async def find(self, caller: Caller, task_id: str) -> TaskRecord:
        """Find a task by id or id prefix. Filter the record with `task_for` before showing it."""
        found = []
        if len(task_id) >= _SHORTEST_PREFIX:
            found = await self._store.task_queries.starting_with(caller.network_id, task_id)
        if caller.send_to:
            found = [task for task in found if access.may_see(caller, task)]
        if len(found) > 1:
            raise AnetError(
                Reason.INVALID_INPUT, f"Several task ids start with {task_id!r}; give more of it."
            )
        if not found or not access.may_see(caller, found[0]):
            raise task_not_found(task_id)
        return found[0]

    async def visible(self, caller: Caller, task_id: str) -> TaskRecord:
        return access.task_for(caller, await self.find(caller, task_id))

    async def get(self, caller: Caller, task_id: str) -> Task:
        return await self.whole(caller, await self.find(caller, task_id))

    async def whole(self, caller: Caller, record: TaskRecord) -> Task:
        task = await self._store.task_queries.whole(access.task_for(caller, record))
        sells = access.sells(caller, record)
        if record.pay_state == "returned" and not sells:
            task = task.model_copy(update={"late_result": None})  # Nobody has paid for it.
        outsider = access.is_outsider(caller, record)
        if task.readable and not outsider:
            # A buyer gets only the result, and a reassignment takes no files to another network.
            if sells or not task.skill:
                files = await self._store.task_queries.partial_files(task, record.network_id)
                return task.model_copy(update={"partial_files": files}) if files else task
            return task
        timeline = [access.transition_for(caller, record, step) for step in task.timeline]
        withheld = _WORKINGS if task.readable else _WORKINGS | _CONTENT
        return task.model_copy(update={**withheld, "timeline": timeline})

    async def page(self, caller: Caller, wanted: TaskFilter) -> TaskPage:
        if wanted.by_change:
            tasks, next_cursor, total = await self._store.task_pages.by_change(
                access.scope_of(caller), wanted, *await self._ends(caller, wanted)
            )
            shown = [access.task_for(caller, task) for task in tasks]
            return TaskPage(tasks=list(shown), next_cursor=next_cursor, total=total)
        if wanted.sort or wanted.reverse:
            tasks, next_cursor, totals = await self._store.task_pages.sorted(
                access.scope_of(caller), wanted, *await self._ends(caller, wanted)
            )
            shown = [access.task_for(caller, task) for task in tasks]
            return TaskPage(tasks=list(shown), next_cursor=next_cursor, branches=totals)
        tasks, next_cursor = paged(await self.records(caller, wanted), wanted.limit)
        return TaskPage(tasks=list(tasks), next_cursor=next_cursor)

    async def records(self, caller: Caller, wanted: TaskFilter) -> list[TaskRecord]:
        """List tasks, newest first, with one extra row if there is another page."""
        ends = await self._ends(caller, wanted)
        rows = await self._store.task_pages.page(access.scope_of(caller), wanted, *ends)
        return [access.task_for(caller, task) for task in rows]

    async def _ends(self, caller: Caller, wanted: TaskFilter) -> list[str | None]:
        """Return the ids of the filter's receiving node and sending node."""
        names = wanted.node, wanted.sender_node
        return [await self._registry.id_of(caller, name) for name in names]

    async def wait(
        self,
        caller: Caller,
        task_id: str,
        seconds: float,
        through_approval: bool = False,
        after: int | None = None,
    ) -> TaskRecord:
        """Wait until the task ends, needs a person, or the time is up, and return it."""

        def settled(task: TaskRecord) -> bool:
            if task.state.ended or after is not None:
                return task.state.ended or task.version > (after or 0)
            for_the_operator = task.state is State.HELD or task.skill
            return task.waits_for_someone and not (through_approval and for_the_operator)

        task_id = (await self.find(caller, task_id)).id
        with self._bus.subscribe(caller, task_id) as pushes:
            task = await self.find(caller, task_id)
            with contextlib.suppress(TimeoutError, StopAsyncIteration):
                async with asyncio.timeout(seconds):
                    while not settled(task):
                        push = await anext(pushes)
                        if isinstance(push, StoredEvent) and isinstance(push.subject, TaskRecord):
                            task = max(task, push.subject, key=lambda copy: copy.version)
        return access.task_for(caller, task)

    async def cancel(self, caller: Caller, task_id: str, why: str | None = None) -> TaskRecord:
        """Cancel a task and its descendants, which may be open even if it has ended."""
        decide = partial(cancellation, caller, why=why)
        top = await self._store.trees.change_branch(await self.find(caller, task_id), decide)
        return access.task_for(caller, top)

    async def interrupt(self, caller: Caller, task_id: str) -> TaskRecord:
        """Cancel the current turn and run this task next. Do nothing if it has started."""
        task = await self.find(caller, task_id)
        access.require_task_manager(caller, task)
        if task.state is State.HELD or task.skill:
            why = "is a skill's call" if task.skill else "has not been admitted"
            raise AnetError(
                Reason.WRONG_STATE, f"The task {why}, so it interrupts nothing; let it wait."
            )
        wanted = TaskFilter(
            context_id=task.context_id, state=[State.RUNNING, State.QUEUED], limit=limits.PAGE_ROWS
        )
        under_way = [
            other
            for other in await self.records(caller, wanted)
            if other.node_id == task.node_id and other.id != task.id and other.under_way
        ]
        for other in under_way:
            access.require_task_manager(caller, other)

        def decide(task: TaskRecord) -> TaskChange | None:
            if task.state is not State.QUEUED:
                return None
            plan = audited_plan(caller, task, "task_interrupted")
            return plan.set(interrupts=True, priority=Priority.HIGH).change()

        task = await self.change(caller, task.id, decide)
        for other in under_way if task.state is State.QUEUED else []:
            why = f"{caller.name} interrupted it with task {task.id[:8]}, which goes on from there."
            with ignoring(Reason.TASK_ENDED):  # It finished first, which serves too.
                await self.cancel(caller, other.id, why)
        return task

    async def approve(self, caller: Caller, task_id: str, version: int | None = None) -> TaskRecord:
        """Approve a held task. `version` is the version that the owner was shown."""

        def decide(task: TaskRecord) -> TaskChange:
            access.require_node_owner(caller, task.node_owner_id, task.node)
            if task.state is State.HELD and version not in (None, task.version):
                raise AnetError(
                    Reason.STALE_ATTEMPT, "The task has changed since it was shown; read it again."
                )
            plan = audited_plan(caller, task, "task_approved").set(trust=APPROVED)
            return plan.move(Move.ADMIT, detail="approved").change()

        return await self.change(caller, task_id, decide)

    async def reject(self, caller: Caller, task_id: str, why: str | None = None) -> TaskRecord:
        def decide(task: TaskRecord) -> TaskChange:
            access.require_node_owner(caller, task.node_owner_id, task.node)
            if not task.state.ended and task.state is not State.HELD:
                raise AnetError(Reason.WRONG_STATE, "The task is admitted already; cancel it.")
            detail = f"{caller.name} did not admit it: {why or 'ask them why.'}"
            plan = audited_plan(caller, task, "task_rejected")
            return plan.move(Move.REJECT, Reason.OPERATOR_REJECTED, detail).change()

        return await self.change(caller, task_id, decide)

    async def change(self, caller: Caller, task_id: str, decide: TaskRule) -> TaskRecord:
        task = await self.find(caller, task_id)
        return access.task_for(caller, await self._store.tasks.change(task.id, decide) or task)


def cancellation(
    caller: Caller, branch: list[TaskRecord], why: str | None = None
) -> list[TaskChange | None]:
    """Return the changes that cancel a task and each of its descendants."""

    def canceled(task: TaskRecord, detail: str) -> TaskChange:
        by_buyer = task.pay_state == "held" and not access.sells(caller, task)
        if by_buyer and task.state is State.RUNNING:  # Or it could have the effect for nothing.
            return (
                audited_plan(caller, task, "cancel_requested").set(cancel_requested=True).change()
            )
        plan = audited_plan(caller, task, "task_canceled").move(
            Move.CANCEL, Reason.CANCELED, detail
        )
        plan.set(cancel_requested=by_buyer)
        return (plan.quietly() if caller.sender_id == task.sender_id else plan).change()

    top, *below = branch
    access.require_task_manager(caller, top)
    above = f"{caller.name} canceled the task that this is a part of."
    changes = [None if task.state.ended else canceled(task, above) for task in below]
    if top.state.ended and any(changes):
        return [None, *changes]
    detail = why or f"{caller.name} canceled it."
    return [canceled(top, detail), *changes]


def audited_plan(caller: Caller, task: TaskRecord, action: str) -> MovePlan:
    return MovePlan.of(task, caller.name).audited(audit.entry(caller, action, ("task", task.id)))
