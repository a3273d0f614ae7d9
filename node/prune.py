"""Delete a node's local data for tasks that its hub has pruned, and list what it stores."""

import asyncio
import re
from collections.abc import Awaitable, Callable, Iterator, Sequence
from pathlib import Path

from hub.protocol.prune import IDS_AT_ONCE, Age, PruneStatus, StoredIds
from hub.protocol.tasks.work import Attempt
from hub.support.clock import earliest_now
from node.config.folder import NodeFolder
from node.control.models import Erased
from node.logs import drop_old_entries
from node.node import RunningNode
from node.runtimes.support.session_files import agent_files
from node.worker.journal import ADOPTED, Journal
from node.workspace.unsent import Unsent, remove_tree

Ask = Callable[[StoredIds], Awaitable[PruneStatus]]

_ASK_SECONDS = 10
_NAMED_BY_TASK = re.compile(r"(.+)-attempt-\d+")


def batches(ids: Sequence[str]) -> Iterator[list[str]]:
    for start in range(0, len(ids), IDS_AT_ONCE):
        yield list(ids[start : start + IDS_AT_ONCE])


class NodeErasure:
    def __init__(
        self, node: RunningNode, folder: NodeFolder, node_id: str, ask: Ask, age: Age
    ) -> None:
        self._node = node
        self._folder = folder
        self._journal = node.context.journal
        self._ask = ask
        self._question = StoredIds(node_id=node_id, **dict(age))
        self._dry_run = age.dry_run
        self._before = earliest_now() - age.older_than

    async def carry_out(self, ordered_here: bool) -> Erased:
        """Delete old data. Unsent results for another hub go only if `ordered_here`."""
        begun = (await self._ask(self._question)).begun
        unsent = await self._old_unsent(ordered_here)
        if ordered_here:  # Their names do not say which hub's tasks they were.
            under_way = {a.task_id for a in await self._journal.unsettled()}
            unsent += await asyncio.to_thread(self._old_run_folders, begun | under_way)
        erased = await self._conversations()
        if not self._dry_run:
            for path in unsent:
                await asyncio.to_thread(remove_tree, path)
            drop_old_entries(self._folder.log_file, self._before, begun)
            await self._journal.file.scrub()  # Every result has passed through its free pages.
        return erased + Erased(unsent=list(map(str, unsent)))

    async def _conversations(self) -> Erased:
        async with self._journal.transaction() as tx:
            rows = await tx.all(
                "SELECT context_id FROM conversations UNION SELECT context_id FROM exchanges"
            )
        count, agent_ids = 0, []
        for batch in batches([r["context_id"] for r in rows if r["context_id"] != ADOPTED]):
            # Asked inside the transaction, so that no new turn can take one up meanwhile.
            async with self._journal.transaction() as tx:
                async with asyncio.timeout(_ASK_SECONDS):
                    status = await self._ask(self._about(context_ids=batch))
                for context_id in status.pruned_contexts.intersection(batch):
                    count += 1
                    where = "WHERE context_id = :id"
                    found = await tx.all(f"SELECT * FROM conversations {where}", id=context_id)
                    agent_ids += [row["agent_id"] for row in found if row["agent_id"]]
                    for table in () if self._dry_run else ("conversations", "exchanges"):
                        await tx.execute(f"DELETE FROM {table} {where}", id=context_id)
        own = await asyncio.to_thread(agent_files, self._folder, agent_ids) if agent_ids else []
        return Erased(conversations=count, agent_files=own)

    async def _old_unsent(self, ordered_here: bool) -> list[Path]:
        folders = Unsent(self._node.context.files_root).folders()
        task_of = {f: found[1] for f in folders if (found := _NAMED_BY_TASK.fullmatch(f.name))}
        kept, pruned = set[str](), set[str]()
        for batch in batches([*set(task_of.values())]):
            status = await self._ask(self._about(task_ids=batch))
            kept, pruned = kept | status.kept_tasks, pruned | status.pruned_tasks
        return [
            folder
            for folder, task in task_of.items()
            if task not in kept and (ordered_here or task in pruned) and self._is_old(folder)
        ]

    def _old_run_folders(self, kept: set[str]) -> list[Path]:
        """List old folders named by a task's hash, left by a crash or an earlier anet."""
        root = self._node.context.files_root
        names = {Attempt(task_id=task, number=1).file_name.partition("-")[0] for task in kept}
        pattern = "[0-9a-f]" * 24 + "-*"
        return [
            folder
            for folder in (*root.glob(pattern), *Unsent(root).path.glob(pattern))
            if folder.name.partition("-")[0] not in names and self._is_old(folder)
        ]

    def _is_old(self, folder: Path) -> bool:
        try:
            return folder.lstat().st_mtime < self._before
        except FileNotFoundError:
            return False

    def _about(self, **ids: list[str]) -> StoredIds:
        return self._question.model_copy(update=ids)


async def local_data(folder: NodeFolder, journal: Journal | None, files_root: Path) -> Erased:
    """Report a node's data and its agent's own files. A damaged node has no `journal`."""
    rows = []
    if journal:
        async with journal.transaction() as tx:
            rows = await tx.all(
                """SELECT context_id, agent_id FROM conversations UNION
                   SELECT context_id, NULL FROM exchanges"""
            )
    agent_ids = [row["agent_id"] for row in rows if row["agent_id"]]
    return Erased(
        conversations=len({row["context_id"] for row in rows}),
        unsent=list(map(str, Unsent(files_root).folders())),
        agent_files=await asyncio.to_thread(agent_files, folder, agent_ids) if agent_ids else [],
    )
