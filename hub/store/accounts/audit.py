"""SQL for the audit log. A change and its audit row share one transaction."""

import contextlib
import re
import time
from collections.abc import AsyncIterator, Collection
from dataclasses import asdict, dataclass
from datetime import UTC, datetime
from functools import partial

from hub.protocol.accounts.audit import AuditQuery
from hub.protocol.accounts.models import AuditRow
from hub.store.accounts.quotas import allowance_of
from hub.store.engines.base import Engine, Row, Transaction
from hub.store.sorted_pages import SortPosition, Value, chunks, sorted_page
from hub.store.sql import Where

# What an account can do however much it stores: sign in, stop, remove, and take access away.
_NEVER_REFUSED = re.compile(
    r"login.*|cancel_requested|password_.*|account_.*|quota_set"
    r"|task_interrupted|node_stop_requested|inbound_change_requested|member_role_changed"
    r"|.*_(canceled|closed|deleted|denied|paused|pruned|rejected|removed|revoked)"
)


@dataclass(frozen=True)
class AuditEntry:
    action: str
    user_id: str | None
    username: str | None
    ip: str | None
    target_type: str | None = None
    target_id: str | None = None
    detail: str | None = None
    network_id: str | None = None


async def insert_audit(tx: Transaction, entry: AuditEntry) -> None:
    """Insert a row, within the quota. This also limits new tokens, invites, nodes and rules."""
    if entry.user_id and not _NEVER_REFUSED.fullmatch(entry.action):
        allowance = await allowance_of(tx, entry.user_id)
        if entry.action == "schedule_added" or allowance.overdrawn():
            allowance.require_room()
    await tx.insert("audit", asdict(entry) | {"created_at": time.time()})


@contextlib.asynccontextmanager
async def audited(db: Engine, entry: AuditEntry) -> AsyncIterator[Transaction]:
    """Open a write that ends by inserting `entry`, unless it fails."""
    async with db.write() as tx:
        yield tx
        await insert_audit(tx, entry)


class AuditStore:
    def __init__(self, db: Engine) -> None:
        self._db = db

    async def add(self, entry: AuditEntry) -> None:
        async with self._db.write() as tx:
            await insert_audit(tx, entry)

    async def page(
        self, wanted: AuditQuery, own_id: str | None, networks: Collection[str] | None
    ) -> tuple[list[AuditRow], str | None]:
        """List a user's own rows and those of `networks`, or all rows if `networks` is None."""
        where = Where()
        where.add("TRUE")
        if networks is not None:
            listed = {f"network_{number}": name for number, name in enumerate(networks)}
            names = ", ".join(f":{name}" for name in listed) or "NULL"
            where.add(f"user_id = :me OR network_id IN ({names})", me=own_id or "", **listed)
        where.add("action = :action", action=wanted.action)
        where.add("user_id = :user_id", user_id=wanted.user_id)
        where.add("network_id = :network_id", network_id=wanted.network_id)
        where.add("network_id = :here OR network_id IS NULL", here=wanted.seen_from)
        if wanted.search or wanted.sort or wanted.reverse:
            query = f"""SELECT *, id AS seq FROM audit WHERE {where} AND id < :before
                        ORDER BY id DESC LIMIT :limit"""
            rows, cursor = await sorted_page(
                chunks(self._db, query, **where.values),
                partial(_value_of, wanted),
                wanted.reverse,
                SortPosition.of(wanted.cursor),
                wanted.limit,
            )
        else:
            where.before("id", wanted.cursor)
            rows = await self._db.all(
                f"SELECT * FROM audit WHERE {where} ORDER BY id DESC LIMIT :limit",
                limit=wanted.limit + 1,
                **where.values,
            )
            cursor = str(rows[-2]["id"]) if len(rows) > wanted.limit else None
        return [AuditRow.model_validate(row) for row in rows[: wanted.limit]], cursor


def _value_of(wanted: AuditQuery, row: Row) -> Value | None:
    """Return the row's sort value, or None if the row does not match the search."""
    if wanted.search:
        at = datetime.fromtimestamp(row["created_at"], wanted.zone or UTC).isoformat(" ", "seconds")
        facts = [row[name] or "" for name in ("action", "username", "ip", "detail", "target_id")]
        text = " ".join([at, *facts]).casefold()
        if not all(word in text for word in wanted.search.casefold().split()):
            return None
    values: dict[str, Value] = {
        "age": -row["id"],
        "user": row["username"] or "",
        "action": row["action"],
        "what": row["detail"] or row["target_id"] or "",
    }
    return values[wanted.sort or "age"]
