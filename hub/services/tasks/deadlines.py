"""All the time-outs that can end a task."""

import asyncio
from collections.abc import Callable

from hub.protocol.errors import Reason
from hub.protocol.payments.skills import LONGEST_CALL_SECONDS
from hub.protocol.tasks.lifecycle import Move
from hub.services.payments.skills import QUOTE_SECONDS
from hub.services.tasks.moves import MovePlan
from hub.store.records import TaskRecord
from hub.store.store import Store
from hub.store.tasks.writes import TaskChange
from hub.support.clock import SKEW_SECONDS, AwakeClock, earliest_now, latest_now

NO_RESPONSE_SECONDS = 15 * 60
PAID_GRACE_SECONDS = 5 * 60
_BATCH = 500


def _has_changed_since(task: TaskRecord, seen: TaskRecord) -> bool:
    return task.version != seen.version


def _has_started_since(task: TaskRecord, seen: TaskRecord) -> bool:
    """Compare only the start time, so a seller cannot keep credit held by writing constantly."""
    return task.started_at != seen.started_at


def _is_past_timeout(paid: TaskRecord) -> bool:
    """Return whether a paid call is overdue, counting from its start, or else its payment."""
    began = paid.started_at or paid.updated_at
    return earliest_now() - began.timestamp() >= (paid.paid_timeout or LONGEST_CALL_SECONDS)


class Deadlines:
    def __init__(self, store: Store, clock: AwakeClock) -> None:
        self._store = store
        self._clock = clock
        self._stranded_since: dict[tuple[str, int], float] = {}
        self._overdue_since: dict[tuple[str, bool], float] = {}

    async def expire_unfetched(self) -> None:
        while overdue := await self._store.task_queries.overdue(_BATCH):
            detail = "No node fetched it within its time to live; retry it, or reassign it."
            await self._end(overdue, Move.EXPIRE, Reason.EXPIRED, detail)

    async def reject_unapproved(self) -> None:
        detail = "The node's owner did not get to it in time; ask them, then retry."
        held = await self._store.task_queries.held_too_long()
        await self._end(held, Move.REJECT, Reason.PENDING_EXPIRED, detail)

    async def fail_unpaid(self) -> None:
        detail = "Nobody paid within a day."
        await self._end(
            await self._store.task_queries.lapsed_quotes(), Move.FAIL, Reason.QUOTE_EXPIRED, detail
        )

    async def fail_unanswered(self) -> None:
        """Fail other users' tasks on a long-unreachable node. The owner's own wait forever."""
        now, stranded = self._clock.now(), await self._store.task_queries.stranded()
        since = self._stranded_since = {
            key: self._stranded_since.get(key, now)
            for key in ((task.id, task.version) for task in stranded)
        }
        due = [t for t in stranded if now - since[t.id, t.version] >= NO_RESPONSE_SECONDS]
        detail = (
            f"Its node was unreachable for {NO_RESPONSE_SECONDS // 60} minutes, and may have run "
            "it; ask the node's owner before you retry."
        )
        await self._end(due, Move.FAIL, Reason.NO_RESPONSE, detail)

    async def fail_overdue_calls(self) -> None:
        """Fail and refund each paid call that is past its time-out and the grace period.

        The grace period counts only while this hub is awake, so a seller can report after an
        outage.
        """
        now, paid = self._clock.now(), await self._store.task_queries.paid_and_open()
        overdue = {(t.id, t.started_at is not None): t for t in paid if _is_past_timeout(t)}
        since = self._overdue_since = {key: self._overdue_since.get(key, now) for key in overdue}
        due = [task for key, task in overdue.items() if now - since[key] >= PAID_GRACE_SECONDS]
        for started, what in ((False, "start"), (True, "finish")):
            detail = (
                f"The seller did not {what} the call within its time-out, so the credit is "
                "returned."
            )
            tasks = [task for task in due if (task.started_at is not None) == started]
            await self._end(tasks, Move.FAIL, Reason.NO_RESPONSE, detail, _has_started_since)

    async def correct_future_times(self) -> None:
        """Correct times set by a clock that was ahead, which would otherwise last too long."""
        now = latest_now()
        await self._store.future_times.correct(now, now + SKEW_SECONDS, QUOTE_SECONDS)

    async def _end(
        self,
        tasks: list[TaskRecord],
        move: Move,
        reason: Reason,
        detail: str,
        spared: Callable[[TaskRecord, TaskRecord], bool] = _has_changed_since,
    ) -> None:
        seen = {task.id: task for task in tasks}

        def decide(task: TaskRecord) -> TaskChange | None:
            if task.state.ended or spared(task, seen[task.id]):
                return None
            return MovePlan.of(task, "hub").move(move, reason, detail).change()

        await asyncio.gather(*(self._store.tasks.change(task_id, decide) for task_id in seen))
