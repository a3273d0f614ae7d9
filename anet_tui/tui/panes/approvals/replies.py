"""Queue items that need a written reply: a node's question, and a task for a manual node."""

from collections.abc import Awaitable, Callable, Iterator
from functools import partial

from anet_tui.tui.dialogs.compose import ReplyForm
from anet_tui.tui.input.actions import action, daemon_action
from anet_tui.tui.panes.approvals.case import TaskCase, named
from anet_tui.tui.widgets.blocks import Block, Exact, Heading, Styled, note
from anet_tui.tui.widgets.spans import Span
from hub.protocol.base import build
from hub.protocol.tasks.lifecycle import State
from hub.protocol.tasks.models import NewRemark
from hub.protocol.tasks.work import HandReply


class _Written(TaskCase):
    async def write(
        self, title: str, said: str, prompt: str, send: Callable[[str, str], Awaitable[None]]
    ) -> None:
        draft = self.room.drafts[f"reply to {self.task.id}"]
        await self.room.app.push_screen(ReplyForm(self.room, title, said, prompt, draft, send))


class NodeQuestion(_Written):
    @property
    def _question(self) -> str:
        asked = self.task.node_remark
        return asked.text if asked else self.task.detail or ""

    def document(self) -> Iterator[Block]:
        yield Styled((named(self.task.node, "bold"), Span(" needs your answer to go on.")))
        yield from (Heading("Question"), Exact(self._question, "prose"))
        last = self.task.remarks[-1:]
        yield from self.exchange(without=[remark for remark in last if not remark.files])

    @action("a", "answer", "Question: answer it")
    async def answer(self) -> None:
        async def send(text: str, message_id: str) -> None:
            # Unlike continuing its conversation, this can never start another task.
            remark = build(NewRemark, text=text, message_id=message_id)
            follow_up = partial(self.network.hub.follow_up, self.task.id, remark)
            await self.settle(follow_up, f"Answered {self.task.node}.")

        await self.write(f"Answer {self.task.node}", self._question, "Your answer", send)

    @action("d", "cancel task", "Question: cancel the task instead")
    async def cancel(self) -> None:
        question = f"{self.task.node} gets no answer, and “{self.task.title}” ends."
        done = "Canceled the task."
        await self.confirm_cancel("Cancel this task?", question, "Cancel the task", done)


def _elsewhere(case: "ByHand") -> str | None:
    if case.is_here:
        return None
    node = case.network.nodes.get(case.task.node_id)
    host = node.host if node and node.host else "its own machine"
    return f"{case.task.node} signs its answers, and its key is on {host}; answer it there."


class ByHand(_Written):
    is_here: bool

    async def load(self) -> None:
        await super().load()
        self.is_here = self.task.node_aid in await self.network.aids_here()

    def document(self) -> Iterator[Block]:
        node = named(self.task.node, "bold")
        yield Styled((Span("A task for "), node, Span(", which you answer by hand.")))
        if obstacle := _elsewhere(self):
            yield note(obstacle, "$warning")
        yield from (*self.origin(), *self.exchange())

    async def _reply(self, state: State, title: str, prompt: str, done: str) -> None:
        task = self.task

        async def send(text: str, message_id: str) -> None:
            reply = build(HandReply, task_id=task.id, state=state, text=text)
            await self.settle(partial(self.network.client.daemon.reply, task.node_id, reply), done)

        await self.write(f"{title} as {task.node}", task.asked[-1].text, prompt, send)

    @daemon_action("a", "answer", "By hand: complete the task with your answer", unless=_elsewhere)
    async def complete(self) -> None:
        prompt = "The result, which the node signs"
        await self._reply(State.COMPLETED, "Answer", prompt, "Completed the task.")

    @daemon_action("c", "ask back", "By hand: ask its sender a question", unless=_elsewhere)
    async def ask_back(self) -> None:
        await self._reply(State.INPUT_REQUIRED, "Ask back", "Your question", "Asked its sender.")

    @daemon_action("f", "fail", "By hand: end it as failed", unless=_elsewhere)
    async def fail(self) -> None:
        await self._reply(State.FAILED, "Fail it", "What went wrong", "Ended the task as failed.")

    @daemon_action("d", "reject", "By hand: reject it", unless=_elsewhere)
    async def reject(self) -> None:
        await self._reply(State.REJECTED, "Reject it", "Why not", "Rejected the task.")
