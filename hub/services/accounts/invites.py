"""Create and redeem invites, for a new member or for another machine of the same user."""

import secrets
import time
from collections.abc import Callable

from hub.protocol.accounts.models import (
    MACHINE_INVITE,
    MEMBER_INVITE,
    Invite,
    NewInvite,
    Role,
    SignedIn,
)
from hub.protocol.errors import AnetError, Reason
from hub.services.accounts import audit
from hub.services.accounts.authentication import Authenticator, digest, new_id, new_token
from hub.services.accounts.networks import require_grantable
from hub.services.accounts.throttle import RateLimit
from hub.services.callers import Caller, Principal, TokenKind
from hub.services.events.cluster import Cluster
from hub.store.accounts.invites import InviteDraft, InviteGrant
from hub.store.store import Store
from hub.support.clock import AwakeClock

_MACHINE_INVITE_SECONDS = 3600


class Invites:
    def __init__(
        self, store: Store, authenticator: Authenticator, clock: AwakeClock, cluster: Cluster
    ) -> None:
        self._store = store
        self._authenticator = authenticator
        self._tries = RateLimit(clock, cluster, 30, "invite codes")

    async def create(self, principal: Principal, network_id: str, new: NewInvite) -> str:
        """Create an invite and return its code, which is never shown again."""
        caller = principal.within(network_id)
        caller.require_person()
        if new.machine:
            principal.require_account()
            code = f"{MACHINE_INVITE}_{secrets.token_hex(16)}"  # It is as good as a password.
            role, uses, lifetime = None, 1, float(_MACHINE_INVITE_SECONDS)
        else:
            caller.require_role(Role.ADMIN)
            require_grantable(new.role)
            if new.max_uses == 0:
                raise AnetError(Reason.INVALID_INPUT, "An invite needs uses; give -1 for no limit.")
            code, role, uses = new_id(MEMBER_INVITE), new.role, new.max_uses
            lifetime = (new.expires_days or 0) * 86_400
        expires_at = time.time() + lifetime if lifetime else None
        draft = InviteDraft(
            new_id("i"), digest(code), network_id, caller.user_id, role, uses, expires_at
        )
        entry = audit.entry(caller, "invite_created", ("invite", draft.id), role or "machine")
        await self._store.invites.create(draft, entry)
        await self._authenticator.changed(network_id)
        return code

    async def usable(self, caller: Caller) -> list[Invite]:
        """List usable invites: all of them for an admin, or else only the caller's own."""
        caller.require_person()
        invites = await self._store.invites.usable(caller.network_id)
        admin = caller.role.includes(Role.ADMIN)
        return [invite for invite in invites if admin or invite.created_by_id == caller.user_id]

    async def revoke(self, caller: Caller, invite_id: str) -> None:
        if invite_id not in [invite.invite_id for invite in await self.usable(caller)]:
            raise AnetError(Reason.NOT_FOUND, "There is no such invite; check its id.")
        entry = audit.entry(caller, "invite_revoked", ("invite", invite_id))
        await self._store.invites.revoke(invite_id, entry)
        await self._authenticator.changed(caller.network_id)

    async def join(self, principal: Principal, code: str) -> Invite:
        principal.require_account()
        self._tries.count(audit.client_address.get())
        decide = self.joining(principal)
        invite = (await self._store.invites.redeem(principal.user_id, digest(code), decide)).invite
        await self._authenticator.changed(invite.network_id)
        return invite

    def joining(self, user: audit.Actor) -> Callable[[Invite | None, bool], InviteGrant]:
        def decide(found: Invite | None, already_member: bool) -> InviteGrant:
            invite = _usable(found if found and found.role else None)
            if already_member:
                raise AnetError(
                    Reason.WRONG_STATE,
                    "You are in that network already.",
                    case="already_member",
                    network_id=invite.network_id,
                )
            target = ("invite", invite.invite_id)
            entry = audit.entry(user, "network_joined", target, invite.role, invite.network_id)
            return InviteGrant(invite, entry)

        return decide

    async def add_machine(self, code: str, machine: str) -> SignedIn:
        self._tries.count(audit.client_address.get())
        issued: list[str] = []

        def decide(found: Invite | None, _: bool) -> InviteGrant:
            invite = _usable(found if found and not found.role else None)
            secret, token = new_token(TokenKind.USER, f"machine:{machine}", invite.created_by_id)
            issued.append(secret)
            maker = audit.PersonActor(invite.created_by_id, invite.created_by)
            entry = audit.entry(
                maker, "machine_joined", ("token", token.id), machine, invite.network_id
            )
            return InviteGrant(invite, entry, token)

        grant = await self._store.invites.redeem("", digest(code), decide)
        invite, user = grant.invite, await self._store.users.get(grant.invite.created_by_id)
        assert user and grant.token
        await self._authenticator.changed(invite.network_id)
        return SignedIn(
            user=user, token=issued[0], token_id=grant.token.id, network_id=invite.network_id
        )


def _usable(invite: Invite | None) -> Invite:
    if invite is None:
        raise AnetError(Reason.INVITE_INVALID, "That is no invite of this hub; ask for a new one.")
    if invite.expires_at and invite.expires_at.timestamp() <= time.time():
        raise AnetError(Reason.INVITE_EXPIRED, "The invite has expired; ask for a new one.")
    if invite.uses == invite.max_uses:
        raise AnetError(Reason.INVITE_USED, "The invite has been used up; ask for a new one.")
    return invite
