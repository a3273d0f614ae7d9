"""SQL that only a restore uses, to read and correct the restored database."""

from collections.abc import Iterable

from hub.store.accounts.audit import AuditEntry, audited
from hub.store.engines.base import Engine, Row
from hub.store.tasks.queries import OPEN_STATES

_PAGE = 1_000

_NAMED = {
    "users": "SELECT * FROM users WHERE deleted_at IS NULL",
    "networks": "SELECT * FROM networks WHERE deleted_at IS NULL",
    "members": """SELECT m.*, m.joined_at AS created_at, u.username, w.name AS network
        FROM members m JOIN users u ON u.id = m.user_id JOIN networks w ON w.id = m.network_id""",
    "nodes": """SELECT n.*, u.username, p.key_log FROM nodes n JOIN users u ON u.id = n.owner_id
        LEFT JOIN node_papers p ON p.node_id = n.id WHERE n.deleted_at IS NULL""",
    "tokens": "SELECT k.*, u.username FROM tokens k JOIN users u ON u.id = k.user_id",
    "invites": """SELECT i.*, w.name AS network FROM invites i
        JOIN networks w ON w.id = i.network_id WHERE i.uses <> i.max_uses""",
    "rules": """SELECT r.*, n.alias, n.network_id FROM rules r
        JOIN nodes n ON n.id = r.node_id WHERE n.deleted_at IS NULL""",
    "schedules": "SELECT s.*, n.alias FROM schedules s JOIN nodes n ON n.id = s.node_id",
}


class RestoringStore:
    def __init__(self, db: Engine) -> None:
        self._db = db
        self.is_from_a_dump, self.mark_as_original = db.is_from_a_dump, db.mark_as_original

    async def grants(self, table: str) -> list[Row]:
        """Return the active rows of `table`, each with the names of what it refers to."""
        return await self._db.all(f"SELECT * FROM ({_NAMED[table]}) named ORDER BY created_at")

    async def unstarted_tasks(self) -> list[Row]:
        """Return the open tasks that no node is running."""
        return await self._db.all(
            f"""SELECT id, state, attempt, version, pay_state FROM tasks
                WHERE state IN ({OPEN_STATES}) AND state <> 'running'"""
        )

    async def undelivered_messages(self) -> list[str]:
        rows = await self._db.all("SELECT id FROM messages WHERE delivered_at IS NULL")
        return [row["id"] for row in rows]

    async def audit_before(self, number: int | None) -> list[Row]:
        """Return a page of the audit log's ids and times, newest first."""
        return await self._db.all(
            f"""SELECT id, created_at FROM audit WHERE id < :number
                ORDER BY id DESC LIMIT {_PAGE}""",
            number=number or 2**62,
        )

    async def aids_without_nodes(self) -> list[Row]:
        return await self._db.all(
            """SELECT * FROM aid_owners o
               WHERE NOT EXISTS (SELECT 1 FROM nodes WHERE aid = o.aid AND deleted_at IS NULL)"""
        )

    async def update(self, table: str, changes: Row, audit: AuditEntry, **match: object) -> None:
        async with audited(self._db, audit) as tx:
            await tx.update(table, changes, **match)

    async def add_token(self, token: Row) -> None:
        async with self._db.write() as tx:
            await tx.insert("tokens", token)

    async def note_delivered(self, messages: Iterable[Row]) -> None:
        async with self._db.write() as tx:
            for row in messages:
                await tx.update("messages", {"delivered_at": row["delivered_at"]}, id=row["id"])

    async def spend_message_ids(self, sends: Iterable[Row]) -> None:
        """Mark message ids as used, as pruning does. Skip those whose task exists here."""
        async with self._db.write() as tx:
            for send in sends:
                await tx.execute(
                    """INSERT INTO pruned_sends SELECT :node_id, :sender_id, :message_id, :task_id
                       WHERE NOT EXISTS (SELECT 1 FROM tasks WHERE id = :task_id)
                       ON CONFLICT DO NOTHING""",
                    **send,
                )
