"""Track open prompts on disk, and cancel their tasks when the caller has gone.

A task is canceled as soon as the hub can be reached, even after a restart or while the gateway is
off.
"""

import asyncio
import contextlib
import logging
from collections.abc import AsyncIterator, Callable
from dataclasses import dataclass, field

from hub.client.abandoned_tasks import withdraw, withdraw_unconfirmed
from hub.client.hub_client import HubClient
from hub.protocol.errors import AnetError
from hub.protocol.tasks.lifecycle import State
from hub.protocol.tasks.models import NewTask, TaskSummary
from hub.sqlite.database import Database
from hub.sqlite.writer import Row
from hub.support.background import Background, spawn
from hub.support.backoff import Backoff, rest

log = logging.getLogger(__name__)

_LAST_TRY_SECONDS = 5
_EXPIRY_CHECK_SECONDS = 3600


@dataclass(eq=False, repr=False)
class OpenPrompts:
    _db: Database
    _operator: Callable[[str | None], HubClient]
    _can_sign_in: Callable[[str], bool]
    _attended: set[str] = field(default_factory=set)
    _sending: dict[str, asyncio.Task[TaskSummary | AnetError]] = field(default_factory=dict)
    _due: asyncio.Event = field(default_factory=asyncio.Event)

    @contextlib.asynccontextmanager
    async def running(self) -> AsyncIterator["OpenPrompts"]:
        try:
            async with Background(log) as tasks:
                what = "Canceling the gateway's abandoned prompts"
                tasks.keep(self._cancel_and_rest, what, Backoff(first=0.1, longest=1))
                yield self
        finally:
            with contextlib.suppress(AnetError, TimeoutError):  # The next start tries again.
                async with asyncio.timeout(_LAST_TRY_SECONDS):
                    await self._cancel_abandoned()
            for sending in self._sending.values():
                sending.cancel()

    def check(self) -> None:
        """Look for prompts to cancel, as after a token was revoked."""
        self._due.set()

    @contextlib.asynccontextmanager
    async def send(
        self, hub: HubClient, new: NewTask, account: str, network_id: str | None
    ) -> AsyncIterator[TaskSummary]:
        """Send the task. It is canceled unless the block calls `answered`."""
        message_id = new.message_id
        assert message_id
        self._attended.add(message_id)
        try:
            known = {"message_id": message_id, "account": account, "network_id": network_id}
            async with self._db.write() as tx:
                await tx.insert("open_prompts", known | {"aid": new.to, "continues": new.continues})
            # It runs to its end even if the caller leaves, so that the cancel cannot overtake it.
            sending = spawn(self._send(hub, new), "Sending a prompt", log)
            self._sending[message_id] = sending
            sending.add_done_callback(lambda _: self._sending.pop(message_id))
            if isinstance(sent := await asyncio.shield(sending), AnetError):
                raise sent
            yield sent
        finally:
            self._attended.remove(message_id)
            self.check()

    async def answered(self, task: TaskSummary) -> None:
        async with self._db.write() as tx:
            if task.state is State.INPUT_REQUIRED:
                await tx.update("open_prompts", {"asks": 1}, task_id=task.id)
            else:
                await tx.execute("DELETE FROM open_prompts WHERE task_id = :id", id=task.id)

    async def _send(self, hub: HubClient, new: NewTask) -> TaskSummary | AnetError:
        try:
            task = await hub.send(new)
        except AnetError as error:
            if not error.transient or error.facts.get("never_sent"):
                await self._forget(new.message_id)
            return error
        async with self._db.write() as tx:
            await tx.update("open_prompts", {"task_id": task.id}, message_id=new.message_id)
        return task

    async def _forget(self, message_id: str | None) -> None:
        async with self._db.write() as tx:
            await tx.execute("DELETE FROM open_prompts WHERE message_id = :id", id=message_id)

    async def _cancel_and_rest(self) -> None:
        self._due.clear()
        await self._cancel_abandoned()
        await rest(self._due, _EXPIRY_CHECK_SECONDS)

    async def _cancel_abandoned(self) -> None:
        rows = await self._db.all("SELECT * FROM open_prompts ORDER BY rowid DESC")
        for row in rows:  # Newest first, so that no queued one moves up and starts.
            if self._is_abandoned(row):
                if sending := self._sending.get(row["message_id"]):
                    await asyncio.wait([sending])
                await self._cancel(row["message_id"])

    def _is_abandoned(self, row: Row) -> bool:
        if row["message_id"] in self._attended:
            return False
        return not (row["asks"] and self._can_sign_in(row["account"]))

    async def _cancel(self, message_id: str) -> None:
        """Cancel a prompt. Reload it first, since it may have completed in the meantime."""
        row = await self._db.one("SELECT * FROM open_prompts WHERE message_id = :id", id=message_id)
        if row and self._is_abandoned(row):
            hub = self._operator(row["network_id"])
            if row["task_id"]:
                await withdraw(hub, row["task_id"])
            else:
                await withdraw_unconfirmed(hub, row["aid"], message_id, row["continues"])
            await self._forget(message_id)
