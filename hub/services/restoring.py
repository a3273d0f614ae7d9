"""What a hub that comes back from a backup must not assume."""

import asyncio
from datetime import UTC, datetime
from pathlib import Path

from hub.protocol.errors import Reason
from hub.protocol.lifecycle import Move
from hub.services.moves import Plan
from hub.store.records import StoredEvent, TaskRecord
from hub.store.schedules import Turn
from hub.store.store import Store
from hub.store.tasks import Change

_DETAIL = (
    "It was waiting when the backup was made, and may have run since; "
    "if it has not, `anet task retry` runs it."
)
_MISSED = Turn("skipped", "It fell due after the backup was made, and may have run since.")


class _Nobody:
    """No hub serves the database yet."""

    def announce(self, event: StoredEvent) -> None: ...

    async def hear(self, notice: str) -> None: ...

    def cut_off(self) -> None: ...


async def prepare_restored(database: Path, *, keep_queue: bool) -> int:
    """Fails each attempt that would start unasked, perhaps for the second time, and counts them.

    A running attempt is left to its node, which reports its result or that it was cut.
    """

    def decide(task: TaskRecord) -> Change:
        return Plan.of(task, "hub").move(Move.FAIL, Reason.INTERRUPTED, _DETAIL).change()

    async with Store.open(database) as store, store.listening(_Nobody()):
        if keep_queue:
            return 0
        await _skip_missed_turns(store)
        due = await store.pruning.waiting()
        await asyncio.gather(*(store.tasks.change(task_id, decide) for task_id in due))
        return len(due)


async def _skip_missed_turns(store: Store) -> None:
    now = datetime.now(UTC)
    for schedule in await store.schedules.due(now.timestamp()):
        following = schedule.next_after(now, schedule.created_at)
        await store.schedules.advance(
            schedule, _MISSED, following.timestamp() if following else None
        )
