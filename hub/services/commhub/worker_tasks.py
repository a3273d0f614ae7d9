"""Task handling for external workers: read the inbox, acknowledge, and reply."""

import json
import re
import uuid
from collections.abc import Iterable

from hub.protocol.accounts.models import Role
from hub.protocol.commhub import CompletionReport
from hub.protocol.errors import AnetError, Reason
from hub.protocol.messages import Message
from hub.protocol.tasks.lifecycle import Move, State
from hub.protocol.tasks.work import Attempt
from hub.services.callers import Caller
from hub.services.tasks.moves import MovePlan
from hub.services.tasks.service import task_not_found
from hub.services.tasks.work import NodeWork, accepted, fail_if_over_quota
from hub.store.commhub import CompletionDraft
from hub.store.messages import Mailbox
from hub.store.records import NodeRecord, TaskRecord
from hub.store.store import Store
from hub.store.tasks.writes import RunOutput, TaskChange, TaskRule

_UUID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_STEM = 28  # A delivery id is its task's id with the attempt folded into the rest.
_REPORTED_UNITS = 200  # Workers report this many UTF-16 units of a task's text.
_NOT_STARTED = (State.QUEUED, State.ACCEPTED)
_FETCHED = (State.RUNNING, State.ACCEPTED)


def delivery_id(task: TaskRecord) -> str:
    """Return an id unique to the attempt, to detect late replies. The first is the task's id."""
    return f"{task.id[:_STEM]}{int(task.id[_STEM:], 16) ^ (task.attempt - 1):08x}"


class WorkerTasks:
    def __init__(self, store: Store, work: NodeWork) -> None:
        self._store = store
        self._work = work

    async def inbox(self, caller: Caller, limit: int) -> list[TaskRecord | Message]:
        """List tasks and messages by priority, then oldest first. Messages count as normal."""
        items: list[TaskRecord | Message] = [
            *await self._store.messages.undelivered(caller.mailbox, limit)
        ]
        if caller.node_id:
            items += await self._store.task_queries.queue(caller.node_id, limit)
        rank = {"high": 0, "normal": 1, "low": 2}
        items.sort(key=lambda item: (rank[getattr(item, "priority", "normal")], item.created_at))
        return items[:limit]

    async def unread(self, caller: Caller) -> int:
        return await self._store.messages.unread(caller.mailbox)

    async def unread_by(self, node: NodeRecord) -> int:
        return await self._store.messages.unread(Mailbox(node.network_id, node.owner_id, node.id))

    async def next_task(self, caller: Caller) -> TaskRecord | None:
        return next(iter(await self._store.task_queries.queue(caller.node_id or "", 1)), None)

    async def task_named(self, network_id: str, named_id: str) -> tuple[TaskRecord, Attempt] | None:
        """Resolve a task id or a delivery id to its task and attempt."""
        if not _UUID.fullmatch(named_id):
            return None
        for task in await self._store.task_queries.starting_with(network_id, named_id[:_STEM]):
            number = (int(named_id[_STEM:], 16) ^ int(task.id[_STEM:], 16)) + 1
            if number <= task.attempt:
                return task, Attempt(
                    task_id=task.id, number=task.attempt if number == 1 else number
                )
        return None

    async def accept(self, caller: Caller, named_id: str) -> bool:
        """Accept a task for the node. Return False if the node had already fetched it."""
        newly: list[bool] = []

        def decide(task: TaskRecord) -> TaskChange | None:
            if task.state in _FETCHED:
                return None
            newly.append(True)
            return accepted(task, caller).change()

        await self._change(caller, named_id, decide, starts=True)
        return bool(newly)

    async def working_on(self, caller: Caller, reported: str, heartbeat: bool) -> None:
        """Start the task that a status report names, if there is one.

        A heartbeat repeats the last report, so it never means a task that is still in the inbox.
        """
        fresh = (State.ACCEPTED, State.RUNNING, State.QUEUED)
        task = await self._matching(caller, reported, _FETCHED if heartbeat else fresh)
        if task is None or task.state not in _NOT_STARTED:
            return
        if heartbeat and task.state is State.QUEUED:
            return

        def decide(task: TaskRecord) -> TaskChange | None:
            return _running(task, caller).change() if task.state in _NOT_STARTED else None

        try:
            await self._change(caller, delivery_id(task), decide, starts=True)
        except AnetError as error:
            if error.transient:  # Any other means that the task has just gone elsewhere.
                raise

    async def reply(self, caller: Caller, named_id: str, move: Move, text: str) -> TaskRecord:
        """End a task with a reply. If it has ended, store the reply as late, and raise."""
        await self._refuse_first_attempts_id(caller, named_id)
        late: list[State] = []

        def decide(task: TaskRecord) -> TaskChange:
            if not task.admitted:
                raise task_not_found(named_id)
            if task.state.ended:
                late.append(task.state)
                return TaskChange({}, [], RunOutput(late_result=text))
            if task.state is State.QUEUED and task.attempt > 1 and named_id == task.id:
                raise AnetError(
                    Reason.STALE_ATTEMPT, "The task has been retried since; fetch it again."
                )
            return _ending(task, caller, move, text)

        task = await self._change(caller, named_id, decide)
        if late:
            raise _already_ended(late[0])
        return task

    async def complete(
        self, caller: Caller, named: str, result: str, report: CompletionReport
    ) -> str:
        """Record a completion, and complete the matching task if there is one."""
        caller.require_role(Role.MEMBER)
        node_id = caller.as_node()
        await self._refuse_first_attempts_id(caller, named)
        seen = await self._matching(caller, named, (*_FETCHED, State.QUEUED))
        if seen is None and _UUID.fullmatch(named):
            raise task_not_found(named)

        def decide(task: TaskRecord) -> TaskChange:
            if seen is None or (task.attempt, task.node_id) != (seen.attempt, node_id):
                raise AnetError(Reason.STALE_ATTEMPT, "The task has moved on; drop this attempt.")
            if task.state.ended:
                raise _already_ended(task.state)
            return _ending(task, caller, Move.COMPLETE, result)

        artifacts = json.dumps(report.artifacts, ensure_ascii=False) if report.artifacts else None
        draft = CompletionDraft(
            id=str(uuid.uuid4()),
            network_id=caller.network_id,
            node_id=node_id,
            sender_user_id=seen.sender_user_id if seen else None,
            task=named,
            result=result,
            artifacts=artifacts,
            score=report.score,
            duration_minutes=report.duration_minutes,
        )
        await self._store.completions.add(draft, seen.id if seen else None, decide)
        return draft.id

    async def _refuse_first_attempts_id(self, caller: Caller, named_id: str) -> None:
        """Reject a late answer to the first attempt of a task that has been retried.

        A task's own id also names its first attempt. It counts for a later attempt only if the node
        owes no answer to the first.
        """
        named = await self.task_named(caller.network_id, named_id)
        task = named[0] if named else None
        if not task or (task.id, task.node_id) != (named_id, caller.node_id) or task.attempt == 1:
            return
        if await self._store.task_queries.first_attempt_unanswered(task):
            raise AnetError(
                Reason.STALE_ATTEMPT,
                "That id is of the task's first attempt, and it has been retried since; "
                "answer the new attempt under the id that your inbox gave it.",
            )

    async def _matching(
        self, caller: Caller, reported: str, states: Iterable[State]
    ) -> TaskRecord | None:
        """Find the reported task by id, or else by text in the first of `states` with a match."""
        node_id = caller.as_node()
        if named := await self.task_named(caller.network_id, reported):
            task, attempt = named
            current = (task.node_id, task.attempt) == (node_id, attempt.number)
            return task if current and task.admitted else None
        cut = len(reported.encode("utf-16-le")) == 2 * _REPORTED_UNITS
        for state in states:
            # Many tasks may begin alike, so the start of a text names only one that was fetched.
            whole = not cut or state is State.QUEUED
            # A cut through an emoji leaves half of it, which reaches us as a replacement character.
            text = reported if whole else reported.removesuffix("\ufffd")
            if found := await self._store.task_queries.oldest_with_text(
                node_id, state, text, whole
            ):
                return found
        return None

    async def _change(
        self, caller: Caller, named_id: str, decide: TaskRule, starts: bool = False
    ) -> TaskRecord:
        caller.require_role(Role.MEMBER)
        named = await self.task_named(caller.network_id, named_id)
        if named is None:
            raise task_not_found(named_id)
        if starts and named[0].state is State.QUEUED:
            await fail_if_over_quota(self._store, caller, named[1])
        return await self._work.change_attempt(caller, named[1], decide)


def _running(task: TaskRecord, caller: Caller) -> MovePlan:
    plan = accepted(task, caller) if task.state is State.QUEUED else MovePlan.of(task, caller.name)
    return plan.move(Move.START)


def _ending(task: TaskRecord, caller: Caller, move: Move, text: str) -> TaskChange:
    plan = MovePlan.of(task, caller.name)
    if move is Move.COMPLETE:
        return plan.move(move).change(RunOutput(result=text))
    reason = Reason.CANCELED if move is Move.CANCEL else Reason.BACKEND_FAILED
    detail = text if len(text) <= 4_000 else text[:3_999] + "…"
    return plan.move(move, reason, detail).change(RunOutput(partial_output=text))


def _already_ended(state: State) -> AnetError:
    return AnetError(
        Reason.TASK_ENDED,
        f"The task is {state} already; send a message instead.",
        task_status=state,
    )
