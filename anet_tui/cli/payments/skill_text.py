"""Text that describes the outcome of a skill call and its payment."""

from collections.abc import Iterator

from anet_tui.formatting.safe_text import safe_line
from anet_tui.formatting.task_facts import EFFECTS, PAYMENTS, RUNS_ON, price_of
from anet_tui.formatting.values import local_time, short_id
from hub.protocol.tasks.models import TaskSummary


def skill_lines(task: TaskSummary) -> Iterator[str]:
    """Yield lines about a skill call's effect and payment. Yield nothing for a text task."""
    if effect := task.effect_status:
        yield f"Effect: {EFFECTS[effect]}"
    if task.pay_state == "required":
        yield quote(task)
    elif task.pay_state:
        yield f"Payment: {price_of(task)}, {PAYMENTS[task.pay_state]}"
    if task.cancel_requested and not task.state.ended:
        yield RUNS_ON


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
