"""Send approval requests to the owner's chat. The hub decides which answer came first."""

import asyncio
import contextlib
import secrets
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from functools import partial

from channels.chats import TranscriptEntry, short_id
from channels.context import Context
from channels.incoming.inbox import handling
from channels.incoming.people import People
from channels.incoming.tasks import ChatTasks
from channels.jobs import retrying
from channels.markdown_escape import fenced, literal
from channels.outgoing.outbox import Outbox
from channels.outgoing.task_updates import asks_its_sender, question_of
from channels.platform import Button, Pressed, Throttled
from hub.protocol import limits
from hub.protocol.approvals import Approval, Decision
from hub.protocol.errors import AnetError, Reason
from hub.protocol.events import Event
from hub.protocol.tasks.lifecycle import State
from hub.protocol.tasks.models import NewRemark, Task, TaskFilter, TaskSummary
from hub.sqlite.writer import Row, SqliteTransaction
from node.visible_text import escape_invisible

_ELSEWHERE = "Settled elsewhere."
_TOO_LATE = (Reason.NOT_FOUND, Reason.WRONG_STATE, Reason.TASK_ENDED)
_PERMISSIONS = {
    "once": (Decision(allowed=True), "Allowed."),
    "conversation": (Decision(allowed=True, scope="conversation"), "Allowed in this conversation."),
    "deny": (Decision(allowed=False), "Denied."),
}
LONGEST_REQUEST = 10_000
"""Nobody reads more on a phone, and an approval may cover only what was shown."""


@dataclass(frozen=True)
class ApprovalPrompt:
    summary: str
    """What stays in the chat once it is settled."""
    entry: TranscriptEntry
    choices: dict[str, str] = field(default_factory=dict)


def for_permission(asked: Approval) -> ApprovalPrompt:
    heading = escape_invisible(f"{asked.node} asks to use {asked.tool}")
    shown = [escape_invisible(text) for text in ("\n".join(asked.subjects), asked.detail) if text]
    choices = {"once": "Allow", "conversation": "Allow in this conversation", "deny": "Deny"}
    if sum(map(len, shown)) > LONGEST_REQUEST:
        blocks = ["It is too long to show here; allow it at the terminal."]
        choices = {"deny": "Deny"}
    else:
        blocks = list(map(fenced, shown))
    where = f" In {asked.workdir}." if asked.workdir else ""
    origin = escape_invisible(f"For {asked.sender}: {asked.task_title}.{where}")
    text = "\n\n".join([f"**{literal(heading)}**", *blocks, literal(origin)])
    entry = TranscriptEntry(text, markdown=True, task_id=asked.task_id)
    return ApprovalPrompt(f"{heading}: {escape_invisible(asked.title)}", entry, choices)


def for_question(task: Task) -> ApprovalPrompt:
    question = question_of(task)
    text = f"{task.node} asks, about “{task.title}”:\n\n{question}\n\nReply to this to answer."
    return ApprovalPrompt(
        f"{task.node} asked: {question[:1_000]}{'…' * (len(question) > 1_000)}",
        TranscriptEntry(text, "agent", task.node, task_id=task.id, node_id=task.node_id),
        {"yes": "Yes", "no": "No", "cancel": "Cancel the task"},
    )


def for_held(task: TaskSummary) -> ApprovalPrompt:
    return _for_the_terminal(task, f"{task.sender} has a task for {task.node}: {task.title}")


def for_price(task: TaskSummary) -> ApprovalPrompt:
    return _for_the_terminal(task, f"{task.node} asks {task.price} credits for {task.skill}")


def _for_the_terminal(task: TaskSummary, summary: str) -> ApprovalPrompt:
    text = f"{summary}\n\nDecide at the terminal (task {short_id(task.id)})."
    return ApprovalPrompt(summary, TranscriptEntry(text, task_id=task.id))


class ChatApprovals:
    def __init__(self, context: Context, people: People, outbox: Outbox, turns: ChatTasks) -> None:
        self._context = context
        self._people = people
        self._outbox = outbox
        self._turns = turns
        self._stale = asyncio.Event()
        self._settling = asyncio.Lock()
        self._about: set[str] = set()
        """The tasks that an open prompt is about, or soon may be."""

    def refresh(self) -> None:
        self._stale.set()

    def notice(self, event: Event) -> None:
        if task := event.task:
            if task.approvals_waiting or task.state.needs_someone or task.id in self._about:
                self._about.add(task.id)
                self.refresh()
        elif event.kind in ("reset", "ready"):
            self.refresh()

    async def keep_current(self) -> None:
        """Wait for a change, then send new prompts and close those already decided."""
        await self._stale.wait()
        self._stale.clear()
        try:
            await retrying(self._catch_up)
        except AnetError as error:
            self._context.note_error(error.message)
        except Exception:
            self._stale.set()  # For the next try.
            raise

    async def press(self, press: Pressed) -> None:
        choice, _, handle = press.data.partition(":")
        async with self._settling:
            database = self._context.database
            person = await self._people.find(database, press.sender.id)
            prompt = await database.one("SELECT * FROM prompts WHERE handle = :h", h=handle)
            outcome = None
            if person is None or person.standing != "owner":
                reply = "Only this bot's owner may decide that."
            elif prompt is None:
                reply = "That is settled already."
            else:
                try:
                    reply = outcome = await self._carry_out(prompt, choice)
                except AnetError as error:
                    outcome = _ELSEWHERE if error.reason in _TOO_LATE else None
                    reply = outcome or error.message
            async with handling(self._context, press) as tx:
                if prompt and outcome:
                    await self._settle(tx, prompt, outcome)
        with contextlib.suppress(AnetError, Throttled):
            await self._context.platform.acknowledge(press, reply)

    async def _carry_out(self, prompt: Row, choice: str) -> str:
        kind, _, subject = prompt["key"].partition("/")
        hub, task_id = self._context.hub, prompt["task_id"]
        if kind == "permission" and choice in _PERMISSIONS:
            decision, outcome = _PERMISSIONS[choice]
            await hub.decide(subject, decision)
            return outcome
        if kind != "question" or choice not in ("yes", "no", "cancel"):
            raise AnetError(Reason.INVALID_INPUT, "That can be decided only at the terminal.")
        task = await hub.task(task_id)
        if not asks_its_sender(task) or _key("question", task) != prompt["key"]:
            return _ELSEWHERE
        if choice == "cancel":
            await hub.cancel(task_id)
            return "Canceled."
        await hub.follow_up(task_id, NewRemark(text=choice.title(), message_id=prompt["handle"]))
        async with self._context.database.write() as tx:
            if chat := await self._people.owner_chat(tx):
                await self._turns.adopt(tx, chat, task_id)
        return f"Answered: {choice}."

    async def _catch_up(self) -> None:
        database = self._context.database
        chat = await self._people.owner_chat(database)
        if chat is None or not self._context.platform.posts:
            return self._about.clear()
        async with self._settling:
            heard, waiting = set(self._about), await self._waiting()
            told = {row["key"]: row for row in await database.all("SELECT * FROM prompts")}
            self._about -= heard - {task_id for task_id, _ in waiting.values()}
            self._about |= {task_id for task_id, _ in waiting.values()}
            for key in told.keys() - waiting.keys():
                async with database.write() as tx:
                    await self._settle(tx, told[key], _ELSEWHERE)
            for key, (task_id, describe) in waiting.items():
                if key not in told:
                    await self._tell(chat, key, task_id, describe)
        return None

    async def _waiting(self) -> dict[str, tuple[str, Callable[[], Awaitable[ApprovalPrompt]]]]:
        """Return pending decisions by key: the task id, and a call that builds the prompt."""
        hub = self._context.hub

        async def permission(approval_id: str) -> ApprovalPrompt:
            return for_permission(await hub.approval(approval_id))

        async def about(kind: str, task: TaskSummary) -> ApprovalPrompt:
            if kind == "question":
                return for_question(await hub.task(task.id))
            return for_held(task) if kind == "held" else for_price(task)

        me, approvals = await hub.whoami(), await hub.approvals()
        held = await hub.tasks(TaskFilter(state=[State.HELD], inbound=True, limit=limits.PAGE_ROWS))
        asking = await hub.tasks(TaskFilter(state=[State.INPUT_REQUIRED], limit=limits.PAGE_ROWS))
        tasks = [("held", task) for task in held.tasks]
        for task in asking.tasks:
            if asks_its_sender(task) and task.sender_id == me.user_id:
                tasks.append(("question", task))
            elif task.pay_state == "required" and task.waits_for_someone:
                tasks += [("price", task)] * (task.sender_user == me.username)
        return {
            **{f"permission/{a.id}": (a.task_id, partial(permission, a.id)) for a in approvals},
            **{_key(kind, task): (task.id, partial(about, kind, task)) for kind, task in tasks},
        }

    async def _tell(
        self, chat: str, key: str, task_id: str, describe: Callable[[], Awaitable[ApprovalPrompt]]
    ) -> None:
        try:
            prompt = await describe()
        except AnetError as error:
            if error.reason is not Reason.NOT_FOUND:
                raise
            return
        handle = secrets.token_hex(12)
        choices = prompt.choices if self._context.platform.edits else {}
        buttons = [Button(label, f"{choice}:{handle}") for choice, label in choices.items()]
        async with self._context.database.write() as tx:
            line = await self._outbox.post(tx, chat, prompt.entry, buttons=buttons)
            told = {"key": key, "handle": handle, "task_id": task_id, "summary": prompt.summary}
            await tx.insert("prompts", told | {"line": line})

    async def _settle(self, tx: SqliteTransaction, prompt: Row, outcome: str) -> None:
        await tx.execute("DELETE FROM prompts WHERE key = :key", key=prompt["key"])
        await self._outbox.amend(tx, prompt["line"], f"{prompt['summary']}\n\n{outcome}")


def _key(kind: str, task: TaskSummary) -> str:
    return f"{kind}/{task.id}/{task.attempt}"
