"""Errors for repeated sends: a reused message id, or the same text sent recently."""

import time

from hub.protocol.errors import AnetError, Reason
from hub.store.records import TaskRecord

DUPLICATE_SECONDS = 300


def reused(message_id: str | None) -> AnetError:
    return AnetError(
        Reason.MESSAGE_ID_REUSED,
        f"The message id {message_id!r} was already used for other content; choose a new one.",
    )


def refuse_recent_duplicate(earlier: TaskRecord) -> None:
    age = time.time() - earlier.created_at.timestamp()
    if abs(age) < DUPLICATE_SECONDS:
        raise AnetError(
            Reason.DUPLICATE_SEND,
            f"The same text went to {earlier.node} {max(age, 0):.0f} s ago as task {earlier.id}; "
            "wait for that one, or give this send a message id.",
            task_id=earlier.id,
            age_ms=round(age * 1000),
        )
