"""Messages and replies, which start no run."""

from collections.abc import Callable
from functools import partial

from anet_tui.formatting.safe_text import safe_line
from anet_tui.formatting.values import short_id
from anet_tui.tui.input.actions import view_action
from anet_tui.tui.panes.base.list_pane import LOADING
from anet_tui.tui.panes.base.paged_pane import PagedPane
from anet_tui.tui.panes.tasks.document import WITHHELD
from anet_tui.tui.state.jobs import Coalesced, attempt
from anet_tui.tui.state.network import is_fresh_start
from anet_tui.tui.widgets.blocks import GAP, Block, Plain, Styled, note
from anet_tui.tui.widgets.labels import PRIVATE, age_label, local_time
from anet_tui.tui.widgets.room import Room
from anet_tui.tui.widgets.spans import Span, dotted, muted
from anet_tui.tui.widgets.table import Column, Table
from hub.protocol.base import build
from hub.protocol.errors import AnetError, Reason
from hub.protocol.events import Event
from hub.protocol.messages import MessageFilter, MessageSummary
from hub.protocol.nodes.models import Node


def _delivery(message: MessageSummary) -> Span:
    return Span("✓ delivered", "$success") if message.delivered_at else Span("○ waiting")


def _title(message: MessageSummary) -> Span:
    return Span(("↩ " if message.task_id else "") + message.title) if message.readable else PRIVATE


_COLUMNS: list[Column[MessageSummary]] = [
    Column("STATE", _delivery, 11),
    Column("FROM", lambda message: Span(message.sender), 14, fitted=True),
    Column("TO", lambda message: Span(message.to), 14, fitted=True),
    Column("MESSAGE", _title),
    Column("AGE", lambda message: age_label(message.created_at), 4),
]
_SORTS = {"STATE": "state", "FROM": "sender", "TO": "to", "MESSAGE": "text", "AGE": "age"}


class MessagesPane(PagedPane[MessageSummary]):
    TITLE = "Messages"
    EMPTY = (
        "No messages yet. Press {sending.new_message:m} to send one; "
        "unlike a task, it starts no run."
    )

    def __init__(self, room: Room) -> None:
        super().__init__(room, Table(_COLUMNS, lambda message: message.id))
        self._shown_id: str | None = None
        self._body: Block = GAP
        self._reload_body = Coalesced(self, self._load_body)

    async def fetch(self, cursor: str | None) -> tuple[list[MessageSummary], str | None]:
        wanted = build(MessageFilter, **self.page_query(cursor, _SORTS))
        page = await self.network.hub.messages(wanted)
        return page.messages, page.next_cursor

    def row_in(self, event: Event) -> MessageSummary | None:
        return event.message

    def later(self, known: MessageSummary, heard: MessageSummary) -> MessageSummary:
        return known if known.delivered_at else heard

    def enter(self, subject: object = None) -> None:
        super().enter(subject)
        if isinstance(subject, MessageSummary):
            self.reveal(subject)

    def notice(self, event: Event) -> None:
        super().notice(event)
        if is_fresh_start(event):
            self._reload_body.request()

    def selected_node(self) -> Node | None:
        message = self.table.selected
        names = (message.to, message.sender) if message else ()
        return next((node for node in self.network.nodes.values() if node.alias in names), None)

    def selection_changed(self) -> None:
        message = self.table.selected
        title = f"{message.sender} → {message.to}" if message else ""
        self.reader.entitle(*[Span(safe_line(title))] if message else ())
        if (message_id := message.id if message else None) != self._shown_id:
            self._shown_id, self._body = message_id, note(LOADING)
            self._reload_body.request()
            self.reader.begin()
        self.reader.update()

    def document(self) -> list[Block]:
        if (message := self.table.selected) is None:
            return [note("A message tells a node or a person something, and starts no run.")]
        facts = dotted(
            _delivery(message),
            Span(f"reply to task {short_id(message.task_id)}") if message.task_id else None,
            muted(f"sent {local_time(message.created_at)}"),
        )
        return [Styled(facts), GAP, self._body]

    def use_text(self, use: Callable[[str], None]) -> None:
        async def fetch(message_id: str) -> None:
            message = await self.network.hub.message(message_id)
            if not message.readable:
                raise AnetError(Reason.PERMISSION_DENIED, WITHHELD)
            use(message.text)

        self.selection_changed()
        if isinstance(self._body, Plain):
            use(self._body.text)
        elif self._shown_id:
            attempt(self, partial(fetch, self._shown_id))

    async def _load_body(self) -> None:
        if (message_id := self._shown_id) is None:
            return
        try:
            message = await self.network.hub.message(message_id)
            body: Block = Plain(message.text) if message.readable else note(WITHHELD)
        except AnetError as error:
            body = note(error.message, "$error")
        if message_id == self._shown_id:
            self._body = body
            self.reader.update()

    @view_action(
        "enter",
        "open",
        "Read the message in full",
        when=lambda pane: not pane.zoomed,
        unless=lambda pane: None if pane.table.selected else "No message is selected.",
    )
    def open(self) -> None:
        self.zoom()
