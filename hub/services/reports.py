"""Reports on a network's work: activity, model usage, counts, moves and completions."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime

from hub.protocol.limits import MIB
from hub.protocol.reports import ActivityQuery, DailyUsage, Period, UsageFilter
from hub.protocol.tasks.lifecycle import State
from hub.protocol.tasks.work import Spending
from hub.services import access
from hub.services.callers import Caller, Principal
from hub.services.tasks.service import task_not_found
from hub.store.commhub import Completion
from hub.store.records import StoredEvent, TaskContent, TaskRecord
from hub.store.store import Store

PAGE_CHARACTERS = 16 * MIB
_BATCH = 10


class Reports:
    def __init__(self, store: Store) -> None:
        self._store = store

    async def counts(self, caller: Caller) -> dict[State, int]:
        return await self._store.task_queries.counts(caller.node_id or caller.network_id)

    async def hub_counts(self, principal: Principal) -> tuple[Counter[str], Counter[str]]:
        """Count tasks by state and nodes by status, over all networks."""
        principal.require_hub_admin()
        tasks = await self._store.task_queries.counts(None)
        nodes = Counter[str](node.status for node in await self._store.nodes.everywhere())
        return Counter({state.value: count for state, count in tasks.items()}), nodes

    async def contents(self, tasks: Sequence[TaskRecord]) -> list[TaskContent]:
        """Load the content of tasks filtered by `task_for`. Stop early if the page gets huge."""
        contents: list[TaskContent] = []
        size = 0
        while len(contents) < len(tasks) and size < PAGE_CHARACTERS:
            batch = tasks[len(contents) :][:_BATCH]
            found = await self._store.task_queries.contents(batch)
            for task in batch:
                content = found[task.seq]
                if not task.readable:
                    content = replace(content, text="", context=None, meta_json=None, result=None)
                elif task.state is not State.COMPLETED:  # It may have completed since it was read.
                    content = replace(content, result=None)
                size += len(content.text) + len(content.result or "")
                contents.append(content)
        return contents

    async def moves(
        self, caller: Caller, task: TaskRecord | None, limit: int, cursor: str | None
    ) -> list[StoredEvent]:
        """List state changes, newest first, with one extra row if there is another page."""
        scope, task_seq = access.scope_of(caller), task.seq if task else None
        return [
            replace(move, transition=access.transition_for(caller, move.subject, move.transition))
            for move in await self._store.events.moves(scope, task_seq, limit, cursor)
            if isinstance(move.subject, TaskRecord) and move.transition
        ]

    async def completions(
        self,
        caller: Caller,
        node_id: str | None,
        since: datetime | None,
        limit: int,
        cursor: str | None = None,
    ) -> list[Completion]:
        """List completions, newest first, with one extra row if there is another page."""
        scope = access.scope_of(caller)
        return await self._store.completions.page(scope, node_id, since, limit, cursor)

    async def activity(self, caller: Caller, wanted: ActivityQuery) -> list[Period]:
        caller.require_person()
        return await self._store.reports.activity(caller.network_id, wanted)

    async def spend(self, caller: Caller, spending: Spending) -> None:
        """Record an attempt's usage, even if the attempt was canceled or reassigned."""
        node_id, attempt = caller.as_node(), spending.attempt

        def check(task: TaskRecord | None) -> TaskRecord:
            if task and attempt.number == task.attempt and task.node_id == node_id and task.claim:
                return task
            if task and attempt.number < task.attempt and task.previous_node_id == node_id:
                return task
            raise task_not_found(attempt.task_id)

        await self._store.reports.record_usage(node_id, spending, check)

    async def usage_by_day(self, caller: Caller, wanted: UsageFilter) -> list[DailyUsage]:
        caller.require_person()
        return await self._store.reports.usage_by_day(caller.network_id, wanted)
