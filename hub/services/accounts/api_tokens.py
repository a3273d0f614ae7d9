"""List, create and revoke a user's tokens."""

from dataclasses import replace

from hub.protocol.accounts.models import NewSendToken, NewToken, Role, TokenInfo
from hub.protocol.errors import AnetError, Reason
from hub.services.accounts import audit
from hub.services.accounts.authentication import Authenticator, new_token
from hub.services.callers import Principal, TokenKind
from hub.services.nodes.registry import NodeRegistry
from hub.store.store import Store


class ApiTokens:
    def __init__(self, store: Store, authenticator: Authenticator) -> None:
        self._store = store
        self._authenticator = authenticator
        self._registry = NodeRegistry(store, authenticator)

    async def all(self, principal: Principal) -> list[TokenInfo]:
        principal.require_account()
        await self._authenticator.store_uses()
        return [
            token.model_copy(update={"current": token.token_id == principal.token_id})
            for token in await self._store.tokens.of_user(principal.user_id)
        ]

    async def create(self, principal: Principal, new: NewToken) -> tuple[str, str]:
        """Create a token. Return its id and its secret, which is never shown again."""
        principal.require_account()
        if new.network_id:
            principal.within(new.network_id)
        secret, token = new_token(TokenKind.API, new.name, principal.user_id, new.network_id)
        entry = audit.entry(
            principal, "token_created", ("token", token.id), new.name, new.network_id
        )
        await self._store.tokens.create(token, entry)
        return token.id, secret

    async def create_sender(self, principal: Principal, new: NewSendToken) -> tuple[str, str]:
        principal.require_account()
        caller = principal.within(new.network_id)
        caller.require_role(Role.MEMBER)
        node = await self._registry.find(caller, new.node)
        secret, token = new_token(TokenKind.SEND, new.name, caller.user_id, caller.network_id)
        detail = f"{new.name}, sending to {node.alias}"
        entry = audit.entry(caller, "token_created", ("token", token.id), detail)
        await self._store.tokens.create(replace(token, send_to=node.id), entry)
        return token.id, secret

    async def revoke(self, principal: Principal, token_id: str) -> None:
        if token_id == principal.token_id:
            principal.require_person()
        else:
            principal.require_account()
        entry = audit.entry(principal, "token_revoked", ("token", token_id))
        if not await self._store.tokens.revoke(principal.user_id, token_id, entry):
            raise AnetError(Reason.NOT_FOUND, "You have no such token.", case="no_token")
        await self._authenticator.changed(None, token_id)
