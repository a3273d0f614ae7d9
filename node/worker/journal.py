"""A node's journal: its attempts and conversations, stored so that they survive a crash."""

import asyncio
import contextlib
from collections.abc import AsyncIterator

from hub.protocol.errors import AnetError
from hub.protocol.tasks.work import Attempt, Outcome
from hub.sqlite.writer import SqliteTransaction
from hub.support.background import spawn
from node.config.folder import NodeFolder
from node.runtimes.base import Exchange
from node.worker.journal_file import JournalFile

_TIDY_SECONDS = 1

ADOPTED = ""
"""In place of a context id, for a conversation from outside anet that no task has joined yet."""


class Journal:
    def __init__(self, folder: NodeFolder) -> None:
        self.file = JournalFile(folder)
        self._settled: list[Attempt] = []
        self._tidying: asyncio.Task[None] | None = None

    @classmethod
    @contextlib.asynccontextmanager
    async def open(cls, folder: NodeFolder) -> AsyncIterator["Journal"]:
        journal = cls(folder)
        async with contextlib.AsyncExitStack() as stack:
            stack.push_async_callback(journal.file.end)
            await journal.file.check()
            try:
                yield journal
            finally:
                if journal._tidying:
                    journal._tidying.cancel()
                    await journal._tidy(after=0)

    @contextlib.asynccontextmanager
    async def transaction(self) -> AsyncIterator[SqliteTransaction]:
        async with self.file.write() as tx:
            while self._settled:
                await tx.execute(
                    "DELETE FROM attempts WHERE task_id = :task_id AND number = :number",
                    **vars(self._settled.pop()),
                )
            yield tx

    async def begin(self, tx: SqliteTransaction, attempt: Attempt) -> bool:
        """Record the start of an attempt. Return False if it is already recorded."""
        sql = "INSERT OR IGNORE INTO attempts VALUES (:task_id, :number, NULL)"
        return await tx.execute(sql, **dict(attempt)) > 0

    async def record(self, tx: SqliteTransaction, outcome: Outcome) -> None:
        await tx.update("attempts", {"outcome": outcome.model_dump_json()}, **dict(outcome.attempt))

    def forget(self, attempt: Attempt) -> None:
        """Delete an attempt at the next write, or soon. A crash only repeats its report."""
        self._settled.append(attempt)
        self._tidying = self._tidying or spawn(self._tidy(_TIDY_SECONDS), "Tidying a journal")

    async def _tidy(self, after: float) -> None:
        await asyncio.sleep(after)
        self._tidying = None
        with contextlib.suppress(AnetError):
            async with self.transaction():
                pass

    async def unsettled(self) -> dict[Attempt, Outcome | None]:
        """Return unreported attempts with their outcomes. None means running or crashed."""
        async with self.transaction() as tx:
            rows = await tx.all("SELECT * FROM attempts")
        return {
            Attempt.model_validate(row): (
                Outcome.model_validate_json(row["outcome"]) if row["outcome"] else None
            )
            for row in rows
        }

    def conversation(self, context_id: str, may_adopt: bool = False) -> "StoredConversation":
        return StoredConversation(self, context_id, may_adopt)


class StoredConversation:
    def __init__(self, journal: Journal, context_id: str, may_adopt: bool) -> None:
        self._journal = journal
        self._may_adopt = may_adopt
        self._id = context_id
        self._unsaved: list[Exchange] = []
        self._is_new = False

    async def agent_id(self) -> str | None:
        async with self._journal.transaction() as tx:
            row = await tx.one(
                """SELECT * FROM conversations WHERE context_id IN (:id, :or_else)
                   ORDER BY context_id <> :id""",
                id=self._id,
                or_else=ADOPTED if self._may_adopt else self._id,
            )
            if row and row["context_id"] != self._id:
                await tx.execute(
                    "UPDATE conversations SET context_id = :id WHERE context_id = :adopted",
                    id=self._id,
                    adopted=ADOPTED,
                )
        agent_id: str | None = row["agent_id"] if row else None
        self._is_new |= agent_id is None
        return agent_id

    async def forget_if_new(self) -> None:
        """Drop the agent's id if this run began the conversation, so the next starts anew."""
        if self._is_new:
            await self.save_agent_id(None)

    async def save_agent_id(self, agent_id: str | None) -> None:
        async with self._journal.transaction() as tx:
            await tx.execute(
                "INSERT OR REPLACE INTO conversations VALUES (:id, :agent_id)",
                id=self._id,
                agent_id=agent_id,
            )

    async def history(self) -> list[Exchange]:
        async with self._journal.transaction() as tx:
            rows = await tx.all(
                "SELECT prompt, answer FROM exchanges WHERE context_id = :id ORDER BY seq",
                id=self._id,
            )
        return [Exchange(**row) for row in rows] + self._unsaved

    async def append(self, exchange: Exchange) -> None:
        self._unsaved.append(exchange)

    async def save_in(self, tx: SqliteTransaction) -> None:
        """Write the appended exchanges in the transaction that stores the run's outcome."""
        for exchange in self._unsaved:
            await tx.insert("exchanges", {"context_id": self._id, **exchange._asdict()})
