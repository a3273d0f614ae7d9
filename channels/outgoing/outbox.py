"""The stored queue of the bot's outgoing messages, with one `ChatSender` for each chat."""

from collections.abc import Sequence

from channels.chats import Chats, TranscriptEntry
from channels.context import Context
from channels.models import Line
from channels.outgoing.chat_sender import ChatSender, Parcel
from channels.outgoing.draft_text import DraftText
from channels.platform import Button
from hub.protocol.tasks.files import FileRef
from hub.sqlite.writer import SqliteTransaction


class Outbox:
    def __init__(self, context: Context, chats: Chats) -> None:
        self._context = context
        self._chats = chats
        self._senders: dict[str, ChatSender] = {}

    async def resume(self) -> None:
        if unposted := await self._context.database.all("SELECT * FROM unposted ORDER BY id"):
            async with self._context.database.write() as tx:
                for row in unposted:
                    await self.post(tx, row["chat"], TranscriptEntry(row["text"]))
                await tx.execute("DELETE FROM unposted")
        for row in await self._context.database.all("SELECT DISTINCT chat FROM outbox"):
            self.wake(row["chat"])

    async def post(
        self,
        tx: SqliteTransaction,
        chat: str,
        entry: TranscriptEntry,
        *,
        buttons: Sequence[Button] = (),
        files: Sequence[FileRef] = (),
        turn: int | None = None,
    ) -> int:
        """Queue a message and return its line id. With `turn`, replace that turn's draft."""
        if not self._context.platform.posts:
            return await self._chats.write(tx, chat, entry, "withheld")
        line = await self._chats.write(tx, chat, entry, "waiting")
        await self._enqueue(tx, chat, line, Parcel(buttons=buttons, files=files, turn=turn))
        return line

    async def amend(self, tx: SqliteTransaction, line: int, text: str) -> None:
        """Replace a line's last message with a short text, and remove its buttons."""
        (found,) = await tx.all("SELECT chat FROM lines WHERE id = :id", id=line)
        await tx.update("lines", {"text": text, "markdown": False}, id=line)
        tx.on_commit(lambda: self._context.changed(found["chat"]))
        if self._context.platform.edits:
            await self._enqueue(tx, found["chat"], line, Parcel(amends=True))

    def show(self, chat: str, turn: int, draft: DraftText | None) -> None:
        """Set or clear a turn's draft. Only the latest is sent, after all queued messages."""
        self._sender(chat).show(turn, draft)
        self._context.changed(chat)

    def drafts(self, chat: str) -> list[Line]:
        drafts = self._senders[chat].drafts if chat in self._senders else {}
        return [draft.as_line(-turn) for turn, draft in drafts.items() if draft.text]

    def wake(self, chat: str) -> None:
        self._sender(chat).wake()

    async def _enqueue(self, tx: SqliteTransaction, chat: str, line: int, parcel: Parcel) -> None:
        await tx.insert("outbox", {"chat": chat, "line": line, "parcel": parcel.model_dump_json()})
        tx.on_commit(lambda: self.wake(chat))

    def _sender(self, chat: str) -> ChatSender:
        if chat not in self._senders:
            self._senders[chat] = ChatSender(self._context, chat)
        return self._senders[chat]
