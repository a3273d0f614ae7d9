"""Record which caller owns each conversation. The hub has the text, as the operator's tasks."""

import contextlib
import json
import secrets
import time
from collections.abc import AsyncIterator, Collection
from pathlib import Path

from pydantic import Field

from hub.protocol.agent_url.frames import UNKNOWN_SESSION, Code, RpcError
from hub.protocol.base import Model
from hub.protocol.tasks.models import TaskSummary
from hub.sqlite.database import Database
from hub.sqlite.migrations import load_migrations

_EXCERPT_CHARACTERS = 200


class GatewayConversation(Model):
    # Not the hub's id, which every member of the network can see.
    id: str = Field(default_factory=lambda: f"s{secrets.token_hex(16)}")
    account: str
    aid: str
    context_id: str | None = None
    folder: str | None = None
    title: str = ""
    last_message: str = ""
    asking: str | None = Field(None, description="The task whose question the next prompt answers.")
    turns: int = 0
    created_at: float = Field(default_factory=time.time)
    updated_at: float = Field(default_factory=time.time)


class Conversations:
    def __init__(self, db: Database) -> None:
        self.db = db

    @classmethod
    @contextlib.asynccontextmanager
    async def open(cls, file: Path) -> AsyncIterator["Conversations"]:
        async with Database.open(file, load_migrations("node.gateway"), readers=0) as db:
            yield cls(db)

    async def get(self, account: str, conversation_id: str) -> GatewayConversation:
        sql = "SELECT * FROM conversations WHERE id = :id AND account = :account"
        if row := await self.db.one(sql, id=conversation_id, account=account):
            return GatewayConversation(**row)
        raise RpcError(
            Code.BAD_PARAMS,
            "You have no such session; leave it out to start one.",
            reason=UNKNOWN_SESSION,
        )

    async def of(self, account: str, among: Collection[str] | None) -> list[GatewayConversation]:
        """List an account's conversations, newest first, optionally only those `among`."""
        narrowed = "" if among is None else "AND id IN (SELECT value FROM json_each(:ids))"
        rows = await self.db.all(
            f"SELECT * FROM conversations WHERE account = :account {narrowed} "
            "ORDER BY updated_at DESC",
            account=account,
            ids=json.dumps(list(among or ())),
        )
        return [GatewayConversation(**row) for row in rows]

    async def add_turn(self, conversation: GatewayConversation, task: TaskSummary) -> None:
        async with self.db.write() as tx:
            if conversation.context_id is None:
                first = {"context_id": task.context_id, "title": task.title}
                await tx.insert("conversations", dict(conversation) | first)
            if await tx.execute(
                "UPDATE conversations SET turns = turns + 1, last_message = :title, asking = NULL, "
                "updated_at = :now WHERE id = :id",
                id=conversation.id,
                title=task.title,
                now=time.time(),
            ):
                await tx.execute(
                    "INSERT OR IGNORE INTO turns (conversation_id, task_id) VALUES (:id, :task)",
                    id=conversation.id,
                    task=task.id,
                )

    async def answered(
        self, conversation: GatewayConversation, text: str, asking: str | None
    ) -> None:
        said = {"last_message": text[:_EXCERPT_CHARACTERS], "asking": asking}
        async with self.db.write() as tx:
            await tx.update("conversations", said | {"updated_at": time.time()}, id=conversation.id)

    async def latest_tasks(self, conversation: GatewayConversation, limit: int) -> list[str]:
        """Return the ids of a conversation's latest tasks, newest first."""
        sql = "SELECT task_id FROM turns WHERE conversation_id = :id ORDER BY seq DESC LIMIT :limit"
        return [row["task_id"] for row in await self.db.all(sql, id=conversation.id, limit=limit)]

    async def delete(self, conversation: GatewayConversation) -> None:
        async with self.db.write() as tx:
            await tx.execute("DELETE FROM conversations WHERE id = :id", id=conversation.id)
