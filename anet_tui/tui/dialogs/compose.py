"""The forms for a task, a message, a broadcast and a reply. Closing one keeps its text."""

from collections.abc import Awaitable, Callable, Sequence

from textual.app import ComposeResult
from textual.screen import Screen
from textual.widgets import Static

from anet_tui.formatting.safe_text import safe_line
from anet_tui.formatting.values import counted
from anet_tui.tui.dialogs.bulk import listed
from anet_tui.tui.dialogs.choose import node_picker
from anet_tui.tui.dialogs.form import Form
from anet_tui.tui.input.actions import action, first_key
from anet_tui.tui.input.advice import refusal_text
from anet_tui.tui.state.saved import Draft
from anet_tui.tui.widgets.composer import Composer
from anet_tui.tui.widgets.notice import tell
from anet_tui.tui.widgets.room import Room
from anet_tui.tui.widgets.spans import Span, content, muted
from hub.protocol.base import build
from hub.protocol.errors import AnetError
from hub.protocol.messages import NewMessage
from hub.protocol.nodes.models import Node
from hub.protocol.tasks.models import NewTask, Priority, TaskSummary, Work

_NEXT_PRIORITY = {
    Priority.NORMAL: Priority.HIGH,
    Priority.HIGH: Priority.LOW,
    Priority.LOW: Priority.NORMAL,
}


class _ComposeForm(Form):
    SCOPE = "task_form"

    def __init__(
        self,
        room: Room,
        title: str,
        prompt: str,
        to: Sequence[Node],
        priority: Priority | None,
        draft: Draft | None = None,
    ) -> None:
        super().__init__(room, title)
        self.to = to
        self.priority = priority
        self._draft = draft or room.drafts[title]
        self._composer = Composer(self.submit, self._draft, prompt)
        self._envelope = Static(classes="text")

    def body(self) -> ComposeResult:
        yield from (self._envelope, self._composer, self.problem)

    def on_mount(self) -> None:
        self._show_envelope()
        self.set_focus(self._composer)

    def close(self) -> None:
        self._draft.text = self._composer.text
        super().close()

    async def request(self) -> None:
        text = self._composer.text
        fields: dict[str, object] = {"text": text}
        if self.to:
            fields["to"] = self.to[0].id
        if self.priority:
            fields["priority"] = self.priority
        await self.deliver(**fields, message_id=self._draft.message_id(*fields.values()))
        self._draft.sent(text)
        if self.is_attached:
            self._composer.replace_all(self._composer.text.removeprefix(text))

    async def deliver(self, **fields: object) -> None:
        raise NotImplementedError

    def _show_envelope(self) -> None:
        everyone = f"every node ({len(self.room.network.nodes)}), each as its own task"
        spans = [muted("To "), Span(listed([node.alias for node in self.to]) or everyone, "bold")]
        if self.priority:
            spans += [muted("   Priority "), Span(self.priority.value, "bold")]
            spans += [
                muted(f" ({key})") for key in first_key(self, "task_form.change_priority", "ctrl+p")
            ]
        self._envelope.update(content(*spans))

    @action("ctrl+t", "to", "Choose another node", when=lambda form: form.to)
    async def choose_node(self) -> None:
        async def chosen(node: Node) -> None:
            self.to = [node]
            self._show_envelope()

        await self.app.push_screen(node_picker("Send to", self.room.network.nodes.values(), chosen))

    @action(
        "ctrl+p", "priority", "Change the priority", when=lambda form: form.priority, footer=False
    )
    def change_priority(self) -> None:
        self.priority = _NEXT_PRIORITY[self.priority or Priority.LOW]
        self._show_envelope()


class TaskForm(_ComposeForm):
    SCOPE = "task_form"

    def __init__(
        self, room: Room, to: Sequence[Node], compare: Callable[[list[TaskSummary]], Screen[None]]
    ) -> None:
        """`compare` makes the screen that opens once several nodes have the task."""
        super().__init__(room, "New task", "What should it do?", to, Priority.NORMAL)
        self._compare = compare

    async def deliver(self, **fields: object) -> None:
        """Send the task to each node. A retry duplicates none, as message ids are per target."""
        sent = []
        for node in self.to:
            try:
                new = build(NewTask, **fields | {"to": node.id})
                sent.append(await self.room.network.hub.send(new))
            except AnetError as error:
                if not sent:
                    raise
                done = f"It went to {listed([task.node for task in sent])}, but not {node.alias}."
                raise AnetError(error.reason, f"{done} {error.message}", **error.facts) from None
        await self.room.show("tasks", sent[0])
        if len(sent) > 1:
            self.following = self._compare(sent)

    @action("ctrl+o", "also to", "Add a node, to see the answers side by side")
    async def add_node(self) -> None:
        async def chosen(node: Node) -> None:
            self.to = [*self.to, node]
            self._show_envelope()

        taken = {node.id for node in self.to}
        others = [node for node in self.room.network.nodes.values() if node.id not in taken]
        await self.app.push_screen(node_picker("Also send to", others, chosen))


class MessageForm(_ComposeForm):
    def __init__(self, room: Room, to: Node) -> None:
        super().__init__(room, "New message", "A message starts no run.", [to], None)

    async def deliver(self, **fields: object) -> None:
        message = await self.room.network.hub.send_message(build(NewMessage, **fields))
        await self.room.show("messages", message)


class BroadcastForm(_ComposeForm):
    def __init__(self, room: Room) -> None:
        super().__init__(room, "Broadcast", "What should they all do?", [], Priority.NORMAL)

    async def deliver(self, **fields: object) -> None:
        sent = await self.room.network.hub.broadcast(build(Work, **fields))
        await self.room.show("tasks", next(iter(sent.tasks), None))
        skipped = "".join(
            f"\nSkipped {each.node}: {refusal_text(AnetError.from_json(dict(each)))}"
            for each in sent.skipped
        )
        sentence = f"Sent to {counted(len(sent.tasks), 'node')}.{skipped}"
        tell(self.room, sentence, "error" if skipped else "news")


class ReplyForm(_ComposeForm):
    """A form for a reply. It calls `send` with the text and its message id."""

    def __init__(
        self,
        room: Room,
        title: str,
        said: str,
        prompt: str,
        draft: Draft,
        send: Callable[[str, str], Awaitable[None]],
    ) -> None:
        super().__init__(room, title, prompt, [], None, draft)
        self._said = said
        self._send = send

    def _show_envelope(self) -> None:
        self._envelope.update(content(muted(safe_line(self._said))).truncate(300, ellipsis=True))

    async def deliver(self, **fields: object) -> None:
        await self._send(str(fields["text"]), str(fields["message_id"]))
