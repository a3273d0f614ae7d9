"""Files that go with a task, in either direction."""

import asyncio
import time
from collections.abc import Sequence

from hub.protocol import limits
from hub.protocol.accounts import Role
from hub.protocol.errors import AnetError, Reason
from hub.protocol.files import FileRef
from hub.protocol.signing import content_id
from hub.services.callers import Caller
from hub.services.tasks import Tasks
from hub.store.store import Store

_UNATTACHED_SECONDS = 24 * 3600
_UNATTACHED_BYTES = limits.FILES_PER_MESSAGE * limits.FILE_BYTES


class Files:
    def __init__(self, store: Store, tasks: Tasks) -> None:
        self._store = store
        self._tasks = tasks

    async def upload(self, caller: Caller, data: bytes) -> str:
        caller.require_role(Role.MEMBER)
        if len(data) > limits.FILE_BYTES:
            raise limits.file_too_large("The file")

        def check(unattached: int) -> None:
            if unattached + len(data) > _UNATTACHED_BYTES:
                raise AnetError(
                    Reason.MAILBOX_FULL,
                    f"You have uploaded {_UNATTACHED_BYTES // limits.MIB} MiB that no task has; "
                    "send those, or wait a day for them to be dropped.",
                )

        cid = await asyncio.to_thread(content_id, data)
        runner = None if caller.run else caller.node_id
        is_result = bool(runner and await self._store.task_queries.running(runner))
        await self._store.files.add(cid, data, caller.sender_id, check, is_result)
        return cid

    async def attach(self, caller: Caller, files: Sequence[FileRef]) -> None:
        if files and (missing := await self._store.files.attach(files, caller.sender_id)):
            raise AnetError(
                Reason.NOT_FOUND, f"You have not uploaded {missing[0].name!r}; upload it first."
            )

    async def download(self, caller: Caller, task_id: str, cid: str) -> bytes:
        task = await self._tasks.get(caller, task_id)
        if cid not in {file.cid for file in task.all_files}:
            raise AnetError(
                Reason.NOT_FOUND, "The task has no such file; `anet task get` lists them."
            )
        return await self._store.files.read(cid)

    async def drop_unattached(self) -> None:
        await self._store.files.drop_unattached(time.time() - _UNATTACHED_SECONDS)
