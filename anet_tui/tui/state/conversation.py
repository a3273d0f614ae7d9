"""A conversation with a node. The hub holds it, so it outlives the control room."""

from collections.abc import Callable
from datetime import datetime

from textual.widget import Widget

from anet_tui.tui.state.jobs import Coalesced
from anet_tui.tui.state.network import NetworkState, is_fresh_start
from anet_tui.tui.state.task_watch import TaskWatch
from hub.client.pages import pages
from hub.protocol import limits
from hub.protocol.base import build
from hub.protocol.errors import AnetError
from hub.protocol.events import Event
from hub.protocol.nodes.models import Node
from hub.protocol.tasks.lifecycle import State
from hub.protocol.tasks.models import NewTask, TaskFilter, TaskSummary

TURNS_AT_A_TIME = 20


async def my_tasks(
    network: NetworkState, node: Node, limit: int = limits.PAGE_ROWS
) -> list[TaskSummary]:
    """Return the tasks that this user has sent to a node, newest first."""
    sender = network.me.username if network.me else None
    wanted = TaskFilter(node=node.id, sender=sender, limit=limit)
    return (await network.hub.tasks(wanted)).tasks


class ChatConversation:
    """A conversation with a node: the given one, a `new` one, or else the user's latest."""

    def __init__(
        self,
        owner: Widget,
        network: NetworkState,
        node: Node,
        changed: Callable[[], None],
        context_id: str | None = None,
        new: bool = False,
    ) -> None:
        self.node = node
        self.context_id = context_id
        self.turns: dict[str, TaskWatch] = {}
        """By task id, oldest first."""
        self.loaded = new
        self.has_earlier = False
        self.problem: AnetError | None = None
        self._owner = owner
        self._network = network
        self._changed = changed
        self._turns_wanted = TURNS_AT_A_TIME
        self._begun: dict[str, datetime] = {}
        self._continued: dict[str, str | None] = {}
        self._closed = False
        self._reload = Coalesced(owner, self._load)
        self._reload.request()

    @property
    def open_tasks(self) -> list[TaskSummary]:
        tasks = (turn.task for turn in self.turns.values())
        return [task for task in tasks if task and not task.state.ended]

    @property
    def waiting_turns(self) -> list[TaskSummary]:
        """The queued turns that wait behind a turn in progress, oldest first."""
        tasks = self.open_tasks
        queued = [task for task in tasks if task.state is State.QUEUED and not task.under_way]
        return queued if any(task.under_way for task in tasks) else []

    async def send(self, text: str, message_id: str) -> TaskSummary:
        if not self.loaded:  # Or the turn would begin a conversation of its own.
            await self._find_turns()
        # Any turn names the conversation; one that asks takes the text as its answer.
        asking = (task.id for task in self.open_tasks if task.state is State.INPUT_REQUIRED)
        turn = next(asking, None) or next(iter(self.turns), None)
        continues = self._continued.setdefault(message_id, turn)  # The same if it is sent again.
        request = build(
            NewTask, to=self.node.id, text=text, continues=continues, message_id=message_id
        )
        task = await self._network.hub.send(request)
        self.context_id = task.context_id
        self._take_in([task])
        return task

    async def interrupt(self) -> None:
        # Newest first, or a waiting turn would start as the running one ended.
        for task in reversed(self.open_tasks):
            await self._network.hub.cancel(task.id)

    def load_earlier(self) -> None:
        self._turns_wanted = len(self.turns) + TURNS_AT_A_TIME
        self._reload.request()

    def notice(self, event: Event) -> None:
        for turn in self.turns.values():
            turn.notice(event)
        task = event.task
        new_turn = task and task.context_id == self.context_id and task.id not in self.turns
        if new_turn or is_fresh_start(event):
            self._reload.request()

    def close(self) -> None:
        self._closed = True
        for turn in self.turns.values():
            turn.close()

    async def _load(self) -> None:
        try:
            await self._find_turns()
        except AnetError as error:
            self.problem = error
        self._changed()

    async def _find_turns(self) -> None:
        if not self.loaded and self.context_id is None:
            for latest in await my_tasks(self._network, self.node, limit=1):
                self.context_id = latest.context_id
        if self.context_id:
            self._take_in(await self._latest_tasks())
        self.loaded, self.problem = True, None

    async def _latest_tasks(self) -> list[TaskSummary]:
        tasks: list[TaskSummary] = []
        turns = max(self._turns_wanted, len(self.turns) + 1)
        wanted = TaskFilter(context_id=self.context_id, limit=limits.PAGE_ROWS)
        async for page in pages(self._network.hub.tasks, wanted, turns, lambda page: page.tasks):
            tasks += page.tasks
        self.has_earlier = page.next_cursor is not None
        return tasks

    def _take_in(self, newest_first: list[TaskSummary]) -> None:
        for task in reversed(newest_first):
            if task.id not in self.turns:
                self.turns[task.id] = TaskWatch(self._owner, self._network, task.id, self._changed)
                self._begun[task.id] = task.created_at
                if self._closed:
                    self.turns[task.id].close()
        self.turns = dict(sorted(self.turns.items(), key=lambda turn: self._begun[turn[0]]))
