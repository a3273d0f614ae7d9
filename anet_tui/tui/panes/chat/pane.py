"""Talking with one node. Each turn is a task, and a conversation is their shared context."""

from functools import partial

from textual.containers import Vertical
from textual.widget import Widget

from anet_tui.formatting.safe_text import safe_line
from anet_tui.formatting.values import counted
from anet_tui.tui.dialogs import node_control
from anet_tui.tui.dialogs.choose import Choice, Picker
from anet_tui.tui.input.access import Need
from anet_tui.tui.input.actions import action, keyed, view_action
from anet_tui.tui.input.advice import refusal_text
from anet_tui.tui.panes.base.list_pane import LOADING, ListPane
from anet_tui.tui.panes.nodes.document import matching
from anet_tui.tui.panes.tasks.document import chat_turn
from anet_tui.tui.state.conversation import ChatConversation, my_tasks
from anet_tui.tui.state.jobs import attempt
from anet_tui.tui.state.network import NetworkState
from anet_tui.tui.state.rights import cannot_send
from anet_tui.tui.state.saved import Draft
from anet_tui.tui.widgets.blocks import GAP, Block, note
from anet_tui.tui.widgets.composer import Composer
from anet_tui.tui.widgets.fields import Problem
from anet_tui.tui.widgets.labels import age_label, status_label
from anet_tui.tui.widgets.notice import tell
from anet_tui.tui.widgets.room import Room
from anet_tui.tui.widgets.spans import Span, content, dotted, muted
from anet_tui.tui.widgets.table import Column, Table
from hub.protocol.errors import AnetError
from hub.protocol.events import Event
from hub.protocol.nodes.models import Node
from hub.protocol.tasks.models import TaskSummary

_COLUMNS: list[Column[Node]] = [
    Column("", lambda node: Span(node.alias)),
    Column("", lambda node: status_label(node.status), 9, fitted=True),
]
_GO_NOW = " {chat.redirect:ctrl+t} stops that and goes now."


def chat_document(network: NetworkState, talk: ChatConversation, expanded: bool) -> list[Block]:
    if not talk.loaded and not talk.turns:
        return [note(talk.problem.message if talk.problem else LOADING)]
    if not talk.turns:
        invitation = keyed(
            "A new conversation. Write below, and press {composer.send:enter} to send."
        )
        return [note(cannot_send(network) or invitation)]
    earlier = note(keyed("{chat.earlier_turns:ctrl+g} shows earlier turns"))
    blocks: list[Block] = [earlier, GAP] if talk.has_earlier else []
    waiting = talk.waiting_turns
    for turn in talk.turns.values():
        if turn.task:
            blocks += chat_turn(network, turn.task, turn.live, expanded)
            if turn.task in waiting:
                how = keyed(_GO_NOW) if turn.task is waiting[-1] else ""
                blocks.insert(-1, note(f"Waits for the turn above.{how}", "$warning"))
        else:
            blocks += [note(turn.problem.message if turn.problem else LOADING), GAP]
    return blocks[:-1]


def _without_node(pane: "ChatPane") -> str | None:
    return None if pane.conversation else "There is no node to talk to; add one in Nodes."


def _cannot_write(pane: "ChatPane") -> str | None:
    return _without_node(pane) or cannot_send(pane.network)


def _nothing_runs(pane: "ChatPane") -> str | None:
    running = pane.conversation and pane.conversation.open_tasks
    return None if running else "Nothing is running in this conversation."


class ChatPane(ListPane[Node]):
    TITLE = "Chat"

    def __init__(self, room: Room) -> None:
        super().__init__(room, Table(_COLUMNS, lambda node: node.id))
        self.conversation: ChatConversation | None = None
        self.composer = Composer(self._send, Draft())
        self._problem = Problem()
        self._left_open: dict[str, str | None] = {}
        """For each node visited, its conversation's id; None for one not yet begun."""
        self._entered_early = False
        """Before the nodes were known, and so before there was a text box to go to."""
        self._sending = False
        self._expanded = False

    def compose_detail(self) -> Widget:
        return Vertical(self.reader, self._problem, self.composer, id="talk")

    def on_mount(self) -> None:
        self.network_changed()

    def enter(self, subject: object = None) -> None:
        super().enter(subject)
        self._entered_early = not self.network.loaded
        if isinstance(subject, Node | TaskSummary):
            self.table.select(subject.id if isinstance(subject, Node) else subject.node_id)
            self.selection_changed()
        if isinstance(subject, TaskSummary):
            self._open(self.table.selected, subject.context_id)
        if self.composer.display:
            self.take_focus(self.composer)

    def notice(self, event: Event) -> None:
        if self.conversation:
            self.conversation.notice(event)

    def tasks_in_view(self) -> list[str]:
        return list(self.conversation.turns) if self.conversation else []

    def network_changed(self) -> None:
        empty = "No match" if self.search else "No nodes" if self.network.loaded else ""
        before = self.conversation
        self.show_rows(matching(self.network.nodes, self.search), empty)
        if before and self.conversation is not before and self.screen.focused is self.composer:
            self._problem.show(f"{before.node.alias} has left the list; this is another node.")
        if self._entered_early and self.network.loaded:
            self.enter()
        self.reader.update()

    def search_changed(self) -> None:
        self.network_changed()

    def selection_changed(self) -> None:
        node = self.table.selected
        if (node and node.id) != (self.conversation and self.conversation.node.id):
            visited = node is not None and node.id in self._left_open
            context_id = self._left_open.get(node.id) if node else None
            self._open(node, context_id, new=visited and context_id is None)
        self.composer.display = not _cannot_write(self)
        if not self.composer.display and self.screen.focused is self.composer:
            self.take_focus(self.table)
        if node:
            self.composer.placeholder = content(Span(f"Write to {safe_line(node.alias)}"))
            runtime = safe_line(node.model or node.runtime or "")
            title = dotted(Span(safe_line(node.alias)), muted(runtime) if runtime else None)
        self.reader.entitle(*title if node else ())

    def _open(self, node: Node | None, context_id: str | None = None, new: bool = False) -> None:
        if old := self.conversation:
            old.close()
            if old.loaded:
                self._left_open[old.node.id] = old.context_id
        self.conversation = (
            ChatConversation(self, self.network, node, self._conversation_changed, context_id, new)
            if node
            else None
        )
        self.composer.switch_to(self.room.drafts[node.id] if node else Draft())
        self._problem.show(None)
        self.reader.begin(follow=True)

    def _conversation_changed(self) -> None:
        self.reader.update()
        self.refresh_bindings()

    def document(self) -> list[Block]:
        if (talk := self.conversation) is None:
            if self.search or not self.network.loaded:
                return [note(self.no_match() if self.search else self.network.unloaded)]
            hint = keyed("There is no node to talk to yet. Press {room.show_nodes:2} to add one.")
            return [note(hint)]
        return chat_document(self.network, talk, self._expanded)

    def _send(self, interrupting: bool = False) -> None:
        talk, text = self.conversation, self.composer.text
        if talk and text.strip() and not self._sending:
            self._sending = True
            attempt(self, partial(self._deliver, talk, text, interrupting))

    async def _deliver(self, talk: ChatConversation, text: str, interrupting: bool) -> None:
        draft = self.room.drafts[talk.node.id]
        try:
            task = await talk.send(text, draft.message_id(talk.context_id, text))
        except AnetError as error:
            self._problem.show(refusal_text(error))
            return
        finally:
            self._sending = False
        # The text stayed in place until the hub had it, and more may have been typed since.
        draft.sent(text)
        if self.conversation and self.conversation.node.id == task.node_id:
            self.composer.replace_all(self.composer.text.removeprefix(text))
        self._problem.show(None)
        self.reader.bottom()
        if interrupting:
            await self.network.hub.interrupt(task.id)

    @action(
        "enter i tab",
        "write",
        "Write to the selected node",
        when=lambda pane: pane.screen.focused is not pane.composer,
        unless=_cannot_write,
    )
    def write(self) -> None:
        self.take_focus(self.composer)

    @view_action(
        "escape tab",
        "all keys",
        "Leave the text box for the list of nodes, where all keys work",
        when=lambda pane: pane.screen.focused is pane.composer,
    )
    def leave_composer(self) -> None:
        self.take_focus(self.table)

    @action("ctrl+c", "interrupt", "Interrupt the answer", unless=_nothing_runs)
    def interrupt(self) -> None:
        if self.conversation:
            attempt(self, self.conversation.interrupt)

    @action(
        "ctrl+t",
        "send now",
        "Stop the running turn, and go on with what you wrote or what waits",
        unless=lambda pane: _cannot_write(pane) or _nothing_runs(pane),
    )
    def redirect(self) -> None:
        if self.composer.text.strip():
            self._send(interrupting=True)
        elif self.conversation and (waiting := self.conversation.waiting_turns):
            attempt(self, partial(self.network.hub.interrupt, waiting[-1].id))
        else:
            tell(self, "Write what it should do instead, first.", "warning")

    @action(
        "A",
        "attach",
        "Open the agent in this terminal, on this conversation",
        needs=Need.DAEMON | Need.MACHINE,
        unless=lambda pane: node_control.cannot_attach(pane.network, pane.table.selected),
        footer=False,
    )
    def attach(self) -> None:
        if talk := self.conversation:
            node_control.attach(self.room, talk.node, next(reversed(talk.turns), None))

    @action("n ctrl+n", "new chat", "Begin a new conversation", unless=_cannot_write)
    def new_conversation(self) -> None:
        self._open(self.table.selected, new=True)
        self.write()

    @view_action("o ctrl+o", "earlier", "Open an earlier conversation", unless=_without_node)
    def earlier_conversations(self) -> None:
        if node := self.table.selected:
            attempt(self, partial(self._offer_conversations, node))

    async def _offer_conversations(self, node: Node) -> None:
        conversations: dict[str, list[TaskSummary]] = {}
        for task in await my_tasks(self.network, node):
            conversations.setdefault(task.context_id, []).append(task)
        choices = [
            Choice(
                turns[-1].title,
                partial(self.room.show, "chat", turns[0]),
                f"{counted(len(turns), 'turn')} · {age_label(turns[0].created_at).text} ago",
            )
            for turns in conversations.values()
        ]
        await self.app.push_screen(Picker(f"Recent conversations with {node.alias}", choices))

    @view_action("pageup", "scroll", "Scroll the conversation up", footer=False)
    def scroll_back(self) -> None:
        self.reader.page_up()

    @view_action("pagedown", "scroll", "Scroll the conversation down", footer=False)
    def scroll_on(self) -> None:
        self.reader.page_down()

    @view_action(
        "ctrl+g",
        "earlier turns",
        "Show earlier turns of a long conversation",
        unless=lambda pane: (
            None if pane.conversation and pane.conversation.has_earlier else "All turns are shown."
        ),
        footer=False,
    )
    def earlier_turns(self) -> None:
        if self.conversation:
            self.conversation.load_earlier()

    @view_action("e ctrl+r", "expand", "Show or fold all steps and long requests")
    def toggle_requests(self) -> None:
        self._expanded = not self._expanded
        self.reader.forget_folds()

    @view_action("[ ctrl+up", "previous step", "Unfold the previous step", footer=False)
    def previous_step(self) -> None:
        self.reader.unfold_next(-1)

    @view_action("] ctrl+down", "next step", "Unfold the next step", footer=False)
    def next_step(self) -> None:
        self.reader.unfold_next(1)

    def text(self) -> str:
        """Return the last answer or, if there is none, the whole conversation as shown."""
        turns = self.conversation.turns.values() if self.conversation else ()
        answers = [turn.task.result for turn in turns if turn.task and turn.task.result]
        return answers[-1] if answers else super().text()
