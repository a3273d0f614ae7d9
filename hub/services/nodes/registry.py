"""Register, find and delete a network's nodes."""

import secrets
from dataclasses import replace

from hub.protocol.accounts.models import Role
from hub.protocol.base import check_alias, name_key, normal_alias
from hub.protocol.errors import AnetError, Reason
from hub.protocol.identity import signing
from hub.protocol.identity.keys import AID, KeyLog
from hub.protocol.nodes.models import NodeCredentials, Registration
from hub.protocol.tasks.lifecycle import Move
from hub.services import access
from hub.services.accounts import audit
from hub.services.accounts.authentication import Authenticator, new_token
from hub.services.callers import Caller, TokenKind, send_token_refused
from hub.services.tasks.moves import MovePlan
from hub.store.accounts.audit import AuditEntry
from hub.store.accounts.tokens import TokenDraft
from hub.store.nodes.registry import NodeRow
from hub.store.records import NodeRecord, TaskRecord
from hub.store.store import Store
from hub.store.tasks.writes import EndTask, TaskChange


class NodeRegistry:
    def __init__(self, store: Store, authenticator: Authenticator) -> None:
        self._store = store
        self._authenticator = authenticator

    async def all(self, caller: Caller) -> list[NodeRecord]:
        return await self._store.nodes.all(caller.network_id)

    async def find(self, caller: Caller, name: str) -> NodeRecord:
        node = await self._store.nodes.find(caller.network_id, name)
        if caller.send_to and not (node and node.id == caller.send_to):
            raise send_token_refused()
        if node is None:
            raise AnetError(
                Reason.NODE_NOT_FOUND, f"There is no node called {name[:80]!r}.", case="no_node"
            )
        return node

    async def reachable(self, caller: Caller, name: str) -> NodeRecord:
        """Find a node in the caller's network, or a published node anywhere by its AID."""
        # The AID first, so that no alias here can stand in for a node elsewhere.
        by_aid = AID.fullmatch(name) and not caller.send_to
        published = await self._store.profiles.published(name) if by_aid else None
        return published or await self.find(caller, name)

    async def id_of(self, caller: Caller, name: str | None) -> str | None:
        """Return the id of the reachable node that a filter names, if it names one."""
        return (await self.reachable(caller, name)).id if name else None

    async def register(self, caller: Caller, registration: Registration) -> NodeCredentials:
        log, alias = registration.key_log, check_alias(registration.alias)
        statement = signing.registration_statement(log, alias, caller.network_id)
        caller.require_person()
        keys = signing.Keys(log)
        if not signing.verifies(keys.public_key(keys.current), statement, registration.proof):
            raise AnetError(
                Reason.INVALID_INPUT,
                "The proof was not signed by this node's key for this network; sign it again.",
            )
        require_latest(log, await self._store.profiles.key_log(keys.aid))
        return await self._with_new_token(caller, alias, log)

    async def add_worker(self, caller: Caller, alias: str) -> NodeCredentials:
        """Create a token for an external worker, whose alias may contain any characters."""
        caller.require_person()
        return await self._with_new_token(caller, normal_alias(alias), None)

    async def as_worker(self, caller: Caller, alias: str) -> Caller:
        """Return the node token's caller, which must be `alias`. A new token takes that name."""
        node_id = caller.node_id or caller.as_node()
        if caller.alias is None:
            if not 0 < len(alias) <= 200:
                raise AnetError(Reason.INVALID_INPUT, "An alias has 1 to 200 characters; fix it.")
            draft = NodeRow(node_id, caller.network_id, caller.user_id, normal_alias(alias))
            caller = acting_as(caller, await self._enrol(caller, draft, caller.token_id))
            await self._authenticator.changed(None)
        return await self.speaking_as(caller, alias)

    async def speaking_as(self, caller: Caller, name: str | None) -> Caller:
        """Act as `name`. A node may use only its own; a user, their node's or a label."""
        if name is None or name == caller.name:
            return caller
        node = await self._store.nodes.find(caller.network_id, name)
        if node and caller.node_id in (None, node.id) and node.owner_id == caller.user_id:
            return acting_as(caller, node)
        if node or caller.alias or await self._store.users.named(name):
            raise AnetError(
                Reason.IDENTITY_MISMATCH,
                f"This token is {caller.name}'s and cannot speak as {name!r}; leave the name out.",
                token_alias=caller.name,
                requested_from_session=name,
            )
        return replace(caller, label=name)

    async def is_another_member(self, network_id: str, owner_id: str, alias: str) -> bool:
        """Return whether the alias is another member's name, which a node could impersonate."""
        return any(
            member.user_id != owner_id and name_key(member.username) == name_key(alias)
            for member in await self._store.networks.members(network_id)
        )

    async def delete(self, caller: Caller, name: str) -> NodeRecord:
        node = await self.find(caller, name)
        access.require_node_owner_or_admin(caller, node)
        credits = sum(await self._store.ledger.balances(node.aid or ""))
        if credits and node.owner_id == caller.user_id:  # An admin's deletion leaves the key.
            raise AnetError(
                Reason.WRONG_STATE,
                f"{node.alias} has {credits:,} credits, which would be lost with its key; "
                "spend or redeem them first.",
                case="has_credits",
            )
        entry = audit.entry(caller, "node_deleted", ("node", node.id), node.alias)
        await self._store.nodes.delete(node.id, orphaning(caller), entry)
        await self._authenticator.changed(None, node.id)
        return node

    async def _with_new_token(
        self, caller: Caller, alias: str, log: KeyLog | None
    ) -> NodeCredentials:
        network_id = caller.network_id
        secret, token = new_token(TokenKind.NODE, f"node:{alias}", caller.user_id, network_id)
        draft = NodeRow(f"n_{secrets.token_hex(4)}", network_id, caller.user_id, alias)
        if log:
            draft = replace(draft, aid=signing.aid_of(log), key_log=log.model_dump_json())
        node = await self._enrol(caller, draft, token)
        if log and node.id != draft.id:
            await self._authenticator.changed(None, node.id)
        return NodeCredentials(node_id=node.id, network_id=network_id, token=secret)

    async def _enrol(self, caller: Caller, draft: NodeRow, token: TokenDraft | str) -> NodeRecord:
        caller.require_role(Role.MEMBER)
        posing = await self.is_another_member(caller.network_id, caller.user_id, draft.alias)

        def decide(namesakes: list[NodeRecord]) -> NodeRecord | None:
            mine = (draft.aid, caller.user_id, caller.network_id)
            same = [
                node for node in namesakes if (node.aid, node.owner_id, node.network_id) == mine
            ]
            if namesakes and not same:
                raise alias_taken(draft.alias)
            if posing and not same:
                raise name_of_a_member(draft.alias)
            return next(iter(same), None)

        def entry(node: NodeRecord) -> AuditEntry:
            return audit.entry(caller, "node_token_created", ("node", node.id), node.alias)

        return await self._store.nodes.register(draft, token, decide, entry)


def require_latest(log: KeyLog, known: KeyLog | None) -> None:
    if known and not log.extends(known):
        raise AnetError(
            Reason.KEY_REPLACED, "The node's key was replaced elsewhere.", case="stale_key"
        )


def acting_as(owner: Caller, node: NodeRecord) -> Caller:
    return replace(owner, node_id=node.id, alias=node.alias, aid=node.aid)


def alias_taken(alias: str) -> AnetError:
    return AnetError(
        Reason.ALIAS_TAKEN,
        f"The network already has a node called {alias!r}; choose another name.",
        case="name_in_use",
    )


def name_of_a_member(alias: str) -> AnetError:
    return AnetError(
        Reason.ALIAS_TAKEN,
        f"Another member of the network is called {alias!r}; choose another name.",
    )


def orphaning(caller: Caller) -> EndTask:
    """Return the rule that cancels a task whose node is being deleted."""

    def end(task: TaskRecord) -> TaskChange:
        detail = f"{task.node} was deleted."
        return (
            MovePlan.of(task, caller.name).move(Move.CANCEL, Reason.NODE_DELETED, detail).change()
        )

    return end
