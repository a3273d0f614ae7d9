"""Text that describes the outcome of a skill call and its payment."""

from collections.abc import Iterator

from anet_tui.formatting.safe_text import safe_line
from anet_tui.formatting.values import counted, local_time, short_id
from hub.protocol.tasks.models import TaskSummary

_EFFECTS = {
    "OK": "it ran and answered",
    "UNVERIFIED": "it may have taken effect; check before you call it again",
    "FAILED": "it ran and failed",
    "UNAVAILABLE": "it did not run",
    "PAYMENT_REQUIRED": "it runs once it is paid for",
}
_PAYMENTS = {
    "held": "held until the task ends",
    "released": "paid to the seller",
    "returned": "returned to the buyer",
    "expired": "never paid, and the quote has expired",
    "rejected": "never paid",
}


def skill_lines(task: TaskSummary) -> Iterator[str]:
    """Yield lines about a skill call's effect and payment. Yield nothing for a text task."""
    if effect := task.effect_status:
        yield f"Effect: {effect} ({_EFFECTS[effect]})"
    if task.pay_state == "required":
        yield quote(task)
    elif task.pay_state:
        yield f"Payment: {price_of(task)}, {_PAYMENTS[task.pay_state]}"
    if task.cancel_requested and not task.state.ended:
        yield "Its buyer has asked to cancel it, but paid work that has begun runs to its end."


def price_of(task: TaskSummary) -> str:
    return counted(task.price or 0, "credit")


def quote(task: TaskSummary) -> str:
    until = f", until {local_time(task.quote_expires_at)}" if task.quote_expires_at else ""
    return safe_line(
        f"Quote: {price_of(task)} to {task.node} ({task.node_aid}) for {task.skill}{until}"
    )


def how_to_pay(task: TaskSummary) -> str:
    command = f"anet pay {short_id(task.id)}"
    ways = f"`{command}` pays it, and `{command} --reject` declines"
    if task.waits_for_someone:
        return ways
    return f"the sending node pays it if its limits allow; if not, {ways}"
