"""The node's side of a task: fetch it, claim it, and report its outcome."""

from collections.abc import AsyncGenerator
from dataclasses import replace
from datetime import UTC, datetime

from hub.protocol.errors import AnetError, Reason
from hub.protocol.payments.skills import SURELY_NOT_RUN
from hub.protocol.reports import Usage
from hub.protocol.tasks.lifecycle import Move, State
from hub.protocol.tasks.models import SUSPENDING, Remark
from hub.protocol.tasks.work import Attempt, Claim, Inbox, NodeRequest, Outcome, Signal, Spending
from hub.services.callers import Caller
from hub.services.events.bus import Renamed
from hub.services.messages.task_replies import title_of
from hub.services.nodes.presence import Presences
from hub.services.reports import Reports
from hub.services.tasks.files import Files
from hub.services.tasks.moves import MovePlan
from hub.services.tasks.service import task_not_found
from hub.store.records import MessageRecord, NodeRecord, StoredEvent, TaskRecord
from hub.store.store import Store
from hub.store.tasks.writes import RunOutput, TaskChange, TaskRule
from hub.support.background import together
from hub.support.clock import earliest_now

_MESSAGES_PER_FETCH = 20
_MOVES_OF_THE_NODE = (State.ACCEPTED, State.RUNNING, State.COMPLETED)
_GOES_ON = {
    Reason.PAUSED: "It was paused, and goes on when its node does.",
    Reason.USAGE_LIMIT: "Its node met a usage limit; it goes on when that lifts.",
    Reason.LOGIN_EXPIRED: "Its node's login does not work; it goes on once that is put right.",
    Reason.NODE_ERROR: "Its node could not start it; it goes on once the node works again.",
}
# The node's owner reads these too, and so they give no figures.
_DETAILS = {
    Reason.QUOTA_EXCEEDED: "It did not start, because its sender's storage quota is used up.",
    Reason.ACCOUNT_DISABLED: "It did not start, because its sender's account is disabled.",
}


async def fail_if_over_quota(store: Store, caller: Caller, attempt: Attempt) -> None:
    """Fail the task if its account is full or disabled.

    Call this before an attempt starts, or the results of a long queue could exceed any quota.
    """
    payer = await store.users.payer(attempt.task_id)
    if not (payer and (refusal := payer.refusal())):
        return

    def decide(task: TaskRecord) -> TaskChange | None:
        fresh = task.state in (State.QUEUED, State.ACCEPTED) and task.continued_from is None
        if not fresh or (task.node_id, task.attempt) != (caller.as_node(), attempt.number):
            return None
        plan = MovePlan.of(task, "hub")
        return plan.move(Move.FAIL, refusal.reason, _DETAILS[refusal.reason]).change()

    await store.tasks.change(attempt.task_id, decide)


class NodeWork:
    def __init__(self, store: Store, presences: Presences, reports: Reports, files: Files) -> None:
        self._reports = reports
        self._files = files
        self._store = store
        self._presences = presences

    async def signals(self, caller: Caller) -> AsyncGenerator[Signal, None]:
        async with self._presences.connection(caller) as pushes:
            node = await self._store.nodes.get(caller.as_node())
            yield Signal(kind="connected", alias=node.alias, paused=_paused_by_owner(node))
            async for push in pushes:
                if isinstance(push, NodeRequest):
                    yield Signal(kind="request", request=push)
                elif isinstance(push, Renamed):
                    yield Signal(kind="renamed", alias=push.rename.new_alias)
                elif isinstance(push, StoredEvent) and isinstance(push.subject, NodeRecord):
                    before, node = node, push.subject
                    if node.pause != before.pause:
                        yield Signal(kind="inbox", paused=_paused_by_owner(node))
                elif isinstance(push, StoredEvent) and _changes_inbox(push):
                    yield Signal(kind="inbox")

    async def inbox(self, caller: Caller, limit: int, skills_only: bool = False) -> Inbox:
        node_id, tasks = caller.as_node(), self._store.task_queries
        running = await tasks.running(node_id)
        return Inbox(
            assignments=await tasks.assignments(node_id, limit, skills_only) if limit else [],
            running=running,
            quotes=list(await tasks.fresh_quotes(node_id)),
            excused=await self._store.trees.excused(node_id) if running else [],
            unanswered=await self._store.approvals.waiting_ids(node_id) if running else [],
            messages=await self._store.messages.undelivered(caller.mailbox, _MESSAGES_PER_FETCH),
        )

    async def start(self, caller: Caller, claim: Claim) -> None:
        def decide(task: TaskRecord) -> TaskChange | None:
            if task.state is State.RUNNING and task.claim == claim.key:
                return None
            plan = accepted(task, caller).move(Move.START)
            return plan.set(claim=claim.key).change()

        await fail_if_over_quota(self._store, caller, claim.attempt)
        await self.change_attempt(caller, claim.attempt, decide)

    async def finish(self, caller: Caller, outcome: Outcome) -> None:
        """Record a run's outcome. An attempt that has ended keeps its state but gets the output."""

        def decide(task: TaskRecord) -> TaskChange | None:
            if task.claim is None:
                raise AnetError(Reason.WRONG_STATE, "That attempt never started; start it first.")
            plan = MovePlan.of(task, caller.name)
            output = RunOutput(
                outcome.steps,
                partial_output=outcome.partial_output,
                diff=outcome.diff,
                files=outcome.files,
            )
            if task.state is State.INPUT_REQUIRED:
                return None  # It has reported its question before.
            if task.state.ended:
                return plan.change(replace(output, late_result=outcome.result))
            if outcome.result is not None:
                output = replace(output, result=outcome.result, receipt=outcome.receipt)
                return plan.move(Move.COMPLETE, outcome.reason, outcome.detail).change(output)
            if question := outcome.question:
                said = Remark(
                    role="node",
                    message_id=f"question-{task.attempt}",
                    text=question,
                    files=outcome.files,
                    at=datetime.now(UTC),
                )
                return replace(asking(plan, question).change(), remark=said)
            if outcome.reason in SUSPENDING and not task.skill:
                return _suspended(plan, task, outcome).change(output)
            # A call that surely never ran is rejected, unless it was paid for.
            unrun = task.skill and not task.pay_state and outcome.reason in SURELY_NOT_RUN
            plan.move(
                Move.REJECT if unrun else Move.FAIL,
                outcome.reason or Reason.BACKEND_FAILED,
                outcome.detail,
            )
            return plan.change(output)

        await self._files.attach(caller, outcome.files)
        if outcome.usage == Usage():
            await self.change_attempt(caller, outcome.attempt, decide)
        else:  # It counts even if the attempt no longer does.
            spending = Spending(attempt=outcome.attempt, usage=outcome.usage)
            await together(
                self._reports.spend(caller, spending),
                self.change_attempt(caller, outcome.attempt, decide),
            )

    async def change_attempt(
        self, caller: Caller, attempt: Attempt, decide: TaskRule
    ) -> TaskRecord:
        node_id = caller.as_node()

        def guarded(task: TaskRecord) -> TaskChange | None:
            if node_id not in (task.node_id, task.previous_node_id):
                raise task_not_found(attempt.task_id)
            if (task.node_id, task.attempt) != (node_id, attempt.number):
                raise AnetError(
                    Reason.STALE_ATTEMPT,
                    "The task has been retried or reassigned since; drop this attempt.",
                )
            return decide(task)

        task = await self._store.tasks.change(attempt.task_id, guarded)
        if task is None:
            raise task_not_found(attempt.task_id)
        return task


def _suspended(plan: MovePlan, task: TaskRecord, outcome: Outcome) -> MovePlan:
    """Requeue a suspended task. Omit the provider's message, since any user may be the sender."""
    assert outcome.reason
    # A provider that refused the first request leaves nothing to go on from.
    did_some = outcome.reason is Reason.PAUSED or outcome.partial_output or outcome.steps
    begun = task.attempt if did_some else None
    plan.move(Move.SUSPEND, outcome.reason, _GOES_ON[outcome.reason])
    return plan.set(continued_from=task.continued_from or begun)


def _paused_by_owner(node: NodeRecord) -> bool:
    return node.pause is not None and node.pause.cause == "operator"


def asking(plan: MovePlan, question: str) -> MovePlan:
    return plan.move(Move.ASK, Reason.INPUT_REQUIRED, f"It asks: {title_of(question)}")


def accepted(task: TaskRecord, caller: Caller) -> MovePlan:
    overdue = task.expires_at and task.expires_at.timestamp() <= earliest_now()
    if task.state is State.QUEUED and overdue:
        raise AnetError(
            Reason.TASK_ENDED,
            "The task's time to live has run out; leave it.",
            task_status="expired",
        )
    return MovePlan.of(task, caller.name).move(Move.ACCEPT)


def _changes_inbox(event: StoredEvent) -> bool:
    if isinstance(event.subject, MessageRecord):
        return event.subject.delivered_at is None
    if event.transition is None:  # Perhaps the owner has answered one of its questions.
        return isinstance(event.subject, TaskRecord) and event.subject.state is State.RUNNING
    return event.transition.state not in _MOVES_OF_THE_NODE
