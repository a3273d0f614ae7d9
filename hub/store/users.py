"""People's accounts."""

import time
from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass

from pydantic import Field

from hub.protocol.accounts import Invite, User
from hub.protocol.base import name_key
from hub.store.audit import AuditEntry, insert_audit
from hub.store.engine import Database
from hub.store.invites import Admission, admit
from hub.store.networks import NetworkDraft, insert_network
from hub.store.tokens import TokenDraft, insert_token


class UserRecord(User):
    password_hash: str = Field(exclude=True, repr=False)
    first_network_id: str | None = Field(exclude=True)


@dataclass(frozen=True)
class UserDraft:
    id: str
    username: str
    password_hash: str
    hub_admin: bool = False
    display_name: str | None = None
    email: str | None = None


class UserStore:
    def __init__(self, db: Database) -> None:
        self._db = db

    async def all(self) -> list[UserRecord]:
        return await self._select("TRUE ORDER BY created_at")

    async def first_admin(self) -> UserRecord | None:
        return next(iter(await self._select("hub_admin ORDER BY created_at LIMIT 1")), None)

    async def get(self, user_id: str) -> UserRecord | None:
        return next(iter(await self._select("id = :id", id=user_id)), None)

    async def named(self, username: str) -> UserRecord | None:
        return next(iter(await self._select("username_key = :key", key=name_key(username))), None)

    async def kinds_of_tokens(self, but_hash: str, but_name: str) -> set[str]:
        """Of all tokens but those named, and those of nodes that anet runs."""
        rows = await self._db.all(
            """SELECT DISTINCT k.kind FROM tokens k LEFT JOIN nodes n ON n.id = k.node_id
               WHERE k.hash <> :hash AND k.name <> :name AND n.aid IS NULL""",
            hash=but_hash,
            name=but_name,
        )
        return {row["kind"] for row in rows}

    async def create(
        self,
        user: UserDraft,
        network: NetworkDraft,
        tokens: list[TokenDraft],
        audit: AuditEntry,
        invite: tuple[str, Callable[[Invite | None, bool], Admission]] | None = None,
    ) -> bool:
        """False if the name is taken. A refused invite leaves no account behind."""
        key = name_key(user.username)
        async with self._db.write() as tx:
            if await tx.one("SELECT 1 FROM users WHERE username_key = :key", key=key):
                return False
            await tx.insert(
                "users", asdict(user) | {"username_key": key, "created_at": time.time()}
            )
            await insert_audit(tx, audit)
            if invite:  # First, so that the network they came for is their default one.
                await admit(tx, user.id, *invite)
            await insert_network(tx, network)
            for token in tokens:
                await insert_token(tx, token)
            return True

    async def sign_in(self, user: UserRecord, token: TokenDraft, audit: AuditEntry) -> bool:
        """False if the password has changed since it was checked."""
        async with self._db.write() as tx:
            row = await tx.one("SELECT password_hash FROM users WHERE id = :id", id=user.user_id)
            if row != {"password_hash": user.password_hash}:
                return False
            await insert_token(tx, token)
            await insert_audit(tx, audit)
            return True

    async def update(self, user_id: str, columns: Mapping[str, object], audit: AuditEntry) -> None:
        async with self._db.write() as tx:
            await tx.update("users", columns, id=user_id)
            await insert_audit(tx, audit)

    async def set_password(
        self, user_id: str, password_hash: str, token: TokenDraft | None, audit: AuditEntry
    ) -> list[str]:
        """Returns the ids of the tokens that this revokes: all but those of one network."""
        async with self._db.write() as tx:
            await tx.update("users", {"password_hash": password_hash}, id=user_id)
            revoked = await tx.all(
                "DELETE FROM tokens WHERE user_id = :id AND network_id IS NULL RETURNING id",
                id=user_id,
            )
            await tx.execute(
                "DELETE FROM invites WHERE created_by_id = :id AND role IS NULL", id=user_id
            )
            if token:
                await insert_token(tx, token)
            await insert_audit(tx, audit)
            return [row["id"] for row in revoked]

    async def _select(self, condition: str, **values: object) -> list[UserRecord]:
        rows = await self._db.all(
            f"""SELECT *, id AS user_id, CASE WHEN hub_admin THEN 'admin' ELSE 'user' END AS role,
                       (SELECT network_id FROM members WHERE user_id = users.id
                        ORDER BY joined_at LIMIT 1) AS first_network_id
                FROM users WHERE {condition}""",
            **values,
        )
        return [UserRecord.model_validate(row) for row in rows]
