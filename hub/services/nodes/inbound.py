"""Apply a node's inbound policy wherever a task enters the node's queue."""

from collections.abc import Iterable

from hub.protocol.errors import AnetError, Reason
from hub.protocol.identity.keys import AID
from hub.protocol.nodes.inbound import InboundPolicy, Participant, Ruling
from hub.protocol.tasks.lifecycle import Move, State
from hub.services.callers import Caller
from hub.services.payments.skills import not_offered, over_quota, quote
from hub.services.tasks.moves import MovePlan
from hub.store.records import NodeRecord, TaskRecord
from hub.store.tasks.queues import Calls, Queue
from hub.store.tasks.writes import TaskChange

APPROVED = "approved"
HELD_IN_BACKUP = "It was held when the backup was made, and may have been approved and run since"
"""How the `detail` of such a task starts, in every version. No policy admits it."""


def participants_with(caller: Caller, earlier: Iterable[Participant] = ()) -> list[Participant]:
    latest = Participant(sender_id=caller.sender_id, user_id=caller.user_id)
    return list(dict.fromkeys([*earlier, latest]))


def without_owner(participants: Iterable[Participant], owner_id: str) -> list[Participant]:
    return [each for each in participants if each.user_id != owner_id]


def admit(plan: MovePlan, queue: Queue, participants: list[Participant], sender_id: str) -> bool:
    """Accept, hold or reject a newly queued task by the policy. Return False if rejected."""
    policy, others = queue.policy, without_owner(participants, queue.owner_id)
    ruling = policy.ruling(others)
    plan.set_participants(participants)
    if queue.calls:
        _admit_call(plan, queue, queue.calls, others, bool(AID.fullmatch(sender_id)))
    elif ruling.admits:
        plan.set(trust=ruling.name.lower())
    elif ruling.refuses:
        plan.set(admitted=False).move(Move.REJECT, *_refusal(ruling, policy))
    elif full := _no_room_to_hold(queue):
        plan.set(admitted=False, trust=None).move(Move.REJECT, Reason.PENDING_FULL, full)
    else:
        _hold(plan, queue.alias)
    return not plan.state.ended


def admit_follow_up(plan: MovePlan, queue: Queue, task: TaskRecord, caller: Caller) -> None:
    """Check a follow-up against the policy.

    An approval covers only the text that the owner saw, and answers to a node without tools.
    """
    participants = participants_with(caller, task.participants)
    ruling = queue.policy.ruling(without_owner(participants, queue.owner_id))
    invited = task.state is State.INPUT_REQUIRED and task.trust == APPROVED
    if task.state is State.HELD or (ruling is Ruling.HOLD and invited and not queue.policy.acts):
        return
    # A refusal, since rejecting the whole task would lose the work that was approved.
    if ruling is Ruling.HOLD and (full := _no_room_to_hold(queue)):
        raise AnetError(Reason.PENDING_FULL, full)
    if plan.state is State.QUEUED:
        admit(plan, queue, participants, task.sender_id)
    elif not ruling.admits:
        raise AnetError(
            Reason.WRONG_STATE,
            f"{queue.alias} has begun on what its owner approved; wait for its answer or question.",
        )


def admit_message(caller: Caller, node: NodeRecord) -> None:
    """Raise if the policy refuses the sender. A message starts no work, so it is never held."""
    ruling = node.policy.ruling(without_owner(participants_with(caller), node.owner_id))
    if ruling.refuses:
        raise AnetError(*_refusal(ruling, node.policy))


def reviewed(task: TaskRecord, policy: InboundPolicy) -> TaskChange | None:
    """Apply a new policy to an open task. Only a denial ends a task that has started."""
    if task.skill:
        return _reviewed_call(task, task.skill, policy)
    ruling = policy.ruling(without_owner(task.participants, task.node_owner_id))
    plan, approved = MovePlan.of(task, task.node), task.trust == APPROVED
    from_backup = (task.detail or "").startswith(HELD_IN_BACKUP)
    if task.state is State.HELD and ruling.admits and not from_backup:
        plan.move(Move.ADMIT, detail="admitted by the policy").set(trust=ruling.name.lower())
    elif task.state in (State.HELD, State.QUEUED) and ruling.refuses:
        plan.move(Move.REJECT, *_refusal(ruling, policy))
    elif ruling is Ruling.DENIED:
        plan.move(Move.CANCEL, *_refusal(ruling, policy))
    elif task.state is State.QUEUED and ruling is Ruling.HOLD and not approved:
        _hold(plan, task.node)
    else:
        return None
    return plan.change()


def _admit_call(
    plan: MovePlan, queue: Queue, calls: Calls, others: list[Participant], sender_can_pay: bool
) -> None:
    policy, skill = queue.policy, calls.skill
    if refusal := not_offered(policy, skill, others) or over_quota(policy.skills[skill], calls):
        plan.set(admitted=False).move(Move.REJECT, *refusal)
        return
    plan.set(trust="public_cap" if others else "owner").counted_as_call()
    if queue.price:
        quote(plan, queue.price, sender_can_pay)


def _reviewed_call(task: TaskRecord, skill: str, policy: InboundPolicy) -> TaskChange | None:
    """Apply a new policy to a skill call. A paid one is left for its node to run or fail."""
    if task.pay_state == "held" or task.state is State.RUNNING:
        return None
    plan = MovePlan.of(task, task.node)
    if refusal := not_offered(policy, skill, without_owner(task.participants, task.node_owner_id)):
        return plan.move(Move.REJECT, *refusal).change()
    if task.state is State.QUEUED and (price := policy.skills[skill].price):
        quote(plan, price, sender_can_pay=False)  # It was free when it was sent.
        return plan.change()
    return None


def _no_room_to_hold(queue: Queue) -> str | None:
    limits = queue.policy.inbound
    if queue.held < limits.max_pending and queue.held_for_sender < limits.max_pending_per_peer:
        return None
    return (
        f"{queue.alias} holds at most {limits.max_pending_per_peer} tasks a sender for "
        f"approval, and {limits.max_pending} in all; wait for its owner, then retry."
    )


def _hold(plan: MovePlan, alias: str) -> None:
    waiting = f"It waits for the owner of {alias} to approve it."
    plan.set(trust=None).move(Move.HOLD, Reason.PENDING_APPROVAL, waiting)


def _refusal(ruling: Ruling, policy: InboundPolicy) -> tuple[Reason, str]:
    # A closed node does not let on whom it has singled out.
    if ruling is Ruling.DENIED and policy.inbound.policy != "closed":
        return Reason.DENIED, "The node's owner takes no work from this sender."
    detail = "The node takes work only from peers that it knows; ask its owner to allow you."
    return Reason.NOT_ACCEPTING, detail
