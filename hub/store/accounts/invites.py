"""SQL for invites. Only the hash of an invite's code is stored."""

import time
from collections.abc import Callable
from dataclasses import asdict, dataclass

from hub.protocol.accounts.models import Invite, Role
from hub.store.accounts.audit import AuditEntry, audited, insert_audit
from hub.store.accounts.networks import insert_member
from hub.store.accounts.tokens import TokenDraft, insert_token
from hub.store.engines.base import Engine, Queries, Transaction


@dataclass(frozen=True)
class InviteDraft:
    id: str
    hash: str
    network_id: str
    created_by_id: str
    role: Role | None
    max_uses: int
    expires_at: float | None


@dataclass(frozen=True)
class InviteGrant:
    """The result of redeeming an invite: a new member, or a token for the invite's creator."""

    invite: Invite
    audit: AuditEntry
    token: TokenDraft | None = None


async def _select(db: Queries, condition: str, **values: object) -> list[Invite]:
    rows = await db.all(
        f"""SELECT i.*, i.id AS invite_id, u.username AS created_by
            FROM invites i JOIN users u ON u.id = i.created_by_id
            WHERE u.disabled_at IS NULL AND {condition}""",
        **values,
    )
    return [Invite.model_validate(row) for row in rows]


async def redeem_invite(
    tx: Transaction,
    user_id: str,
    code_hash: str,
    decide: Callable[[Invite | None, bool], InviteGrant],
) -> InviteGrant:
    """Redeem an invite. `decide` gets the invite, and whether the user is already a member."""
    invite = next(iter(await _select(tx, "i.hash = :hash", hash=code_hash)), None)
    member = invite and await tx.one(
        "SELECT 1 FROM members WHERE network_id = :network_id AND user_id = :user_id",
        network_id=invite.network_id,
        user_id=user_id,
    )
    grant = decide(invite, bool(member))
    invite = grant.invite
    await tx.update("invites", {"uses": invite.uses + 1}, id=invite.invite_id)
    if invite.role:
        await insert_member(tx, invite.network_id, user_id, invite.role)
    if grant.token:
        await insert_token(tx, grant.token)
    await insert_audit(tx, grant.audit)
    return grant


class InviteStore:
    def __init__(self, db: Engine) -> None:
        self._db = db

    async def usable(self, network_id: str) -> list[Invite]:
        return await _select(
            self._db,
            """i.network_id = :network_id AND i.uses <> i.max_uses
               AND (i.expires_at IS NULL OR i.expires_at > :now) ORDER BY i.created_at DESC""",
            network_id=network_id,
            now=time.time(),
        )

    async def create(self, invite: InviteDraft, audit: AuditEntry) -> None:
        async with audited(self._db, audit) as tx:
            await tx.insert("invites", asdict(invite) | {"created_at": time.time()})

    async def revoke(self, invite_id: str, audit: AuditEntry) -> None:
        async with audited(self._db, audit) as tx:
            await tx.execute("DELETE FROM invites WHERE id = :id", id=invite_id)

    async def redeem(
        self, user_id: str, code_hash: str, decide: Callable[[Invite | None, bool], InviteGrant]
    ) -> InviteGrant:
        async with self._db.write() as tx:
            return await redeem_invite(tx, user_id, code_hash, decide)
