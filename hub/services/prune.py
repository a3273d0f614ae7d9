"""Remove old finished tasks on request, in short steps so that other requests are still served."""

import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field

from hub.protocol.errors import AnetError, Reason
from hub.protocol.prune import PastPrune, Pruned, PruneOrder, PruneStatus, StoredIds
from hub.services.accounts.audit import entry
from hub.services.callers import Principal
from hub.services.events.bus import Bus, Hint
from hub.store.sql import cursor_number
from hub.store.store import Store
from hub.support.clock import earliest_now

_STEP_SECONDS = 2
_ATTACHING_SECONDS = 60
"""A file is attached a moment before its task is stored."""
_LOG_SECONDS = 2
"""A node's log has whole seconds, so a line may seem older than its task."""


@dataclass
class _Step:
    before: float
    dry_run: bool
    deadline: float = field(default_factory=lambda: time.monotonic() + _STEP_SECONDS)
    tasks: int = 0
    messages: int = 0
    files: int = 0
    networks: set[str | None] = field(default_factory=set)


Stage = Callable[[_Step, int], Awaitable[int | None]]
"""Given its position, does a batch. Returns its next position, or None when it is through."""


class Pruner:
    def __init__(self, store: Store, bus: Bus) -> None:
        self._audit = store.audit
        self._store = store.pruning
        self._history = store.pruning.history
        self._bus = bus

    async def step(self, principal: Principal, order: PruneOrder) -> Pruned:
        """Run one prune step on the whole hub, since trees span networks. Hub admin only."""
        principal.require_hub_admin()
        stages: list[Stage] = [self._tasks, self._messages]
        if not order.dry_run:
            stages += [self._completions, self._node_texts, self._files, self._space]
        stage, position = _place(order.cursor, len(stages))
        now = earliest_now()
        step = _Step(now - order.older_than, order.dry_run)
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
        if not order.dry_run:
            await self._history.record(now, order.older_than)
        cursor = f"{stage}-{position}" if stage < len(stages) else None
        return Pruned(
            tasks=step.tasks, messages=step.messages, files=step.files, next_cursor=cursor
        )

    async def past(self, principal: Principal) -> list[PastPrune]:
        """List the prunes since the token was made. A machine's older data is not this hub's."""
        principal.require_person()
        past, now = [], earliest_now()
        for row in await self._history.since_token(principal.token_id):
            ago = max(now - row["at"], 0)
            past.append(PastPrune(id=row["id"], ago=ago, older_than=row["older_than"] + ago))
        return past

    async def status(
        self, principal: Principal, network_id: str | None, stored: StoredIds
    ) -> PruneStatus:
        principal.require_person()
        before = earliest_now() - stored.older_than
        due = before if stored.dry_run else 0.0
        if stored.node_id is None:
            principal.within(network_id)  # A channel of another hub learns that it is.
        kept, pruned = await self._history.tasks(stored.task_ids, due)
        status = PruneStatus(kept_tasks=kept, pruned_tasks=pruned)
        if stored.node_id is None:
            return status
        network_id = await self._history.network_of(stored.node_id, principal.user_id)
        if network_id is None or principal.confined_to not in (None, network_id):
            raise AnetError(Reason.NODE_NOT_FOUND, "You have no node with that id; check the id.")
        if stored.task_ids or stored.context_ids:
            contexts = await self._history.pruned_contexts(network_id, stored.context_ids, due)
            return status.model_copy(update={"pruned_contexts": contexts})
        return PruneStatus(
            begun=await self._history.begun(stored.node_id, before + _LOG_SECONDS, due)
        )

    async def _tasks(self, step: _Step, after: int) -> int | None:
        last, tasks = await self._store.tasks(step.before, after, step.dry_run)
        step.tasks += len(tasks)
        if not step.dry_run:
            step.networks |= {
                t[side] for t in tasks for side in ("network_id", "sender_network_id")
            }
        return last

    async def _messages(self, step: _Step, after: int) -> int | None:
        last, plain = await self._store.messages(step.before, after, step.dry_run)
        step.messages += len(plain)
        if not step.dry_run:
            step.networks |= {message["network_id"] for message in plain}
        return last

    async def _node_texts(self, step: _Step, position: int) -> None:
        await self._store.node_texts(step.before)

    async def _completions(self, step: _Step, after: int) -> int | None:
        return await self._store.completions(step.before, after)

    async def _files(self, step: _Step, position: int) -> int | None:
        before = min(step.before, earliest_now() - _ATTACHING_SECONDS)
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
