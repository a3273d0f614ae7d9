"""Turn lifecycle moves into changes to a task's row."""

import json
import time
from dataclasses import replace
from datetime import UTC, datetime
from functools import partial

from hub.protocol import limits
from hub.protocol.errors import AnetError, Reason
from hub.protocol.identity.keys import KeyLog
from hub.protocol.identity.receipts import Digest, check_receipt, is_by_a_later_key
from hub.protocol.identity.signing import unverified
from hub.protocol.nodes.inbound import Participant
from hub.protocol.tasks.lifecycle import NEW_ATTEMPT, Move, State, allows, destination
from hub.protocol.tasks.models import PayState, Transition, Words
from hub.services.messages.task_replies import replies_to
from hub.store.accounts.audit import AuditEntry
from hub.store.payments import LedgerAccount, Transfer
from hub.store.records import TaskRecord
from hub.store.tasks.queues import Queue
from hub.store.tasks.writes import RunOutput, TaskChange
from hub.support.clock import latest_now


class MovePlan:
    """One or more moves, checked against the lifecycle and written together."""

    def __init__(self, actor: str, state: State, attempt: int, ttl: float | None) -> None:
        self._actor = actor
        self.state = state
        self._attempt = attempt
        self._ttl = ttl
        self._now = time.time()
        self._change = TaskChange({}, [])
        self._tell_sender = False
        self._task: TaskRecord | None = None
        self._pay_state: PayState | None = None

    @classmethod
    def new_task(cls, actor: str, ttl: float | None) -> "MovePlan":
        plan = cls(actor, State.QUEUED, 1, ttl)
        plan._enter(None, State.QUEUED, None, None)
        return plan

    @classmethod
    def of(cls, task: TaskRecord, actor: str) -> "MovePlan":
        plan = cls(actor, task.state, task.attempt, task.ttl)
        plan._task, plan._pay_state = task, task.pay_state
        plan._tell_sender = task.wants_reply and not task.state.ended
        return plan

    def move(
        self, move: Move, reason: Reason | None = None, detail: str | None = None
    ) -> "MovePlan":
        """Add a move. Without a `reason`, the `detail` is only a note in the timeline."""
        if not allows(self.state, move):
            raise _refusal(self.state, move)
        if move in NEW_ATTEMPT:
            if self._pay_state == "held":
                raise AnetError(Reason.WRONG_STATE, "It is paid for; cancel it, then send it anew.")
            self._pay_state = None
            self.set(price=None, pay_state=None, quote_expires_at=None)
            self._attempt += 1
            self.set(attempt=self._attempt, claim=None, started_at=None, continued_from=None)
        self._enter(self.state, destination(move), reason, detail)
        if self.state.ended and self._task:
            self._settle(self._task, reason)
        return self

    def set_participants(self, participants: list[Participant]) -> "MovePlan":
        return self.set(
            hands=json.dumps([participant.model_dump() for participant in participants])
        )

    def set(self, **columns: object) -> "MovePlan":
        self._change.columns.update(columns)
        return self

    def living_for(self, ttl: float | None) -> "MovePlan":
        self._ttl = ttl
        return self.set(ttl=ttl)

    def audited(self, entry: AuditEntry) -> "MovePlan":
        self._change = replace(self._change, audit=entry)
        return self

    def counted_as_call(self) -> "MovePlan":
        self._change = replace(self._change, counts_as_call=True)
        return self

    def quietly(self) -> "MovePlan":
        """Send no reply message, because the sender makes this change itself."""
        self._tell_sender = False
        return self

    def change(self, output: RunOutput | None = None) -> TaskChange:
        change = self._with_replies(output)
        if self._task and change.transfer and change.transfer.kind == "release":
            return replace(change, review=partial(_if_signed_for, self._task, change))
        return change

    def _with_replies(self, output: RunOutput | None) -> TaskChange:
        change = replace(self._change, output=output)
        if not (self._tell_sender and self.state.ended):
            return change
        text = (output and output.result) or change.transitions[-1].detail or ""
        return replace(change, replies=lambda lineage: replies_to(lineage, text))

    def _settle(self, task: TaskRecord, reason: Reason | None) -> None:
        """Settle the payment of an ended task. The seller is paid only if it completed."""
        if self._pay_state == "required":
            self.set(pay_state="expired" if reason is Reason.QUOTE_EXPIRED else "rejected")
        elif self._pay_state == "held":
            assert task.payer and task.price and task.node_aid
            delivered = self.state is State.COMPLETED
            transfer = Transfer(
                kind="release" if delivered else "return",
                source=LedgerAccount(task.payer, held=True),
                target=LedgerAccount(task.node_aid if delivered else task.payer),
                amount=task.price,
                reference=task.id,
                payee=task.node_aid,
            )
            self.set(pay_state="released" if delivered else "returned")
            self._change = replace(self._change, transfer=transfer)

    def _enter(
        self, previous: State | None, state: State, reason: Reason | None, detail: str | None
    ) -> None:
        self.state = state
        self.set(state=state, reason=reason, detail=detail if reason else None)
        self.set(ended_at=self._now if state.ended else None)
        if state in (State.QUEUED, State.HELD):
            self.set(admitted=state is State.QUEUED)
        if state is State.RUNNING:
            self.set(started_at=self._now)
        elif state is State.QUEUED and self._ttl:
            # Counted from each entry, so that waiting for the operator uses none of it.
            self.set(expires_at=latest_now() + self._ttl)
        at = datetime.fromtimestamp(self._now, UTC)
        self._change.transitions.append(
            Transition(
                at=at,
                attempt=self._attempt,
                previous=previous,
                state=state,
                actor=self._actor,
                detail=detail,
            )
        )


def _if_signed_for(
    task: TaskRecord, release: TaskChange, request: Words, keys: KeyLog
) -> TaskChange:
    """Return `release` if the seller's receipt verifies, or else a failure with a refund."""
    output = release.output or RunOutput()
    if output.receipt and is_by_a_later_key(output.receipt, keys):
        # The result may overtake the rotation. The node reports it again after this error.
        raise AnetError(
            Reason.HUB_UNREACHABLE, "The hub does not have the node's new key yet; try again."
        )
    try:
        if output.receipt is None or output.result is None:
            raise unverified("The result came without a receipt")
        check_receipt(output.receipt, keys, task, [request], Digest.of(output.result, output.files))
    except AnetError as error:
        detail = f"The seller's receipt does not verify, so the credit is returned. {error.message}"
        plan = MovePlan.of(task, "hub").move(Move.FAIL, Reason.UNVERIFIED, detail)
        return plan.change(replace(output, result=None, receipt=None, late_result=output.result))
    return release


def _refusal(state: State, move: Move) -> AnetError:
    first = "; wait for it to end, or cancel it first" * (move is Move.RETRY and not state.ended)
    ending = "task_completed" if state is State.COMPLETED else "task_unfinished"
    return AnetError(
        Reason.TASK_ENDED if state.ended else Reason.WRONG_STATE,
        f"Cannot {move} a task that is {state}{first}.",
        case=ending if state.ended else "task_open",
        task_status=state,
    )


def require_room(queue: Queue) -> None:
    if queue.node_deleted:
        raise AnetError(
            Reason.NODE_NOT_FOUND,
            f"The node {queue.alias} was deleted; reassign or send the task to another.",
        )
    if queue.open_tasks >= limits.OPEN_TASKS_PER_NODE:
        raise AnetError(
            Reason.MAILBOX_FULL,
            f"{queue.alias} has reached its limit of {limits.OPEN_TASKS_PER_NODE:,} open tasks; "
            "wait for some to end, or cancel them.",
        )


def ended_already(state: State) -> AnetError:
    return AnetError(
        Reason.TASK_ENDED, f"The task is {state} already; send a new one.", task_status=state
    )


def reused(message_id: str | None) -> AnetError:
    return AnetError(
        Reason.MESSAGE_ID_REUSED,
        f"The message id {message_id!r} was already used for other content; choose a new one.",
    )


def placement(sender_network_id: str, node_network_id: str | None) -> dict[str, str | None]:
    """Return a task's network columns: its node's network, or the sender's if it was refused."""
    if node_network_id in (None, sender_network_id):
        return {"network_id": sender_network_id, "sender_network_id": None}
    return {"network_id": node_network_id, "sender_network_id": sender_network_id}
