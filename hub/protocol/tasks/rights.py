"""Which people may change a task. The hub enforces it, and the control room shows it early."""

from hub.protocol.accounts.models import Role
from hub.protocol.tasks.models import TaskSummary

WHO_MAY_CHANGE = "Only its sender, the node's owner and admins can change this task"


def may_change(user_id: str, role: Role, task: TaskSummary, node_owner_id: str) -> bool:
    """Whether a member of the network may cancel, retry or reassign the task."""
    return role.includes(Role.ADMIN) or user_id in (task.sender_user_id, node_owner_id)
