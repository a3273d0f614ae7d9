"""What the Nodes pane shows until there is a node."""

from textual.app import ComposeResult
from textual.widget import Widget
from textual.widgets import Static

from anet_tui.tui.dialogs.choose import choice_table
from anet_tui.tui.dialogs.node_form import agent_choices, suggested
from anet_tui.tui.input.access import Need
from anet_tui.tui.input.actions import action
from anet_tui.tui.widgets.room import Room
from anet_tui.tui.widgets.spans import Span, content, muted


class Welcome(Widget):
    def __init__(self, room: Room) -> None:
        super().__init__()
        self._room = room
        self.table = choice_table()

    def compose(self) -> ComposeResult:
        yield Static(
            content(
                Span("Add your first agent\n\n", "bold $accent"),
                Span("A node is an agent with a name, a folder and a queue of tasks.\n"),
                muted("Choose one with ↑ and ↓, then press enter."),
            )
        )
        yield self.table

    def on_mount(self) -> None:
        choices = agent_choices(self._room)
        self.table.show(choices)
        self.table.cursor = suggested(choices)

    @action("enter", "add this agent", "Add the selected agent", needs=Need.DAEMON)
    async def choose(self) -> None:
        if choice := self.table.selected:
            await choice.run()
