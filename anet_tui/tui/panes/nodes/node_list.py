"""The network's nodes, the selected one with its address and log, and a welcome if none."""

from textual.app import ComposeResult
from textual.widget import Widget
from textual.widgets import Static

from anet_tui.formatting.safe_text import safe_line
from anet_tui.tui.dialogs.choose import choice_table
from anet_tui.tui.dialogs.node_form import agent_choices, suggested
from anet_tui.tui.input.actions import daemon_action
from anet_tui.tui.input.advice import refusal_text
from anet_tui.tui.panes.base.list_pane import LOADING
from anet_tui.tui.panes.base.sending_pane import SendingPane
from anet_tui.tui.panes.nodes.document import matching, node_document
from anet_tui.tui.state.addresses import NodeAddress, address_of
from anet_tui.tui.state.jobs import Coalesced
from anet_tui.tui.state.network import is_fresh_start
from anet_tui.tui.state.rights import cannot_add_node, cannot_reach
from anet_tui.tui.widgets.blocks import GAP, Block, Heading, Plain, note
from anet_tui.tui.widgets.labels import status_label
from anet_tui.tui.widgets.room import Room
from anet_tui.tui.widgets.spans import Span, content, muted
from anet_tui.tui.widgets.table import Column, Table
from hub.protocol.errors import AnetError
from hub.protocol.events import Event
from hub.protocol.nodes.models import Node

_LOG_LINES = 1_000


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

    @daemon_action("enter", "add this agent", "Add the selected agent")
    async def choose(self) -> None:
        if choice := self.table.selected:
            await choice.run()


def _count(number: int) -> Span:
    return Span(str(number)) if number else muted("-")


_COLUMNS: list[Column[Node]] = [
    Column("STATUS", lambda node: status_label(node.status), 9),
    Column("NODE", lambda node: Span(node.alias, "bold"), 20, fitted=True),
    Column("RUNTIME", lambda node: Span(" ".join(filter(None, (node.runtime, node.model))))),
    Column(
        "OWNER@HOST",
        lambda node: muted("@".join(filter(None, (node.owner, node.host)))),
        16,
        fitted=True,
    ),
    Column("RUNNING", lambda node: _count(node.running), 7),
    Column("QUEUED", lambda node: _count(node.queued), 6),
]


class NodeList(SendingPane[Node]):
    TITLE = "Nodes"
    MARKS = True

    def __init__(self, room: Room) -> None:
        super().__init__(room, Table(_COLUMNS, lambda node: node.id))
        self._welcome = Welcome(room)
        self._shown_id: str | None = None
        self._log: Block = GAP
        self.address = NodeAddress()
        """The selected node's."""
        self._addressed: object = None
        self._reload_address = Coalesced(self, self._load_address, pause=0.3)
        self._reload_log = Coalesced(self, self._load_log, pause=0.3)

    def compose(self) -> ComposeResult:
        yield self._welcome
        yield from super().compose()

    def on_mount(self) -> None:
        self.network.gateway.follow()
        self.network_changed()

    def enter(self, subject: object = None) -> None:
        super().enter(subject)
        if self.has_class("-welcoming"):
            self.take_focus(self._welcome.table)
        elif isinstance(subject, Node):
            self.table.select(subject.id)

    def notice(self, event: Event) -> None:
        about = event.task.node_id if event.task else event.node.id if event.node else None
        if self.display and (is_fresh_start(event) or (about and about == self._shown_id)):
            self._reload_log.request()

    def on_show(self) -> None:
        self._reload_log.request()

    def network_changed(self) -> None:
        nodes = matching(self.network.nodes, self.search)
        empty = self.no_match() if self.search else "This network has no nodes."
        self.show_rows(nodes, empty if self.network.loaded else self.network.unloaded)
        welcoming = self.network.loaded and not (
            self.network.nodes or cannot_add_node(self.network)
        )
        if welcoming != self.has_class("-welcoming"):
            self.set_class(welcoming, "-welcoming").remove_class("-zoomed")
            self.enter()

    def search_changed(self) -> None:
        self.network_changed()

    def selected_node(self) -> Node | None:
        return self.table.selected

    def selection_changed(self) -> None:
        node = self.table.selected
        self.reader.entitle(*[Span(safe_line(node.alias))] if node else ())
        if (node_id := node.id if node else None) != self._shown_id:
            self._shown_id, self._log = node_id, note(LOADING)
            self._reload_log.request()
            self.reader.begin()
        gateway = self.network.gateway.status
        addressed = node and (node.id, node.alias, node.published, gateway and gateway.address)
        if addressed != self._addressed:
            self._addressed, self.address = addressed, NodeAddress()
            self._reload_address.request()
        self.reader.update()

    async def _load_address(self) -> None:
        if node := self.table.selected:
            asked, address = self._addressed, await address_of(self.network, node)
            if asked == self._addressed and address != self.address:
                self.address = address
                self.reader.update()

    def document(self) -> list[Block]:
        if (node := self.table.selected) is None:
            return []
        return [*node_document(self.network, node, self.address), GAP, Heading("Log"), self._log]

    async def _load_log(self) -> None:
        if (node := self.table.selected) is None:
            return
        try:
            obstacle = cannot_reach(self.network, node, "read its log")
            text = "" if obstacle else await self.network.client.node_logs(node.id, _LOG_LINES)
            log: Block = Plain(text) if text.strip() else note(obstacle or "Nothing is logged yet.")
        except AnetError as error:
            log = note(refusal_text(error))
        if node.id == self._shown_id:
            self._log = log
            self.reader.update()

    def back(self) -> None:
        if self.zoomed:
            self.reader.begin()
        super().back()
