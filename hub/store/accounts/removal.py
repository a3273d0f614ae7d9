"""Remove the data of a deleted account, in short transactions."""

import json
import time

from hub.protocol.accounts.models import Role
from hub.store.accounts.audit import AuditEntry, audited
from hub.store.accounts.networks import MEMBERS_ROWS, insert_member
from hub.store.engines.base import Engine, Transaction
from hub.store.nodes.registry import NodeStore
from hub.store.prune import remove_events, remove_tasks
from hub.store.sql import literals
from hub.store.tasks.files import remove_uploads
from hub.store.tasks.queries import OPEN_STATES, select_tasks
from hub.store.tasks.writes import EndTask, TaskStore

_ROWS = 100
_GONE = "(deleted with its sender's account)"
_WITH_FILES = ("task_texts", "task_outputs", "remarks")
# Which rows of each table are the account's.
_THEIRS = {
    "tasks": "sender_user_id = :id",
    "messages": "CASE WHEN task_id IS NULL THEN sender_user_id ELSE to_user_id END = :id",
    "completions": """coalesce(sender_user_id,
        (SELECT owner_id FROM nodes WHERE nodes.id = completions.node_id)) = :id""",
}


class AccountRemoval:
    def __init__(self, db: Engine, tasks: TaskStore, nodes: NodeStore) -> None:
        self._db = db
        self._tasks = tasks
        self._nodes = nodes

    async def remove_nodes(self, user_id: str, end_task: EndTask) -> None:
        async with self._db.write() as tx:
            await self._nodes.delete_where(tx, end_task, "owner_id = :id", id=user_id)

    async def sent_tasks(self, user_id: str) -> list[int]:
        """List the user's task numbers, newest first, so a subtask comes before its parent."""
        return await self._numbers("tasks", user_id)

    async def end_tasks(self, user_id: str, sent: list[int], end_task: EndTask) -> None:
        for start in range(0, len(sent), _ROWS):
            async with self._db.write() as tx:
                batch = await _still_theirs(tx, "tasks", user_id, sent[start : start + _ROWS])
                these = f"t.seq IN ({literals(batch)})"
                for task in await select_tasks(tx, f"{these} AND t.state IN ({OPEN_STATES})"):
                    await self._tasks.apply(tx, task, end_task(task))

    async def remove_tasks(self, user_id: str, sent: list[int]) -> set[str]:
        """Remove tasks and return their files. In a tree shared with others, only empty them."""
        cids: set[str] = set()
        for start in range(0, len(sent), _ROWS):
            async with self._db.write() as tx:
                batch = await _still_theirs(tx, "tasks", user_id, sent[start : start + _ROWS])
                cids |= await _files_of(tx, literals(batch))
                shared = await tx.all(
                    f"""SELECT seq FROM tasks t WHERE seq IN ({literals(batch)}) AND (
                            EXISTS (SELECT 1 FROM tasks o WHERE o.id = t.root_id
                                    AND o.sender_user_id <> :id)
                            OR EXISTS (SELECT 1 FROM tasks o
                                       WHERE o.root_id = coalesce(t.root_id, t.id)
                                       AND o.sender_user_id <> :id))""",
                    id=user_id,
                )
                kept = {row["seq"] for row in shared}
                await _empty_tasks(tx, literals(kept))
                await remove_tasks(tx, literals(batch - kept))
        return cids

    async def remove_messages(self, user_id: str) -> None:
        """Remove the account's messages, the replies to it, and reports of its own work."""
        for table in ("messages", "completions"):
            found = await self._numbers(table, user_id)
            for start in range(0, len(found), _ROWS):
                async with self._db.write() as tx:
                    batch = await _still_theirs(tx, table, user_id, found[start : start + _ROWS])
                    numbers = literals(batch)
                    if table == "messages":
                        await remove_events(tx, "message", numbers)
                    await tx.execute(f"DELETE FROM {table} WHERE seq IN ({numbers})")

    async def remove_file(self, cid: str, user_id: str, before: float) -> None:
        """Remove a file that no task used at `before`, unless another user is about to send it."""
        async with self._db.write() as tx:
            await tx.execute(
                """DELETE FROM files WHERE cid = :cid AND uploaded_at < :at AND NOT EXISTS (
                       SELECT 1 FROM uploads WHERE cid = :cid AND user_id <> :id)""",
                cid=cid,
                id=user_id,
                at=before,
            )

    async def finish(self, user_id: str, admin_id: str, audit: AuditEntry) -> None:
        """Remove the rest, and leave only a user row with no password and its name freed."""
        async with audited(self._db, audit) as tx:
            await remove_uploads(tx, "user_id = :id", id=user_id)
            await tx.execute(
                """UPDATE node_papers SET card = NULL
                   WHERE node_id IN (SELECT id FROM nodes WHERE owner_id = :id)""",
                id=user_id,
            )
            for table, column in MEMBERS_ROWS:
                await tx.execute(f"DELETE FROM {table} WHERE {column} = :id", id=user_id)
            owned = "SELECT id FROM networks WHERE owner_id = :id AND deleted_at IS NULL"
            for network in await tx.all(owned, id=user_id):
                await _transfer_network(tx, network["id"], admin_id)
            await tx.execute(
                """UPDATE users SET deleted_at = :now, username = username || ' (deleted)',
                       username_key = id || ' (deleted)', password_hash = '', display_name = NULL,
                       email = NULL
                   WHERE id = :id AND deleted_at IS NULL""",
                id=user_id,
                now=time.time(),
            )

    async def _numbers(self, table: str, user_id: str) -> list[int]:
        """Newest first, so that a part comes before the task that it belongs to."""
        rows = await self._db.all(
            f"SELECT seq FROM {table} WHERE {_THEIRS[table]} ORDER BY seq DESC", id=user_id
        )
        return [row["seq"] for row in rows]


async def _still_theirs(tx: Transaction, table: str, user_id: str, numbers: list[int]) -> set[int]:
    """A prune or a repeat may have removed some, and SQLite gives their numbers to new rows."""
    rows = await tx.all(
        f"SELECT seq FROM {table} WHERE seq IN ({literals(numbers)}) AND {_THEIRS[table]}",
        id=user_id,
    )
    return {row["seq"] for row in rows}


async def _files_of(tx: Transaction, numbers: str) -> set[str]:
    return {
        file["cid"]
        for table in _WITH_FILES
        for row in await tx.all(f"SELECT files FROM {table} WHERE task_seq IN ({numbers})")
        for file in json.loads(row["files"] or "[]")
    }


async def _empty_tasks(tx: Transaction, numbers: str) -> None:
    for table in ("task_outputs", "remarks", "approvals", "task_charges"):
        await tx.execute(f"DELETE FROM {table} WHERE task_seq IN ({numbers})")
    await tx.execute(f"DELETE FROM task_terms WHERE seq IN ({numbers})")
    await tx.execute(
        f"""UPDATE task_texts SET text = :gone, context = NULL, meta_json = NULL, signature = NULL,
                files = NULL WHERE task_seq IN ({numbers})""",
        gone=_GONE,
    )
    # A detail quotes the agent's question, or its last words.
    await tx.execute(
        f"UPDATE tasks SET title = :gone, detail = NULL WHERE seq IN ({numbers})", gone=_GONE
    )
    for kind in ("task", "outbound"):
        await tx.execute(
            f"UPDATE events SET detail = NULL WHERE kind = '{kind}' AND subject_seq IN ({numbers})"
        )


async def _transfer_network(tx: Transaction, network_id: str, admin_id: str) -> None:
    """Transfer a network to its first admin, or else to the hub's admin. Delete it if empty.

    A network's admin is preferred because they can already read all of it.
    """
    members = await tx.all(
        "SELECT user_id, role FROM members WHERE network_id = :id ORDER BY joined_at", id=network_id
    )
    if not members:
        await tx.execute("DELETE FROM invites WHERE network_id = :id", id=network_id)
        await tx.update("networks", {"deleted_at": time.time()}, id=network_id)
        return
    heir = next((m["user_id"] for m in members if m["role"] == Role.ADMIN), admin_id)
    await insert_member(tx, network_id, heir, Role.OWNER)
    await tx.update("members", {"role": Role.OWNER}, network_id=network_id, user_id=heir)
    await tx.update("networks", {"owner_id": heir, "updated_at": time.time()}, id=network_id)
