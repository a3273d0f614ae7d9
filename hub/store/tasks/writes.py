"""SQL for writing tasks. A service passes a `decide` function, which runs in the transaction."""

import json
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

from hub.protocol.errors import AnetError
from hub.protocol.identity.keys import KeyLog
from hub.protocol.payments.skills import SkillCall
from hub.protocol.tasks.files import FileRef
from hub.protocol.tasks.guests import Guest
from hub.protocol.tasks.lifecycle import State
from hub.protocol.tasks.models import Diff, Priority, Remark, Step, Transition, Words
from hub.store.accounts.audit import AuditEntry, insert_audit
from hub.store.accounts.quotas import ATTEMPT_BYTES, ROW_BYTES, size_of
from hub.store.engines.base import Engine, Transaction
from hub.store.events.log import EventLog
from hub.store.messages import MessageDraft, MessageStore
from hub.store.payments import LedgerAccount, Transfer, balance_of, post
from hub.store.prune import refuse_pruned_send
from hub.store.records import TaskRecord
from hub.store.sql import among
from hub.store.tasks.charges import charge_answer, charge_node, charge_request
from hub.store.tasks.queries import OPEN_STATES, select_remarks, select_tasks
from hub.store.tasks.queues import Queue, Tree, count_call, queue_of, tree_of

_ANCESTORS_TOLD = 5
_SHORT_ANSWER_BYTES = ATTEMPT_BYTES // 2


@dataclass(frozen=True)
class TaskDraft:
    id: str
    network_id: str
    context_id: str
    parent_id: str | None
    root_id: str | None
    depth: int
    asked_in: str | None
    node_id: str
    sender: str
    sender_id: str
    sender_user_id: str
    sender_node_id: str | None
    message_id: str | None
    fingerprint: str
    title: str
    priority: Priority
    ttl: float | None
    stays_ended: bool
    retry_of: str | None
    skill: str | None
    broadcast: bool
    wants_reply: bool
    text: str
    context: str | None
    meta_json: str | None
    files: list[FileRef]
    signature: str | None
    guest: Guest | None
    no_ask: bool
    trail: str | None
    awaited_by: str | None


@dataclass(frozen=True)
class RunOutput:
    steps: list[Step] = field(default_factory=list)
    result: str | None = None
    partial_output: str | None = None
    late_result: str | None = None
    diff: Diff | None = None
    files: list[FileRef] = field(default_factory=list)
    receipt: str | None = None

    @property
    def size(self) -> int:
        steps = (text for step in self.steps for text in (step.id, step.title, step.detail))
        texts = (self.result, self.partial_output, self.late_result, self.receipt)
        return size_of(*texts, *steps, self.diff.patch if self.diff else None, files=self.files)


@dataclass(frozen=True)
class TaskChange:
    columns: dict[str, object]
    transitions: list[Transition]
    output: RunOutput | None = None
    replies: Callable[[list[TaskRecord]], list[MessageDraft]] | None = None
    """Given the changed task and then its ancestors, the messages to store with the change."""
    audit: AuditEntry | None = None
    remark: Remark | None = None
    transfer: Transfer | None = None
    counts_as_call: bool = False
    review: "Callable[[Words, KeyLog], TaskChange] | None" = None
    """Given the task's request and its node's key log, the change to make in place of this one."""


EndTask = Callable[[TaskRecord], TaskChange]
TaskRule = Callable[[TaskRecord], TaskChange | None]
QueueRule = Callable[[TaskRecord, Queue], TaskChange]


class TaskStore:
    def __init__(self, db: Engine, log: EventLog, messages: MessageStore) -> None:
        self._db = db
        self._messages = messages
        self._log = log

    async def create(
        self,
        draft: TaskDraft,
        decide: Callable[[TaskRecord | None, Queue, Tree], TaskChange | TaskRecord],
    ) -> TaskRecord:
        """Store a new task. `decide` gets any earlier matching send, and may return it instead."""
        # Its node has limits, and so has its tree.
        async with self._db.write(draft.node_id, draft.root_id or draft.node_id) as tx:
            call = SkillCall.parse(draft.text) if draft.skill else None
            queue = await queue_of(tx, draft.node_id, draft.sender_user_id, call)
            tree = await tree_of(tx, draft.root_id, draft.parent_id) if draft.root_id else Tree()
            decision = decide(await _earlier_send(tx, draft), queue, tree)
            if isinstance(decision, TaskRecord):
                return decision
            await refuse_pruned_send(tx, draft.node_id, draft.sender_id, draft.message_id)
            self._db.take_room(len(draft.text))
            row, now = vars(draft) | {"files": _as_json(draft.files)}, time.time()
            row["guest"] = draft.guest and draft.guest.model_dump_json()
            texts = {
                name: row.pop(name)
                for name in ("text", "context", "meta_json", "files", "signature", "guest")
            }
            row |= {"first_node_id": draft.node_id, "created_at": now, "updated_at": now}
            seq = await tx.insert("tasks", row | decision.columns)
            payer = str(decision.columns.get("charged_to", draft.sender_user_id))
            size = size_of(draft.text, draft.context, draft.meta_json, files=draft.files)
            await charge_request(tx, seq, payer, ATTEMPT_BYTES + size, draft.files)
            await tx.insert("task_texts", {"task_seq": seq, **texts})
            return await self._logged(tx, seq, decision)

    async def change(self, task_id: str, decide: TaskRule) -> TaskRecord | None:
        """Apply `decide` to the task in one transaction. Return None if it does not exist.

        `decide` returns None to leave the task as it is.
        """
        async with self._db.write(task_id) as tx:
            for task in await select_tasks(tx, "t.id = :id", id=task_id):
                change = decide(task)
                return await self.apply(tx, task, change) if change else task
            return None

    async def requeue(self, task: TaskRecord, node_id: str, decide: QueueRule) -> TaskRecord:
        async with self._db.write() as tx:
            (current,) = await select_tasks(tx, "t.seq = :seq", seq=task.seq)
            change = decide(current, await _queue_for(tx, current, node_id))
            self._db.take_room(0)
            return await self.apply(tx, current, change)

    async def requeue_each(
        self, wanted: Sequence[tuple[TaskRecord, str, QueueRule]]
    ) -> dict[str, TaskRecord | AnetError]:
        """Requeue several tasks in one transaction. One's error does not affect the others."""
        outcomes: dict[str, TaskRecord | AnetError] = {}
        open_tasks: dict[str, int] = {}  # PostgreSQL updates its own counts only at the commit.
        asked = {task.seq: (node_id, decide) for task, node_id, decide in wanted}
        async with self._db.write() as tx:
            self._db.take_room(0)
            condition = f"t.seq {among('n')} ORDER BY t.seq"
            for task in await select_tasks(tx, condition, n=json.dumps(list(asked))):
                node_id, decide = asked[task.seq]
                queue = await _queue_for(tx, task, node_id)
                queue = replace(queue, open_tasks=open_tasks.setdefault(node_id, queue.open_tasks))
                try:
                    outcomes[task.id] = after = await self.apply(tx, task, decide(task, queue))
                    open_tasks[node_id] += not after.state.ended
                except AnetError as error:  # Every refusal comes before the task's first write.
                    outcomes[task.id] = error.with_traceback(None)
        return outcomes

    async def charge(
        self,
        task: TaskRecord,
        payer: LedgerAccount,
        decide: Callable[[TaskRecord, int], TaskChange | None],
    ) -> None:
        """Apply `decide` to the task and the payer's balance, in one transaction."""
        async with self._db.write() as tx:
            (current,) = await select_tasks(tx, "t.seq = :seq", seq=task.seq)
            if change := decide(current, await balance_of(tx, payer)):
                await self.apply(tx, current, change)

    async def converse(
        self,
        task: TaskRecord,
        decide: Callable[[TaskRecord, Queue, list[Remark]], TaskChange | None],
    ) -> TaskRecord:
        async with self._db.write() as tx:
            (current,) = await select_tasks(tx, "t.seq = :seq", seq=task.seq)
            queue = await queue_of(tx, current.node_id, current.sender_user_id, None)
            change = decide(current, queue, await select_remarks(tx, task.seq))
            return await self.apply(tx, current, change) if change else current

    async def change_open(self, tx: Transaction, node_id: str, decide: TaskRule) -> None:
        condition = f"t.node_id = :node_id AND t.state IN ({OPEN_STATES})"
        for task in await select_tasks(tx, condition, "tasks_by_node", node_id=node_id):
            if change := decide(task):
                await self.apply(tx, task, change)

    async def apply(self, tx: Transaction, task: TaskRecord, change: TaskChange) -> TaskRecord:
        if change.review:
            change = change.review(*await _request_and_keys(tx, task))
        if change.output and not await _store_output(tx, task, change.output):
            return task
        await _charge_change(tx, task, change)
        columns = change.columns | {"version": task.version + 1, "updated_at": time.time()}
        if task.approvals_waiting and change.transitions:  # They were the ended run's.
            columns["approvals_waiting"] = 0
            await tx.execute(
                "UPDATE approvals SET allowed = FALSE WHERE task_seq = :seq AND allowed IS NULL",
                seq=task.seq,
            )
        if remark := change.remark:
            said = {"at": remark.at.timestamp(), "files": _as_json(remark.files) or "[]"}
            await tx.insert("remarks", {**dict(remark), **said, "task_seq": task.seq})
        changed = await tx.update(
            "tasks", columns, seq=task.seq, state=task.state, attempt=task.attempt
        )
        assert changed, "the task was read in this very transaction"
        return await self._logged(tx, task.seq, change)

    async def _logged(self, tx: Transaction, seq: int, change: TaskChange) -> TaskRecord:
        (task,) = await select_tasks(tx, "t.seq = :seq", seq=seq)
        for transition in change.transitions:
            await self._log.append(tx, task, transition)
        if not change.transitions:
            await self._log.append(tx, task)
        if change.replies:
            for reply in change.replies(await _lineage(tx, task)):
                await self._messages.insert(tx, reply)
        if change.transfer:
            await post(tx, change.transfer)
        if change.counts_as_call and task.skill:
            await count_call(tx, task.node_id, task.skill, task.sender_user_id)
        if change.audit:
            await insert_audit(tx, change.audit)
        return task


async def _request_and_keys(tx: Transaction, task: TaskRecord) -> tuple[Words, KeyLog]:
    (row,) = await tx.all(
        """SELECT x.text, x.files, p.key_log FROM task_texts x, node_papers p
           WHERE x.task_seq = :seq AND p.node_id = :node_id""",
        seq=task.seq,
        node_id=task.node_id,
    )
    request = Words(text=row["text"], files=json.loads(row["files"] or "[]"))
    return request, KeyLog.model_validate_json(row["key_log"])


async def _charge_change(tx: Transaction, task: TaskRecord, change: TaskChange) -> None:
    """Charge a change to whoever caused it. A cancel or a change by the hub is never refused."""
    output, remark = change.output, change.remark
    state = State(str(change.columns.get("state", task.state)))
    if payer := change.columns.get("charged_to"):
        await charge_request(tx, task.seq, str(payer), ATTEMPT_BYTES)
    elif remark:
        size = ROW_BYTES + size_of(remark.text, files=remark.files)
        if remark.role == "sender":
            await charge_request(tx, task.seq, task.sender_user_id, size, remark.files)
        elif state is State.INPUT_REQUIRED and task.state is not state and task.claim:
            await charge_answer(tx, task, size, remark.files)
        else:
            await charge_node(tx, task, size, remark.files)
    elif output and not state.ended:
        await charge_node(tx, task, ATTEMPT_BYTES + output.size, output.files)
    elif output:
        size = output.size + (size_of(output.result) if change.replies else 0)
        if size > _SHORT_ANSWER_BYTES or output.files:
            await charge_answer(tx, task, size, output.files)
    elif (task.state, state) == (State.HELD, State.QUEUED) and not change.audit:
        await charge_node(tx, task, ROW_BYTES)  # A policy can hold and admit it without end.


async def _queue_for(tx: Transaction, task: TaskRecord, node_id: str) -> Queue:
    text = "SELECT text FROM task_texts WHERE task_seq = :seq"
    call = SkillCall.parse((await tx.all(text, seq=task.seq))[0]["text"]) if task.skill else None
    return await queue_of(tx, node_id, task.sender_user_id, call)


async def _lineage(tx: Transaction, task: TaskRecord) -> list[TaskRecord]:
    lineage = [task]
    while lineage[-1].parent_id and len(lineage) <= _ANCESTORS_TOLD:
        lineage += await select_tasks(tx, "t.id = :id", id=lineage[-1].parent_id)
    return lineage


async def _store_output(tx: Transaction, task: TaskRecord, output: RunOutput) -> bool:
    """Store an attempt's output. Return False if it was already stored."""
    stored = await tx.execute(
        """INSERT INTO task_outputs
               (task_seq, attempt, steps, result, partial_output, late_result, diff, files, receipt,
                network_id)
           VALUES (:seq, :attempt, :steps, :result, :partial_output, :late_result, :diff,
                   :files, :receipt, :network_id)
           ON CONFLICT DO NOTHING""",
        seq=task.seq,
        attempt=task.attempt,
        steps=json.dumps([step.model_dump() for step in output.steps]),
        result=output.result,
        partial_output=output.partial_output,
        late_result=output.late_result,
        files=_as_json(output.files),
        receipt=output.receipt,
        network_id=task.network_id if output.files else None,
        diff=output.diff and output.diff.model_dump_json(),
    )
    return stored > 0


async def _earlier_send(tx: Transaction, draft: TaskDraft) -> TaskRecord | None:
    same = (
        "t.message_id = :message_id"
        if draft.message_id
        else "t.message_id IS NULL AND t.fingerprint = :fingerprint"
    )
    found = await select_tasks(
        tx,
        f"""t.first_node_id = :node_id AND t.sender_id = :sender_id AND {same}
            ORDER BY t.seq DESC LIMIT 1""",
        node_id=draft.node_id,
        sender_id=draft.sender_id,
        message_id=draft.message_id,
        fingerprint=draft.fingerprint,
    )
    return next(iter(found), None)


def _as_json(files: list[FileRef]) -> str | None:
    return json.dumps([file.model_dump() for file in files]) if files else None
