"""SQL for agents' permission requests, and the saved rules that answer some of them."""

import json
import time
from collections.abc import Callable
from dataclasses import asdict, dataclass

from pydantic import Field

from hub.protocol.approvals import (
    WAIT_SECONDS,
    Approval,
    ApprovalSummary,
    Question,
    Rule,
    ToolKind,
    Verdict,
)
from hub.store.accounts.audit import AuditEntry, audited, insert_audit
from hub.store.accounts.quotas import ROW_BYTES, size_of
from hub.store.engines.base import Engine, Queries, Transaction
from hub.store.records import TaskRecord
from hub.store.tasks.charges import charge_node
from hub.store.tasks.queries import select_tasks
from hub.store.tasks.writes import TaskChange, TaskStore

_SUMMARY = f"""a.id, a.tool, a.kind, a.title, a.created_at,
    a.created_at + {WAIT_SECONDS} AS expires_at,
    t.id AS task_id, coalesce(t.root_id, t.id) AS root_id, t.title AS task_title, t.sender,
    n.alias AS node, (SELECT username FROM users WHERE id = t.sender_user_id) AS sender_user"""
_WAITING = """approvals a INDEXED BY approvals_waiting CROSS JOIN tasks t ON t.seq = a.task_seq
    CROSS JOIN nodes n ON n.id = t.node_id WHERE a.allowed IS NULL"""
_OWNED = "n.network_id = :network_id AND n.owner_id = :owner_id AND n.deleted_at IS NULL"


class ApprovalRecord(Approval):
    node_id: str = Field(exclude=True)
    context_id: str = Field(exclude=True)


@dataclass(frozen=True)
class RuleDraft:
    id: str
    node_id: str
    kind: ToolKind
    pattern: str
    wildcard: bool
    context_id: str | None


async def _waiting(db: Queries, condition: str, **values: object) -> list[ApprovalRecord]:
    rows = await db.all(
        f"""SELECT {_SUMMARY}, a.subjects, a.detail, n.host, n.workdir, t.node_id, t.context_id
            FROM {_WAITING} AND {condition}""",
        **values,
    )
    return [
        ApprovalRecord.model_validate(r | {"subjects": json.loads(r["subjects"])}) for r in rows
    ]


async def _rules(db: Queries, condition: str, **values: object) -> list[Rule]:
    rows = await db.all(
        f"""SELECT r.*, n.alias AS node FROM rules r JOIN nodes n ON n.id = r.node_id
            WHERE {condition} ORDER BY n.alias_key, r.created_at""",
        **values,
    )
    return [Rule.model_validate(row) for row in rows]


async def _rules_for(db: Queries, node_id: str, context_id: str) -> list[Rule]:
    condition = "r.node_id = :node_id AND (r.context_id IS NULL OR r.context_id = :context_id)"
    return await _rules(db, condition, node_id=node_id, context_id=context_id)


class ApprovalStore:
    def __init__(self, db: Engine, tasks: TaskStore) -> None:
        self._db = db
        self._tasks = tasks

    async def ask(
        self,
        question: Question,
        title: str,
        decide: Callable[[TaskRecord | None, list[Rule]], Verdict | None],
    ) -> Verdict | None:
        """Return `decide`'s or the owner's verdict. Without one, store the request to wait."""
        async with self._db.write() as tx:
            found = await select_tasks(tx, "t.id = :id", id=question.attempt.task_id)
            task = next(iter(found), None)
            verdict = decide(
                task, await _rules_for(tx, task.node_id, task.context_id) if task else []
            )
            assert task, "`decide` refuses a task that does not exist"
            asked = await tx.one(
                "SELECT task_seq, allowed, reason FROM approvals WHERE id = :id", id=question.id
            )
            if asked and asked["task_seq"] != task.seq:
                return Verdict(allowed=False, reason="Another request has that id.")
            if asked and asked["allowed"] is not None:
                return Verdict.model_validate(asked)
            if asked and verdict:
                await self._settle(tx, question.id, verdict)
            elif not (asked or verdict):
                use = question.use.model_dump() | {"subjects": json.dumps(question.use.subjects)}
                known = {"id": question.id, "task_seq": task.seq, "created_at": time.time()}
                await charge_node(tx, task, ROW_BYTES + size_of(use["subjects"], use["detail"]))
                await tx.insert("approvals", {**use, **known, "title": title})
                await self._recount(tx, task.seq)
            return verdict

    async def waiting(self, network_id: str, owner_id: str) -> list[ApprovalSummary]:
        rows = await self._db.all(
            f"SELECT {_SUMMARY} FROM {_WAITING} AND {_OWNED} ORDER BY a.seq",
            network_id=network_id,
            owner_id=owner_id,
        )
        return [ApprovalSummary.model_validate(row) for row in rows]

    async def waiting_ids(self, node_id: str) -> list[str]:
        rows = await self._db.all(f"SELECT a.id FROM {_WAITING} AND n.id = :id", id=node_id)
        return [row["id"] for row in rows]

    async def starting_with(
        self, network_id: str, owner_id: str, prefix: str
    ) -> list[ApprovalRecord]:
        condition = f"{_OWNED} AND substr(a.id, 1, length(:prefix)) = :prefix LIMIT 2"
        return await _waiting(
            self._db, condition, network_id=network_id, owner_id=owner_id, prefix=prefix
        )

    async def answer(
        self,
        approval: ApprovalRecord,
        verdict: Verdict,
        rules: list[RuleDraft],
        covered: Callable[[ApprovalRecord, list[Rule]], bool],
        audit: AuditEntry,
    ) -> bool:
        """Answer a request and any that new rules cover. Return False if it no longer waits."""
        async with self._db.write() as tx:
            if not await self._settle(tx, approval.id, verdict):
                return False
            for rule in rules:
                await tx.insert("rules", asdict(rule) | {"created_at": time.time()})
            for other in await _waiting(tx, "n.id = :id", id=approval.node_id) if rules else []:
                if covered(other, await _rules_for(tx, other.node_id, other.context_id)):
                    await self._settle(tx, other.id, verdict)
            await insert_audit(tx, audit)
            return True

    async def deny_older_than(self, moment: float, verdict: Verdict) -> None:
        query = f"SELECT a.id FROM {_WAITING} AND a.created_at <= :moment"
        for row in await self._db.all(query, moment=moment):
            async with self._db.write() as tx:
                await self._settle(tx, row["id"], verdict)

    async def rules(self, network_id: str, owner_id: str) -> list[Rule]:
        return await _rules(self._db, _OWNED, network_id=network_id, owner_id=owner_id)

    async def remove_rule(self, rule_id: str, audit: AuditEntry) -> None:
        async with audited(self._db, audit) as tx:
            await tx.execute("DELETE FROM rules WHERE id = :id", id=rule_id)

    async def _settle(self, tx: Transaction, approval_id: str, verdict: Verdict) -> bool:
        settled = await tx.one(
            """UPDATE approvals SET allowed = :allowed, reason = :reason
               WHERE id = :id AND allowed IS NULL RETURNING task_seq""",
            id=approval_id,
            allowed=verdict.allowed,
            reason=verdict.reason,
        )
        if settled:
            await self._recount(tx, settled["task_seq"])
        return settled is not None

    async def _recount(self, tx: Transaction, task_seq: int) -> None:
        """Update the task's count of open requests. Its event notifies the node and viewers."""
        (task,) = await select_tasks(tx, "t.seq = :seq", seq=task_seq)
        (count,) = await tx.all(
            """SELECT count(*) AS approvals_waiting FROM approvals
               WHERE task_seq = :seq AND allowed IS NULL""",
            seq=task_seq,
        )
        await self._tasks.apply(tx, task, TaskChange(count, []))
