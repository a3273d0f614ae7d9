"""SQL for reports: token use, cost, and the per-minute activity that triggers count."""

import time
from collections.abc import Callable

from hub.protocol.reports import ActivityQuery, DailyUsage, Period, Usage, UsageFilter
from hub.protocol.tasks.work import Spending
from hub.store.engines.base import Engine
from hub.store.records import TaskRecord
from hub.store.tasks.queries import select_tasks
from hub.store.tasks.writes import TaskChange, TaskStore

_QUARTER = 900
_DAY = 86_400


class ReportStore:
    def __init__(self, db: Engine, tasks: TaskStore) -> None:
        self._db = db
        self._tasks = tasks

    async def record_usage(
        self, node_id: str, spending: Spending, check: Callable[[TaskRecord | None], TaskRecord]
    ) -> None:
        async with self._db.write(spending.attempt.task_id) as tx:
            found = await select_tasks(tx, "t.id = :id", id=spending.attempt.task_id)
            task = check(next(iter(found), None))
            key = {"task_seq": task.seq, "attempt": spending.attempt.number}
            row = await tx.one(
                "SELECT * FROM spending WHERE task_seq = :task_seq AND attempt = :attempt", **key
            )
            before = Usage.model_validate(row or {})
            added = spending.usage - before
            if added == before - before:
                return
            if row:
                await tx.update("spending", dict(before + added), **key)
            else:
                await tx.insert("spending", key | dict(before + added))
            await tx.execute(
                """INSERT INTO usage_quarters AS q
                   VALUES (:node_id, :quarter, :tasks, :input_tokens, :output_tokens, :cost)
                   ON CONFLICT (node_id, quarter) DO UPDATE SET tasks = q.tasks + :tasks,
                       input_tokens = q.input_tokens + :input_tokens,
                       output_tokens = q.output_tokens + :output_tokens,
                       cost = coalesce(q.cost + :cost, q.cost, :cost)""",
                node_id=node_id,
                quarter=int(time.time() // _QUARTER),
                tasks=0 if row else 1,
                **dict(added),
            )
            await self._tasks.apply(tx, task, TaskChange(dict(task.usage + added), []))

    async def usage_by_day(self, network_id: str, wanted: UsageFilter) -> list[DailyUsage]:
        today = int(time.time() + wanted.utc_offset) // _DAY
        rows = await self._db.all(
            f"""SELECT (q.quarter * {_QUARTER} + :offset) / {_DAY} * {_DAY} AS day,
                       n.alias AS node, n.id AS node_id, sum(q.tasks) AS tasks, sum(q.cost) AS cost,
                       sum(q.input_tokens) AS input_tokens, sum(q.output_tokens) AS output_tokens
                FROM nodes n CROSS JOIN usage_quarters q ON q.node_id = n.id AND q.quarter >= :start
                WHERE n.network_id = :network_id
                GROUP BY day, n.seq ORDER BY day DESC, n.alias_key""",
            network_id=network_id,
            offset=wanted.utc_offset,
            start=((today - wanted.days + 1) * _DAY - wanted.utc_offset) // _QUARTER,
        )
        return [DailyUsage.model_validate(row) for row in rows]

    async def activity(self, network_id: str, wanted: ActivityQuery) -> list[Period]:
        """Return each period's totals, oldest first, including the empty periods."""
        first = int(time.time()) // 60 // wanted.minutes - wanted.periods + 1
        rows = await self._db.all(
            """SELECT minute / :minutes AS period, sum(completed) AS completed,
                      sum(failed) AS failed, sum(tokens) AS tokens, sum(cost) AS cost
               FROM activity_minutes WHERE network_id = :network_id AND minute >= :start
               GROUP BY 1""",
            network_id=network_id,
            minutes=wanted.minutes,
            start=first * wanted.minutes,
        )
        counted = {row["period"]: row for row in rows}
        return [
            Period.model_validate(counted.get(period, {}) | {"start": period * wanted.minutes * 60})
            for period in range(first, first + wanted.periods)
        ]
