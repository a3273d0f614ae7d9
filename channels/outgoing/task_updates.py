"""Send a task's streamed answer, questions and outcome to its chat."""

import contextlib
from functools import partial

from channels.chats import Chats, TranscriptEntry, short_id
from channels.context import Context
from channels.feed import Feed
from channels.incoming.people import People
from channels.jobs import retrying
from channels.markdown_escape import literal
from channels.outgoing.draft_text import DraftText
from channels.outgoing.outbox import Outbox
from hub.client.follower import Changed, TaskEvent, TaskFollower, TaskSource, Unchanged
from hub.protocol.errors import AnetError
from hub.protocol.tasks.lifecycle import State
from hub.protocol.tasks.models import Chunk, Task, TaskSummary
from hub.sqlite.writer import Row, SqliteTransaction
from node.runtimes.catalog import RUNTIMES

SILENT_SECONDS = 4.0
"""After this without a word, a chat is shown that work goes on, or told why it does not."""
_LONG_SECONDS = 3600
_UNANSWERED = "waiting for the owner's permission"


def asks_its_sender(task: TaskSummary) -> bool:
    return task.state is State.INPUT_REQUIRED and task.pay_state != "required"


def question_of(task: Task) -> str:
    asked = task.node_remark
    return asked.text if asked else task.detail or "The agent needs more input."


class TaskUpdates:
    def __init__(
        self, context: Context, feed: Feed, people: People, chats: Chats, outbox: Outbox
    ) -> None:
        self._context = context
        self._feed = feed
        self._people = people
        self._chats = chats
        self._outbox = outbox
        self._markdown: dict[str, bool] = {}

    async def follow(self, turn: Row, task: TaskSummary) -> None:
        """Follow a turn's task. One without a line began at the terminal, and gets the outcome."""
        changes = partial(self._feed.changes, seconds=SILENT_SECONDS)
        source = TaskSource(changes, lambda task: self._context.hub.output(task.id))
        reasons_given: set[str] = set()
        while True:
            if turn["line"]:
                await self._relay(turn, TaskFollower(source, task), reasons_given)
            else:
                while not task.state.ended:
                    task = await self._feed.newer(task, _LONG_SECONDS)
            task = whole = await retrying(partial(self._load, task.id))
            if task.state.ended:  # Otherwise it has just been retried.
                return await retrying(partial(self._conclude, turn, whole))

    async def _load(self, task_id: str) -> Task:
        return await self._context.hub.task(task_id)

    async def _relay(
        self, turn: Row, follower: TaskFollower[TaskSummary], reasons_given: set[str]
    ) -> None:
        show = partial(self._outbox.show, turn["chat"], turn["id"])
        draft: DraftText | None = None
        explained = False
        try:
            async with follower:
                async for event in follower:
                    task = follower.task
                    if isinstance(event, Changed) and event.moved:
                        if draft:
                            show(None)
                        draft, explained = None, False
                        draft = await self._moved(turn, event.before, task)
                    if draft:
                        await self._write(turn, draft, event, task)
                    elif isinstance(event, Unchanged) and not explained:
                        explained = True
                        await self._explain(turn, task, reasons_given)
        finally:
            if draft:
                show(None)

    async def _moved(
        self, turn: Row, before: TaskSummary | None, task: TaskSummary
    ) -> DraftText | None:
        """Pass on a question, or note that it was answered. Return a draft if a run begins."""
        if asks_its_sender(task):
            await retrying(lambda: self._relay_question(turn, task))
        elif before and asks_its_sender(before):
            async with self._context.database.write() as tx:
                await tx.update("turns", {"asking": None}, id=turn["id"])
        if task.state is not State.RUNNING:
            return None
        return DraftText(task.node, task.id, await self._writes_markdown(task))

    async def _write(
        self, turn: Row, draft: DraftText, event: TaskEvent[TaskSummary], task: TaskSummary
    ) -> None:
        if isinstance(event, Chunk):
            draft.pieces.append(event.text)
            if step := event.step:
                draft.status = step.title[:200] if step.status == "running" else ""
            is_news = bool(event.text)  # A step alone is shown after a silence.
        elif bool(task.approvals_waiting) != (draft.status == _UNANSWERED):
            draft.status = _UNANSWERED if task.approvals_waiting else ""
            is_news = bool(draft.text) or not await self._is_owners(turn)
        else:
            is_news = isinstance(event, Unchanged) and not task.approvals_waiting
        if is_news:
            self._outbox.show(turn["chat"], turn["id"], draft)

    async def _explain(self, turn: Row, task: TaskSummary, reasons_given: set[str]) -> None:
        """Give each reason to wait once, though a usage limit may be met on every try."""
        why = None if asks_its_sender(task) else await self._why_waiting(task)
        if why and why not in reasons_given:
            reasons_given.add(why)
            async with self._context.database.write() as tx:
                await self._say(tx, turn, TranscriptEntry(why, task_id=task.id))

    async def _why_waiting(self, task: TaskSummary) -> str | None:
        if task.state.needs_someone:
            return "That waits for a decision at the terminal."
        if task.detail:  # A pause, or a usage limit.
            return task.detail
        with contextlib.suppress(AnetError):
            node = await self._context.hub.node(task.node_id)
            if status := task.held_up_by(node):
                return f"That waits for {node.alias}, whose status is {status}."
        return None

    async def _relay_question(self, turn: Row, summary: TaskSummary) -> None:
        task = await self._context.hub.task(summary.id)
        entry = self._agent_entry(task, question_of(task), await self._writes_markdown(task))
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
            await self._say(tx, turn, self._agent_entry(task, text, markdown), task)

    async def _say(
        self, tx: SqliteTransaction, turn: Row, entry: TranscriptEntry, ended: Task | None = None
    ) -> None:
        chat = await self._chats.get(tx, turn["chat"])
        if turn["line"]:
            is_owed = not chat["taken_over"] and await self._people.has_access(tx, turn["person"])
        else:
            is_owed = chat["id"] == await self._people.owner_chat(tx)
        if not is_owed:
            await self._chats.write(tx, chat["id"], entry, "withheld")
            await tx.execute("DELETE FROM drafts WHERE turn = :id", id=turn["id"])
        else:
            files = ended.result_files if ended else []
            await self._outbox.post(tx, chat["id"], entry, files=files, turn=turn["id"])

    def _agent_entry(self, task: Task, text: str, markdown: bool) -> TranscriptEntry:
        files = [file.name for file in task.result_files]
        return TranscriptEntry(text, "agent", task.node, markdown, files, task.id, task.node_id)

    async def _is_owners(self, turn: Row) -> bool:
        return bool(turn["chat"] == await self._people.owner_chat(self._context.database))

    async def _writes_markdown(self, task: TaskSummary) -> bool:
        """Return whether the node writes Markdown. Program output must keep `*` and `_`."""
        if task.node_id not in self._markdown:
            try:
                node = await retrying(lambda: self._context.hub.node(task.node_id))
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
