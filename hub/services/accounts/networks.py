"""Networks, their members, and the members' roles."""

from hub.protocol.accounts.models import Member, Network, NetworkChange, NewNetwork, Role
from hub.protocol.base import name_key
from hub.protocol.errors import AnetError, Reason
from hub.protocol.nodes.models import NodeStatus
from hub.services.accounts import audit
from hub.services.accounts.authentication import Authenticator, new_id
from hub.services.callers import Caller, Principal
from hub.services.events.bus import member_topic
from hub.services.nodes.registry import orphaning
from hub.store.accounts.networks import NetworkDraft
from hub.store.store import Store

MOST_OWNED = 2


def require_grantable(role: Role) -> None:
    if role is Role.OWNER:
        raise AnetError(
            Reason.INVALID_INPUT, "A network's creator is its only owner; choose the role admin."
        )


class Networks:
    def __init__(self, store: Store, authenticator: Authenticator) -> None:
        self._store = store
        self._authenticator = authenticator

    async def all(self, principal: Principal) -> list[Network]:
        principal.require_person()
        networks = await self._store.networks.of_user(principal.user_id)
        return [network for network in networks if network.network_id in principal.callers]

    async def get(self, principal: Principal, network_id: str) -> Network:
        principal.within(network_id)
        return next(n for n in await self.all(principal) if n.network_id == network_id)

    async def create(self, principal: Principal, new: NewNetwork) -> str:
        principal.require_account()
        draft = NetworkDraft(new_id("net"), new.name, principal.user_id, new.description)

        def check(joined: list[Network]) -> None:
            owned = [network for network in joined if network.owner_id == principal.user_id]
            _require_unused(new.name, owned)
            if len(owned) >= MOST_OWNED and not principal.hub_admin:
                raise AnetError(
                    Reason.WRONG_STATE,
                    f"You own the limit of {MOST_OWNED} networks; delete one of them first.",
                )

        entry = audit.entry(principal, "network_created", ("network", draft.id), new.name, draft.id)
        await self._store.networks.create(draft, check, entry)
        await self._authenticator.changed(None)
        return draft.id

    async def change(self, caller: Caller, change: NetworkChange) -> None:
        caller.require_person(Role.OWNER)
        if change.name is None and change.open_content is None:
            raise AnetError(Reason.INVALID_INPUT, "Nothing would change; give a name.")
        network_id, target = caller.network_id, ("network", caller.network_id)
        if change.name is not None:
            joined = await self._store.networks.of_user(caller.user_id)
            owned = [n for n in joined if n.owner_id == caller.user_id]
            _require_unused(change.name, [n for n in owned if n.network_id != network_id])
            entry = audit.entry(caller, "network_renamed", target, change.name)
            await self._store.networks.update(network_id, {"name": change.name}, entry)
            await self._authenticator.changed(network_id)
        if change.open_content is not None:
            entry = audit.entry(
                caller, f"content_{'opened' if change.open_content else 'closed'}", target
            )
            await self._store.networks.update(
                network_id, {"open_content": change.open_content}, entry
            )
            await self._reconnect_everyone(network_id)

    async def delete(self, caller: Caller) -> None:
        caller.require_person(Role.OWNER)
        nodes = await self._store.nodes.all(caller.network_id)
        if online := sum(node.status is not NodeStatus.OFFLINE for node in nodes):
            raise AnetError(
                Reason.WRONG_STATE,
                f"{caller.network} has active sessions ({online}); delete those nodes first.",
            )
        if caller.hub_admin and len(await self._store.networks.of_user(caller.user_id)) == 1:
            raise AnetError(
                Reason.WRONG_STATE, "The hub's admin needs a network; create another first."
            )
        topics = await self._member_topics(caller.network_id)
        entry = audit.entry(
            caller, "network_deleted", ("network", caller.network_id), caller.network
        )
        await self._store.networks.delete(caller.network_id, orphaning(caller), entry)
        await self._authenticator.changed(None, *topics)

    async def members(self, caller: Caller) -> list[Member]:
        caller.require_person(Role.ADMIN)
        return await self._store.networks.members(caller.network_id)

    async def add_member(self, caller: Caller, user_id: str, role: Role) -> None:
        caller.require_person(Role.ADMIN)
        require_grantable(role)
        user = await self._store.users.get(user_id)
        if user is None:
            raise AnetError(Reason.NOT_FOUND, "There is no user with that id; send them an invite.")
        entry = audit.entry(caller, "member_added", ("user", user_id), f"{user.username} as {role}")
        if not await self._store.networks.add_member(caller.network_id, user_id, role, entry):
            raise AnetError(
                Reason.WRONG_STATE, f"{user.username} is a member already; change their role."
            )
        await self._authenticator.changed(caller.network_id)

    async def set_role(self, caller: Caller, user_id: str, role: Role) -> None:
        caller.require_person(Role.OWNER)
        require_grantable(role)
        member = await self._not_the_owner(caller, user_id)
        detail = f"{member.username} from {member.role} to {role}"
        entry = audit.entry(caller, "member_role_changed", ("user", user_id), detail)
        await self._store.networks.set_role(caller.network_id, user_id, role, entry)
        await self._authenticator.changed(
            caller.network_id, member_topic(caller.network_id, user_id)
        )

    async def remove_member(self, caller: Caller, user_id: str) -> None:
        caller.require_person(Role.VIEWER if user_id == caller.user_id else Role.ADMIN)
        member = await self._not_the_owner(caller, user_id)
        entry = audit.entry(caller, "member_removed", ("user", user_id), member.username)
        await self._store.networks.remove_member(
            caller.network_id, user_id, orphaning(caller), entry
        )
        await self._authenticator.changed(
            caller.network_id, member_topic(caller.network_id, user_id)
        )

    async def _not_the_owner(self, caller: Caller, user_id: str) -> Member:
        members = await self._store.networks.members(caller.network_id)
        member = next((member for member in members if member.user_id == user_id), None)
        if member is None:
            raise AnetError(Reason.NOT_FOUND, "That user is no member.", case="no_member")
        if member.role is Role.OWNER:
            raise AnetError(
                Reason.WRONG_STATE, "A network keeps its owner; the owner can delete it instead."
            )
        return member

    async def _member_topics(self, network_id: str) -> list[str]:
        members = await self._store.networks.members(network_id)
        return [member_topic(network_id, member.user_id) for member in members]

    async def _reconnect_everyone(self, network_id: str) -> None:
        """Close all members' streams, since a stream keeps the rights it was opened with."""
        await self._authenticator.changed(network_id, *await self._member_topics(network_id))


def _require_unused(name: str, owned: list[Network]) -> None:
    if name_key(name) in {name_key(network.network_name) for network in owned}:
        raise AnetError(
            Reason.WRONG_STATE, f"You already own a network called {name!r}; choose another name."
        )
