"""The Tasks pane, with the actions on a task."""

from collections.abc import Awaitable, Callable
from functools import partial

from anet_tui.client.task_tree import branches
from anet_tui.formatting.bulk import HARM, by_state, refusals, summary
from anet_tui.formatting.safe_text import safe_line
from anet_tui.formatting.values import counted, short_id
from anet_tui.tui.dialogs import node_control
from anet_tui.tui.dialogs.bulk import (
    BulkAction,
    confirm_for_marked,
    confirm_together,
    none_can,
    report,
)
from anet_tui.tui.dialogs.choose import Choice, Confirm, node_picker
from anet_tui.tui.input.access import Need
from anet_tui.tui.input.actions import action, keyed, view_action
from anet_tui.tui.input.advice import refusal_text
from anet_tui.tui.panes.base.tabbed_pane import TabbedPane
from anet_tui.tui.panes.tasks.comparison import Comparison
from anet_tui.tui.panes.tasks.schedules import SchedulesView
from anet_tui.tui.panes.tasks.task_list import TaskList
from anet_tui.tui.state.jobs import attempt
from anet_tui.tui.state.rights import cannot_change, lacks_role
from anet_tui.tui.widgets.notice import tell
from hub.protocol.accounts.models import Role
from hub.protocol.base import build
from hub.protocol.nodes.models import Node
from hub.protocol.nodes.pause import can_continue, reassign_warning
from hub.protocol.tasks.bulk import BulkMove, BulkOrder, CountQuery
from hub.protocol.tasks.lifecycle import MOVES, Move, State, allows
from hub.protocol.tasks.models import TaskSummary


def _name(task: TaskSummary) -> str:
    return task.title or short_id(task.id)


def _without_task(pane: "TasksView") -> str | None:
    hint = "No task is selected; {sending.new_task:n} sends one."
    return None if pane.table.selected else keyed(hint)


def _forbids(move: Move, done: str) -> Callable[["TasksView"], str | None]:
    return lambda pane: _without_task(pane) or none_can(pane.chosen, pane.obstacle(move, done))


def _without_node(pane: "TasksView") -> str | None:
    deleted = None if pane.selected_node() else "This task's node has been deleted."
    return _without_task(pane) or deleted


def _cannot_continue(pane: "TasksView") -> str | None:
    return _without_task(pane) or none_can(pane.chosen, pane.cannot_continue)


class TasksView(TaskList):
    def open_below(self, task: TaskSummary) -> int:
        _, *below = branches(task, (branch.task for branch in self._trees.around(task)))
        return sum(not branch.task.state.ended for branch in below)

    def obstacle(self, move: Move, done: str) -> Callable[[TaskSummary], str | None]:
        def of(task: TaskSummary) -> str | None:
            # Its branches may outlive it.
            if allows(task.state, move) or (move is Move.CANCEL and self.open_below(task)):
                return cannot_change(self.network, task)
            return f"This task is {task.state}, so it cannot be {done}."

        return of

    def cannot_continue(self, task: TaskSummary) -> str | None:
        if not can_continue(task):
            return "Only a task that was cut short in its turn can be continued."
        return cannot_change(self.network, task)

    async def _for_marked(
        self,
        verb: str,
        unless: Callable[[TaskSummary], str | None],
        do: Callable[[str], Awaitable[object]],
        harm: str,
    ) -> None:
        bulk = BulkAction(verb, "task", _name, unless, harm)
        await confirm_for_marked(self.table, bulk, lambda task: do(task.id))

    async def _move_marked(self, move: BulkMove, done: str, key_for_all: str) -> None:
        async def run(tasks: list[TaskSummary]) -> None:
            await self._move_many(move, build(BulkOrder, ids=[task.id for task in tasks]))

        harm = HARM[move]
        if self._has_older or not self.at_newest:
            harm += keyed(f" Other pages are left as they are; {key_for_all} takes them too.")
        bulk = BulkAction(move.capitalize(), "task", _name, self.obstacle(Move(move), done), harm)
        await confirm_together(self.table, bulk, run)

    async def _move_matching(self, move: BulkMove) -> None:
        selection = {"search": self.search or None, "state": sorted(MOVES[Move(move)][0])}
        count = await self.network.hub.count(build(CountQuery, move=move, **selection))
        matching = f" that matches /{safe_line(self.search)}" if self.search else ""
        if not count.total:
            tell(self, f"There is no task to {move}{matching}.")
            return
        order = build(BulkOrder, as_of=count.as_of, **selection)
        label = f"{move.capitalize()} {counted(count.total, 'task')}"
        question = f"From all pages of the list{matching}: {by_state(count)}.\n\n{HARM[move]}"
        choice = Choice(label, partial(self._move_many, move, order, count.total))
        await self.app.push_screen(Confirm(f"{label}?", question, choice, no="Go back"))

    async def _move_many(self, move: BulkMove, order: BulkOrder, expected: int = 0) -> None:
        """Cancel or retry several tasks and report the outcome. Refused rows stay marked."""
        result = await self.network.hub.move_many(move, order)
        done = {task.id for task in result.done}
        self.table.set_marks([task for task in self.table.rows if task.id in done], marked=False)
        remarks = [safe_line(line) for line, _ in refusals(result, refusal_text)]
        await report(self.table, summary(move, result, expected), remarks)

    @view_action(
        "enter",
        "open",
        "Read the task in full, with its timeline",
        when=lambda pane: not pane.zoomed,
        unless=_without_task,
    )
    def open(self) -> None:
        self.zoom()

    @action(
        "c",
        "cancel",
        "Cancel the task, with all its branches",
        unless=_forbids(Move.CANCEL, "canceled"),
    )
    async def cancel(self) -> None:
        if self.table.marked:
            await self._move_marked("cancel", "canceled", "{tasks.cancel_all:X}")
            return
        task = self.row
        cancel = partial(self.network.hub.cancel, task.id)
        if not ((below := self.open_below(task)) or task.state is State.RUNNING):
            attempt(self, cancel)
            return
        doing = "is working on" if task.state is State.RUNNING else "was given"
        question = f"{task.node} {doing} “{task.title}”."
        if below:
            question += f" Its branches go too: {counted(below, 'open task')} below it."
        stop = Choice("Stop the run", cancel, "What it has written so far is kept")
        await self.app.push_screen(Confirm("Cancel this task?", question, stop, no="Let it run"))

    @action("r", "retry", "Run the task again", unless=_forbids(Move.RETRY, "retried"))
    async def retry(self) -> None:
        if self.table.marked:
            await self._move_marked("retry", "retried", "{tasks.retry_all:R}")
        else:
            self._again(self.network.hub.retry)

    @action(
        "X",
        "cancel all",
        "Cancel all that the filter matches, on every page",
        when=lambda pane: not pane.zoomed,
        unless=lambda pane: lacks_role(pane.network, Role.MEMBER, "change tasks"),
        footer=False,
    )
    def cancel_all(self) -> None:
        attempt(self, partial(self._move_matching, "cancel"))

    @action(
        "R",
        "retry all",
        "Retry all that the filter matches, on every page",
        when=lambda pane: not pane.zoomed,
        unless=lambda pane: lacks_role(pane.network, Role.MEMBER, "change tasks"),
        footer=False,
    )
    def retry_all(self) -> None:
        attempt(self, partial(self._move_matching, "retry"))

    @action("C", "continue", "Go on from where it was cut short", unless=_cannot_continue)
    async def carry_on(self) -> None:
        do = self.network.hub.continue_task
        if self.table.marked:
            harm = "A coding agent goes on in its conversation; any other runtime starts over."
            await self._for_marked("Continue", self.cannot_continue, do, harm)
        else:
            self._again(do)

    def _again(self, do: Callable[[str], Awaitable[TaskSummary]]) -> None:
        task = self.row

        async def run() -> None:
            self._follow(task, await do(task.id))

        attempt(self, run)

    def _follow(self, task: TaskSummary, again: TaskSummary) -> None:
        """Select the new task if a rerun made one, as it does for a task from A2A."""
        if again.id != task.id:
            self.enter(again)
            tell(self, f"{short_id(task.id)} stays ended; it runs again as {short_id(again.id)}.")

    @action(
        "a", "reassign", "Give the task to another node", unless=_forbids(Move.REASSIGN, "moved")
    )
    async def reassign(self) -> None:
        task = self.row

        async def to(node: Node) -> None:
            def move(task_id: str) -> Awaitable[TaskSummary]:
                return self.network.hub.reassign(task_id, node.id)

            async def move_selected() -> None:
                self._follow(task, await move(task.id))

            warning = next(filter(None, map(self._reassign_warning, self.chosen)), None)
            if self.table.marked:
                harm = f"They go to {node.alias}. {warning or ''}"
                unless = self.obstacle(Move.REASSIGN, "moved")
                await self._for_marked("Reassign", unless, move, harm)
            elif warning:
                choice = Choice(f"Reassign to {node.alias}", move_selected)
                await self.app.push_screen(Confirm("It may run twice", warning, choice))
            else:
                await move_selected()

        theirs = {each.node_id for each in self.chosen}
        others = [node for node in self.network.nodes.values() if {node.id} != theirs]
        await self.app.push_screen(node_picker("Reassign to", others, to))

    def _reassign_warning(self, task: TaskSummary) -> str | None:
        # A node's going brings no new copy of its tasks.
        cut_off = {"node_unreachable": self.network.unreachable(task)}
        return reassign_warning(task.model_copy(update=cut_off))

    @action(
        "A",
        "attach",
        "Open the agent in this terminal, on the task's conversation",
        needs=Need.DAEMON | Need.MACHINE,
        unless=lambda pane: (
            _without_node(pane) or node_control.cannot_attach(pane.network, pane.selected_node())
        ),
        footer=False,
    )
    def attach(self) -> None:
        if node := self.selected_node():
            node_control.attach(self.room, node, self.row.id)

    @view_action("f", "follow up", "Continue the task's conversation in Chat", unless=_without_node)
    async def follow_up(self) -> None:
        await self.room.show("chat", self.row)

    @view_action(
        "e",
        "expand",
        "Show or fold a long request and all steps",
        unless=_without_task,
        footer=False,
    )
    def toggle_request(self) -> None:
        self._expanded = not self._expanded
        self.reader.forget_folds()
        self.reader.follows = False
        if not self.roomy:
            self.zoom()
        self.reader.update()

    @view_action(
        "=",
        "compare",
        "Show the marked tasks' answers side by side",
        unless=lambda pane: (
            None if pane.chosen[1:] else keyed("Mark two tasks or more with {list.mark:space}.")
        ),
        essential=True,
    )
    async def compare(self) -> None:
        await self.app.push_screen(Comparison(self.room, self.table.marked))


class TasksPane(TabbedPane):
    VIEWS = (TasksView, SchedulesView)
    SCOPE = "tabbed"

    # The footer is needed for what is done to a task, so the lists' frames name this key.
    @view_action("tab right", "next view", "Show the next view", footer=False)
    def next_view(self) -> None:
        super().next_view()
