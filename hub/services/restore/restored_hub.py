"""Prepare a hub whose database was restored from a backup or a dump.

The original hub may have kept running since. Work that it did must not run again without a request,
and access that it revoked must stay revoked (see `revocations.py`).
"""

import asyncio
import contextlib
import logging
from collections.abc import AsyncIterator, Iterator
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import partial
from pathlib import Path

from hub.protocol.errors import Reason
from hub.protocol.tasks.lifecycle import Move, State
from hub.services.accounts import audit
from hub.services.nodes.inbound import HELD_IN_BACKUP
from hub.services.restore.revocations import ACCESS_TABLES, Revocations, access_in_force
from hub.services.tasks.moves import MovePlan
from hub.sqlite.salvage import Salvage
from hub.store.engines.base import Row
from hub.store.engines.database_url import DatabaseUrl
from hub.store.records import StoredEvent, TaskRecord
from hub.store.schedules import ScheduleTurn
from hub.store.sql import seconds
from hub.store.store import Store
from hub.store.tasks.writes import TaskChange

log = logging.getLogger(__name__)

_DETAIL = "It was waiting when the backup was made, and may have run since; check before a retry."
_HELD = f"{HELD_IN_BACKUP}; only an approval runs it."
_MISSED = ScheduleTurn("skipped", "It fell due after the backup was made, and may have run since.")
_AT_ONCE = 200


@dataclass(frozen=True)
class ReplacedHub:
    """The database that the restored one replaces."""

    file: Path
    is_latest: bool
    """False if the hub went on elsewhere, so that this file knows only part of what happened."""
    own_token: str | None
    """With which its home was signed in."""


@dataclass
class RestoredHub:
    interrupted: int = 0
    revoked: list[str] = field(default_factory=list)
    """Access that is in the backup, and was taken away again."""
    unchecked: list[str] = field(default_factory=list)
    """Access that is valid, though it may have been taken away since the backup."""
    compared: bool = False
    """Whether the replaced database could be read, and held the same hub."""


class _Nobody:
    """A store listener that does nothing, used while no hub serves the database."""

    def announce(self, event: StoredEvent) -> None: ...

    async def hear(self, notice: str) -> None: ...

    def cut_off(self) -> None: ...


async def prepare_restored(
    place: Path | DatabaseUrl, *, keep_queue: bool, replaced: ReplacedHub | None = None
) -> RestoredHub:
    """Make a restored database safe to serve.

    With `keep_queue`, the operator confirms that the original has not run since the copy was made.
    """
    done = RestoredHub()
    async with (
        Store.open(place) as store,
        store.listening(_Nobody()),
        _same_hub(store, replaced) as old,
    ):
        done.compared, knows_all = old is not None, False
        if old and replaced:
            revocations = await Revocations.between(store, old)
            done.revoked = await revocations.repeat(replaced.own_token)
            knows_all = revocations.knows_all and replaced.is_latest
            await _carry_over_sends(store, old)
        if not keep_queue:
            done.unchecked = [] if knows_all else await access_in_force(store)
            tasks = await store.restoring.unstarted_tasks()
            if tasks and old and old.is_sound("tasks"):
                tasks = list(_compared(tasks, old, knows_all))
            done.interrupted = await _hold_back(store, tasks)
        await _finish(store, keep_queue)
    return done


async def prepare_if_from_a_dump(store: Store) -> None:
    """Prepare the database at startup if it came from a dump. Hubs may do this concurrently."""
    if not await store.restoring.is_from_a_dump():
        return
    tasks = await store.restoring.unstarted_tasks()
    # Asked again, since another hub may have finished meanwhile and taken new tasks.
    if await store.restoring.is_from_a_dump():
        interrupted = await _hold_back(store, tasks)
        await _finish(store, keep_queue=False)
        log.warning(
            "The database was restored from a dump. Waiting tasks that may have run since, and "
            "ended as `interrupted`: %d. These are valid, also if they were revoked since: %s",
            interrupted,
            "; ".join(await access_in_force(store)),
        )


@contextlib.asynccontextmanager
async def _same_hub(store: Store, replaced: ReplacedHub | None) -> AsyncIterator[Salvage | None]:
    if replaced is None:
        yield None
        return
    hub_id, _ = await store.events.head()
    with Salvage.open(replaced.file, "hub", *ACCESS_TABLES) as old:
        yield old if old and old.one("SELECT 1 FROM hub WHERE id = :id", id=hub_id) else None


def _compared(tasks: list[Row], old: Salvage, knows_all: bool) -> Iterator[Row]:
    """Omit the tasks that still wait for a person in `old`, and mark those decided there."""
    for task in tasks:
        later = old.one("SELECT * FROM tasks WHERE id = :id AND version >= :version", **task)
        if later is None:
            yield task | {"decided": knows_all}  # Then it was pruned.
        elif (later["state"], later["attempt"]) != (task["state"], task["attempt"]):
            yield task | {"decided": True}
        elif not (knows_all and State(task["state"]).needs_someone):
            yield task


def _must_end(task: Row) -> bool:
    """Return whether to end a restored task. A quote ends too, since a node may pay it itself."""
    needs_a_person = State(task["state"]).needs_someone and task["pay_state"] != "required"
    return bool(task.get("decided")) or not needs_a_person


async def _carry_over_sends(store: Store, old: Salvage) -> None:
    """Copy message ids and deliveries from `old`, so that a repeated send does not run twice."""
    if old.is_sound("tasks", "pruned_sends"):
        sends = """SELECT first_node_id AS node_id, sender_id, message_id, id AS task_id FROM tasks
                   WHERE seq > :last AND message_id IS NOT NULL
                   UNION ALL SELECT node_id, sender_id, message_id, task_id FROM pruned_sends"""
        last = await _last_shared_task(store, old)
        await store.restoring.spend_message_ids(old.rows(sends, last=last))
    if (waiting := await store.restoring.undelivered_messages()) and old.is_sound("messages"):
        delivered = "SELECT id, delivered_at FROM messages WHERE id = :id AND delivered_at"
        await store.restoring.note_delivered(
            row for message_id in waiting for row in old.rows(delivered, id=message_id)
        )


async def _last_shared_task(store: Store, old: Salvage) -> int:
    """Its number in `old`. Found by id, since SQLite gives pruned tasks' numbers to new ones."""
    for task in old.rows("SELECT seq, id FROM tasks ORDER BY seq DESC"):
        if await store.task_queries.network_of(task["id"]):
            return int(task["seq"])
    return 0


async def _hold_back(store: Store, tasks: list[Row]) -> int:
    """End the tasks that could start by themselves, and skip missed schedule runs.

    A running attempt is left to its node, which reports its result or its interruption.
    """

    def decide(seen: Row, task: TaskRecord) -> TaskChange | None:
        if task.version != seen["version"]:
            return None
        if not _must_end(seen):
            return TaskChange({"detail": _HELD}, []) if task.state is State.HELD else None
        move = Move.CANCEL if task.state is State.HELD else Move.FAIL
        return MovePlan.of(task, "hub").move(move, Reason.INTERRUPTED, _DETAIL).change()

    for start in range(0, len(tasks), _AT_ONCE):
        batch = tasks[start : start + _AT_ONCE]
        await asyncio.gather(*(store.tasks.change(t["id"], partial(decide, t)) for t in batch))
    now = datetime.now(UTC)
    for schedule in await store.schedules.due(now.timestamp()):
        following = schedule.next_after(now, schedule.created_at)
        await store.schedules.advance(schedule, _MISSED, seconds(following))
    return sum(map(_must_end, tasks))


async def _finish(store: Store, keep_queue: bool) -> None:
    detail = "unused since the copy" if keep_queue else None
    await store.audit.add(audit.entry(None, "hub_restored", detail=detail))
    await store.restoring.mark_as_original()
