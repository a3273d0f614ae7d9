"""Create, run and delete the nodes of one home."""

import asyncio
import contextlib
import logging
from collections.abc import AsyncIterator, Callable, Iterator
from dataclasses import dataclass, field
from functools import partial

from hub.client.http import Connection
from hub.client.link import OwnerLink
from hub.protocol.base import Model, check_alias, name_key
from hub.protocol.errors import AnetError, Reason, ignoring
from hub.protocol.nodes.models import Node, NodeAction
from hub.support.background import Background, spawn
from hub.support.backoff import Backoff, rest
from hub.support.open_files import own_shortage, ran_out
from node.config.definition import define, undefine
from node.config.folder import NodeFolder, StoredCredentials
from node.config.models import NodeConfig, NodeDraft
from node.config.registration import register
from node.config.selection import chosen_default
from node.control.models import Unfinished
from node.home import Home
from node.identity.kept_keys import keep_key, may_have_credit
from node.mcp.token import issue_token
from node.node import HubAddresses, MachineContext, RunningNode
from node.pause.holds import MachineHolds
from node.processes.supervisor import Supervisor
from node.worker.context import ChannelTools
from node.worker.journal import ADOPTED, Journal
from node.worker.journal_file import is_missing, lost_journal
from node.workspace.worktree import remove_worktree

log = logging.getLogger(__name__)

_CONNECT_SECONDS = 5
_REVIEW_SECONDS = 2


@dataclass(frozen=True)
class HubAccess:
    url: str | None
    """None for the home's own hub, whatever port it has today."""
    owner: Callable[[str | None], OwnerLink]
    """The operator in a given network, or in their current one."""
    addresses: HubAddresses
    connection: Connection
    """Over HTTP, and with no token yet."""


@dataclass(eq=False)
class FleetMember:
    folder: NodeFolder
    aid: str | None = None
    credentials: StoredCredentials | None = None
    node: RunningNode | None = None
    problem: AnetError | None = None
    """Why there is no `node`: a damaged key or journal, or a hub that would not register it."""
    mcp_token: str = field(default="", repr=False)
    resources: contextlib.AsyncExitStack = field(default_factory=contextlib.AsyncExitStack)

    @property
    def may_start_later(self) -> bool:
        """Whether a retry may start it. After registration, a storage error is permanent."""
        reason = self.problem and self.problem.reason
        return (
            reason is Reason.HUB_UNREACHABLE
            or (reason is Reason.STORAGE_FAILED and self.credentials is None)
            or ran_out(self.problem) is not None
        )


async def is_on_hub(owner: OwnerLink, credentials: StoredCredentials) -> bool:
    """Return whether the hub lists the node. False if `owner` has lost access to its network."""
    with ignoring(Reason.NETWORK_DENIED):
        return any(node.id == credentials.node_id for node in await owner.nodes())
    return False


def deleted_on_hub(alias: str, node_id: str) -> AnetError:
    """Build the error for a deleted node. It gives the id, since the name may be reused."""
    return AnetError(
        Reason.NODE_DELETED,
        f"The hub no longer has {alias} in any network of yours; delete it here too with "
        f"`anet node rm {node_id}`, or bring it back with `anet doctor --revive {alias}`.",
    )


def token_refused(node_id: str) -> AnetError:
    return AnetError(
        Reason.UNAUTHORIZED,
        f"It was deleted on the hub, or its token was revoked; `anet node rm {node_id}` removes "
        "it here and frees its name, and `anet doctor` says how to bring it back.",
    )


def _explained(error: Exception, outcome: str) -> AnetError:
    """Convert `error` to an `AnetError`. Log an unexpected one with its traceback."""
    if refusal := ran_out(error) or (error if isinstance(error, AnetError) else None):
        return refusal
    log.error("%s", outcome, exc_info=error)
    if isinstance(error, OSError):
        return AnetError(Reason.BAD_CONFIG, f"{outcome} ({error}); check space and rights there.")
    cause = f"anet met a fault of its own ({type(error).__name__})"
    return AnetError(Reason.INTERNAL, f"{outcome}: {cause}; `anet logs` has the traceback.")


@contextlib.contextmanager
def _logging_failure(outcome: str) -> Iterator[None]:
    """Log and suppress an error in a cleanup step, so that the next step still runs."""
    try:
        yield
    except Exception:
        log.exception("%s", outcome)


async def _close(member: FleetMember) -> None:
    with _logging_failure(f"The node {member.folder.alias} did not stop cleanly"):
        await member.resources.aclose()


class Fleet:
    def __init__(self, home: Home, hub: HubAccess, supervisor: Supervisor) -> None:
        self.hub = hub
        self.home = home
        self.holds = MachineHolds(home)
        self.channel_tools = ChannelTools()
        self._machine = MachineContext(home, hub.addresses, self.holds, self.channel_tools)
        self.processes_of = supervisor.for_node
        self._background = Background(log)
        self._members: list[FleetMember] = []
        self._stray_rows: dict[FleetMember, OwnerLink] = {}
        """Failed creations that the hub may still list, since it could not be told."""
        self.changing = asyncio.Lock()
        """Held around `adopt`, `register`, `bring_up` and `discard`."""

    @classmethod
    @contextlib.asynccontextmanager
    async def open(cls, home: Home, hub: HubAccess) -> AsyncIterator["Fleet"]:
        async with Supervisor(home.path) as supervisor:
            fleet = cls(home, hub, supervisor)
            retry = partial(fleet._retry_waiting, Backoff())
            fleet._background.keep(retry, "Starting the nodes that had to wait")
            fleet._background.every(_REVIEW_SECONDS, fleet._review, "Checking the nodes")
            try:
                NodeFolder.clear_unfinished(home)
                await asyncio.gather(*map(fleet.adopt, NodeFolder.all_in(home)))
                yield fleet
            finally:
                async with fleet.changing:
                    await fleet._background.close()
                    await asyncio.gather(*map(_close, fleet.members))
                    fleet.holds.close()

    @property
    def members(self) -> list[FleetMember]:
        return sorted(self._members, key=lambda member: name_key(member.folder.alias))

    def find(self, name: str) -> FleetMember:
        """Find a node by alias, AID or node id."""
        for member in self._members:
            if name in (member.aid, member.credentials and member.credentials.node_id):
                return member
        if member_by_alias := self._named(name):
            return member_by_alias
        raise AnetError(
            Reason.NODE_NOT_FOUND,
            f"This machine has no node called {name[:80]!r}; `anet status` lists those it has.",
        )

    def running(self, name: str) -> RunningNode:
        member = self.find(name)
        if member.node is None:
            assert member.problem
            raise member.problem
        return member.node

    def unfinished(self) -> list[Unfinished]:
        """List unfinished runs. While the drain lock is held, an empty list stays empty."""
        self.holds.drain.look()
        left = [
            Unfinished(node=member.folder.alias, task_id=attempt.task_id, waits_for_a_person=waits)
            for member in self.members
            if member.node
            for attempt, waits in member.node.worker.unfinished().items()
        ]
        self.holds.drained = self.holds.drain.held and not left
        return left

    def require_free(self, alias: str) -> None:
        if self._named(alias) or (self.home.nodes / alias).exists():
            raise AnetError(
                Reason.ALIAS_TAKEN,
                f"This machine already has a node called {alias!r}; choose another name, "
                "or delete that one with `anet node rm`.",
            )

    async def create(self, draft: NodeDraft, approval: Model | None = None) -> Node:
        """Make and start a node. If any step fails, all that the earlier ones made is removed."""
        alias = check_alias(draft.alias)
        # Cancelled half-way, it could undo nothing that a thread is still making.
        return await asyncio.shield(
            spawn(self._create(alias, draft, approval), f"Creating the node {alias}", log)
        )

    async def _create(self, alias: str, draft: NodeDraft, approval: Model | None) -> Node:
        async with self.changing:
            self.require_free(alias)
            if shortage := own_shortage():  # Undoing it would need open files too.
                raise shortage
            await self._delete_stray_rows()
            config = member = None
            try:
                config = await asyncio.to_thread(define, self.home, alias, draft)
                folder = await asyncio.to_thread(
                    NodeFolder.create, self.home, alias, config, draft.secrets, approval
                )
                member = await self.adopt(folder)
                journal = self.running(alias).context.journal
                if draft.resume:
                    await journal.conversation(ADOPTED).save_agent_id(draft.resume.lower())
                (node,) = (n for n in await self.owner_of(member).nodes() if n.aid == member.aid)
                return node
            except Exception as error:
                await self._undo_creation(draft, config, member)
                raise _explained(error, f"The node {alias} was not created") from None

    async def _undo_creation(
        self, draft: NodeDraft, config: NodeConfig | None, member: FleetMember | None
    ) -> None:
        if member:
            await _close(member)
            self._members.remove(member)
            with _logging_failure(f"The folder of {member.folder.alias} was not removed"):
                member.folder.remove()
            with _logging_failure("The hub was not told"):
                self._stray_rows[member] = self.owner_of(member)
                await self._delete_stray_rows()
        with _logging_failure(f"The worktree of {draft.alias} was not removed"):
            if config and config.worktree and member and member.node:  # It may have had a task.
                await asyncio.to_thread(remove_worktree, config.worktree)
            elif config:
                await asyncio.to_thread(undefine, draft, config)

    async def _delete_stray_rows(self) -> None:
        """Delete failed creations from the hub. Use the AID: the node id may never have come."""
        for member, owner in list(self._stray_rows.items()):
            try:
                if member.aid:
                    await owner.delete_node(member.aid)
            except AnetError as error:
                if error.transient:
                    return
            del self._stray_rows[member]

    async def delete(self, name: str) -> str | None:
        """Delete a node here and on the hub. Return a note on anything that was left."""
        async with self.changing:
            member, hub_checked = self.find(name), False
            with ignoring(Reason.NODE_NOT_FOUND, Reason.NETWORK_DENIED):
                if node_id := member.credentials.node_id if member.credentials else member.aid:
                    await self.owner_of(member).delete_node(node_id)
                hub_checked = True
            said = []
            if may_have_credit(member.folder, member.credentials, hub_checked):
                said.append(await asyncio.to_thread(keep_key, self.home, member.folder))
            if member.node:
                await member.node.worker.halt("The node was deleted")
                said.append(await member.node.remote_tasks.cancel_all())
            return " ".join(filter(None, [await self.discard(member), *said])) or None

    async def control(self, name: str, action: NodeAction) -> None:
        member = self.find(name)
        if member.node is None:
            async with self.changing:
                await self.bring_up(member, journal_may_be_new=action != "stop")
        await self.running(name).control(action)

    async def redefine(self, name: str, rewrite: Callable[[NodeFolder], None]) -> None:
        """Call `rewrite` on the node's folder, then restart the node unless it is stopped."""
        async with self.changing:
            member = self.find(name)
            rewrite(member.folder)
        if not member.folder.stopped:
            await self.control(name, "restart")

    async def rename_unregistered(self, name: str, alias: str) -> None:
        """Rename a node that the hub has not registered, as when its name is taken there."""
        async with self.changing:
            member = self.find(name)
            await member.resources.aclose()
            try:
                member.folder.rename(alias)
            finally:
                await self.bring_up(member)
        if member.problem:
            raise member.problem

    async def reissue_token(self, name: str, revive: bool = False) -> None:
        """Get a new token. `revive` registers a deleted node again, in the current network."""
        async with self.changing:
            member = self.find(name)
            owner = self.owner_of(member)
            if member.credentials and not await is_on_hub(owner, member.credentials):
                if not revive:
                    raise deleted_on_hub(member.folder.alias, member.credentials.node_id)
                owner = self.hub.owner(None)
            await self.register(member.folder, owner)
            await self.bring_up(member)
        if member.problem:
            raise member.problem

    async def _retry_waiting(self, backoff: Backoff) -> None:
        """Restart nodes that failed for lack of the hub, its database or file descriptors."""
        await backoff.wait()
        async with self.changing:
            await self._delete_stray_rows()
            waiting = [member for member in self._members if member.may_start_later]
            await asyncio.gather(*map(self.bring_up, waiting))

    async def _review(self) -> None:
        for member in self._members:
            if member.node:
                member.node.review()

    def _named(self, alias: str) -> FleetMember | None:
        return next((m for m in self._members if name_key(m.folder.alias) == name_key(alias)), None)

    def owner_of(self, member: FleetMember) -> OwnerLink:
        return self.hub.owner(member.credentials.network_id if member.credentials else None)

    async def adopt(self, folder: NodeFolder) -> FleetMember:
        member = FleetMember(folder)
        await self.bring_up(member)
        self._members.append(member)
        return member

    async def bring_up(self, member: FleetMember, journal_may_be_new: bool = False) -> None:
        await _close(member)
        member.node = member.problem = None
        folder = member.folder
        try:
            identity = folder.identity()
            member.aid = identity.aid
            member.mcp_token = member.mcp_token or await asyncio.to_thread(issue_token, folder.path)
            stored = folder.credentials()
            if stored is None or stored.hub != self.hub.url:
                stored = await self.register(folder, self.hub.owner(None))
            member.credentials = stored
            if any(event.emergency for event in identity.key_log.rotations[stored.key_number :]):
                if not await is_on_hub(self.owner_of(member), stored):
                    raise deleted_on_hub(folder.alias, stored.node_id)
                member.credentials = await self.register(folder, self.owner_of(member))
            folder.settle_recovery()
            if not journal_may_be_new and is_missing(folder):
                raise lost_journal(folder)
            link = self.hub.owner(None).node_link(member.credentials.token)
            processes = self.processes_of(member.aid)
            journal = await member.resources.enter_async_context(Journal.open(folder))
            node = RunningNode(self._machine, folder, link, journal, processes)
            await member.resources.enter_async_context(node.running())
            if identity.key_log.rotations:
                await node.notary.catch_up()
            member.node = node
        except Exception as error:
            member.problem = _explained(error, f"The node {folder.alias} did not start")
            log.warning("The node %s cannot start: %s", folder.alias, member.problem)
            await _close(member)
            return
        await rest(member.node.connection.tried, _CONNECT_SECONDS)

    async def register(self, folder: NodeFolder, owner: OwnerLink) -> StoredCredentials:
        return await register(folder, owner, self.hub.url)

    async def discard(self, member: FleetMember) -> str | None:
        await member.resources.aclose()
        tree = None
        with contextlib.suppress(AnetError):
            tree = member.folder.config().worktree
        self._members.remove(member)
        member.folder.remove()
        if member.aid == chosen_default(self.home):
            self.home.default_identity_file.unlink(missing_ok=True)
        return await asyncio.to_thread(remove_worktree, tree) if tree else None
