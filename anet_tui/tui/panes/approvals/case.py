"""Base classes for an opened queue item. Its answers apply only to that item."""

from collections.abc import Collection, Iterator
from functools import partial

from anet_tui.formatting.safe_text import escape_invisible, safe_line
from anet_tui.formatting.values import sender_of
from anet_tui.tui.panes.tasks.facts import file_lines, sender_check
from anet_tui.tui.state.approvals import QueueItem
from anet_tui.tui.state.jobs import Job, attempt
from anet_tui.tui.widgets.blocks import Block, Exact, Heading, fact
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


class TaskCase(Case):
    task: Task

    async def load(self) -> None:
        self.task = await self.network.hub.task(self.item.task_id)

    def origin(self) -> Iterator[Block]:
        task = self.task
        elsewhere = Span("another network", "bold $warning") if task.external else None
        yield fact(
            "From",
            *dotted(
                named(sender_of(task), "bold"),
                elsewhere or Span("this network"),
                Span("part of another task") if task.parent_id else None,
            ),
        )
        yield fact("Identity", *sender_check(task))

    def exchange(self, without: Collection[Remark] = ()) -> Iterator[Block]:
        """Yield the task's request and remarks, oldest first."""
        task = self.task
        yield from (Heading("Request"), Exact(task.text, "prose"), *file_lines(task.files))
        for remark in (each for each in task.remarks if each not in without):
            who = "Follow-up" if remark.role == "sender" else f"{safe_line(task.node)} said"
            yield Heading(f"{who}, {local_time(remark.at)}")
            yield from (Exact(remark.text, "prose"), *file_lines(remark.files))
