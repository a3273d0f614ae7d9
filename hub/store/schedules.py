"""SQL for schedules and the outcome of each one's last run."""

from collections.abc import Callable
from dataclasses import asdict, dataclass

from pydantic import Field

from hub.protocol.accounts.models import Role
from hub.protocol.schedules import ScheduleSummary, TurnOutcome
from hub.store.accounts.audit import AuditEntry, audited, insert_audit
from hub.store.engines.base import Engine


class ScheduleRecord(ScheduleSummary):
    """A schedule, with its creator's current rights."""

    network_id: str = Field(exclude=True)
    network: str = Field(exclude=True)
    user_id: str = Field(exclude=True)
    role: Role = Field(exclude=True)
    node_owner_id: str = Field(exclude=True)
    node_deleted: bool = Field(exclude=True)
    due: float | None = Field(exclude=True)
    """`next_at` exactly as it is stored."""


@dataclass(frozen=True)
class ScheduleDraft:
    id: str
    network_id: str
    user_id: str
    node_id: str
    title: str
    every: int | None
    cron: str | None
    zone: str
    priority: str
    no_ask: bool
    created_at: float
    next_at: float
    text: str


@dataclass(frozen=True)
class ScheduleTurn:
    outcome: TurnOutcome
    detail: str | None = None
    task_id: str | None = None


class ScheduleStore:
    def __init__(self, db: Engine) -> None:
        self._db = db

    async def create(
        self, draft: ScheduleDraft, check: Callable[[int], None], audit: AuditEntry
    ) -> None:
        """Store a schedule. `check` first gets how many its creator has in that network."""
        async with audited(self._db, audit) as tx:
            (counted,) = await tx.all(
                """SELECT count(*) AS n FROM schedules
                   WHERE network_id = :network_id AND user_id = :user_id""",
                network_id=draft.network_id,
                user_id=draft.user_id,
            )
            check(counted["n"])
            await tx.insert("schedules", asdict(draft))

    async def remove(self, schedule_id: str, audit: AuditEntry) -> None:
        async with self._db.write() as tx:
            if await tx.execute("DELETE FROM schedules WHERE id = :id", id=schedule_id):
                await insert_audit(tx, audit)

    async def all(self, network_id: str) -> list[ScheduleRecord]:
        return await self._select("s.network_id = :id ORDER BY s.created_at", id=network_id)

    async def due(self, now: float) -> list[ScheduleRecord]:
        return await self._select("s.next_at <= :now ORDER BY s.next_at", now=now)

    async def due_after(self, moment: float) -> list[ScheduleRecord]:
        return await self._select("s.next_at > :moment", moment=moment)

    async def move_next_turn(self, schedule: ScheduleRecord, next_at: float) -> None:
        async with self._db.write() as tx:
            await tx.update("schedules", {"next_at": next_at}, id=schedule.id, next_at=schedule.due)

    async def text(self, schedule_id: str) -> str | None:
        row = await self._db.one("SELECT text FROM schedules WHERE id = :id", id=schedule_id)
        return row["text"] if row else None

    async def advance(
        self, schedule: ScheduleRecord, turn: ScheduleTurn, next_at: float | None
    ) -> None:
        """Record a run. If two hubs race, the first wins, unless only the second sent a task."""
        async with self._db.write() as tx:
            await tx.execute(
                f"""UPDATE schedules
                    SET next_at = :next_at, last_at = :due, last_outcome = :outcome,
                        last_detail = :detail, last_task_id = coalesce(:task_id, last_task_id)
                    WHERE id = :id AND :due IN (next_at{", last_at" if turn.task_id else ""})""",
                id=schedule.id,
                due=schedule.due,
                next_at=next_at,
                **asdict(turn),
            )

    async def _select(self, condition: str, **values: object) -> list[ScheduleRecord]:
        rows = await self._db.all(
            f"""SELECT s.id, s.network_id, s.user_id, s.node_id, s.title, s.every, s.cron, s.zone,
                       s.priority, s.no_ask, s.created_at, s.next_at, s.next_at AS due, s.last_at,
                       s.last_outcome, s.last_detail, s.last_task_id, t.state AS last_task_state,
                       n.alias AS node, n.owner_id AS node_owner_id,
                       n.deleted_at IS NOT NULL AS node_deleted,
                       u.username AS creator, w.name AS network, m.role
                FROM schedules s JOIN nodes n ON n.id = s.node_id
                JOIN users u ON u.id = s.user_id JOIN networks w ON w.id = s.network_id
                JOIN members m ON m.network_id = s.network_id AND m.user_id = s.user_id
                LEFT JOIN tasks t ON t.id = s.last_task_id
                WHERE {condition}""",
            **values,
        )
        return [ScheduleRecord.model_validate(row) for row in rows]
