"""Upload, download and clear the files attached to tasks and their results."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Sequence

from hub.protocol import limits
from hub.protocol.accounts.models import Role
from hub.protocol.accounts.storage import Cleared, UploadPlan
from hub.protocol.errors import AnetError, Reason
from hub.protocol.identity.signing import content_id
from hub.protocol.tasks.files import FileRef
from hub.services.callers import Caller
from hub.services.nodes.registry import NodeRegistry
from hub.services.tasks.service import Tasks
from hub.store.accounts.quotas import Allowance
from hub.store.store import Store
from hub.store.tasks.files import Uploader, not_uploaded
from hub.support.clock import earliest_now

_UNATTACHED_SECONDS = 24 * 3600
_UNATTACHED_BYTES = limits.FILES_PER_MESSAGE * limits.FILE_BYTES


class Files:
    def __init__(self, store: Store, tasks: Tasks, registry: NodeRegistry) -> None:
        self._store = store
        self._tasks = tasks
        self._registry = registry

    async def check(self, caller: Caller, plan: UploadPlan) -> None:
        """Refuse, before any upload, a send whose node is unknown or whose files cannot fit."""
        caller.require_role(Role.MEMBER)
        await self._registry.reachable(caller, plan.to)
        # What is unused may be these same files, from a try that was cut short.
        unused = await self._store.files.unused_size(_uploader(caller))
        (await self._store.users.allowance(caller.user_id)).require_room(plan.size - unused)

    async def upload(self, caller: Caller, data: bytes) -> str:
        caller.require_role(Role.MEMBER)
        if len(data) > limits.FILE_BYTES:
            raise limits.file_too_large("The file")
        runner = None if caller.run else caller.node_id
        is_result = bool(runner and await self._store.task_queries.running(runner))

        def check(allowance: Allowance, unattached: int, added: int) -> None:
            if runner:  # It may be an answer, also a late or a manual one.
                allowance.require_overdraft(apart_from=min(unattached, _UNATTACHED_BYTES))
            else:
                allowance.require_room(added)
            if not is_result and unattached + len(data) > _UNATTACHED_BYTES:
                raise AnetError(
                    Reason.MAILBOX_FULL,
                    f"You have uploaded {_UNATTACHED_BYTES // limits.MIB} MiB that no task has; "
                    "send or remove those.",
                    case="unsent_uploads",
                )

        cid = await asyncio.to_thread(content_id, data)
        await self._store.files.add(cid, data, _uploader(caller), check, is_result)
        return cid

    async def attach(self, caller: Caller, files: Sequence[FileRef]) -> None:
        """Check that the caller may attach these files. They are kept once the task is stored."""
        if files and (missing := await self._store.files.missing(files, caller.sender_id)):
            raise not_uploaded(missing[0])

    async def clear(self, caller: Caller, cids: list[str] | None = None) -> Cleared:
        """Remove unused uploads: the whole account's for a user, or else the caller's own."""
        is_person = not (caller.node_id or caller.send_to)
        if caller.run and cids is None:
            caller.require_person()
        uploader_id = None if is_person else caller.sender_id
        return await self._store.files.clear(caller.user_id, uploader_id, cids)

    @contextlib.asynccontextmanager
    async def cleared_if_refused(self, caller: Caller) -> AsyncIterator[list[str]]:
        """Yield a list for a request's uploaded cids, and remove them if the request fails."""
        cids: list[str] = []
        try:
            yield cids
        except Exception:
            if cids:
                await self.clear(caller, cids)
            raise

    async def download(self, caller: Caller, task_id: str, cid: str) -> bytes:
        task = await self._tasks.get(caller, task_id)
        if cid not in {file.cid for file in task.all_files}:
            raise AnetError(Reason.NOT_FOUND, "The task has no such file.", case="no_file")
        return await self._store.files.read(cid)

    async def drop_unattached(self) -> None:
        await self._store.files.drop_unattached(earliest_now() - _UNATTACHED_SECONDS)


def _uploader(caller: Caller) -> Uploader:
    return Uploader(caller.sender_id, caller.user_id)
