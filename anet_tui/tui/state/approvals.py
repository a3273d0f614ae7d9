"""One queue of everything that waits for the user, from every machine."""

import asyncio
from collections.abc import Callable, Collection
from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum
from typing import TYPE_CHECKING

from textual.widget import Widget

from anet_tui.client.task_tree import every_task
from anet_tui.formatting.values import counted, sender_of
from anet_tui.tui.state.jobs import Coalesced
from hub.protocol.approvals import ApprovalSummary
from hub.protocol.errors import AnetError
from hub.protocol.tasks.lifecycle import State
from hub.protocol.tasks.models import TaskFilter, TaskSummary

if TYPE_CHECKING:
    from anet_tui.tui.state.network import NetworkState

_ADMITTED = [State.QUEUED, State.ACCEPTED, State.RUNNING]
_RETRY_SECONDS = 1


class QueueKind(StrEnum):
    PERMISSION = "permission"
    HELD = "held task"
    QUESTION = "question"
    BY_HAND = "by hand"
    QUOTE = "quote"


@dataclass(frozen=True)
class QueueItem:
    """One request in the queue. Two are equal only if they ask for exactly the same thing."""

    kind: QueueKind
    id: str
    task_id: str
    root_id: str | None
    node: str
    sender: str
    title: str
    since: datetime
    version: int = 0


class ApprovalQueue:
    def __init__(self, owner: Widget, network: "NetworkState", changed: Callable[[], None]) -> None:
        self.items: list[QueueItem] = []
        """Oldest first."""
        self.loaded = False
        self.problem: AnetError | None = None
        self._owner = owner
        self._network = network
        self._changed = changed
        self._permissions: list[ApprovalSummary] = []
        self._tasks: dict[str, TaskSummary] = {}
        self._tasks_are_stale = True
        self._permissions_are_stale = True
        self._fetching = False
        self._heard: list[TaskSummary] = []
        self._by_hand: dict[str, bool] | None = None
        """For each of the user's nodes, once they are known."""
        self._refresh = Coalesced(owner, self._catch_up)

    def about(self, task_ids: Collection[str]) -> QueueItem | None:
        """Return the oldest item that blocks one of these tasks, or else one of their subtasks."""
        own = (item for item in self.items if item.task_id in task_ids)
        below = (item for item in self.items if item.root_id in task_ids)
        return next(own, None) or next(below, None)

    def reload(self) -> None:
        self._tasks_are_stale = self._permissions_are_stale = True
        self._refresh.request()

    def nodes_changed(self) -> None:
        """Reload if the user's nodes changed, since a task's event may precede its node's."""
        network = self._network
        mine = [node for node in network.nodes.values() if network.is_mine(node.owner_id)]
        by_hand = {node.id: network.by_hand(node) for node in mine}
        if by_hand != self._by_hand:
            self._by_hand = by_hand
            self.reload()

    def notice(self, task: TaskSummary) -> None:
        # Not only when the count changes: one request may have taken another's place.
        if task.approvals_waiting or any(asked.task_id == task.id for asked in self._permissions):
            self._permissions_are_stale = True
            self._refresh.request()
        if self._fetching or task.id in self._tasks or self._kind_of(task):
            self._heard.append(task)
            self._refresh.request()

    async def _catch_up(self) -> None:
        if self._by_hand is None:
            return
        try:
            self._fetching = True
            await self._fetch()
        except AnetError as error:
            self.problem = error
            self._tasks_are_stale = self._permissions_are_stale = True
            self._changed()
            await asyncio.sleep(_RETRY_SECONDS)
            if self._network.following:  # Otherwise the stream's return asks again.
                self._refresh.request()
            return
        finally:
            self._fetching = False
        for task in self._heard:
            if task.version >= self._tasks.get(task.id, task).version:
                self._tasks[task.id] = task
        self._heard.clear()
        self._publish()

    async def _fetch(self) -> None:
        hub = self._network.hub
        if self._permissions_are_stale:
            self._permissions_are_stale = False
            self._permissions = await hub.approvals()
        if self._tasks_are_stale:
            self._tasks_are_stale = False
            manual = [node_id for node_id, by_hand in (self._by_hand or {}).items() if by_hand]
            filters = [
                TaskFilter(state=[State.HELD], inbound=True),
                TaskFilter(state=[State.INPUT_REQUIRED]),
                *(TaskFilter(node=node_id, state=_ADMITTED) for node_id in manual),
            ]
            self._tasks = {t.id: t for wanted in filters for t in await every_task(hub, wanted)}

    def _publish(self) -> None:
        mine = [(task, kind) for task in self._tasks.values() if (kind := self._kind_of(task))]
        self._tasks = {task.id: task for task, _ in mine}
        items = [*map(_permission, self._permissions), *(_task(*each) for each in mine)]
        items.sort(key=lambda item: item.since)
        if self.loaded and {item.id for item in items} - {item.id for item in self.items}:
            self._owner.app.bell()
        if (items, True, None) != (self.items, self.loaded, self.problem):
            self.items, self.loaded, self.problem = items, True, None
            self._changed()

    def _kind_of(self, task: TaskSummary) -> QueueKind | None:
        by_hand = self._by_hand or {}
        if task.state is State.HELD and task.node_id in by_hand:
            return QueueKind.HELD
        if task.pay_state == "required":
            me = self._network.me
            mine = me is not None and task.sender_user == me.username
            return QueueKind.QUOTE if mine and task.waits_for_someone else None
        if task.state is State.INPUT_REQUIRED and self._network.is_mine(task.sender_id):
            return QueueKind.QUESTION
        if task.state in _ADMITTED and by_hand.get(task.node_id) and not task.skill:
            return QueueKind.BY_HAND
        return None


def _permission(asked: ApprovalSummary) -> QueueItem:
    return QueueItem(
        QueueKind.PERMISSION,
        asked.id,
        asked.task_id,
        asked.root_id,
        asked.node,
        sender_of(asked),
        asked.title if asked.kind == "other" else f"{asked.tool}: {asked.title}",
        asked.created_at,
    )


def _task(task: TaskSummary, kind: QueueKind) -> QueueItem:
    since = task.updated_at if kind in (QueueKind.QUESTION, QueueKind.QUOTE) else task.created_at
    price = f"{counted(task.price or 0, 'credit')} for {task.skill}"
    return QueueItem(
        kind,
        task.id,
        task.id,
        task.root_id,
        task.node,
        task.node if kind is QueueKind.QUESTION else sender_of(task),
        price if kind is QueueKind.QUOTE else task.title,
        since,
        task.version,
    )
