"""Correct stored times that came from a clock that was ahead."""

from hub.store.engines.base import Engine

# The table, the rows that no right clock could have written, and their correction.
_CORRECTIONS = [
    (
        "tasks INDEXED BY tasks_by_deadline",
        "state = 'queued' AND expires_at > :beyond AND expires_at > :beyond + ttl",
        "expires_at = :now + ttl",
    ),
    (
        "tasks INDEXED BY tasks_quoted",
        "pay_state = 'required' AND quote_expires_at > :beyond + :quote_seconds",
        "quote_expires_at = :now + :quote_seconds",
    ),
    ("tasks INDEXED BY tasks_held", "state = 'held' AND updated_at > :beyond", "updated_at = :now"),
    (
        "tasks INDEXED BY tasks_paid",
        "pay_state = 'held' AND updated_at > :beyond",
        "updated_at = :now",
    ),
    (
        "tasks INDEXED BY tasks_by_claim",
        "state = 'running' AND started_at > :beyond",
        "started_at = :now",
    ),
    (
        "approvals INDEXED BY approvals_waiting",
        "allowed IS NULL AND created_at > :beyond",
        "created_at = :now",
    ),
    ("skill_calls", "at > :beyond", "at = :now"),
    ("files", "uploaded_at > :beyond", "uploaded_at = :now"),
    (
        "invites",
        "created_at > :beyond",
        "expires_at = expires_at - created_at + :now, created_at = :now",
    ),
    ("prunes", "at > :beyond", "at = :now"),
    ("hosts", "last_seen > :beyond", "last_seen = :now"),
]
_FUTURE_SAMPLES = "host_minutes WHERE minute > :beyond / 60"


class FutureTimes:
    def __init__(self, db: Engine) -> None:
        self._db = db

    async def correct(self, now: float, beyond: float, quote_seconds: float) -> None:
        """Treat whatever was dated after `beyond` as if it had happened at `now`."""
        values = {"now": now, "beyond": beyond, "quote_seconds": quote_seconds}
        for table, wrong, correction in _CORRECTIONS:
            update = f"UPDATE {table} SET {correction} WHERE {wrong}"
            await self._write_if_any(f"{table} WHERE {wrong}", update, values)
        await self._write_if_any(_FUTURE_SAMPLES, f"DELETE FROM {_FUTURE_SAMPLES}", values)

    async def _write_if_any(self, rows: str, statement: str, values: dict[str, float]) -> None:
        """Run the statement only if a row matches, which is rare, as a write blocks all others."""
        if await self._db.one(f"SELECT 1 FROM {rows} LIMIT 1", **values):
            async with self._db.write() as tx:
                await tx.execute(statement, **values)
