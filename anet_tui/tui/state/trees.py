"""The trees that a page of tasks is part of, completed with what lies outside the page."""

from collections.abc import Callable, Sequence

from textual.widget import Widget

from anet_tui.client.task_tree import Branch, forest, tasks_below
from anet_tui.tui.state.jobs import Coalesced
from anet_tui.tui.state.network import NetworkState, is_fresh_start
from hub.protocol.errors import AnetError, Reason
from hub.protocol.events import Event
from hub.protocol.tasks.models import Task, TaskSummary

_MOST_TREES = 2_000


def root_of(task: TaskSummary) -> str:
    return task.root_id or task.id


class Trees:
    def __init__(self, owner: Widget, network: NetworkState, changed: Callable[[], None]) -> None:
        self._network = network
        self._changed = changed
        self._members: dict[str, dict[str, TaskSummary]] = {}
        """By the id of their root, and then by their own."""
        self._drawn: dict[str, list[Branch]] = {}
        """Those that have not changed since they were last arranged."""
        self._fetched: set[str] = set()
        self._wanted: set[str] = set()
        self._fetch = Coalesced(owner, self._fetch_wanted)

    def notice(self, event: Event) -> None:
        if event.task and (event.task.root_id or event.task.id in self._members):
            self._take(event.task)
        elif is_fresh_start(event):
            self._fetched.clear()
            if event.kind == "reset":  # Tasks may have been pruned.
                self._members, self._drawn = {}, {}

    def arrange(self, page: Sequence[TaskSummary]) -> list[Branch]:
        """Return the rows of the whole trees that the page's tasks are in, newest tree first."""
        for task in page:
            self._take(task)
        roots, listed = dict.fromkeys(map(root_of, page)), {task.id for task in page}
        for root_id in roots:
            if not listed >= {root_id, *self._members[root_id]}:
                self._want(root_id)
        self._drawn = {
            root_id: self._drawn.get(root_id) or forest(self._members[root_id].values())
            for root_id in roots
        }
        trees = sorted(self._drawn.values(), key=lambda t: t[0].task.created_at, reverse=True)
        return [branch for tree in trees for branch in tree]

    def around(self, task: TaskSummary, fetch: bool = False) -> list[Branch]:
        """Return the tree that a task is in. With `fetch`, also ask the hub for the rest of it."""
        self._take(task)
        if fetch:
            self._want(root_of(task))
        return forest(self._members[root_of(task)].values())

    @property
    def crowded(self) -> bool:
        return len(self._members) > _MOST_TREES

    def keep_only(self, page: Sequence[TaskSummary]) -> None:
        roots = set(map(root_of, page))
        self._members = {root: tasks for root, tasks in self._members.items() if root in roots}
        self._fetched &= roots

    def _take(self, task: TaskSummary) -> None:
        members = self._members.setdefault(root_of(task), {})
        known = members.get(task.id)
        if known is None or (task is not known and task.version >= known.version):
            self._drawn.pop(root_of(task), None)
            whole = isinstance(task, Task)  # Its text and result are not worth keeping.
            members[task.id] = TaskSummary.model_validate(dict(task)) if whole else task

    def _want(self, root_id: str) -> None:
        if root_id not in self._fetched and not self._network.problem:
            self._fetched.add(root_id)
            self._wanted.add(root_id)
            self._fetch.request()

    async def _fetch_wanted(self) -> None:
        hub = self._network.hub
        while self._wanted:
            root_id = self._wanted.pop()
            try:
                for task in await tasks_below(hub, root_id):
                    self._take(task)
                self._take(await hub.task(root_id))
            except AnetError as error:
                if error.reason is not Reason.TASK_NOT_FOUND:  # That root is in another network.
                    raise
        self._changed()
