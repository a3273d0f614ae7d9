"""Turn each chat message into a task, exactly once and in the chat's order."""

import asyncio
import hashlib
import re
from collections import defaultdict
from datetime import UTC, datetime
from functools import partial

from channels.chats import Chats, TranscriptEntry, revoke_chat
from channels.context import Context
from channels.incoming.people import People
from channels.jobs import retrying
from channels.models import Person
from channels.outgoing.outbox import Outbox
from channels.outgoing.task_updates import TaskUpdates
from channels.platform import Said, Upload
from channels.transfers import transfer
from hub.client.abandoned_tasks import withdraw, withdraw_unconfirmed
from hub.client.uploads import check_uploads, clear_uploads, cleared_if_refused
from hub.protocol.base import Model, build
from hub.protocol.errors import AnetError, Reason, ignoring
from hub.protocol.events import Event
from hub.protocol.tasks.guests import Guest
from hub.protocol.tasks.models import NewTask, TaskSummary
from hub.sqlite.writer import Row, SqliteTransaction


class ChatRequest(Model):
    """A task to submit. It is stored first, so a retry after a crash finds the same task."""

    task: NewTask
    uploads: list[Upload]


class ChatTasks:
    def __init__(
        self, context: Context, people: People, chats: Chats, outbox: Outbox, updates: TaskUpdates
    ) -> None:
        self._context = context
        self._people = people
        self._chats = chats
        self._outbox = outbox
        self._updates = updates
        self._in_order: dict[str, asyncio.Lock] = defaultdict(asyncio.Lock)

    async def resume(self) -> None:
        database = self._context.database
        turns = await database.all("SELECT * FROM turns ORDER BY id")
        for person in {turn["person"] for turn in turns if turn["person"]}:
            if not await self._people.has_access(database, person):  # Revoked during an outage.
                self._context.jobs.start(self._cancel_all_of(person))
        for turn in turns:
            self._context.jobs.start(self._run(turn))

    async def begin(self, tx: SqliteTransaction, said: Said, person: Person, line: int) -> None:
        chat = await self._chats.get(tx, said.address.key)
        task = build(
            NewTask,
            text=said.text if said.text.strip() else "(A file, with no words.)",
            message_id=self._message_id(said),
            guest=self._guest(said, person),
            **await self._destination(tx, said, person, chat),
        )
        request = ChatRequest(task=task, uploads=said.uploads).model_dump_json()
        await self._add(tx, chat["id"], person=person.id, line=line, request=request)

    async def adopt(
        self,
        tx: SqliteTransaction,
        chat: str,
        task_id: str,
        line: int | None = None,
        person: str | None = None,
    ) -> None:
        """Follow a task that is already on the hub, and send its outcome to `chat`."""
        if not await self._has(tx, chat, task_id):
            await self._add(tx, chat, task_id=task_id, line=line, person=person)

    async def began(self, chat: str, task_id: str) -> bool:
        """Return whether a message in `chat` created the task. Wait for pending submits."""
        if chat in self._in_order:
            async with self._in_order[chat]:
                pass
        sql = "SELECT 1 FROM lines WHERE chat = :chat AND task_id = :task AND role = 'person'"
        return await self._context.database.one(sql, chat=chat, task=task_id) is not None

    def notice(self, event: Event) -> None:
        move = event.transition
        if event.task and move and move.previous and move.previous.ended and not move.state.ended:
            self._context.jobs.start(self._follow_retry(event.task.id))

    async def cancel(self, chat: str, person: Person) -> int:
        """Cancel the person's tasks in a chat (all, for the owner). Return the count."""
        async with self._in_order[chat]:
            turns = await self._context.database.all(
                """SELECT task_id FROM turns WHERE chat = :chat AND task_id IS NOT NULL
                AND line IS NOT NULL AND (:owner OR person = :person) ORDER BY id DESC""",
                chat=chat,
                person=person.id,
                owner=person.standing == "owner",
            )
        ended = 0
        for turn in turns:
            with ignoring(Reason.TASK_ENDED):
                await self._context.hub.cancel(turn["task_id"])
                ended += 1
        return ended

    async def revoke(self, tx: SqliteTransaction, person: Person) -> None:
        """Cancel a person's tasks, and drop the unsent messages to them."""
        if person.chat:
            await revoke_chat(tx, person.chat)
            tx.on_commit(partial(self._context.changed, person.chat))
        tx.on_commit(lambda: self._context.jobs.start(self._cancel_all_of(person.id)))

    async def _cancel_all_of(self, user_id: str) -> None:
        sql = (
            "SELECT task_id FROM turns WHERE person = :id AND task_id IS NOT NULL ORDER BY id DESC"
        )
        for turn in await self._context.database.all(sql, id=user_id):
            await retrying(partial(self._withdraw, turn["task_id"]))

    async def _withdraw(self, task_id: str) -> None:
        await withdraw(self._context.hub, task_id)

    async def _destination(
        self, tx: SqliteTransaction, said: Said, person: Person, chat: Row
    ) -> dict[str, str]:
        """Route a message to the task it replies to or answers, or else the chat's node."""
        earlier = await tx.one(
            """SELECT task_id, node_id FROM posted JOIN lines ON lines.id = line
            WHERE posted.chat = :chat AND message = :message AND node_id IS NOT NULL""",
            chat=chat["id"],
            message=said.reply_to,
        ) or await tx.one(
            """SELECT task_id, node_id FROM turns JOIN lines USING (chat, task_id)
            WHERE chat = :chat AND turns.person = :person AND asking AND node_id IS NOT NULL
            ORDER BY lines.id DESC""",
            chat=chat["id"],
            person=said.sender.id,
        )
        node_id = chat["node_id"] or self._context.config.node_id
        if earlier is None:
            return {"to": node_id, "context_id": chat["context_id"]}
        if person.standing != "owner":
            turn = await tx.one(
                "SELECT person FROM turns WHERE task_id = :task AND chat = :chat",
                task=earlier["task_id"],
                chat=chat["id"],
            )
            # An answer reaches the agent in the name of whoever it asked.
            if turn and turn["person"] != person.id:
                raise AnetError(Reason.PERMISSION_DENIED, "That question is for someone else.")
            if not turn and earlier["node_id"] != node_id:
                raise AnetError(
                    Reason.PERMISSION_DENIED,
                    "This chat no longer talks to that agent; write without replying to it.",
                )
        return {"to": earlier["node_id"], "continues": earlier["task_id"]}

    def _message_id(self, said: Said) -> str:
        config = self._context.config
        return f"{config.kind}-{hashlib.sha256(f'{config.bot.id}/{said.id}'.encode()).hexdigest()}"

    def _guest(self, said: Said, person: Person) -> Guest:
        envelope = {
            "chat_id": said.address.chat,
            **({"topic_id": said.address.topic} if said.address.topic else {}),
            "user": said.sender.name,
            "user_id": said.sender.id,
            "ts": datetime.now(UTC).isoformat(timespec="seconds"),
        }
        config, lends = self._context.config, self._context.platform.lends_tools
        return build(
            Guest,
            # A plugin's instructions know it by its own name.
            source=re.sub("[^A-Za-z0-9]", "_", config.bot.name if lends else config.kind),
            id=said.sender.id,
            name=said.sender.name[:128] or said.sender.id,
            standing=person.standing,
            envelope=envelope | said.facts,
            needs_tools=lends,
        )

    async def _add(self, tx: SqliteTransaction, chat: str, **columns: object) -> None:
        turn_id = await tx.insert("turns", {"chat": chat, **columns})
        (turn,) = await tx.all("SELECT * FROM turns WHERE id = :id", id=turn_id)
        tx.on_commit(lambda: self._context.jobs.start(self._run(turn)))

    async def _has(self, tx: SqliteTransaction, chat: str, task_id: str) -> bool:
        sql = "SELECT 1 FROM turns WHERE chat = :chat AND task_id = :task_id"
        return await tx.one(sql, chat=chat, task_id=task_id) is not None

    async def _follow_retry(self, task_id: str) -> None:
        async with self._context.database.write() as tx:
            sql = "SELECT * FROM lines WHERE task_id = :task_id AND role = 'person'"
            asked = await tx.one(sql, task_id=task_id)
            if asked and await self._people.has_access(tx, asked["person"]):
                await self.adopt(tx, asked["chat"], task_id, asked["id"], asked["person"])

    async def _run(self, turn: Row) -> None:
        try:
            if turn["task_id"]:
                task: TaskSummary | None = await retrying(
                    lambda: self._context.hub.task(turn["task_id"])
                )
            else:
                async with self._in_order[turn["chat"]]:
                    task = await retrying(lambda: self._submit(turn))
            if task:
                await self._updates.follow(turn, task)
        except AnetError as error:
            await retrying(partial(self._give_up, turn, error))

    async def _submit(self, turn: Row) -> TaskSummary | None:
        """Send the task. Return None if its sender lost access or the chat follows it already."""
        request, hub = ChatRequest.model_validate_json(turn["request"]), self._context.hub
        if await self._dropped(turn, request.task):
            return None
        if request.uploads:
            await check_uploads(hub, request.task.to)
        async with cleared_if_refused(hub) as files:
            for upload in request.uploads:
                data = await transfer(self._context, partial(self._context.platform.fetch, upload))
                files.append(await hub.attach(upload.name[-200:], data, upload.media_type))
            if files and await self._dropped(turn, request.task):
                await clear_uploads(hub, files)
                return None
            task = await hub.send(request.task.model_copy(update={"files": files}))
        async with self._context.database.write() as tx:
            await tx.update("lines", {"task_id": task.id}, id=turn["line"])
            if await self._has(tx, turn["chat"], task.id):
                await tx.execute("DELETE FROM turns WHERE id = :id", id=turn["id"])
                return None
            await tx.update("turns", {"task_id": task.id, "request": None}, id=turn["id"])
        if not await self._people.has_access(self._context.database, turn["person"]):
            await self._cancel_all_of(turn["person"])  # They were refused as it was being sent.
        return task

    async def _dropped(self, turn: Row, task: NewTask) -> bool:
        """End the turn if its sender lost access, and withdraw any task already sent."""
        if await self._people.has_access(self._context.database, turn["person"]):
            return False
        await withdraw_unconfirmed(self._context.hub, task.to, task.message_id or "", None)
        async with self._context.database.write() as tx:
            await tx.execute("DELETE FROM turns WHERE id = :id", id=turn["id"])
        return True

    async def _give_up(self, turn: Row, error: AnetError) -> None:
        text = f"That did not reach an agent. {error.message}"
        if error.reason is Reason.NODE_NOT_FOUND:
            text = "This chat's node is gone; the owner can choose another with /use."
            self._context.note_error(text)
        async with self._context.database.write() as tx:
            await tx.execute("DELETE FROM turns WHERE id = :id", id=turn["id"])
            await self._outbox.post(tx, turn["chat"], TranscriptEntry(text), turn=turn["id"])
