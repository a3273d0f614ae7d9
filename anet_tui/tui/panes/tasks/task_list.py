"""Every task in the network, and the selected one in full."""

from collections.abc import Callable, Sequence
from functools import partial

from anet_tui.client.task_tree import Branch
from anet_tui.formatting.safe_text import safe_line
from anet_tui.formatting.values import sender_of, short_id, spent
from anet_tui.tui.input.actions import keyed
from anet_tui.tui.panes.base.list_pane import LOADING
from anet_tui.tui.panes.base.paged_pane import PagedPane
from anet_tui.tui.panes.tasks.document import result_of, task_document
from anet_tui.tui.state import clock
from anet_tui.tui.state.jobs import attempt
from anet_tui.tui.state.task_watch import TaskWatch
from anet_tui.tui.state.trees import Trees, root_of
from anet_tui.tui.widgets.blocks import Block, note
from anet_tui.tui.widgets.labels import (
    PRIVATE,
    UNREACHABLE,
    age_label,
    branch_time,
    status_label,
    task_label,
)
from anet_tui.tui.widgets.room import Room
from anet_tui.tui.widgets.spans import Span, muted, ranked
from anet_tui.tui.widgets.table import Column, Table
from hub.protocol.base import build
from hub.protocol.errors import AnetError, Reason
from hub.protocol.events import Event
from hub.protocol.nodes.models import Node, NodeStatus
from hub.protocol.sorting import cost_rank
from hub.protocol.tasks.models import BranchTotal, Priority, TaskFilter, TaskSummary

_ABOUT = "A task is one request to one node. Its steps, output and result appear here."
_SORTS = {
    "STATE": "state",
    "NODE": "node",
    "TASK": "text",
    "FROM": "sender",
    "TIME": "time",
    "COST": "cost",
    "AGE": "age",
}
_PRIORITY_MARKS = {Priority.HIGH: "↑ ", Priority.NORMAL: "", Priority.LOW: "↓ "}


def _title(task: TaskSummary) -> Span:
    return Span(_PRIORITY_MARKS[task.priority] + task.title) if task.readable else PRIVATE


class TaskList(PagedPane[TaskSummary]):
    TITLE = "Tasks"
    MARKS = True
    EMPTY = "No tasks yet. Press {sending.new_task:n} to send one."

    def __init__(self, room: Room) -> None:
        columns: list[Column[TaskSummary]] = [
            Column("STATE", self._state, 16, fitted=True),
            Column("NODE", lambda task: Span(task.node), 26, fitted=True, lead=self._lines_to),
            Column("TASK", _title),
            Column("FROM", self._sender, 12, fitted=True, shown_from=70),
            Column("TIME", self._time, 6),
            Column("COST", self._cost, 10, fitted=True),
            Column("AGE", lambda task: age_label(task.created_at), 4, shown_from=70),
        ]
        super().__init__(room, Table(columns, lambda task: task.id))
        self._watch: TaskWatch | None = None
        self._expanded = False
        self._trees = Trees(self, self.network, self.network_changed)
        self._branches: dict[str, Branch] = {}
        self._totals: dict[str, BranchTotal] = {}

    async def fetch(self, cursor: str | None) -> tuple[list[TaskSummary], str | None]:
        page = await self.network.hub.tasks(build(TaskFilter, **self.page_query(cursor, _SORTS)))
        self._totals = page.branches
        return page.tasks, page.next_cursor

    def rows_for(self, page: list[TaskSummary]) -> list[TaskSummary]:
        # An older page's tasks have their children on the newer ones.
        if self.at_newest and not self.search:
            self._trees.keep_only(page)
        if self.search or self.table.order:
            rows = [self._apart(task) for task in page]
        else:
            rows = self._trees.arrange(page)
        self._branches = {branch.task.id: branch for branch in rows}
        return [branch.task for branch in rows]

    def _apart(self, task: TaskSummary) -> Branch:
        """Return the task as a row without its tree, whose other tasks may be on any page."""
        total = self._totals.get(task.id) or task
        return Branch(task, "", total.usage, total.ended_at)

    def show_rows(self, rows: Sequence[TaskSummary], empty: str, place: str = "") -> None:
        other_view = keyed("{tabbed.next_view:tab} schedules")
        super().show_rows(rows, empty, " · ".join(filter(None, (place, other_view))))

    def tasks_in_view(self) -> list[str]:
        return [self.table.selected.id] if self.table.selected else []

    def text(self) -> str:
        task = self._watch.task if self._watch else None
        return (task and result_of(task)) or super().text()

    def use_text(self, use: Callable[[str], None]) -> None:
        async def fetch(task_id: str) -> None:
            if not (result := result_of(await self.network.hub.task(task_id))):
                raise AnetError(Reason.WRONG_STATE, "Its detail is still loading; try again.")
            use(result)

        self.selection_changed()
        if self._watch and self._watch.task is None:
            attempt(self, partial(fetch, self._watch.task_id))
        else:
            use(self.text())

    def row_in(self, event: Event) -> TaskSummary | None:
        return event.task

    def later(self, known: TaskSummary, heard: TaskSummary) -> TaskSummary:
        return heard if heard.version >= known.version else known

    def enter(self, subject: object = None) -> None:
        super().enter(subject)
        if isinstance(subject, TaskSummary):
            self.reveal(subject)
        elif isinstance(subject, Node):
            self.filter_by(subject.alias)
        elif isinstance(subject, str):  # An id. The filter finds it on any page.
            self.filter_by(subject)

    def notice(self, event: Event) -> None:
        self._trees.notice(event)
        if self._trees.crowded:
            self._trees.keep_only(self.table.rows)
        super().notice(event)
        if self._watch:
            self._watch.notice(event)
        task = self.table.selected
        if self.in_front and event.task and task and root_of(task) == root_of(event.task):
            self.reader.update()

    def network_changed(self) -> None:
        super().network_changed()
        self.reader.update()

    def selected_node(self) -> Node | None:
        task = self.table.selected
        return self.network.nodes.get(task.node_id) if task else None

    def selection_changed(self) -> None:
        task = self.table.selected
        title = f"{short_id(task.id)} · {sender_of(task)} → {task.node}" if task else ""
        self.reader.entitle(*[Span(safe_line(title))] if task else ())
        if (task and task.id) != (self._watch and self._watch.task_id):
            if self._watch:
                self._watch.close()
            self._watch = (
                TaskWatch(self, self.network, task.id, self._task_changed) if task else None
            )
            self._expanded = False
            self.reader.begin()

    def document(self) -> list[Block]:
        if (watch := self._watch) is None:
            return [note(_ABOUT)]
        if watch.task is None:
            return [note(watch.problem.message if watch.problem else LOADING)]
        # A filtered or sorted list holds only parts of a tree.
        tree = self._trees.around(watch.task, fetch=bool(self.search or self.table.order))
        return list(
            task_document(self.network, watch, tree, roomy=self.roomy, expanded=self._expanded)
        )

    def _task_changed(self) -> None:
        if self._watch and self._watch.task and not self._watch.task.state.ended:
            self.reader.follows = True
        self.reader.update()

    def _lines_to(self, task: TaskSummary) -> str:
        return self._prefix(task) or ("… " if task.parent_id else "")

    def _prefix(self, task: TaskSummary) -> str:
        """Return the tree lines before the task, or none while the list is sorted."""
        return "" if self.table.order else self._branches[task.id].prefix

    def _time(self, task: TaskSummary) -> Span:
        branch = self._branches[task.id]
        return ranked(muted(branch_time(branch)), branch.seconds(clock.now()))

    def _cost(self, task: TaskSummary) -> Span:
        usage = self._branches[task.id].usage
        return ranked(Span(spent(usage)), cost_rank(usage.cost, usage.tokens))

    def _sender(self, task: TaskSummary) -> Span:
        if self._prefix(task) and task.sender != task.sender_user:
            return Span("")  # The lines lead to the node that sent it.
        return muted("you") if self.network.is_mine(task.sender_id) else Span(sender_of(task))

    def _state(self, task: TaskSummary) -> Span:
        if self.network.unreachable(task):
            return UNREACHABLE
        return status_label(NodeStatus.PAUSED) if self.network.pause_of(task) else task_label(task)
