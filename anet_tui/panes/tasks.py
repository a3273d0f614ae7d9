"""The Tasks pane, and what can be done to a task."""

from collections.abc import Awaitable, Callable
from functools import partial

from anet_tui.format import counted, short_id
from anet_tui.panes.schedules import SchedulesView
from anet_tui.panes.tabbed import TabbedPane
from anet_tui.panes.task_list import TaskList
from anet_tui.room.access import Need
from anet_tui.room.actions import action, keyed
from anet_tui.room.jobs import attempt
from anet_tui.room.rights import cannot_change
from anet_tui.screens import steering
from anet_tui.screens.bulk import Deed, confirm_for_marked, none_can
from anet_tui.screens.choose import Choice, Confirm
from anet_tui.screens.comparison import Comparison
from anet_tui.screens.node_picker import node_picker
from anet_tui.task_tree import branches
from anet_tui.widgets.notice import tell
from hub.protocol.lifecycle import Move, State, allows
from hub.protocol.nodes import Node
from hub.protocol.pausing import can_continue, reassign_warning
from hub.protocol.tasks import TaskSummary


def _without_task(pane: "TasksView") -> str | None:
    return (
        None
        if pane.table.selected
        else keyed("No task is selected; {sending.new_task:n} sends one.")
    )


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
        deed: Deed[TaskSummary] = Deed(
            verb,
            "task",
            lambda task: task.title or short_id(task.id),
            lambda task: do(task.id),
            unless,
            harm,
        )
        await confirm_for_marked(self.table, deed)

    @property
    def _task_selected(self) -> TaskSummary:
        assert self.table.selected, "the action's `unless` rules this out"
        return self.table.selected

    @action(
        "enter",
        "open",
        "Read the task in full, with its timeline",
        needs=Need.NOTHING,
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
            harm = "Their runs stop, and their branches go too."
            await self._for_marked(
                "Cancel", self.obstacle(Move.CANCEL, "canceled"), self.network.hub.cancel, harm
            )
            return
        task = self._task_selected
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
        unless = self.obstacle(Move.RETRY, "retried")
        await self._again("Retry", unless, self.network.hub.retry, "Each runs again.")

    @action("C", "continue", "Go on from where it was cut short", unless=_cannot_continue)
    async def carry_on(self) -> None:
        harm = "Each goes on in its conversation."
        await self._again("Continue", self.cannot_continue, self.network.hub.continue_task, harm)

    async def _again(
        self,
        verb: str,
        unless: Callable[[TaskSummary], str | None],
        do: Callable[[str], Awaitable[TaskSummary]],
        harm: str,
    ) -> None:
        if self.table.marked:
            await self._for_marked(verb, unless, do, harm)
            return
        task = self._task_selected

        async def run() -> None:
            self._follow(task, await do(task.id))

        attempt(self, run)

    def _follow(self, task: TaskSummary, again: TaskSummary) -> None:
        """A task that came through A2A stays ended, and a new one takes its place."""
        if again.id != task.id:
            self.enter(again)
            tell(self, f"{short_id(task.id)} stays ended; it runs again as {short_id(again.id)}.")

    @action(
        "a", "reassign", "Give the task to another node", unless=_forbids(Move.REASSIGN, "moved")
    )
    async def reassign(self) -> None:
        task = self._task_selected

        async def to(node: Node) -> None:
            def move(task_id: str) -> Awaitable[TaskSummary]:
                return self.network.hub.reassign(task_id, node.id)

            async def move_selected() -> None:
                self._follow(task, await move(task.id))

            warning = next(filter(None, map(self._reassign_warning, self.chosen)), None)
            if self.table.marked:
                harm = f"They go to {node.alias}. {warning or ''}"
                await self._for_marked(
                    "Reassign", self.obstacle(Move.REASSIGN, "moved"), move, harm
                )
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
            _without_node(pane) or steering.cannot_attach(pane.network, pane.selected_node())
        ),
        footer=False,
    )
    def attach(self) -> None:
        if node := self.selected_node():
            steering.attach(self.room, node, self._task_selected.id)

    @action(
        "f",
        "follow up",
        "Continue the task's conversation in Chat",
        needs=Need.NOTHING,
        unless=_without_node,
    )
    async def follow_up(self) -> None:
        await self.room.show("chat", self._task_selected)

    @action(
        "e",
        "expand",
        "Show or fold a long request and all steps",
        needs=Need.NOTHING,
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

    @action(
        "=",
        "compare",
        "Show the marked tasks' answers side by side",
        needs=Need.NOTHING,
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
    @action("tab right", "next view", "Show the next view", needs=Need.NOTHING, footer=False)
    def next_view(self) -> None:
        super().next_view()
