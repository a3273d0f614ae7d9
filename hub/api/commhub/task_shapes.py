"""Convert tasks to CommHub's format."""

from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Literal

from hub.protocol.base import Model, Stamp
from hub.protocol.tasks.lifecycle import State
from hub.protocol.tasks.models import Priority
from hub.store.records import TaskContent, TaskRecord

STATUSES = {
    State.QUEUED: "delivered",
    State.ACCEPTED: "acked",
    State.HELD: "acked",
    State.RUNNING: "running",
    State.INPUT_REQUIRED: "running",
    State.COMPLETED: "replied",
    State.FAILED: "failed",
    State.REJECTED: "failed",
    State.CANCELED: "cancelled",
    State.EXPIRED: "expired",
}


class Ok(Model):
    ok: bool = True


class StatusCount(Model):
    status: str
    count: int


class TaskShape(Model):
    task_id: str
    from_node_id: str | None
    from_name: str
    to_node_id: str
    to_name: str
    priority: Priority
    status: str
    content: str | None
    result: str | None
    created_at: Stamp
    completed_at: Stamp | None
    delivered_at: Stamp
    started_at: Stamp | None
    expires_at: Stamp | None
    in_reply_to: None = None
    requires_response: Literal["reply"] = "reply"
    scope: Literal["single", "broadcast"]
    network_id: str
    parent_task_id: str | None
    meta_json: str | None
    state: State
    reason: str | None


def task_shape(task: TaskRecord, content: TaskContent) -> TaskShape:
    return TaskShape(
        task_id=task.id,
        from_node_id=content.sender_reported_id or task.sender_node_id,
        from_name=task.sender,
        to_node_id=content.node_reported_id or task.node_id,
        to_name=task.node,
        priority=task.priority,
        status=STATUSES[task.state],
        content=content.text if task.readable else None,
        result=task.detail if task.state.ended and content.result is None else content.result,
        created_at=task.created_at,
        completed_at=task.ended_at,
        delivered_at=task.created_at,
        started_at=task.started_at,
        expires_at=task.expires_at,
        scope="broadcast" if task.broadcast else "single",
        network_id=task.network_id,
        parent_task_id=task.parent_id,
        meta_json=content.meta_json,
        state=task.state,
        reason=task.reason,
    )


def status_counts(statuses: Mapping[str, int]) -> list[StatusCount]:
    return [StatusCount(status=status, count=count) for status, count in sorted(statuses.items())]


def task_counts(per_network: Iterable[Mapping[State, int]]) -> list[StatusCount]:
    totals: Counter[str] = Counter()
    for counts in per_network:
        for state, count in counts.items():
            totals[STATUSES[state]] += count
    return status_counts(totals)
