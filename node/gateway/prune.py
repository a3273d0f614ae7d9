"""Delete the gateway's conversations, which quote their first task and last message."""

from hub.protocol.prune import Age, StoredIds
from hub.sqlite.database import Database
from hub.support.clock import earliest_now
from node.prune import Ask, batches


async def erase_pruned(db: Database, aid: str, node_id: str, ask: Ask, age: Age) -> int:
    """Delete a node's conversations whose tasks were all pruned. Return the count."""
    rows = await db.all("SELECT * FROM conversations WHERE aid = :aid", aid=aid)
    pruned: set[str] = set()
    for batch in batches([*{row["context_id"] for row in rows}]):
        held = StoredIds(node_id=node_id, context_ids=batch, **dict(age))
        pruned |= (await ask(held)).pruned_contexts
    due = [row for row in rows if row["context_id"] in pruned]
    if due and not age.dry_run:
        async with db.write() as tx:
            for row in due:  # One that has had another turn meanwhile is in use.
                await tx.execute(
                    "DELETE FROM conversations WHERE id = :id AND turns = :turns",
                    id=row["id"],
                    turns=row["turns"],
                )
    return len(due)


async def erase_old(db: Database, aid: str, age: Age) -> int:
    """Delete the old conversations of a node that is no longer here. Return the count."""
    these = "FROM conversations WHERE aid = :aid AND updated_at < :before"
    given = {"aid": aid, "before": earliest_now() - age.older_than}
    async with db.write() as tx:
        if age.dry_run:
            return len(await tx.all(f"SELECT 1 {these}", **given))
        return await tx.execute(f"DELETE {these}", **given)


async def erase_all(db: Database, aid: str) -> int:
    async with db.write() as tx:
        return await tx.execute("DELETE FROM conversations WHERE aid = :aid", aid=aid)
