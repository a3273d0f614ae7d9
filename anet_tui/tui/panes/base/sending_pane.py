"""A list pane from which tasks and messages can be sent."""

from functools import partial

from anet_tui.tui.dialogs.compose import BroadcastForm, MessageForm, TaskForm
from anet_tui.tui.input.actions import action, keyed
from anet_tui.tui.panes.base.list_pane import ListPane
from anet_tui.tui.panes.base.pane import Pane
from anet_tui.tui.panes.tasks.comparison import Comparison
from anet_tui.tui.state.rights import cannot_send
from anet_tui.tui.widgets.table import Row
from hub.protocol.nodes.models import Node

NO_NODES = "There are no nodes; press {room.show_nodes:2} to add one."


def without_nodes(pane: Pane) -> str | None:
    return cannot_send(pane.network) or (None if pane.network.nodes else keyed(NO_NODES))


class SendingPane(ListPane[Row]):
    def selected_node(self) -> Node | None:
        """Return the node that the selected row is about."""
        raise NotImplementedError

    def marked_nodes(self) -> list[Node]:
        return []

    def _recipient(self) -> Node:
        return self.selected_node() or next(iter(self.network.nodes.values()))

    @action(
        "n",
        "new task",
        "Send a task, to all marked nodes if there are any",
        unless=without_nodes,
        essential=True,
    )
    async def new_task(self) -> None:
        to = self.marked_nodes() or [self._recipient()]
        await self.app.push_screen(TaskForm(self.room, to, partial(Comparison, self.room)))

    @action("m", "message", "Send a message, which starts no run", unless=without_nodes)
    async def new_message(self) -> None:
        await self.app.push_screen(MessageForm(self.room, self._recipient()))

    @action("b", "broadcast", "Give every node the same task", unless=without_nodes)
    async def broadcast(self) -> None:
        await self.app.push_screen(BroadcastForm(self.room))
