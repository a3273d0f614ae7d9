"""Check and quote skill calls. An offered skill needs no approval within its quotas."""

from hub.protocol.errors import Reason
from hub.protocol.nodes.inbound import InboundPolicy, Participant, Ruling
from hub.protocol.payments.skills import Terms
from hub.protocol.tasks.lifecycle import Move
from hub.services.tasks.moves import MovePlan
from hub.store.tasks.queues import Calls
from hub.support.clock import latest_now

QUOTE_SECONDS = 24 * 3600

Rejection = tuple[Reason, str]


def not_offered(policy: InboundPolicy, skill: str, others: list[Participant]) -> Rejection | None:
    if policy.serves(skill, others):
        return None
    if policy.ruling(others) is Ruling.DENIED and policy.inbound.policy != "closed":
        return Reason.DENIED, "The node's owner takes no work from this sender."
    return Reason.CAPABILITY_NOT_SERVED, f"The node offers you no skill {skill!r}."


def over_quota(terms: Terms, calls: Calls) -> Rejection | None:
    if calls.args_bytes > terms.max_args_bytes:
        limit = f"{terms.max_args_bytes:,} bytes"
        return Reason.ARGS_TOO_LARGE, f"The skill takes arguments of up to {limit}; send less."
    for used, quota, reason, what in (
        (
            calls.callers_today,
            terms.per_caller_per_day,
            Reason.QUOTA_CALLER_PER_DAY,
            "a day from you",
        ),
        (
            calls.callers_this_minute,
            terms.per_caller_per_min,
            Reason.QUOTA_CALLER_PER_MIN,
            "a minute from you",
        ),
        (calls.callers_open, terms.per_caller_inflight, Reason.CALLER_BUSY, "at once from you"),
        (calls.this_minute, terms.global_per_min, Reason.BUSY, "a minute in all"),
        (calls.open, terms.max_inflight, Reason.BUSY, "at once in all"),
    ):
        if used >= quota:
            return reason, f"The skill takes {quota:,} calls {what}; retry later."
    return None


def quote(plan: MovePlan, price: int, sender_can_pay: bool) -> None:
    """Quote a price. A sending node that can pay is asked first, as its limits may allow it."""
    plan.move(Move.ASK, Reason.PAYMENT_REQUIRED, f"It costs {price:,} credits.")
    plan.set(price=price, pay_state="required", quote_expires_at=latest_now() + QUOTE_SECONDS)
    if not sender_can_pay:
        plan.set(**needs_the_operator(price))


def needs_the_operator(price: int) -> dict[str, object]:
    detail = f"It costs {price:,} credits, and waits for a person to pay or decline."
    return {"reason": Reason.NEEDS_OPERATOR_APPROVAL, "detail": detail}
