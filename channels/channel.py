"""One running channel: its components and the operator's actions on it."""

import asyncio
import contextlib
import json
from collections.abc import AsyncIterator, Sequence
from typing import Literal

from channels.approvals import ChatApprovals
from channels.chats import Chats, TranscriptEntry, open_chat
from channels.context import Context, HubFactory
from channels.control.changes import Changes
from channels.feed import Feed
from channels.folder import ChannelConfig, ChannelFolder
from channels.incoming.commands import COMMANDS
from channels.incoming.dispatch import Dispatcher
from channels.incoming.inbox import ChannelInbox
from channels.incoming.people import People
from channels.incoming.tasks import ChatTasks
from channels.models import ChannelStatus, Delivery, Line, NewLine, Written
from channels.outgoing.notices import Notices
from channels.outgoing.outbox import Outbox
from channels.outgoing.task_updates import TaskUpdates
from channels.platform import Address, Json, Platform, Pressed, Said
from hub.protocol.errors import AnetError, Reason
from hub.protocol.events import Event
from hub.protocol.nodes.models import Node
from hub.sqlite.database import Database
from hub.sqlite.migrations import load_migrations
from hub.sqlite.writer import SqliteTransaction
from hub.support.background import worked
from hub.support.backoff import Backoff
from node.runtimes.support.redact import well_formed

RETRY_SECONDS = (0.25, 3.0)
_REVOKED_SECONDS = 60


class Channel:
    def __init__(self, folder: ChannelFolder, context: Context) -> None:
        self._folder = folder
        self.context = context
        self.people = people = People(context)
        self.chats = chats = Chats(context)
        self.feed = feed = Feed(context)
        self._outbox = outbox = Outbox(context, chats)
        self.turns = turns = ChatTasks(
            context, people, chats, outbox, TaskUpdates(context, feed, people, chats, outbox)
        )
        self.notices = Notices(context, people, outbox)
        self._approvals = ChatApprovals(context, people, outbox, turns)
        dispatcher = Dispatcher(context, people, chats, outbox, turns, self._on_paired)
        self._inbox = ChannelInbox(context, dispatcher.receive, self._approvals.press)
        feed.listeners += [turns.notice, self._approvals.notice, self.notices.notice]
        feed.listeners.append(self._notice_rename)

    @classmethod
    @contextlib.asynccontextmanager
    async def open(
        cls,
        folder: ChannelFolder,
        config: ChannelConfig,
        platform: Platform,
        hubs: HubFactory,
        changes: Changes,
    ) -> AsyncIterator["Channel"]:
        async with Database.open(folder.database, load_migrations("channels"), readers=1) as db:
            channel = cls(folder, Context(folder.name, config, platform, db, hubs, changes))
            try:
                yield channel
            finally:
                await channel.context.jobs.close()

    async def start(self) -> None:
        await self._outbox.resume()
        await self.turns.resume()
        await self._inbox.resume()
        jobs, name = self.context.jobs, self.context.name
        jobs.keep(self.feed.follow, f"Following the hub for {name}", Backoff(0.25, 5))
        jobs.keep(self._approvals.keep_current, f"Sending requests for approval to {name}")
        jobs.keep(self.notices.keep_current, f"Sending notices to {name}")
        jobs.keep(self._listen, f"Listening to {name}", Backoff(*RETRY_SECONDS))

    async def status(self) -> ChannelStatus:
        context = self.context
        problem = context.problem
        (counts,) = await context.database.all(
            """SELECT (SELECT total(unread) FROM chats) AS unread,
            (SELECT count(*) FROM outbox) AS unsent"""
        )
        last_error, last_error_at = context.last_error or (None, None)
        return ChannelStatus(
            name=context.name,
            kind=context.config.kind,
            bot=context.config.bot.name,
            node=context.config.node,
            health="failing"
            if problem
            else "ok"
            if "listening" in context.faults
            else "connecting",
            problem=problem,
            last_error=last_error,
            last_error_at=last_error_at,
            people=await self.people.all(),
            pairing=await self.people.pairing(context.database),
            notices=sorted(await self.notices.wanted()),
            can_write=context.platform.posts,
            **counts,
        )

    async def transcript(self, chat: str, before: int | None, limit: int) -> list[Line]:
        lines = await self.chats.transcript(chat, before, limit)
        return lines if before else lines + self._outbox.drafts(chat)

    async def set_standing(self, user_id: str, standing: Literal["admitted", "refused"]) -> None:
        """Allow or refuse a user. Refusing cancels their tasks, and can remove the owner."""
        self.context.platform.check_user_id(user_id)
        async with self.context.database.write() as tx:
            before = await self.people.find(tx, user_id)
            if before and (before.standing, standing) == ("owner", "admitted"):
                return
            await self.people.set_standing(tx, user_id, standing)
            if before and before.chat and (before.standing, standing) == ("asking", "admitted"):
                welcome = TranscriptEntry(
                    "You are admitted. Send your message again, and an agent answers."
                )
                await self._outbox.post(tx, before.chat, welcome)
            if before and standing == "refused":
                await self.turns.revoke(tx, before)

    async def say(self, new: NewLine) -> Written:
        self._require_posting()
        async with self.context.database.write() as tx:
            chat = new.chat or await self._owner_chat(tx)
            person = await self.people.find(tx, chat)
            if person and person.standing == "admitted" and not person.chat:
                await open_chat(tx, Address(chat=chat), person.name or chat, True)
            await self.chats.get(tx, chat)
            line = await self._outbox.post(
                tx, chat, TranscriptEntry(new.text, "operator", "operator")
            )
        return Written(channel=self.context.name, chat=chat, line=line)

    async def notify(self, task_id: str) -> None:
        self._require_posting()
        task = await self.context.hub.task(task_id)
        async with self.context.database.write() as tx:
            await self.turns.adopt(tx, await self._owner_chat(tx), task.id)

    async def call_tool(self, chat: str, task_id: str, tool: str, arguments: Json) -> Json:
        """Call a channel tool for a task from `chat`, and log the call in the transcript."""
        context = self.context
        words = arguments.get("text")
        is_reply = tool.endswith("reply") and isinstance(words, str)
        text = str(words) if is_reply else f"{tool} {json.dumps(arguments, ensure_ascii=False)}"
        row = await self.chats.get(context.database, chat)
        entry = TranscriptEntry(
            well_formed(text), "agent", row["node"] or context.config.node, task_id=task_id
        )
        delivery: Delivery = "withheld"
        try:
            if row["taken_over"]:
                raise AnetError(Reason.WRONG_STATE, "The operator has taken this chat over.")
            delivery = "failed"
            result = await context.platform.call_tool(tool, arguments)
            delivery = "failed" if result.get("isError") else "sent"
            return result
        finally:
            async with context.database.write() as tx:
                await self.chats.write(tx, chat, entry, delivery)

    async def take_over(self, chat: str, taken: bool) -> None:
        async with self.context.database.write() as tx:
            await self.chats.change(tx, chat, taken_over=taken)

    async def mark_read(self, chat: str) -> None:
        """Mark a chat as read. If it already is, announce nothing, so viewers cannot loop."""
        if (await self.chats.get(self.context.database, chat))["unread"]:
            async with self.context.database.write() as tx:
                await self.chats.change(tx, chat, unread=0)

    async def _owner_chat(self, tx: SqliteTransaction) -> str:
        if chat := await self.people.owner_chat(tx):
            return chat
        raise AnetError(
            Reason.WRONG_STATE,
            f"Nobody is paired with {self.context.name}; run `anet channel pair`, or name a chat.",
        )

    def _require_posting(self) -> None:
        if not self.context.platform.posts:
            raise AnetError(
                Reason.WRONG_STATE,
                f"Only its agent can write in {self.context.name}, in answer to a message there.",
            )

    def _notice_rename(self, event: Event) -> None:
        if event.node:
            self.context.jobs.start(self._keep_alias(event.node))

    async def _keep_alias(self, node: Node) -> None:
        """Update the stored alias of a node. It is for display only; routing uses the id."""
        config = self.context.config
        if node.id == config.node_id and node.alias != config.node:
            self.context.config = config.model_copy(update={"node": node.alias})
            self._folder.save(self.context.config)
            self.context.changed()
        await self.chats.rename_node(node.id, node.alias)

    def _on_paired(self) -> None:
        self._approvals.refresh()
        self.notices.refresh()

    async def _listen(self) -> None:
        context = self.context
        try:
            await context.platform.connect(COMMANDS)
            await context.platform.listen(self._hear)
        except AnetError as error:
            context.report("listening", error.message)
            if error.reason is Reason.UNAUTHORIZED:
                await asyncio.sleep(_REVOKED_SECONDS)
            raise
        except Exception as error:
            fault = f"The channel failed ({type(error).__name__}); `anet logs` says more."
            context.report("listening", fault)
            raise

    async def _hear(self, arrivals: Sequence[Said | Pressed]) -> None:
        await self._inbox.store(arrivals)
        worked()
