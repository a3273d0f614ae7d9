"""Pay for a quoted task. The credit is held until the task ends; `MovePlan` then settles it."""

from dataclasses import replace

from hub.protocol.accounts.models import Role
from hub.protocol.errors import AnetError, Reason
from hub.protocol.identity.cards import signed_timeout
from hub.protocol.identity.signing import content_id
from hub.protocol.payments.quotes import Authorization
from hub.protocol.tasks.lifecycle import Move
from hub.services import access
from hub.services.accounts import audit
from hub.services.callers import Caller
from hub.services.payments.ledger import Ledger, require_fresh, require_funds
from hub.services.payments.skills import needs_the_operator
from hub.services.tasks.moves import MovePlan
from hub.services.tasks.service import Tasks, task_not_found
from hub.store.payments import LedgerAccount, Transfer
from hub.store.records import TaskRecord
from hub.store.store import Store
from hub.store.tasks.writes import TaskChange
from hub.support.clock import earliest_now


class Payments:
    def __init__(self, store: Store, tasks: Tasks, ledger: Ledger) -> None:
        self._store = store
        self._tasks = tasks
        self._ledger = ledger

    async def pay(self, caller: Caller, task_id: str, jws: str) -> None:
        """Hold the credit for a task. Repeating an authorization never charges it again."""
        caller.as_node()
        caller.require_role(Role.MEMBER)
        found = await self._store.task_queries.starting_with(caller.network_id, task_id)
        if not (found and found[0].id == task_id and _may_pay(caller, found[0])):
            raise task_not_found(task_id)
        order, current = await self._ledger.open(caller, Authorization, jws)
        payer, authorization_id = LedgerAccount(order.payer), content_id(jws.encode())
        timeout = await self._timeout_of(found[0])

        def decide(task: TaskRecord, balance: int) -> TaskChange | None:
            if task.authorization_id == authorization_id:
                return None
            _require_quoted_terms(task, order)
            require_fresh(order, current)
            require_funds(balance, int(order.amount))
            hold = Transfer(
                "hold",
                payer,
                LedgerAccount(order.payer, held=True),
                int(order.amount),
                task.id,
                order.payee,
            )
            plan = MovePlan.of(task, caller.name).move(Move.PAY, detail=f"paid {order.amount}")
            plan.set(
                pay_state="held",
                payer=order.payer,
                authorization_id=authorization_id,
                stays_ended=True,
                paid_timeout=timeout,
            )
            plan.audited(audit.entry(caller, "task_paid", ("task", task.id), order.amount))
            return replace(plan.change(), transfer=hold)

        await self._store.tasks.charge(found[0], payer, decide)

    async def _timeout_of(self, task: TaskRecord) -> float | None:
        """Return the skill's time-out from the seller's card, or from its terms if unlisted."""
        card, skill = await self._store.profiles.card(task.node_id), task.skill or ""
        terms = (await self._store.nodes.get(task.node_id)).policy.skills.get(skill)
        return signed_timeout(card, skill) or (terms.timeout if terms else None)

    async def leave_to_operator(self, caller: Caller, task_id: str) -> None:
        """Mark a quote for the operator, because the sending node may not pay it by itself."""
        caller.as_node()

        def decide(task: TaskRecord) -> TaskChange | None:
            access.require_sender(caller, task)
            if task.reason != Reason.PAYMENT_REQUIRED:
                return None
            return TaskChange(needs_the_operator(task.price or 0), [])

        await self._tasks.change(caller, task_id, decide)


def _may_pay(caller: Caller, task: TaskRecord) -> bool:
    """Return whether the node may pay: it sent the task, or its owner sent it directly."""
    return task.sender_user_id == caller.user_id and task.sender_node_id in (None, caller.node_id)


def _require_quoted_terms(task: TaskRecord, order: Authorization) -> None:
    lapsed = task.quote_expires_at and task.quote_expires_at.timestamp() <= earliest_now()
    for wrong, reason, problem in (
        (
            (order.task_id, order.attempt) != (task.id, task.attempt),
            Reason.BINDING_MISMATCH,
            "The authorization is for another task; sign one for this",
        ),
        (
            task.authorization_id,
            Reason.DUPLICATE_BINDING,
            "The task has been paid for already; do not pay again",
        ),
        (
            task.pay_state == "expired" or (task.pay_state == "required" and lapsed),
            Reason.QUOTE_EXPIRED,
            "The quote has expired; retry the task for a new one",
        ),
        (
            task.pay_state != "required",
            Reason.NO_PENDING_QUOTE,
            "The task waits for no payment",
        ),
        (
            order.payee != task.node_aid,
            Reason.OPTION_NOT_OFFERED,
            "The authorization names another payee; sign for the quote",
        ),
        (
            order.amount != str(task.price),
            Reason.INVALID_AMOUNT,
            "The authorization names another amount; sign for the quote",
        ),
    ):
        if wrong:
            raise AnetError(reason, f"{problem}.", id=task.id)
