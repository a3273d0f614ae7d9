"""Tasks that a run of this hub has sent by way of another server, and waits for."""

from hub.store.engine import Database
from hub.store.records import TaskRecord
from hub.store.task_queries import select_tasks

_RUNNING_CLAIMS = "SELECT claim FROM tasks INDEXED BY tasks_by_claim WHERE state = 'running'"


class TrailStore:
    def __init__(self, db: Database) -> None:
        self._db = db

    async def run_marked(self, mark: str) -> TaskRecord | None:
        """The running task whose claim begins with `mark`."""
        found = await select_tasks(
            self._db,
            """t.state = 'running' AND t.claim >= :mark AND t.claim < :mark || '~'
               ORDER BY t.started_at LIMIT 1""",
            "tasks_by_claim",
            mark=mark,
        )
        return next(iter(found), None)

    async def awaited_by(self, run: TaskRecord, limit: int) -> list[TaskRecord]:
        condition = "t.state IN ('queued', 'running') AND t.awaited_by = :claim LIMIT :limit"
        return await select_tasks(
            self._db, condition, "tasks_awaited", claim=run.claim or "", limit=limit
        )

    async def queued_and_awaited(self, limit: int) -> list[TaskRecord]:
        """Newest first, since that is the one which closes a loop."""
        return await select_tasks(
            self._db,
            f"""t.state = 'queued' AND t.awaited_by IS NOT NULL
                AND EXISTS ({_RUNNING_CLAIMS} AND claim = t.awaited_by)
                ORDER BY t.seq DESC LIMIT :limit""",
            "tasks_awaited",
            limit=limit,
        )
