"""From a task to its chat: the answer as it grows, the agent's questions, and the outcome."""

import contextlib
from functools import partial

from channels.chats import Chats, TranscriptEntry
from channels.context import Context
from channels.feed import Feed
from channels.inbound.people import People
from channels.jobs import patiently
from channels.markdown_escape import literal, short_id
from channels.outbound.growing_answer import GrowingAnswer
from channels.outbound.outbox import Outbox
from hub.protocol.errors import AnetError
from hub.protocol.nodes.models import NodeStatus
from hub.protocol.tasks.lifecycle import State
from hub.protocol.tasks.models import Task, TaskSummary
from hub.sqlite.writer import Row, SqliteTransaction
from node.runtimes.catalog import RUNTIMES

SILENT_SECONDS = 4.0
"""After this without a word, a chat is shown that work goes on, or told why it does not."""
_LONG_SECONDS = 3600


def asks_its_sender(task: TaskSummary) -> bool:
    return task.state is State.INPUT_REQUIRED and task.pay_state != "required"


def question_of(task: Task) -> str:
    asked = [remark.text for remark in task.remarks if remark.role == "node"]
    return asked[-1] if asked else task.detail or "The agent needs more input."


class Following:
    def __init__(
        self, context: Context, feed: Feed, people: People, chats: Chats, outbox: Outbox
    ) -> None:
        self._context = context
        self._feed = feed
        self._people = people
        self._chats = chats
        self._outbox = outbox
        self._markdown: dict[str, bool] = {}

    async def to_its_end(self, turn: Row, task: TaskSummary) -> None:
        """A turn without a line began at the terminal, and gets the outcome alone."""
        excuses: set[str] = set()
        while True:
            if task.state.ended:
                task = whole = await patiently(partial(self._load, task.id))
                if task.state.ended:  # Otherwise it has just been retried.
                    return await patiently(partial(self._conclude, turn, whole))
            elif not turn["line"]:
                task = await self._feed.newer(task, _LONG_SECONDS)
            elif task.state is State.RUNNING:
                task = await self._while_running(turn, task)
            else:
                task = await self._while_waiting(turn, task, excuses)

    async def _load(self, task_id: str) -> Task:
        return await self._context.hub.task(task_id)

    async def _while_running(self, turn: Row, task: TaskSummary) -> TaskSummary:
        draft = GrowingAnswer(task.node, task.id, await self._writes_markdown(task))
        attempt, reading = task.attempt, self._context.jobs.start(self._read(turn, draft))
        unanswered = "waiting for the owner's permission"
        try:
            while (task.state, task.attempt) == (State.RUNNING, attempt):
                if bool(task.approvals_waiting) != (draft.status == unanswered):
                    draft.status = unanswered if task.approvals_waiting else ""
                    if draft.text or not await self._is_owners(turn):
                        self._outbox.show(turn["chat"], turn["id"], draft)
                before, task = task, await self._feed.newer(task, SILENT_SECONDS)
                if task.version == before.version and not task.approvals_waiting:
                    self._outbox.show(turn["chat"], turn["id"], draft)
                    if reading.done():  # Its node was away, and may be back.
                        reading = self._context.jobs.start(self._read(turn, draft))
        finally:
            reading.cancel()
            self._outbox.show(turn["chat"], turn["id"], None)
        return task

    async def _read(self, turn: Row, draft: GrowingAnswer) -> None:
        replay: list[str] = []
        with contextlib.suppress(AnetError):
            async with contextlib.aclosing(self._context.hub.output(draft.task_id)) as chunks:
                async for chunk in chunks:
                    replay.append(chunk.text)
                    draft.pieces = replay
                    if step := chunk.step:
                        draft.status = step.title[:200] if step.status == "running" else ""
                    if chunk.text:  # A step alone is shown once the agent has been silent a while.
                        self._outbox.show(turn["chat"], turn["id"], draft)

    async def _while_waiting(self, turn: Row, task: TaskSummary, excuses: set[str]) -> TaskSummary:
        """Each reason to wait is given once, though a usage limit may be met on every try."""
        if asks_its_sender(task):
            await patiently(lambda: self._relay_question(turn, task))
        later = await self._feed.newer(task, SILENT_SECONDS)
        if later.version == task.version:
            why = None if asks_its_sender(task) else await self._standstill(task)
            if why and why not in excuses:
                excuses.add(why)
                async with self._context.database.write() as tx:
                    await self._say(tx, turn, TranscriptEntry(why, task_id=task.id))
            while (later.state, later.attempt) == (task.state, task.attempt):
                later = await self._feed.newer(later, _LONG_SECONDS)
        if asks_its_sender(task) and not asks_its_sender(later):
            async with self._context.database.write() as tx:
                await tx.update("turns", {"asking": None}, id=turn["id"])
        return later

    async def _standstill(self, task: TaskSummary) -> str | None:
        if task.state.needs_someone:
            return "That waits for a decision at the terminal."
        if task.detail:  # A pause, or a usage limit.
            return task.detail
        with contextlib.suppress(AnetError):
            node = await self._context.hub.node(task.node_id)
            if node.status not in (NodeStatus.IDLE, NodeStatus.WORKING):
                return f"That waits for {node.alias}, whose status is {node.status}."
        return None

    async def _relay_question(self, turn: Row, summary: TaskSummary) -> None:
        task = await self._context.hub.task(summary.id)
        entry = self._agents(task, question_of(task), await self._writes_markdown(task))
        async with self._context.database.write() as tx:
            is_new = await tx.execute(
                "UPDATE turns SET asking = :attempt WHERE id = :id AND asking IS NOT :attempt",
                id=turn["id"],
                attempt=summary.attempt,
            )
            # The owner's own chat gets it among the decisions, with buttons.
            if is_new and turn["chat"] != await self._people.owner_chat(tx):
                await self._say(tx, turn, entry)

    async def _conclude(self, turn: Row, task: Task) -> None:
        markdown = await self._writes_markdown(task)
        if task.state is State.COMPLETED:
            text = task.result or ""
            if not (text.strip() or task.result_files):
                text = "(Done, with nothing to say.)"
        else:
            ending = f"Task {short_id(task.id)} {_ENDINGS[task.state]}. {task.detail or ''}".strip()
            written = f"{task.partial_output}\n\n" if task.partial_output else ""
            text = written + (literal(ending) if markdown else ending)
        if not turn["line"]:
            heading = f"{task.node}: {task.title}"
            text = f"**{literal(heading)}**\n\n{text}" if markdown else f"{heading}\n\n{text}"
        async with self._context.database.write() as tx:
            await tx.execute("DELETE FROM turns WHERE id = :id", id=turn["id"])
            await self._say(tx, turn, self._agents(task, text, markdown), task)

    async def _say(
        self, tx: SqliteTransaction, turn: Row, entry: TranscriptEntry, ended: Task | None = None
    ) -> None:
        chat = await self._chats.get(tx, turn["chat"])
        if turn["line"]:
            is_owed = not chat["taken_over"] and await self._people.hears(tx, turn["person"])
        else:
            is_owed = chat["id"] == await self._people.owner_chat(tx)
        if not is_owed:
            await self._chats.write(tx, chat["id"], entry, "withheld")
            await tx.execute("DELETE FROM drafts WHERE turn = :id", id=turn["id"])
        else:
            files = ended.result_files if ended else []
            await self._outbox.post(tx, chat["id"], entry, files=files, turn=turn["id"])

    def _agents(self, task: Task, text: str, markdown: bool) -> TranscriptEntry:
        files = [file.name for file in task.result_files]
        return TranscriptEntry(text, "agent", task.node, markdown, files, task.id, task.node_id)

    async def _is_owners(self, turn: Row) -> bool:
        return bool(turn["chat"] == await self._people.owner_chat(self._context.database))

    async def _writes_markdown(self, task: TaskSummary) -> bool:
        """A program's output is not Markdown, and `*` or `_` in it must stay."""
        if task.node_id not in self._markdown:
            try:
                node = await patiently(lambda: self._context.hub.node(task.node_id))
            except AnetError:  # It has been deleted, or is in another network.
                return False
            runtime = RUNTIMES.get(node.runtime or "") if node.aid else None
            self._markdown[task.node_id] = runtime is not None and runtime.markdown
        return self._markdown[task.node_id]


_ENDINGS = {
    State.FAILED: "failed",
    State.REJECTED: "was rejected",
    State.CANCELED: "was canceled",
    State.EXPIRED: "expired",
}
