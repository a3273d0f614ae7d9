"""The search index. A write only adds an entry to a backlog, which is indexed in batches."""

import asyncio
import json
from collections import defaultdict
from collections.abc import Collection, Sequence
from typing import NamedTuple

from hub.protocol.search import Kind
from hub.store.engines.base import Engine
from hub.store.messages import select_messages
from hub.store.records import ListScope, MessageRecord, TaskRecord
from hub.store.search.terms import Term, terms_of
from hub.store.sql import Where, among
from hub.store.tasks.queries import select_tasks

_BATCH_ITEMS = 200
_BATCH_CHARACTERS = 500_000

_TEXTS = {
    "task": """
        SELECT task_seq AS seq, 'text' AS part, text FROM task_texts WHERE task_seq {0}
        UNION ALL SELECT t.seq, 'result', o.result FROM tasks t
            JOIN task_outputs o ON o.task_seq = t.seq AND o.attempt = t.attempt
            WHERE t.seq {0} AND o.result IS NOT NULL
        UNION ALL SELECT task_seq, 'remark', text FROM remarks WHERE task_seq {0}
        UNION ALL SELECT seq, 'detail', detail FROM tasks
            WHERE seq {0} AND detail IS NOT NULL AND ended_at IS NOT NULL""",
    "message": "SELECT seq, 'text' AS part, text FROM messages WHERE seq {0}",
}
_READABLE = {
    "task": """x.network_id = :network_id AND :reader IN (
                   '', x.sender_user_id, (SELECT owner_id FROM nodes WHERE id = x.node_id))
               OR x.sender_network_id = :network_id AND x.sender_user_id = :user_id""",
    "message": "x.network_id = :network_id AND :reader IN ('', x.sender_user_id, x.to_user_id)",
}
_RECIPIENT = {"task": "x.node_id", "message": "x.to_node_id"}


class IndexedPart(NamedTuple):
    name: str
    text: str


class SearchStore:
    def __init__(self, db: Engine) -> None:
        self._db = db

    async def candidates(
        self,
        kind: Kind,
        terms: Collection[Term],
        scope: ListScope,
        node_id: str | None,
        before: int | None,
        limit: int,
    ) -> Sequence[TaskRecord | MessageRecord]:
        """List the items that contain all the terms, in any position, newest first."""
        matching, expression = self._db.matching(kind, terms)
        where = Where()
        reader = scope.content_of_user_id or ""
        where.add(
            _READABLE[kind], network_id=scope.network_id, user_id=scope.user_id, reader=reader
        )
        where.add(f":node_id IN ({_RECIPIENT[kind]}, x.sender_node_id)", node_id=node_id)
        where.add("found.seq < :before", before=before)
        numbers = f"""SELECT found.seq FROM ({matching}) found CROSS JOIN {kind}s x
                      WHERE x.seq = found.seq AND {where} ORDER BY found.seq DESC LIMIT :limit"""
        values = {"terms": expression, "limit": limit, **where.values}
        if kind == "task":
            condition = f"t.seq IN ({numbers}) ORDER BY t.seq DESC"
            return await select_tasks(self._db, condition, None, **values)
        condition = f"m.seq IN ({numbers}) ORDER BY m.seq DESC"
        return await select_messages(self._db, condition, **values)

    async def parts(self, kind: Kind, numbers: Collection[int]) -> dict[int, list[IndexedPart]]:
        """Return the searchable text of each item, omitting pruned items."""
        parts: dict[int, list[IndexedPart]] = {}
        for row in await self._db.all(_TEXTS[kind].format(among("n")), n=json.dumps([*numbers])):
            parts.setdefault(row["seq"], []).append(IndexedPart(row["part"], row["text"]))
        return parts

    async def index_batch(self) -> bool:
        """Index one batch, newest (most searched) first. Return True if more remain."""
        async with self._db.turn("indexing"):
            notes = await self._db.all(
                """SELECT b.*, b.early AND t.ended_at IS NOT NULL AS overtaken
                   FROM search_backlog b LEFT JOIN tasks t ON b.kind = 'task' AND t.seq = b.seq
                   ORDER BY b.id DESC LIMIT :limit""",
                limit=_BATCH_ITEMS + 1,
            )
            size, done = 0, []
            due: defaultdict[Kind, set[int]] = defaultdict(set)
            for note in notes[:_BATCH_ITEMS]:
                done.append(note["id"])
                if not note["overtaken"]:
                    due[note["kind"]].add(note["seq"])
                    if (size := size + note["size"]) > _BATCH_CHARACTERS:
                        break
            terms = {
                kind: await asyncio.to_thread(_terms_by_number, await self.parts(kind, numbers))
                for kind, numbers in due.items()
            }
            if done:
                await self._store(terms, done)
            return len(done) < len(notes)

    async def _store(self, terms: dict[Kind, dict[int, str]], notes: list[int]) -> None:
        async with self._db.write("indexing") as tx:
            # First: after a VACUUM from outside, SQLite fails a statement that begins with FTS5.
            await tx.execute(
                f"DELETE FROM search_backlog WHERE id {among('n')}", n=json.dumps(notes)
            )
            for kind, by_number in terms.items():
                if not by_number:
                    continue
                await tx.execute(
                    f"DELETE FROM {kind}_terms WHERE seq {among('n')}", n=json.dumps([*by_number])
                )
                # In one statement and in order, or FTS5 writes a segment for each row.
                await tx.execute(
                    f"""INSERT INTO {kind}_terms
                        SELECT CAST(key AS BIGINT), value FROM json_each(:terms) fresh
                        WHERE EXISTS (SELECT 1 FROM {kind}s WHERE seq = CAST(key AS BIGINT))""",
                    terms=json.dumps(by_number, sort_keys=True, ensure_ascii=False),
                )


def _terms_by_number(parts: dict[int, list[IndexedPart]]) -> dict[int, str]:
    return {seq: terms_of(part.text for part in its) for seq, its in parts.items()}
