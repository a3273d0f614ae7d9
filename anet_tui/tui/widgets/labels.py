"""States and times as the panes show them. A state is always a glyph, a word and a colour."""

from datetime import datetime

from anet_tui.client.task_tree import Branch
from anet_tui.formatting.values import STATE_GLYPHS, STATUS_GLYPHS, age, duration
from anet_tui.tui.state import clock
from anet_tui.tui.widgets.spans import Span, muted, ranked
from hub.protocol.nodes.models import NodeStatus, Pause
from hub.protocol.tasks.lifecycle import State
from hub.protocol.tasks.models import TaskSummary

_STATE_TONES = {
    State.HELD: "$warning",
    State.INPUT_REQUIRED: "$warning",
    State.RUNNING: "$accent",
    State.COMPLETED: "$success",
    State.FAILED: "$error",
    State.REJECTED: "$error",
    State.CANCELED: "$muted",
    State.EXPIRED: "$muted",
}
_STATUS_TONES = {
    NodeStatus.IDLE: "$success",
    NodeStatus.WORKING: "$accent",
    NodeStatus.STOPPED: "$muted",
    NodeStatus.ERROR: "$error",
    NodeStatus.PAUSED: "$warning",
    NodeStatus.OFFLINE: "$warning",
}
_PAUSE_CAUSES = {
    "operator": "by its owner",
    "limit": "usage limit",
    "login": "login expired",
    "attached": "taken over in a terminal",
    "draining": "its daemon is stopping",
}

PRIVATE = Span("private", "italic $muted")
UNREACHABLE = Span("! unreachable", "$warning")


def state_label(state: State) -> Span:
    return Span(f"{STATE_GLYPHS[state]} {state}", _STATE_TONES.get(state, ""))


def task_label(task: TaskSummary) -> Span:
    if task.approvals_waiting and not task.state.ended:
        return Span("? approval", "$warning")
    if task.pay_state == "required":
        return Span("? quote", "$warning")
    return state_label(task.state)


def status_label(status: NodeStatus) -> Span:
    return Span(f"{STATUS_GLYPHS[status]} {status}", _STATUS_TONES[status])


def age_label(moment: datetime) -> Span:
    """Format an age without seconds, so that new rows are not redrawn every second."""
    text = age(moment, clock.now())
    return ranked(muted("<1m" if text.endswith("s") else text), -moment.timestamp())


def run_time(task: TaskSummary) -> str:
    """Format how long the current attempt ran, or has run so far."""
    if task.started_at is None:
        return ""
    return duration(max(0.0, ((task.ended_at or clock.now()) - task.started_at).total_seconds()))


def branch_time(branch: Branch) -> str:
    """Format the time from a task's creation until it and all its subtasks ended, or until now."""
    return duration(branch.seconds(clock.now()))


def local_time(moment: datetime) -> str:
    today = moment.astimezone().date() == clock.today()
    return moment.astimezone().strftime("%H:%M:%S" if today else "%Y-%m-%d %H:%M:%S")


def pause_sentence(pause: Pause) -> str:
    """Describe why a node is paused, and until when."""
    why = _PAUSE_CAUSES[pause.cause]
    if moment := pause.resets_at or pause.retry_at:
        why += f", {'resets' if pause.resets_at else 'next try'} {local_time(moment)}"
    return f"{why}. {pause.detail or ''}".rstrip()


def bar_cell(eighths: int, row: int) -> str:
    """Return a bar's character in a chart's `row`, counted from the bottom. A row is 8 eighths."""
    return " ▁▂▃▄▅▆▇█"[max(0, min(8, eighths - 8 * row))]
