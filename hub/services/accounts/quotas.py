"""Fail a queued task whose account is over its quota or disabled."""

from hub.protocol.errors import Reason
from hub.protocol.tasks.lifecycle import Move, State
from hub.protocol.tasks.work import Attempt
from hub.services.callers import Caller
from hub.services.tasks.moves import MovePlan
from hub.store.records import TaskRecord
from hub.store.store import Store
from hub.store.tasks.writes import TaskChange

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
