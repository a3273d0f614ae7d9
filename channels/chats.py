"""A channel's chats, and their transcripts."""

import json
import time
import uuid
from collections.abc import Sequence
from dataclasses import dataclass

from channels.context import Context
from channels.models import Chat, Delivery, Line, Role
from channels.platform import Address
from hub.protocol.errors import AnetError, Reason
from hub.sqlite.database import Queries
from hub.sqlite.writer import Row, SqliteTransaction


@dataclass(frozen=True)
class TranscriptEntry:
    """A line to be added to a chat's transcript."""

    text: str
    role: Role = "anet"
    author: str = "anet"
    markdown: bool = False
    files: Sequence[str] = ()
    task_id: str | None = None
    node_id: str | None = None
    """Set if a reply to it continues that task."""
    person: str | None = None


async def open_chat(tx: SqliteTransaction, address: Address, title: str, private: bool) -> None:
    await tx.execute(
        """INSERT INTO chats (id, address, title, private, context_id, active_at)
        VALUES (:id, :address, :title, :private, :context_id, :now)
        ON CONFLICT (id) DO UPDATE SET title = :title""",
        id=address.key,
        address=address.model_dump_json(),
        title=title,
        private=private,
        context_id=str(uuid.uuid4()),
        now=time.time(),
    )


async def revoke_chat(tx: SqliteTransaction, chat: str) -> None:
    """Drop the unsent messages for a chat and its topics, and forget the node that it chose."""
    there = "(chat = :chat OR chat LIKE :chat || '/%')"
    unsent = f"delivery = 'waiting' AND {there}"
    await tx.execute(f"UPDATE lines SET delivery = 'withheld' WHERE {unsent}", chat=chat)
    await tx.execute(f"DELETE FROM outbox WHERE {there}", chat=chat)
    await tx.update("chats", {"node": None, "node_id": None}, id=chat)


def short_id(task_id: str) -> str:
    return task_id[:8]


class Chats:
    def __init__(self, context: Context) -> None:
        self._context = context

    async def all(self) -> list[Chat]:
        rows = await self._context.database.all("SELECT * FROM chats ORDER BY active_at DESC")
        return [Chat.model_validate(row) for row in rows]

    async def get(self, queries: Queries, chat: str) -> Row:
        if row := await queries.one("SELECT * FROM chats WHERE id = :id", id=chat):
            return row
        raise AnetError(
            Reason.NOT_FOUND,
            f"{self._context.name} has no chat {chat[:80]!r}; `anet channel show "
            f"{self._context.name}` lists those in which the bot has been spoken to.",
        )

    async def change(self, tx: SqliteTransaction, chat: str, **columns: object) -> None:
        await self.get(tx, chat)
        await tx.update("chats", columns, id=chat)
        tx.on_commit(lambda: self._context.changed(chat))

    async def rename_node(self, node_id: str, alias: str) -> None:
        sql = "SELECT id FROM chats WHERE node_id = :id AND node != :alias"
        for chat in await self._context.database.all(sql, id=node_id, alias=alias):
            async with self._context.database.write() as tx:
                await self.change(tx, chat["id"], node=alias)

    async def start_afresh(self, tx: SqliteTransaction, chat: str) -> None:
        await self.change(tx, chat, context_id=str(uuid.uuid4()))
        await tx.update("turns", {"asking": None}, chat=chat)

    async def write(
        self, tx: SqliteTransaction, chat: str, entry: TranscriptEntry, delivery: Delivery
    ) -> int:
        now = time.time()
        await tx.execute(
            "UPDATE chats SET active_at = :now, unread = unread + :new WHERE id = :id",
            id=chat,
            now=now,
            new=entry.role == "person",
        )
        tx.on_commit(lambda: self._context.changed(chat))
        more = {"chat": chat, "files": json.dumps(entry.files), "delivery": delivery, "at": now}
        return await tx.insert("lines", vars(entry) | more)

    async def transcript(self, chat: str, before: int | None, limit: int) -> list[Line]:
        await self.get(self._context.database, chat)
        rows = await self._context.database.all(
            "SELECT * FROM lines WHERE chat = :chat AND id < :before ORDER BY id DESC LIMIT :limit",
            chat=chat,
            before=before or 2**62,
            limit=limit,
        )
        return [Line.model_validate(r | {"files": json.loads(r["files"])}) for r in reversed(rows)]
