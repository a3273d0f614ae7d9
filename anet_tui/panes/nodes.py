"""The network's nodes, and what can be done to them."""

from collections.abc import Callable
from functools import partial

from textual.app import ComposeResult

from anet_tui.format import counted
from anet_tui.panes.base import LOADING
from anet_tui.panes.node_document import matching, node_document
from anet_tui.panes.sending import SendingPane
from anet_tui.panes.welcome import Welcome
from anet_tui.room.access import Need
from anet_tui.room.actions import action
from anet_tui.room.jobs import Coalesced, attempt
from anet_tui.room.labels import status_label
from anet_tui.room.network import is_fresh_start
from anet_tui.room.rights import cannot_add_node, cannot_control, cannot_manage, cannot_reach
from anet_tui.room.spans import Span, muted
from anet_tui.safe_text import safe_line
from anet_tui.screens.bulk import Deed, confirm_for_marked, none_can
from anet_tui.screens.choose import Choice, Confirm, Picker
from anet_tui.screens.fields_form import Ask, Typed
from anet_tui.screens.node_control import control_node
from anet_tui.screens.node_form import agent_choices
from anet_tui.screens.room import Room
from anet_tui.screens.settings import open_node_settings
from anet_tui.widgets.blocks import GAP, Block, Heading, Plain, note
from anet_tui.widgets.fields import Field
from anet_tui.widgets.notice import tell
from anet_tui.widgets.table import Column, Table
from hub.protocol.errors import AnetError
from hub.protocol.events import Event
from hub.protocol.nodes import Node, NodeAction

_LOG_LINES = 1_000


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


def _without_node(pane: "NodesPane") -> str | None:
    return None if pane.table.selected else "No node is selected; a adds one."


def _cannot(verb: NodeAction) -> Callable[["NodesPane"], str | None]:
    return lambda pane: (
        _without_node(pane)
        or none_can(pane.chosen, partial(cannot_control, pane.network, verb=verb))
    )


def _cannot_delete(pane: "NodesPane") -> str | None:
    obstacle = partial(cannot_manage, pane.network, verb="delete")
    return _without_node(pane) or none_can(pane.chosen, obstacle)


def _cannot_rename(pane: "NodesPane") -> str | None:
    return _without_node(pane) or cannot_manage(pane.network, pane.node, "rename")


def _cannot_change(pane: "NodesPane") -> str | None:
    return _without_node(pane) or cannot_reach(pane.network, pane.node, "change its options")


def _cannot_read_log(pane: "NodesPane") -> str | None:
    return _without_node(pane) or cannot_reach(pane.network, pane.node, "read its log")


class NodesPane(SendingPane[Node]):
    TITLE = "Nodes"
    MARKS = True

    def __init__(self, room: Room) -> None:
        super().__init__(room, Table(_COLUMNS, lambda node: node.id))
        self._welcome = Welcome(room)
        self._shown_id: str | None = None
        self._log: Block = GAP
        self._reload_log = Coalesced(self, self._load_log, pause=0.3)

    def compose(self) -> ComposeResult:
        yield self._welcome
        yield from super().compose()

    def on_mount(self) -> None:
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
        self.reader.update()

    def document(self) -> list[Block]:
        node = self.table.selected
        return [*node_document(self.network, node), GAP, Heading("Log"), self._log] if node else []

    async def _load_log(self) -> None:
        if (node := self.table.selected) is None:
            return
        try:
            obstacle = _cannot_read_log(self)
            text = "" if obstacle else await self.network.client.node_logs(node.id, _LOG_LINES)
            log: Block = Plain(text) if text.strip() else note(obstacle or "Nothing is logged yet.")
        except AnetError as error:
            log = note(error.message)
        if node.id == self._shown_id:
            self._log = log
            self.reader.update()

    def back(self) -> None:
        if self.zoomed:
            self.reader.begin()
        super().back()

    @property
    def node(self) -> Node:
        assert self.table.selected, "the action's `unless` rules this out"
        return self.table.selected

    def marked_nodes(self) -> list[Node]:
        return self.table.marked

    async def _control(self, verb: NodeAction) -> None:
        if not (marked := self.table.marked):
            await control_node(self.room, self.node, verb)
            return
        running = sum(node.running for node in marked) if verb != "start" else 0
        deed: Deed[Node] = Deed(
            verb.capitalize(),
            "node",
            lambda node: node.alias,
            lambda node: self.network.client.control_node(node.id, verb),
            partial(cannot_control, self.network, verb=verb),
            f"This interrupts {counted(running, 'running task')}." if running else "",
        )
        await confirm_for_marked(self.table, deed)

    @action("enter", "chat", "Chat with the node", needs=Need.NOTHING, unless=_without_node)
    async def chat(self) -> None:
        await self.room.show("chat", self.node)

    @action(
        "a",
        "add",
        "Add a node",
        needs=Need.DAEMON,
        unless=lambda pane: cannot_add_node(pane.network),
    )
    async def add(self) -> None:
        await self.app.push_screen(Picker("Add a node", agent_choices(self.room)))

    @action(
        "l",
        "log",
        "Read the end of its log; again to refresh",
        needs=Need.NOTHING,
        unless=_cannot_read_log,
    )
    def read_log(self) -> None:
        self.zoom()
        self.reader.begin(follow=True)
        self._reload_log.request()

    @action("u", "start", "Start the node", unless=_cannot("start"))
    async def start(self) -> None:
        await self._control("start")

    @action("x", "stop", "Stop the node; its queue waits", unless=_cannot("stop"))
    async def stop(self) -> None:
        await self._control("stop")

    @action("d", "delete", "Delete the node", unless=_cannot_delete)
    async def delete(self) -> None:
        if self.table.marked:
            deed: Deed[Node] = Deed(
                "Delete",
                "node",
                lambda node: node.alias,
                lambda node: self.network.client.delete_node(node.id),
                partial(cannot_manage, self.network, verb="delete"),
                "This cancels their open tasks, and destroys for good the keys that are here.",
            )
            await confirm_for_marked(self.table, deed)
            return
        node = self.node

        async def delete() -> None:
            if kept := await self.network.client.delete_node(node.id):
                await self.app.push_screen(Confirm(f"Deleted {node.alias}", kept, no="Close"))
            else:
                tell(self, f"Deleted {node.alias}.")

        open_tasks = node.running + node.queued + node.held
        loss = f", and cancels its {counted(open_tasks, 'open task')}" if open_tasks else ""
        harm = "revokes the worker's token"
        if node.aid:
            here = await self.network.aids_here()
            harm = "destroys its key for good" if node.aid in here else "takes it off the hub"
        question = f"This {harm}{loss}. Its past tasks stay in the hub."
        choice = Choice(f"Delete {node.alias}", delete)
        await self.app.push_screen(Confirm(f"Delete {node.alias}?", question, choice))

    @action("r", "restart", "Restart the node, reading its config again", unless=_cannot("restart"))
    async def restart(self) -> None:
        await self._control("restart")

    @action("R", "rename", "Rename the node", unless=_cannot_rename)
    async def rename(self) -> None:
        node = self.node

        async def answer(typed: Typed) -> None:
            await self.network.hub.rename_node(node.id, typed["alias"])

        text = "Its history and queue stay. The old name leads to it until another node takes it."
        field = ("New name", Field(node.alias, id="alias"))
        await self.app.push_screen(
            Ask(self.room, f"Rename {node.alias}", text, field, answer=answer)
        )

    @action("t", "tasks", "List the node's tasks", needs=Need.NOTHING, unless=_without_node)
    async def list_tasks(self) -> None:
        await self.room.show("tasks", self.node)

    @action("e", "settings", "Change the node's options", needs=Need.DAEMON, unless=_cannot_change)
    def change_settings(self) -> None:
        attempt(self, partial(open_node_settings, self.room, self.node))
