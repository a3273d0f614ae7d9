"""SQL for tokens. Only the hash of a token is stored."""

import json
import time
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass

from hub.protocol.accounts.models import TokenInfo
from hub.store.accounts.audit import AuditEntry, audited, insert_audit
from hub.store.engines.base import Engine, Row, Transaction


@dataclass(frozen=True)
class TokenDraft:
    id: str
    hash: str
    kind: str
    name: str
    user_id: str
    network_id: str | None = None
    send_to: str | None = None


async def insert_token(tx: Transaction, token: TokenDraft, node_id: str | None = None) -> None:
    await tx.insert("tokens", asdict(token) | {"node_id": node_id, "created_at": time.time()})


class TokenStore:
    def __init__(self, db: Engine) -> None:
        self._db = db

    async def create(self, token: TokenDraft, audit: AuditEntry) -> None:
        async with audited(self._db, audit) as tx:
            await insert_token(tx, token)

    async def of_user(self, user_id: str) -> list[TokenInfo]:
        rows = await self._db.all(
            """SELECT k.id AS token_id, k.name, k.network_id, k.last_used_at, k.created_at,
                      n.alias AS send_to,
                      CASE k.kind WHEN 'utok' THEN 'user' WHEN 'ntok' THEN 'network'
                                  WHEN 'stok' THEN 'send' ELSE 'full' END AS scope
               FROM tokens k LEFT JOIN nodes n ON n.id = k.send_to
               WHERE k.user_id = :user_id ORDER BY k.created_at DESC""",
            user_id=user_id,
        )
        return [TokenInfo.model_validate(row) for row in rows]

    async def revoke(self, user_id: str, token_id: str, audit: AuditEntry) -> bool:
        async with self._db.write() as tx:
            revoked = await tx.execute(
                "DELETE FROM tokens WHERE id = :id AND user_id = :user_id",
                id=token_id,
                user_id=user_id,
            )
            if revoked:
                await insert_audit(tx, audit)
            return revoked > 0

    async def note_use(self, used_at: Mapping[str, float]) -> None:
        async with self._db.write() as tx:
            for token_id, moment in used_at.items():
                await tx.update("tokens", {"last_used_at": moment}, id=token_id)

    async def holder(self, token_hash: str) -> list[Row]:
        """Return a token's holder, as one row per network that it can access, oldest first."""
        return await self._db.all(
            """SELECT k.id AS token_id, k.kind, k.network_id AS confined_to, k.node_id,
                      k.send_to, k.name AS token_name, n.alias, n.aid,
                      u.id AS user_id, u.username, u.hub_admin, u.disabled_at,
                      m.network_id, m.role, w.name AS network, w.open_content
               FROM tokens k JOIN users u ON u.id = k.user_id
               LEFT JOIN nodes n ON n.id = k.node_id
               LEFT JOIN members m
                      ON m.user_id = u.id AND m.network_id = coalesce(k.network_id, m.network_id)
               LEFT JOIN networks w ON w.id = m.network_id
               WHERE k.hash = :hash ORDER BY m.joined_at""",
            hash=token_hash,
        )

    async def rights(self, token_ids: Iterable[str]) -> list[Row]:
        """Return one row for each token and each network that it can access."""
        return await self._db.all(
            """SELECT k.id AS token_id, m.network_id, m.role, w.open_content
               FROM json_each(:ids) wanted CROSS JOIN tokens k ON k.id = wanted.key
               JOIN users u ON u.id = k.user_id AND u.disabled_at IS NULL
               JOIN members m
                 ON m.user_id = k.user_id AND m.network_id = coalesce(k.network_id, m.network_id)
               JOIN networks w ON w.id = m.network_id""",
            ids=json.dumps(dict.fromkeys(token_ids)),
        )

    async def run_holder(self, token_hash: str) -> Row | None:
        """Return the running task with this claim and its node, in the format of `holder`."""
        return await self._db.one(
            """SELECT t.id AS task_id, t.context_id, n.id AS node_id, n.alias, n.aid,
                      u.id AS user_id, u.username, m.network_id, m.role, w.name AS network
               FROM tasks t INDEXED BY tasks_by_claim JOIN nodes n ON n.id = t.node_id
               JOIN users u ON u.id = n.owner_id JOIN networks w ON w.id = n.network_id
               JOIN members m ON m.user_id = u.id AND m.network_id = w.id
               WHERE t.claim = :hash AND t.state = 'running' AND u.disabled_at IS NULL
               ORDER BY t.started_at LIMIT 1""",
            hash=token_hash,
        )
