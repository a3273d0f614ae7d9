"""Track a node's open tasks at its A2A agent, and cancel those that are no longer needed."""

import asyncio
import contextlib
import importlib
from collections.abc import Iterator
from logging import Logger

from hub.client.link import HubLink
from hub.client.outages import is_cut_off
from hub.protocol.errors import AnetError, Reason, ignoring
from node.config.folder import NodeFolder
from node.runtimes.a2a.site import site_of
from node.runtimes.support.environment import agent_environment
from node.worker.journal import Journal

_REST_SECONDS_A_TASK = 0.02
_LAST_TRY_SECONDS = 5


class RemoteTasks:
    def __init__(self, folder: NodeFolder, journal: Journal, link: HubLink, log: Logger) -> None:
        self._folder = folder
        self._journal = journal
        self._link = link
        self._log = log
        self._wanted: dict[str, str] = {}
        """The remote task behind each of ours."""
        self._unwanted: set[tuple[str, str]] = set()
        self._followed: set[str] = set()
        self._changed = asyncio.Event()

    async def load(self) -> None:
        async with self._journal.transaction() as tx:
            rows = await tx.all("SELECT * FROM remote_tasks")
        self._wanted = {row["task_id"]: row["remote_id"] for row in rows if not row["unwanted"]}
        self._unwanted = {(row["task_id"], row["remote_id"]) for row in rows if row["unwanted"]}
        self.wake()

    def wake(self) -> None:
        """Schedule a check, since one of the node's tasks may have ended or been reassigned."""
        if self._wanted or self._unwanted:
            self._changed.set()

    @contextlib.contextmanager
    def following(self, task_id: str) -> Iterator[str]:
        """Yield the remote task's id, and skip its cleanup while the run handles it."""
        self._followed.add(task_id)
        try:
            yield self._wanted.get(task_id, "")
        finally:
            self._followed.discard(task_id)
            self.wake()

    async def opened(self, task_id: str, remote_id: str) -> None:
        if self._wanted.get(task_id) == remote_id:
            return
        self._wanted[task_id] = remote_id
        self._unwanted.discard((task_id, remote_id))
        async with self._journal.transaction() as tx:
            await tx.execute(
                "INSERT OR REPLACE INTO remote_tasks VALUES (:task_id, :remote_id, FALSE)",
                task_id=task_id,
                remote_id=remote_id,
            )

    async def ended(self, task_id: str) -> None:
        if remote_id := self._wanted.pop(task_id, None):
            await self._forget(task_id, remote_id)

    async def give_up(self, task_id: str) -> None:
        if remote_id := self._wanted.pop(task_id, None):
            self._unwanted.add((task_id, remote_id))
            self.wake()
            async with self._journal.transaction() as tx:
                key = {"task_id": task_id, "remote_id": remote_id}
                await tx.update("remote_tasks", {"unwanted": True}, **key)

    async def cancel_unwanted(self) -> None:
        """Run one round of cleanup. Raise if the agent could not be told to cancel."""
        if not self._unwanted:
            await self._changed.wait()
        self._changed.clear()
        try:
            await self._give_up_on_ended_tasks()
        except AnetError as error:
            if not is_cut_off(error):
                raise
            # The connection reports that trouble, and wakes this loop when it is back.
        await self._cancel()
        await asyncio.sleep(_REST_SECONDS_A_TASK * len(self._wanted))

    async def cancel_all(self) -> str | None:
        """Try once to cancel all tasks, before node deletion. Return a warning on failure."""
        self._unwanted |= self._wanted.items()
        self._wanted.clear()
        with contextlib.suppress(AnetError, TimeoutError):
            async with asyncio.timeout(_LAST_TRY_SECONDS):
                await self._cancel()
        if not self._unwanted:
            return None
        return "Its agent could not be told to cancel its open tasks; tell the agent's owner."

    async def _give_up_on_ended_tasks(self) -> None:
        credentials = self._folder.credentials() if self._wanted else None
        for task_id, remote_id in list(self._wanted.items()):
            if task_id in self._followed:
                continue
            with ignoring(Reason.TASK_NOT_FOUND):
                task = await self._link.task(task_id)
                if credentials and task.node_id == credentials.node_id and not task.state.ended:
                    continue
            if task_id not in self._followed and self._wanted.get(task_id) == remote_id:
                await self.give_up(task_id)

    async def _cancel(self) -> None:
        if not self._unwanted:
            return
        config = self._folder.resolved_config()
        if config.runtime != "a2a":
            self._log.warning("Tasks stay open at the A2A agent that this node stood for.")
            for key in list(self._unwanted):
                await self._forget(*key)
            return
        module = await asyncio.to_thread(importlib.import_module, "node.runtimes.a2a.client")
        failure = None
        async with module.connect(site_of(config), agent_environment(config)) as agent:
            for task_id, remote_id in list(self._unwanted):
                try:
                    await agent.cancel(remote_id)
                except AnetError as error:  # The others need not wait for this one.
                    failure = error
                else:
                    await self._forget(task_id, remote_id)
        if failure:
            raise failure

    async def _forget(self, task_id: str, remote_id: str) -> None:
        self._unwanted.discard((task_id, remote_id))
        async with self._journal.transaction() as tx:
            await tx.execute(
                "DELETE FROM remote_tasks WHERE task_id = :task_id AND remote_id = :remote_id",
                task_id=task_id,
                remote_id=remote_id,
            )
