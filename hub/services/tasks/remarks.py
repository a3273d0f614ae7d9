"""Messages within an open task: a node's questions and manual answers, and follow-ups."""

from dataclasses import replace
from datetime import UTC, datetime

from hub.protocol import limits
from hub.protocol.errors import AnetError, Reason
from hub.protocol.tasks.lifecycle import Move, State
from hub.protocol.tasks.models import NewRemark, Remark, Words
from hub.protocol.tasks.work import Reply
from hub.services import access
from hub.services.callers import Caller
from hub.services.nodes.inbound import admit_follow_up
from hub.services.tasks.files import Files
from hub.services.tasks.moves import MovePlan, ended_already, reused
from hub.services.tasks.service import Tasks
from hub.services.tasks.work import asking
from hub.store.records import TaskRecord
from hub.store.store import Store
from hub.store.tasks.queues import Queue
from hub.store.tasks.writes import RunOutput, TaskChange

_FOLLOW_UPS_WHILE_HELD = 5
_ENDINGS = {
    State.FAILED: (Move.FAIL, Reason.PROVIDER_FAILED),
    State.REJECTED: (Move.REJECT, Reason.OPERATOR_REJECTED),
    State.CANCELED: (Move.CANCEL, Reason.CANCELED),
}


class Remarks:
    def __init__(self, store: Store, tasks: Tasks, files: Files) -> None:
        self._store = store
        self._tasks = tasks
        self._files = files

    async def was_said(self, task: TaskRecord, message_id: str | None) -> bool:
        return any(r.message_id == message_id for r in await self._store.task_queries.remarks(task))

    async def follow_up(self, caller: Caller, task_id: str, new: NewRemark) -> TaskRecord:
        """Answer a question, or add to a manually answered task. The policy is checked again."""
        seen = await self._tasks.find(caller, task_id)
        access.require_sender(caller, seen)
        _require_text_task(seen)
        await self._files.attach(caller, new.files)

        def decide(task: TaskRecord, queue: Queue, said: list[Remark]) -> TaskChange | None:
            if _is_repeat(said, new.message_id, new):
                return None
            if task.state.ended:
                raise ended_already(task.state)
            plan = MovePlan.of(task, caller.name)
            if task.state is State.INPUT_REQUIRED:
                plan.move(Move.ANSWER)
            elif not queue.policy.by_hand:
                raise AnetError(
                    Reason.WRONG_STATE,
                    f"The task is {task.state} and asks nothing; continue its conversation.",
                )
            _require_room(said, _FOLLOW_UPS_WHILE_HELD if task.state is State.HELD else None)
            admit_follow_up(plan, queue, task, caller)
            return replace(plan.change(), remark=_remark("sender", new.message_id, new))

        return access.task_for(caller, await self._store.tasks.converse(seen, decide))

    async def reply(self, caller: Caller, reply: Reply) -> TaskRecord:
        """Answer a task that no run has claimed, as its node."""
        node_id = caller.as_node()
        seen = await self._tasks.find(caller, reply.task_id)
        _require_text_task(seen)
        await self._files.attach(caller, reply.files)

        def decide(task: TaskRecord, queue: Queue, said: list[Remark]) -> TaskChange | None:
            if task.node_id != node_id or not task.admitted:
                raise AnetError(Reason.PERMISSION_DENIED, "Only the task's node may answer it.")
            if task.state.ended:
                raise ended_already(task.state)
            if task.claim and task.state is State.RUNNING:
                raise AnetError(Reason.WRONG_STATE, "The node's agent is at it; cancel it first.")
            if task.version != reply.version:
                raise AnetError(Reason.STALE_ATTEMPT, "The task has just changed; read it again.")
            return _answered(MovePlan.of(task, caller.name).set(claim=None), reply, said)

        return await self._store.tasks.converse(seen, decide)


def _require_text_task(task: TaskRecord) -> None:
    if task.skill:
        raise AnetError(
            Reason.WRONG_STATE, "A skill's call takes no further words; pay for it, or cancel it."
        )


def _answered(plan: MovePlan, reply: Reply, said: list[Remark]) -> TaskChange:
    if reply.state is State.COMPLETED:
        output = RunOutput(result=reply.text, files=reply.files, receipt=reply.receipt)
        return plan.move(Move.COMPLETE).change(output)
    if reply.state in _ENDINGS:
        move, reason = _ENDINGS[reply.state]
        plan.move(
            move, reason, reply.text[:4_000] or f"The node's owner ended it as {reply.state}."
        )
    elif reply.state is State.INPUT_REQUIRED:
        _require_room(said)
        asking(plan, reply.text)
    else:
        _require_room(said)
        if plan.state is State.QUEUED:
            plan.move(Move.ACCEPT)
        if plan.state is not State.RUNNING:
            plan.move(Move.START)
    remark = _remark("node", f"reply-{len(said)}", reply) if reply.text or reply.files else None
    return replace(plan.change(), remark=remark)


def _remark(role: str, message_id: str, words: Words) -> Remark:
    said = {"text": words.text, "files": words.files, "at": datetime.now(UTC)}
    return Remark.model_validate({"role": role, "message_id": message_id, **said})


def _is_repeat(said: list[Remark], message_id: str, words: Words) -> bool:
    for remark in said:
        if (remark.role, remark.message_id) == ("sender", message_id):
            if (remark.text, remark.files) != (words.text, words.files):
                raise reused(message_id)
            return True
    return False


def _require_room(said: list[Remark], limit: int | None = None) -> None:
    if len(said) >= (limit := limit or limits.REMARKS_PER_TASK):
        raise AnetError(
            Reason.MAILBOX_FULL,
            f"The task has its limit of {limit} further messages; end it, or wait for its node.",
        )
