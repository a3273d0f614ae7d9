"""Formats times, ids and states, for the commands and the control room."""

from datetime import UTC, datetime
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from hub.protocol.accounts.models import Account
    from hub.protocol.approvals import ApprovalSummary
    from hub.protocol.reports import Usage
    from hub.protocol.tasks.models import TaskSummary

STATE_GLYPHS = {
    "queued": "○",
    "accepted": "◔",
    "held": "?",
    "running": "▶",
    "input-required": "?",
    "completed": "✓",
    "failed": "✗",
    "rejected": "⊘",
    "canceled": "■",
    "expired": "◌",
}
STATUS_GLYPHS = {
    "idle": "●",
    "working": "▶",
    "stopped": "■",
    "error": "✗",
    "offline": "○",
    "paused": "‖",
}


def short_id(task_id: str) -> str:
    return task_id[:8]


def duration(seconds: float) -> str:
    if seconds < 9.95:
        return f"{max(seconds, 0):.1f}s"
    whole = round(seconds)
    if whole < 60:
        return f"{whole}s"
    if whole < 3600:
        return f"{whole // 60}m{whole % 60:02}s"
    return f"{whole // 3600}h{whole % 3600 // 60:02}m"


def age(moment: datetime, now: datetime | None = None) -> str:
    seconds = max(int(((now or datetime.now(UTC)) - moment).total_seconds()), 0)
    for unit, size in (("d", 86_400), ("h", 3600), ("m", 60)):
        if seconds >= size:
            return f"{seconds // size}{unit}"
    return f"{seconds}s"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def local_time(moment: datetime) -> str:
    return f"{moment.astimezone():%Y-%m-%d %H:%M:%S}"


def sender_of(task: "TaskSummary | ApprovalSummary") -> str:
    """Return the sender's name with the user behind it, as a node or script may use any name."""
    from hub.protocol.tasks.models import TaskSummary  # Too heavy for the first frame.

    if task.sender == task.sender_user:
        return task.sender
    # A guest's words are only passed on by that account. A request for permission has no ids, but
    # a guest's label has a colon, as in `gateway:ada`.
    passed_on = (
        task.sender_id == task.sender_user_id
        if isinstance(task, TaskSummary)
        else ":" in task.sender
    )
    return f"{task.sender} ({'via ' * passed_on}{task.sender_user})"


def account_state(account: "Account") -> str:
    if account.disabled:
        return "disabled"
    return "full" if account.full else "admin" if account.hub_admin else "active"


def dollars(cost: float | None) -> str:
    if cost is None:
        return "-"
    return "<$0.01" if 0 < cost < 0.005 else f"${cost:,.2f}"


def tokens(count: int) -> str:
    for unit, size in (("G", 10**9), ("M", 10**6), ("k", 10**3)):
        if count >= size:
            return f"{count / size:.1f}{unit}"
    return str(count)


def spent(usage: "Usage") -> str:
    """Format usage as dollars if the cost is known, and otherwise as tokens."""
    if usage.cost is not None:
        return dollars(usage.cost)
    return f"{tokens(usage.tokens)} tok" if usage.tokens else ""
