"""Removing old finished tasks, on request. A step is brief, and others are served throughout."""

import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field

from hub.protocol.errors import AnetError, Reason
from hub.protocol.pruning import Pruned, PruneOrder
from hub.services.audit import entry
from hub.services.bus import Bus, Hint
from hub.services.callers import Principal
from hub.store.sql import cursor_number
from hub.store.store import Store

_STEP_SECONDS = 2
_ATTACHING_SECONDS = 60
"""A file is attached a moment before its task is stored."""


@dataclass
class _Step:
    before: float
    dry_run: bool
    deadline: float = field(default_factory=lambda: time.monotonic() + _STEP_SECONDS)
    tasks: int = 0
    files: int = 0
    networks: set[str | None] = field(default_factory=set)


Stage = Callable[[_Step, int], Awaitable[int | None]]
"""Given its position, does a batch. Returns its next position, or None when it is through."""


class Pruning:
    def __init__(self, store: Store, bus: Bus) -> None:
        self._audit = store.audit
        self._store = store.pruning
        self._bus = bus

    async def step(self, principal: Principal, order: PruneOrder) -> Pruned:
        """Trees reach across networks, so this is for the whole hub, and for its admin."""
        principal.require_hub_admin()
        stages: list[Stage] = [self._tasks]
        if not order.dry_run:
            stages += [self._replies, self._completions, self._files, self._space]
        stage, position = _place(order.cursor, len(stages))
        step = _Step(time.time() - order.older_than, order.dry_run)
        if not order.dry_run and order.cursor is None:
            detail = f"those that ended over {order.older_than:.0f} s ago"
            await self._audit.add(entry(principal, "tasks_pruned", detail=detail))
        try:
            while stage < len(stages) and time.monotonic() < step.deadline:
                following = await stages[stage](step, position)
                stage, position = (stage + 1, 0) if following is None else (stage, following)
        finally:
            for network_id in filter(None, step.networks):
                self._bus.share(network_id, Hint("reset"))
        cursor = f"{stage}-{position}" if stage < len(stages) else None
        return Pruned(tasks=step.tasks, files=step.files, next_cursor=cursor)

    async def _tasks(self, step: _Step, after: int) -> int | None:
        last, tasks = await self._store.tasks(step.before, after, step.dry_run)
        step.tasks += len(tasks)
        if not step.dry_run:
            step.networks |= {
                t[side] for t in tasks for side in ("network_id", "sender_network_id")
            }
        return last

    async def _replies(self, step: _Step, after: int) -> int | None:
        return await self._store.replies(step.before, after)

    async def _completions(self, step: _Step, after: int) -> int | None:
        return await self._store.completions(step.before, after)

    async def _files(self, step: _Step, position: int) -> int | None:
        before = min(step.before, time.time() - _ATTACHING_SECONDS)
        for cid in await self._store.unused_files(before):
            step.files += await self._store.remove_file(cid, before)
            if step.files and time.monotonic() > step.deadline:
                return position
        return None

    async def _space(self, step: _Step, position: int) -> int | None:
        return position if await self._store.shrink() else None


def _place(cursor: str | None, stages: int) -> tuple[int, int]:
    stage, _, position = (cursor or "0-0").partition("-")
    if cursor_number(stage) >= stages:
        raise AnetError(Reason.INVALID_INPUT, "That cursor is from another order; leave it out.")
    return int(stage), cursor_number(position)
