"""Send a task's outcome as a message, for senders who read an inbox instead of the task."""

import uuid

from hub.protocol.tasks.public_errors import outsiders_detail
from hub.store.messages import MessageDraft
from hub.store.records import TaskRecord

_TITLE_CHARACTERS = 200


def title_of(text: str) -> str:
    start = " ".join(text.lstrip()[: 4 * _TITLE_CHARACTERS].split())
    return start if len(start) <= _TITLE_CHARACTERS else start[: _TITLE_CHARACTERS - 1] + "…"


def reply_id(task: TaskRecord) -> str:
    """Derive the id of an attempt's reply without a lookup. An attempt ends only once."""
    return str(uuid.uuid5(uuid.UUID(task.id), str(task.attempt)))


def replies_to(lineage: list[TaskRecord], text: str) -> list[MessageDraft]:
    """Build the reply messages for `lineage`: the ended task, then its ancestors.

    The sender of an ancestor that has already ended also gets one if they may read the task, since
    they would otherwise never learn of this result.
    """
    task, *ancestors = lineage
    readers = (task.sender_user_id, task.node_owner_id)
    if task.external:
        text = outsiders_detail(task.state, task.reason, text) or ""
    told = [task, *(a for a in ancestors if a.state.ended and a.sender_user_id in readers)]
    return [
        MessageDraft(
            id=reply_id(task) if asked is task else str(uuid.uuid4()),
            network_id=asked.home_network_id,
            kind="reply",
            sender=task.node,
            sender_id=task.node_id,
            sender_user_id=task.node_owner_id,
            sender_node_id=task.node_id,
            to_user_id=asked.sender_user_id,
            to_node_id=asked.sender_node_id,
            title=title_of(text),
            text=text,
            task_id=asked.id,
            task_state=task.state,
            child_task_id=None if asked is task else task.id,
        )
        for asked in told
        if asked.wants_reply
    ]
