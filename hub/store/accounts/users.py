"""SQL for user accounts."""

import time
from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass

from pydantic import Field

from hub.protocol.accounts.models import Account, HubUser, Invite
from hub.protocol.base import name_key
from hub.store.accounts.audit import AuditEntry, audited, insert_audit
from hub.store.accounts.invites import InviteGrant, redeem_invite
from hub.store.accounts.networks import NetworkDraft, insert_network
from hub.store.accounts.quotas import STORAGE, Allowance, allowance_of, payer_of
from hub.store.accounts.tokens import TokenDraft, insert_token
from hub.store.engines.base import Engine, Transaction


class UserRecord(HubUser):
    password_hash: str = Field(exclude=True, repr=False)
    first_network_id: str | None = Field(exclude=True)
    disabled_at: float | None = Field(exclude=True)


@dataclass(frozen=True)
class UserDraft:
    id: str
    username: str
    password_hash: str
    hub_admin: bool = False
    display_name: str | None = None
    email: str | None = None


class UserStore:
    def __init__(self, db: Engine) -> None:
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
        """Return the kinds of all tokens, except the given ones and those of anet's nodes."""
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
        invite: tuple[str, Callable[[Invite | None, bool], InviteGrant]] | None = None,
        check_sponsored: Callable[[int], None] = lambda count: None,
    ) -> bool:
        """Create a user. Return False if the name is taken. A refused invite creates nothing.

        `check_sponsored` gets the number of accounts that the invite's sponsor then has, if it has
        a sponsor.
        """
        key = name_key(user.username)
        async with self._db.write() as tx:
            if await tx.one("SELECT 1 FROM users WHERE username_key = :key", key=key):
                return False
            await tx.insert(
                "users", asdict(user) | {"username_key": key, "created_at": time.time()}
            )
            await insert_audit(tx, audit)
            if invite:  # First, so that the network they came for is their default one.
                grant = await redeem_invite(tx, user.id, *invite)
                check_sponsored(await _note_sponsor(tx, user.id, grant.invite))
            await insert_network(tx, network)
            for token in tokens:
                await insert_token(tx, token)
            return True

    async def sign_in(self, user: UserRecord, token: TokenDraft, audit: AuditEntry) -> bool:
        """Store a sign-in token. Return False if the password changed since it was checked."""
        async with self._db.write() as tx:
            row = await tx.one("SELECT password_hash FROM users WHERE id = :id", id=user.user_id)
            if row != {"password_hash": user.password_hash}:
                return False
            await insert_token(tx, token)
            await insert_audit(tx, audit)
            return True

    async def update(self, user_id: str, columns: Mapping[str, object], audit: AuditEntry) -> None:
        async with audited(self._db, audit) as tx:
            await tx.update("users", columns, id=user_id)

    async def set_password(
        self, user_id: str, password_hash: str, token: TokenDraft | None, audit: AuditEntry
    ) -> list[str]:
        """Set the password, revoke all account-wide tokens, and return their ids."""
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

    async def allowance(self, user_id: str) -> Allowance:
        return await allowance_of(self._db, user_id)

    async def payer(self, task_id: str) -> Allowance | None:
        return await payer_of(self._db, task_id)

    async def accounts(self) -> list[Account]:
        return await self._accounts("TRUE ORDER BY u.created_at")

    async def account(self, name: str) -> Account | None:
        """Find an account by id, or else by name, so that a name cannot impersonate an id."""
        found = await self._accounts("u.id = :id", id=name)
        found = found or await self._accounts("u.username_key = :key", key=name_key(name))
        return next(iter(found), None)

    async def default_quota(self) -> int | None:
        (row,) = await self._db.all("SELECT nullif(default_quota, -1) AS quota FROM hub")
        return None if row["quota"] is None else int(row["quota"])

    async def set_default_quota(self, quota: int, audit: AuditEntry) -> None:
        async with audited(self._db, audit) as tx:
            await tx.execute("UPDATE hub SET default_quota = :quota", quota=quota)

    async def set_disabled(self, user_id: str, disabled: bool, audit: AuditEntry) -> bool:
        """Disable or enable a user. Return False instead of disabling the hub's last admin."""
        async with self._db.write() as tx:
            if disabled and not await tx.one(
                "SELECT 1 FROM users WHERE hub_admin AND disabled_at IS NULL AND id <> :id",
                id=user_id,
            ):
                return False
            if await tx.execute(
                f"""UPDATE users SET disabled_at = :at WHERE id = :id AND deleted_at IS NULL
                    AND disabled_at IS {"NULL" if disabled else "NOT NULL"}""",
                id=user_id,
                at=time.time() if disabled else None,
            ):
                await insert_audit(tx, audit)
            return True

    async def assign_aid(
        self, aid: str, user_id: str, check: Callable[[bool, bool], None], audit: AuditEntry
    ) -> None:
        """Assign an AID. `check` gets whether the hub knows it, and whether it has a node."""
        async with audited(self._db, audit) as tx:
            known = await tx.update("aid_owners", {"user_id": user_id}, aid=aid)
            node = await tx.one(
                "SELECT 1 FROM nodes WHERE aid = :aid AND deleted_at IS NULL", aid=aid
            )
            check(known > 0, node is not None)

    async def _accounts(self, condition: str, **values: object) -> list[Account]:
        rows = await self._db.all(
            f"""SELECT u.id AS user_id, u.username, u.hub_admin, u.created_at, {STORAGE},
                       u.disabled_at IS NOT NULL AS disabled, s.username AS sponsor,
                       coalesce(n.count, 0) AS nodes
                FROM users u LEFT JOIN users s ON s.id = u.sponsor_id
                LEFT JOIN (SELECT owner_id, count(*) AS count FROM nodes WHERE deleted_at IS NULL
                           GROUP BY owner_id) n ON n.owner_id = u.id
                WHERE u.deleted_at IS NULL AND {condition}""",
            **values,
        )
        return [Account.model_validate(row) for row in rows]

    async def _select(self, condition: str, **values: object) -> list[UserRecord]:
        rows = await self._db.all(
            f"""SELECT *, id AS user_id, CASE WHEN hub_admin THEN 'admin' ELSE 'user' END AS role,
                       (SELECT network_id FROM members WHERE user_id = users.id
                        ORDER BY joined_at LIMIT 1) AS first_network_id
                FROM users WHERE deleted_at IS NULL AND {condition}""",
            **values,
        )
        return [UserRecord.model_validate(row) for row in rows]


async def _note_sponsor(tx: Transaction, user_id: str, invite: Invite) -> int:
    """Record a new user's sponsor, and return the sponsor's number of accounts.

    An invite from the hub's admin, or to one of their networks, has no sponsor and returns 0.
    """
    sponsor = await tx.one(
        """SELECT coalesce(maker.sponsor_id, maker.id) AS id FROM users maker, users owner
           WHERE maker.id = :maker_id AND NOT maker.hub_admin AND NOT owner.hub_admin
             AND owner.id = (SELECT owner_id FROM networks WHERE id = :network_id)""",
        maker_id=invite.created_by_id,
        network_id=invite.network_id,
    )
    if sponsor is None:
        return 0
    await tx.update("users", {"sponsor_id": sponsor["id"]}, id=user_id)
    sponsored = "SELECT count(*) AS count FROM users WHERE sponsor_id = :id AND deleted_at IS NULL"
    return int((await tx.all(sponsored, **sponsor))[0]["count"])
