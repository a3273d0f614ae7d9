"""Base classes for an opened queue item. Its answers apply only to that item."""

from collections.abc import Callable, Collection, Iterator
from functools import partial

from anet_tui.formatting.safe_text import escape_invisible, safe_line
from anet_tui.formatting.values import sender_of
from anet_tui.tui.dialogs.choose import Choice, Confirm
from anet_tui.tui.dialogs.form import Ask, Typed
from anet_tui.tui.panes.tasks.facts import file_lines, sender_check
from anet_tui.tui.state.approvals import QueueItem
from anet_tui.tui.state.jobs import Job, attempt
from anet_tui.tui.widgets.blocks import Block, Exact, Heading, fact
from anet_tui.tui.widgets.fields import Field
from anet_tui.tui.widgets.labels import local_time
from anet_tui.tui.widgets.notice import tell
from anet_tui.tui.widgets.room import Room
from anet_tui.tui.widgets.spans import Span, dotted
from hub.protocol.errors import AnetError, Reason
from hub.protocol.tasks.models import Remark, Task


def named(name: str, tone: str = "") -> Span:
    """Show an untrusted name on one line, so that it cannot imitate another name or a line."""
    return Span(" ".join(escape_invisible(name).split()), tone)


class Case:
    """An opened queue item. A subclass's actions are offered while the item is selected."""

    def __init__(self, room: Room, item: QueueItem) -> None:
        self.room = room
        self.network = room.network
        self.item = item
        self.answered = False
        """From the moment that an answer is on its way."""

    async def load(self) -> None:
        raise NotImplementedError

    def document(self) -> Iterator[Block]:
        raise NotImplementedError

    async def settle(self, answer: Job, done: str) -> None:
        self.answered = self.item in self.network.waiting.items
        if not self.answered:
            raise AnetError(
                Reason.WRONG_STATE, "This has changed or been answered meanwhile; look at it again."
            )
        try:
            await answer()
        except AnetError:
            self.answered = False
            raise
        tell(self.room, safe_line(done))

    def settle_now(self, answer: Job, done: str) -> None:
        self.answered = True  # Before the next key.
        attempt(self.room, partial(self.settle, answer, done))

    async def refuse(
        self, title: str, text: str, answer: Callable[[str | None], Job], done: str
    ) -> None:
        """Ask for an optional reason, then settle with the answer that gives it."""

        async def send(typed: Typed) -> None:
            await self.settle(answer(typed["reason"] or None), done)

        field = ("Reason", Field("", "optional", id="reason"))
        await Ask(self.room, title, text, field, answer=send, optional=["reason"]).open()


class TaskCase(Case):
    task: Task

    async def load(self) -> None:
        self.task = await self.network.hub.task(self.item.task_id)

    async def confirm_cancel(self, title: str, question: str, label: str, done: str) -> None:
        cancel = partial(self.network.hub.cancel, self.task.id)
        choice = Choice(label, partial(self.settle, cancel, done))
        await self.room.app.push_screen(Confirm(title, question, choice, no="Let it wait"))

    @property
    def which_network(self) -> Span:
        return (
            Span("another network", "bold $warning") if self.task.external else Span("this network")
        )

    def origin(self) -> Iterator[Block]:
        task = self.task
        part = Span("part of another task") if task.parent_id else None
        yield fact("From", *dotted(named(sender_of(task), "bold"), self.which_network, part))
        yield fact("Identity", *sender_check(task))

    def exchange(self, without: Collection[Remark] = ()) -> Iterator[Block]:
        """Yield the task's request and remarks, oldest first."""
        task = self.task
        yield from (Heading("Request"), Exact(task.text, "prose"), *file_lines(task.files))
        for remark in (each for each in task.remarks if each not in without):
            who = "Follow-up" if remark.role == "sender" else f"{safe_line(task.node)} said"
            yield Heading(f"{who}, {local_time(remark.at)}")
            yield from (Exact(remark.text, "prose"), *file_lines(remark.files))
