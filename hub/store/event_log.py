"""Every change is logged in its own transaction, and announced once that has committed."""

import time
from collections.abc import Callable

from hub.protocol.tasks import Transition
from hub.sqlite.writer import Transaction
from hub.store.records import MessageRecord, NodeRecord, StoredEvent, Subject, TaskRecord

KINDS = {TaskRecord: "task", MessageRecord: "message", NodeRecord: "node"}


class EventLog:
    def __init__(self, announce: Callable[[StoredEvent], None]) -> None:
        self._announce = announce

    async def append(
        self, tx: Transaction, subject: Subject, transition: Transition | None = None
    ) -> None:
        row: dict[str, object] = dict(vars(transition)) if transition else {}
        row |= {
            "network_id": subject.network_id,
            "kind": KINDS[type(subject)],
            "subject_seq": subject.seq,
            "at": transition.at.timestamp() if transition else time.time(),
        }
        event = StoredEvent(await tx.insert("events", row), subject, transition)
        tx.on_commit(lambda: self._announce(event))
        if isinstance(subject, TaskRecord) and subject.sender_network_id:
            row |= {"network_id": subject.sender_network_id, "kind": "outbound"}
            copy = StoredEvent(await tx.insert("events", row), subject, transition, outbound=True)
            tx.on_commit(lambda: self._announce(copy))
