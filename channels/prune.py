"""Delete old lines from a channel's transcripts after the hub is pruned."""

import json

from hub.protocol.prune import Age, StoredIds
from hub.sqlite.database import Database
from hub.support.clock import earliest_now
from node.prune import Ask, batches

_AT_ONCE = 500
# Nothing still has to be sent, answered or decided.
_SETTLED = """id NOT IN (SELECT line FROM outbox UNION SELECT line FROM prompts
                         UNION SELECT line FROM turns WHERE line IS NOT NULL)"""


async def erase_lines(database: Database, ask: Ask, age: Age) -> int:
    """Delete lines of pruned tasks, and old lines with no task on the hub. Return the count."""
    before, count, after = earliest_now() - age.older_than, 0, 0
    await ask(StoredIds(**dict(age)))  # It is refused if this is not the channel's hub.
    while lines := await database.all(
        f"SELECT id, task_id, at FROM lines WHERE id > :after ORDER BY id LIMIT {_AT_ONCE}",
        after=after,
    ):
        after, kept, pruned = lines[-1]["id"], set[str](), set[str]()
        for batch in batches([*{line["task_id"] for line in lines} - {None}]):
            status = await ask(StoredIds(task_ids=batch, **dict(age)))
            kept, pruned = kept | status.kept_tasks, pruned | status.pruned_tasks
        due = [
            line["id"]
            for line in lines
            if line["task_id"] in pruned or (line["task_id"] not in kept and line["at"] < before)
        ]
        count += await _remove(database, json.dumps(due), age.dry_run)
    if not age.dry_run:
        async with database.write() as tx:
            await tx.execute("UPDATE people SET first_words = NULL WHERE since < :at", at=before)
            await tx.execute(
                """UPDATE chats SET unread = min(unread, (
                       SELECT count(*) FROM lines WHERE chat = chats.id AND role = 'person'))"""
            )
        await database.scrub()
    return count


async def _remove(database: Database, ids: str, dry_run: bool) -> int:
    these = f"FROM lines WHERE id IN (SELECT value FROM json_each(:ids)) AND {_SETTLED}"
    async with database.write() as tx:
        if dry_run:
            return len(await tx.all(f"SELECT id {these}", ids=ids))
        await tx.execute(f"DELETE FROM posted WHERE line IN (SELECT id {these})", ids=ids)
        return await tx.execute(f"DELETE {these}", ids=ids)
