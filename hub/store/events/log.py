"""Write each change's event in the same transaction, to be announced after the commit."""

import time

from hub.protocol.tasks.models import Transition
from hub.store.engines.base import Engine, Transaction
from hub.store.records import MessageRecord, NodeRecord, StoredEvent, Subject, TaskRecord

KINDS = {TaskRecord: "task", MessageRecord: "message", NodeRecord: "node"}


class EventLog:
    def __init__(self, db: Engine) -> None:
        self._db = db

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
        await self._db.log(tx, row, StoredEvent(0, subject, transition))
        if isinstance(subject, TaskRecord) and subject.sender_network_id:
            row |= {"network_id": subject.sender_network_id, "kind": "outbound"}
            await self._db.log(tx, row, StoredEvent(0, subject, transition, outbound=True))
