"""SQL for reading tasks."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

from hub.protocol import limits
from hub.protocol.nodes.inbound import InboundPolicy
from hub.protocol.tasks.files import FileRef, PartialFile
from hub.protocol.tasks.lifecycle import OPEN, UNFINISHED, State
from hub.protocol.tasks.models import Diff, Remark, Task, Words
from hub.protocol.tasks.trails import DEEPEST
from hub.protocol.tasks.work import Assignment, Attempt
from hub.store.engines.base import Engine, Queries, Row
from hub.store.records import TaskContent, TaskRecord
from hub.store.sql import among, literals
from hub.support.clock import earliest_now

OPEN_STATES = literals(OPEN)
_MAY_BE_FETCHED = """t.node_id = :node_id AND t.state = 'queued'
    AND (t.expires_at IS NULL OR t.expires_at > :now)"""
PAUSED_NODES = "SELECT id FROM nodes WHERE pause IS NOT NULL OR hold IS NOT NULL"
_MOST_URGENT_FIRST = "t.priority <> 'high', t.priority = 'low', t.seq"


def as_one_run(outputs: Sequence[Mapping[str, Any]]) -> dict[str, object]:
    """Merge the outputs of several attempts, given oldest first, into one."""
    written = [output["partial_output"] for output in outputs if output["partial_output"]]
    diffs = [Diff.model_validate_json(output["diff"]) for output in outputs if output["diff"]]
    return {
        "partial_output": "\n\n".join(written) or None,
        "steps": [step for output in outputs for step in json.loads(output["steps"])],
        "diff": _in_sequence(diffs) if diffs else None,
    }


def _in_sequence(diffs: list[Diff]) -> Diff:
    """Concatenate diffs. `git apply` accepts several patches of one file in a row."""
    patch = "".join(diff.patch or "" for diff in diffs)
    whole = all(diff.patch is not None for diff in diffs) and len(patch) <= limits.TEXT_BYTES
    summary = "; then ".join(diff.summary for diff in diffs)
    return diffs[-1].model_copy(
        update={"summary": summary[:4_000], "patch": patch if whole else None}
    )


async def select_tasks(
    db: Queries, condition: str, index: str | None = None, /, **values: object
) -> list[TaskRecord]:
    rows = await db.all(
        f"""SELECT t.*, n.alias AS node, n.owner_id AS node_owner_id, n.aid AS node_aid,
                   t.sender_network_id IS NOT NULL OR t.network_id <> n.network_id AS external,
                   CASE WHEN t.price > 0 THEN (SELECT 'hub:' || id FROM hub) END AS ledger,
                   (SELECT username FROM users WHERE id = t.sender_user_id) AS sender_user,
                   n.deleted_at IS NOT NULL AS node_deleted,
                   t.state = 'queued' AND coalesce(n.pause, n.hold) IS NOT NULL
                       OR t.state = 'running' AND n.status = 'paused' AS node_paused,
                   NOT n.online AND t.state IN ({OPEN_STATES}) AS node_unreachable
            FROM tasks t {f"INDEXED BY {index}" if index else ""}
            CROSS JOIN nodes n ON n.id = t.node_id
            WHERE {condition}""",
        **values,
    )
    return [TaskRecord.model_validate(row) for row in rows]


async def select_remarks(db: Queries, task_seq: int) -> list[Remark]:
    rows = await db.all("SELECT * FROM remarks WHERE task_seq = :seq ORDER BY seq", seq=task_seq)
    return [Remark.model_validate(row | {"files": json.loads(row["files"])}) for row in rows]


class TaskQueries:
    def __init__(self, db: Engine) -> None:
        self._db = db

    async def starting_with(self, network_id: str, prefix: str) -> list[TaskRecord]:
        """Find tasks by id prefix. Return at most two, enough to detect an ambiguous prefix."""
        return await select_tasks(
            self._db,
            """t.id >= :prefix AND t.id < :prefix || '~'
               AND :network_id IN (t.network_id, t.sender_network_id) LIMIT 2""",
            prefix=prefix,
            network_id=network_id,
        )

    async def whole(self, task: TaskRecord) -> Task:
        """Load a task's content for the state in `task`, even if it has changed since."""
        keys_of = "SELECT key_log FROM node_papers WHERE node_id ="
        (body,) = await self._db.all(
            f"""SELECT x.text, x.files, x.signature, x.guest, o.steps, o.result, o.partial_output,
                       o.late_result, o.diff, o.receipt,
                       CASE WHEN o.result IS NOT NULL THEN o.files END AS result_files,
                       ({keys_of} t.node_id AND o.receipt IS NOT NULL) AS node_keys,
                       ({keys_of} t.sender_node_id AND x.signature IS NOT NULL) AS sender_keys,
                       (SELECT aid FROM nodes WHERE id = t.first_node_id) AS addressed_aid
                FROM tasks t JOIN task_texts x ON x.task_seq = t.seq
                LEFT JOIN task_outputs o ON o.task_seq = t.seq AND o.attempt = :attempt AND :ended
                WHERE t.seq = :seq""",
            seq=task.seq,
            attempt=task.attempt,
            ended=task.state.ended,
        )
        body |= {
            name: json.loads(body[name] or "[]") for name in ("steps", "files", "result_files")
        }
        body |= {
            name: json.loads(body[name] or "null")
            for name in ("guest", "diff", "node_keys", "sender_keys")
        }
        if task.continued_from:
            body |= await self._done_so_far(task)
        body["timeline"] = await self._db.all(
            """SELECT * FROM events WHERE kind = 'task' AND subject_seq = :seq AND state IS NOT NULL
               ORDER BY seq""",
            seq=task.seq,
        )
        return Task.model_validate(dict(task) | body | {"remarks": await self.remarks(task)})

    async def _done_so_far(self, task: TaskRecord) -> dict[str, object]:
        rows = await self._db.all(
            """SELECT partial_output, steps, diff FROM task_outputs
               WHERE task_seq = :seq AND attempt BETWEEN :first AND :last ORDER BY attempt""",
            seq=task.seq,
            first=task.continued_from,
            last=task.attempt if task.state.ended else task.attempt - 1,
        )
        return as_one_run(rows)

    async def partial_files(self, task: Task, network_id: str) -> list[PartialFile]:
        """List the files of the task's unfinished runs in one network, latest first, once each."""
        if task.attempt == 1 and task.state not in UNFINISHED:
            return []
        rows = await self._db.all(
            """SELECT o.attempt, o.files FROM tasks t JOIN task_outputs o ON o.task_seq = t.seq
               WHERE t.id = :id AND o.attempt <= :last AND o.result IS NULL
                 AND o.files IS NOT NULL AND o.network_id = :network_id ORDER BY o.attempt DESC""",
            id=task.id,
            last=task.attempt if task.state.ended else task.attempt - 1,
            network_id=network_id,
        )
        found: dict[FileRef, int] = {}
        for row in rows:
            for file in map(FileRef.model_validate, json.loads(row["files"])):
                if file not in task.result_files:
                    found.setdefault(file, row["attempt"])
        return [PartialFile(**dict(file), attempt=attempt) for file, attempt in found.items()]

    async def remarks(self, task: TaskRecord) -> list[Remark]:
        return await select_remarks(self._db, task.seq)

    async def in_conversation(self, node_id: str, context_id: str) -> TaskRecord | None:
        """Return the first task of a conversation with a node."""
        condition = "t.context_id = :context_id AND t.node_id = :node_id ORDER BY t.seq LIMIT 1"
        found = await select_tasks(
            self._db, condition, "tasks_by_context", context_id=context_id, node_id=node_id
        )
        return next(iter(found), None)

    async def fresh_quotes(self, sender_node_id: str) -> list[TaskRecord]:
        condition = """t.sender_node_id = :id AND t.state = 'input-required'
                       AND t.reason = 'payment_required' LIMIT 100"""
        return await select_tasks(self._db, condition, "tasks_by_sender_node", id=sender_node_id)

    async def lapsed_quotes(self) -> list[TaskRecord]:
        condition = "t.pay_state = 'required' AND t.quote_expires_at <= :now"
        return await select_tasks(self._db, condition, "tasks_quoted", now=earliest_now())

    async def paid_and_open(self) -> list[TaskRecord]:
        return await select_tasks(self._db, "t.pay_state = 'held'", "tasks_paid")

    async def first_attempt_unanswered(self, task: TaskRecord) -> bool:
        """Return whether the task's node also had the first attempt, and never answered it."""
        return bool(
            await self._db.one(
                """SELECT 1 FROM tasks t WHERE seq = :seq AND first_node_id = node_id
                   AND NOT EXISTS (
                       SELECT 1 FROM task_outputs WHERE task_seq = t.seq AND attempt = 1)""",
                seq=task.seq,
            )
        )

    async def held_too_long(self) -> list[TaskRecord]:
        """Return the held tasks that have waited longer than their node's policy allows."""
        nodes = await self._db.all(
            """SELECT id, gatekeeping FROM nodes
               WHERE id IN (SELECT node_id FROM tasks INDEXED BY tasks_held WHERE state = 'held')"""
        )
        overdue = []
        for node in nodes:
            hours = InboundPolicy.model_validate_json(node["gatekeeping"]).inbound.pending_hours
            overdue += await select_tasks(
                self._db,
                "t.node_id = :id AND t.state = 'held' AND t.updated_at <= :moment",
                "tasks_held",
                id=node["id"],
                moment=earliest_now() - 3600 * hours,
            )
        return overdue

    async def contents(self, tasks: Sequence[TaskRecord]) -> dict[int, TaskContent]:
        report_of = "SELECT report FROM nodes WHERE id ="
        rows = await self._db.all(
            f"""SELECT t.seq, x.text, x.context, x.meta_json, o.result,
                       ({report_of} t.node_id) AS node_reported_id,
                       ({report_of} t.sender_node_id) AS sender_reported_id
                FROM tasks t JOIN task_texts x ON x.task_seq = t.seq
                LEFT JOIN task_outputs o ON o.task_seq = t.seq AND o.attempt = t.attempt
                WHERE t.seq {among("numbers")}""",
            numbers=json.dumps([task.seq for task in tasks]),
        )
        for row in rows:
            for end in ("node_reported_id", "sender_reported_id"):
                row[end] = row[end] and json.loads(row[end]).get("node_id")
        return {row.pop("seq"): TaskContent(**row) for row in rows}

    async def counts(self, of_id: str | None) -> dict[State, int]:
        """Count tasks by state for a node or a network, or for the whole hub if None."""
        whose = "= :id" if of_id else "IN (SELECT id FROM networks)"
        rows = await self._db.all(
            f"""SELECT state, sum(count) AS count FROM task_counts WHERE of_id {whose}
                GROUP BY state HAVING sum(count) > 0""",
            id=of_id,
        )
        return {State(row["state"]): row["count"] for row in rows}

    async def network_of(self, task_id: str) -> str | None:
        row = await self._db.one("SELECT network_id FROM tasks WHERE id = :id", id=task_id)
        return row["network_id"] if row else None

    async def queue(self, node_id: str, limit: int) -> list[TaskRecord]:
        return await select_tasks(
            self._db,
            f"{_MAY_BE_FETCHED} ORDER BY {_MOST_URGENT_FIRST} LIMIT :limit",
            "tasks_in_queue",
            node_id=node_id,
            now=earliest_now(),
            limit=limit,
        )

    async def oldest_with_text(
        self, node_id: str, state: State, text: str, whole: bool
    ) -> TaskRecord | None:
        """Return the node's oldest task with this text. Without `whole`, match it as a prefix."""
        compared = "text = :text" if whole else "text >= :text AND text < :beyond"
        found = await select_tasks(
            self._db,
            f"""t.node_id = :node_id AND t.state = '{state}'
                AND (SELECT {compared} FROM task_texts WHERE task_seq = t.seq)
                ORDER BY t.seq LIMIT 1""",
            "tasks_by_node",
            node_id=node_id,
            text=text,
            beyond=text + "\U0010ffff",
        )
        return next(iter(found), None)

    async def assignments(self, node_id: str, limit: int, skills_only: bool) -> list[Assignment]:
        """List the tasks that can start, most urgent first: only the next of each conversation."""
        rows = await self._db.all(
            f"""SELECT t.seq, t.id, t.attempt, t.context_id, t.sender, t.sender_id, t.hands,
                      t.sender_user_id, t.sender_node_id IS NOT NULL AS from_agent,
                      t.skill, coalesce(t.pay_state, '') = 'held' AS paid,
                      t.continued_from IS NOT NULL AS continuing,
                      CASE WHEN t.continued_from IS NOT NULL THEN (
                          SELECT files FROM task_outputs WHERE task_seq = t.seq
                          AND attempt >= t.continued_from AND files IS NOT NULL
                          ORDER BY attempt DESC LIMIT 1) END AS set_aside,
                      t.parent_id IS NOT NULL AS is_part, t.depth, t.trail,
                      coalesce(t.trust, '') = 'approved' AS approved, x.text, x.files, x.guest,
                      (SELECT username FROM users WHERE id = t.sender_user_id) AS sender_user,
                      (SELECT owner_id FROM nodes WHERE id = t.node_id) AS owner_id,
                      EXISTS (SELECT 1 FROM remarks WHERE task_seq = t.seq) AS has_remarks
               FROM tasks t INDEXED BY tasks_in_queue CROSS JOIN task_texts x ON x.task_seq = t.seq
               WHERE {_MAY_BE_FETCHED} AND (t.skill IS NOT NULL OR NOT :skills_only)
                 AND NOT EXISTS (
                     SELECT 1 FROM tasks o INDEXED BY tasks_by_context
                     WHERE o.context_id = t.context_id AND o.node_id = t.node_id
                       AND o.state IN ('accepted', 'running'))
                 AND (t.interrupts OR NOT EXISTS (
                     SELECT 1 FROM tasks o INDEXED BY tasks_by_context
                     WHERE o.context_id = t.context_id AND o.node_id = t.node_id
                       AND o.state = 'queued' AND o.seq < t.seq))
                 AND (SELECT pause FROM nodes WHERE id = :node_id) IS NULL
                 AND (NOT (SELECT draining FROM nodes WHERE id = :node_id)
                      OR (SELECT state FROM tasks p WHERE p.id = t.parent_id) = 'running')
               ORDER BY {_MOST_URGENT_FIRST} LIMIT :limit""",
            node_id=node_id,
            skills_only=skills_only,
            now=earliest_now(),
            limit=limit,
        )
        return [await self._assignment(row) for row in rows]

    async def _assignment(self, row: Row) -> Assignment:
        said = await select_remarks(self._db, row["seq"]) if row["has_remarks"] else []
        first = Words(text=row["text"], files=json.loads(row["files"] or "[]"))
        follow_ups = [Words(text=r.text, files=r.files) for r in said if r.role == "sender"]
        # After a retry or on another node, the agent may never have seen what came before.
        answering = bool(said) and await self._db.one(
            """SELECT 1 FROM events WHERE kind = 'task' AND subject_seq = :seq
               AND attempt = :attempt AND previous = 'input-required' AND detail IS NULL""",
            seq=row["seq"],
            attempt=row["attempt"],
        )
        derived = {
            "attempt": Attempt(task_id=row["id"], number=row["attempt"]),
            "guest": json.loads(row["guest"] or "null"),
            "trail": {"depth": min(row["depth"], DEEPEST), "runs": (row["trail"] or "").split()},
            "set_aside": json.loads(row["set_aside"] or "[]"),
            "from_owner": row["sender_user_id"] == row["owner_id"],
            "strangers": [p for p in json.loads(row["hands"]) if p["user_id"] != row["owner_id"]],
            "asked": [first, *follow_ups],
            "answering": bool(answering),
        }
        return Assignment.model_validate(row | derived)

    async def running(self, node_id: str) -> list[Attempt]:
        rows = await self._db.all(
            """SELECT id AS task_id, attempt AS number FROM tasks INDEXED BY tasks_by_node
               WHERE node_id = :node_id AND state = 'running' AND claim IS NOT NULL""",
            node_id=node_id,
        )
        return [Attempt.model_validate(row) for row in rows]

    async def overdue(self, limit: int) -> list[TaskRecord]:
        return await select_tasks(
            self._db,
            """t.state = 'queued' AND t.expires_at <= :now
               AND coalesce(n.pause, n.hold) IS NULL LIMIT :limit""",
            "tasks_by_deadline",
            now=earliest_now(),
            limit=limit,
        )

    async def stranded(self) -> list[TaskRecord]:
        """Return the tasks that wait on an unreachable node that their sender does not own."""
        return await select_tasks(
            self._db,
            """t.node_id IN (SELECT id FROM nodes WHERE NOT online AND deleted_at IS NULL)
               AND t.state IN ('queued', 'accepted', 'running')
               AND t.sender_user_id <> n.owner_id""",
            "tasks_by_node",
        )
