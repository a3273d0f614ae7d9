"""Sign a node's receipts, and append to its audit chain."""

from collections.abc import Sequence

from hub.protocol.identity.receipts import Digest, new_receipt
from hub.protocol.identity.signing import Statement
from hub.protocol.tasks.models import Words
from hub.sqlite.writer import SqliteTransaction
from node.identity.chain import ChainEntry, Head, Tip, next_entry, sign_head
from node.identity.key import Identity
from node.worker.journal import Journal


class Notary:
    def __init__(self, identity: Identity, journal: Journal) -> None:
        self._journal = journal
        self.use(identity)

    def use(self, identity: Identity) -> None:
        self.identity = identity
        self.signer = identity.signer()

    async def note(self, event_type: str, /, **payload: object) -> None:
        async with self._journal.transaction() as tx:
            await self.note_in(tx, event_type, **payload)

    async def note_once(self, event_type: str, task_id: str, /, **payload: object) -> bool:
        """Append an entry unless an identical one exists. Return whether it was added."""
        payload["task_id"] = task_id
        async with self._journal.transaction() as tx:
            rows = await tx.all(
                """SELECT entry FROM evidence
                   WHERE json_extract(entry, '$.payload.task_id') = :id AND event_type = :type""",
                id=task_id,
                type=f"anet.{event_type}",
            )
            if any(ChainEntry.model_validate_json(r["entry"]).payload == payload for r in rows):
                return False
            await self.note_in(tx, event_type, **payload)
        return True

    async def note_in(self, tx: SqliteTransaction, event_type: str, /, **payload: object) -> None:
        """Append an entry within the caller's transaction, which saves a commit."""
        await self._append(tx, await self._caught_up(tx), event_type, payload)

    async def catch_up(self) -> None:
        async with self._journal.transaction() as tx:
            await self._caught_up(tx)

    async def head(self) -> Head:
        async with self._journal.transaction() as tx:
            return sign_head(self.signer, await self._caught_up(tx))

    async def _caught_up(self, tx: SqliteTransaction) -> Tip | None:
        """Append entries for any unrecorded rotations, as after a crash. Return the tip."""
        row = await tx.one(
            "SELECT seq, id, json_extract(entry, '$.key') AS key FROM evidence "
            "ORDER BY seq DESC LIMIT 1"
        )
        tip = (row["seq"], row["id"]) if row else None
        rotations = self.identity.key_log.rotations
        if row is None and rotations:  # Protecting, which comes before any rotation, is noted.
            tip = await self._append(tx, tip, "evidence.gap", {"reason": "chain_lost"})
        for rotation in rotations[row["key"] if row else -1 :]:
            facts = {"key": rotation.seq, "emergency": rotation.emergency}
            tip = await self._append(tx, tip, "identity.rotated", facts)
        return tip

    async def _append(
        self, tx: SqliteTransaction, tip: Tip | None, event_type: str, payload: Statement
    ) -> Tip:
        entry = next_entry(self.signer, tip, event_type, payload)
        row = entry.model_dump(include={"seq", "id", "event_type"})
        await tx.insert("evidence", row | {"entry": entry.model_dump_json()})
        return entry.seq, entry.id

    def receipt(
        self, task_id: str, requester: str, asked: Sequence[Words], result: Digest
    ) -> tuple[str, dict[str, object]]:
        """Return a signed receipt, and the payload to record for it in the chain."""
        receipt = new_receipt(self.signer.aid, requester, task_id, asked, result)
        facts: dict[str, object] = {"task_id": task_id, "peer": requester}
        facts |= {"request_cid": receipt.requests[0].text_cid, "result_cid": result.text_cid}
        return self.signer.jws(receipt.model_dump(mode="json")), facts

    async def entries(
        self,
        *,
        since: int | None,
        limit: int,
        event_type: str | None = None,
        peer: str | None = None,
        not_before: int = 0,
    ) -> list[ChainEntry]:
        """Return entries, oldest first: from number `since`, or else the latest ones."""
        async with self._journal.transaction() as tx:
            rows = await tx.all(
                f"""SELECT entry FROM evidence
                    WHERE seq >= :since AND event_type = coalesce(:type, event_type)
                      AND json_extract(entry, '$.timestamp') >= :not_before
                      AND (:peer IS NULL OR json_extract(entry, '$.payload.peer') = :peer
                           OR :peer IN (SELECT key FROM json_each(entry, '$.payload.peers')))
                    ORDER BY seq {"DESC" if since is None else ""} LIMIT :limit""",
                since=since or 0,
                type=event_type,
                peer=peer,
                not_before=not_before,
                limit=limit,
            )
        found = [ChainEntry.model_validate_json(row["entry"]) for row in rows]
        return sorted(found, key=lambda entry: entry.seq)
