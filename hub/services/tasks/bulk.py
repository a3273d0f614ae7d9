"""Cancel or retry many tasks by the single-task rules, in batches that let others write."""

import contextlib
import time
from collections.abc import AsyncGenerator

from hub.protocol import limits
from hub.protocol.accounts.models import Role
from hub.protocol.errors import AnetError, Reason
from hub.protocol.tasks.bulk import (
    BulkMove,
    BulkOrder,
    BulkResult,
    Count,
    CountQuery,
    Moved,
    RefusedTask,
    Selection,
)
from hub.protocol.tasks.lifecycle import MOVES, Move
from hub.protocol.tasks.models import TaskFilter
from hub.services import access
from hub.services.callers import Caller
from hub.services.nodes.registry import NodeRegistry
from hub.services.tasks.retries import Retries
from hub.services.tasks.service import Tasks, cancellation
from hub.store.records import TaskRecord
from hub.store.sql import cursor_number
from hub.store.store import Store
from hub.store.tasks.writes import TaskChange

BATCH = 50
"""Tasks in one transaction, during which no one else writes."""
REQUEST_SECONDS = 20
"""Well below the time for which a client or a proxy waits for an answer."""

Batches = AsyncGenerator[tuple[list[TaskRecord], str], None]
"""Tasks, and the cursor of what follows them."""


class _Tally:
    def __init__(self) -> None:
        self.done: dict[str, Moved] = {}
        self.refused: dict[str, RefusedTask] = {}
        self._as_branches: dict[str, Moved] = {}

    def moved(self, task_id: str, after: TaskRecord) -> None:
        self.done[task_id] = _moved(task_id, after)

    def moved_as_branch(self, task: TaskRecord) -> None:
        """Count a task that moved with its parent as done, whichever was reached first."""
        self._as_branches[task.id] = _moved(task.id, task)
        if self.refused.pop(task.id, None):
            self.moved(task.id, task)

    def refuse(self, task_id: str, error: AnetError) -> None:
        if task_id in self._as_branches:
            self.done[task_id] = self._as_branches[task_id]
        else:
            self.refused[task_id] = RefusedTask(
                id=task_id, reason=error.reason, message=error.message, case=error.case
            )


class Bulk:
    def __init__(
        self, store: Store, registry: NodeRegistry, tasks: Tasks, retries: Retries
    ) -> None:
        self._store = store
        self._registry = registry
        self._tasks = tasks
        self._retries = retries

    async def count(self, caller: Caller, query: CountQuery) -> Count:
        _, as_of = await self._store.events.head()
        node_id, wanted = (
            await self._registry.id_of(caller, query.node),
            _filter(query.move, query),
        )
        states = await self._store.task_pages.count(access.scope_of(caller), wanted, node_id, as_of)
        return Count(states=states, as_of=as_of)

    async def carry_out(self, caller: Caller, move: BulkMove, order: BulkOrder) -> BulkResult:
        caller.require_role(Role.MEMBER)
        as_of = (await self._store.events.head())[1] if order.as_of is None else order.as_of
        tally, deadline, rest = _Tally(), time.monotonic() + REQUEST_SECONDS, None
        act = self._cancel if move == "cancel" else self._retry
        batches = (
            self._named(caller, order, tally)
            if order.ids
            else self._selected(caller, move, order, as_of)
        )
        try:
            async with contextlib.aclosing(batches):
                async for batch, cursor in batches:
                    if batch:
                        await act(caller, order, batch, tally)
                    if time.monotonic() > deadline:
                        rest = cursor
                        break
        except AnetError as error:
            if not tally.done:
                raise
            after = f"It stopped after {len(tally.done):,} of the tasks. {error.message}"
            raise AnetError(error.reason, after, **error.facts) from None
        done, refused = list(tally.done.values()), list(tally.refused.values())
        return BulkResult(done=done, refused=refused, as_of=as_of, next_cursor=rest)

    async def _named(self, caller: Caller, order: BulkOrder, tally: _Tally) -> Batches:
        seen = set()
        for start in range(cursor_number(order.cursor or "0"), len(order.ids), BATCH):
            batch = []
            for task_id in order.ids[start : start + BATCH]:
                try:
                    task = await self._tasks.find(caller, task_id)
                except AnetError as error:
                    if error.transient:
                        raise
                    tally.refuse(task_id, error)
                    continue
                if task.id not in seen:
                    seen.add(task.id)
                    batch.append(task)
            yield batch, str(start + BATCH)

    async def _selected(
        self, caller: Caller, move: BulkMove, order: BulkOrder, as_of: int
    ) -> Batches:
        """Yield batches of matches. A cancel goes newest first, so freed slots start nothing."""
        node_id, cursor = await self._registry.id_of(caller, order.node), order.cursor
        while tasks := await self._store.task_pages.selected(
            access.scope_of(caller),
            _filter(move, order).model_copy(update={"cursor": cursor}),
            node_id,
            as_of,
            oldest_first=move == "retry",
        ):
            for start in range(0, len(tasks), BATCH):
                batch = tasks[start : start + BATCH]
                yield batch, (cursor := str(batch[-1].seq))

    async def _cancel(
        self, caller: Caller, order: BulkOrder, batch: list[TaskRecord], tally: _Tally
    ) -> None:
        seen = {task.id: task for task in batch}

        def decide(branch: list[TaskRecord]) -> list[TaskChange | None]:
            if not order.ids:
                _require_still_selected(order, seen[branch[0].id], branch[0])
            return cancellation(caller, branch)

        outcomes = await self._store.trees.change_branches(batch, decide)
        for task, outcome in zip(batch, outcomes, strict=True):
            if isinstance(outcome, AnetError):
                tally.refuse(task.id, outcome)
            else:
                tally.moved(task.id, outcome[0])
                for below in outcome[1:]:
                    tally.moved_as_branch(below)

    async def _retry(
        self, caller: Caller, order: BulkOrder, batch: list[TaskRecord], tally: _Tally
    ) -> None:
        for task_id, outcome in (await self._retries.retry_each(caller, batch)).items():
            if isinstance(outcome, AnetError):
                tally.refuse(task_id, outcome)
            else:
                tally.moved(task_id, outcome)


def _filter(move: BulkMove, selection: Selection) -> TaskFilter:
    states = selection.state or sorted(MOVES[Move(move)][0])
    return TaskFilter(state=states, search=selection.search, limit=limits.PAGE_ROWS)


def _require_still_selected(selection: Selection, seen: TaskRecord, task: TaskRecord) -> None:
    def found_by_name(task: TaskRecord) -> bool:
        return (selection.search or "").lower() in f"{task.node} {task.sender} {task.state}".lower()

    left_state = selection.state and task.state not in selection.state
    if left_state or task.attempt != seen.attempt or found_by_name(seen) > found_by_name(task):
        raise AnetError(
            Reason.STALE_ATTEMPT, "The task has moved on since it was selected; look at it again."
        )


def _moved(task_id: str, after: TaskRecord) -> Moved:
    new_id = None if after.id == task_id else after.id
    return Moved(
        id=task_id, state=after.state, node=after.node, attempt=after.attempt, new_id=new_id
    )
