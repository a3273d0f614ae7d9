"""The audit log of who changed what. No entry holds a secret or task content."""

from contextvars import ContextVar
from typing import NamedTuple

from hub.protocol.accounts.audit import AuditQuery
from hub.protocol.accounts.models import AuditPage, HubUser, Role
from hub.services.callers import Caller, Principal
from hub.store.accounts.audit import AuditEntry
from hub.store.store import Store

_MOST_ROWS = 200

client_address: ContextVar[str | None] = ContextVar("client_address", default=None)
"""The IP address of the current request. The HTTP middleware sets it."""


class PersonActor(NamedTuple):
    user_id: str
    username: str


Actor = Principal | Caller | HubUser | PersonActor


def entry(
    actor: Actor | None,
    action: str,
    target: tuple[str, str] | None = None,
    detail: str | None = None,
    network_id: str | None = None,
) -> AuditEntry:
    target_type, target_id = target or (None, None)
    return AuditEntry(
        action=action,
        user_id=actor.user_id if actor else None,
        username=actor.username if actor else None,
        ip=client_address.get(),
        target_type=target_type,
        target_id=target_id,
        detail=detail,
        network_id=actor.network_id if isinstance(actor, Caller) else network_id,
    )


class Audit:
    def __init__(self, store: Store) -> None:
        self._store = store

    async def page(self, principal: Principal, wanted: AuditQuery) -> AuditPage:
        """List audit rows: a user's own, a network admin's network's, or all for a hub admin."""
        principal.require_person()
        changes: dict[str, object] = {"limit": min(wanted.limit, _MOST_ROWS)}
        if wanted.network_id or principal.confined_to:
            changes["network_id"] = principal.within(wanted.network_id).network_id
        wanted = wanted.model_copy(update=changes)
        run = [c.network_id for c in principal.callers.values() if c.role.includes(Role.ADMIN)]
        networks = None if principal.hub_admin else run
        rows, next_cursor = await self._store.audit.page(wanted, principal.user_id, networks)
        return AuditPage(logs=rows, next_cursor=next_cursor)
