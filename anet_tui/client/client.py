"""The client that both the commands and the control room use."""

import asyncio
import contextlib
import os
from collections.abc import AsyncGenerator, AsyncIterator, Awaitable, Callable
from pathlib import Path
from typing import TypeVar

import httpx

from anet_tui.client.current_folder import current_folder
from anet_tui.client.direct_hub import DirectHub
from anet_tui.settings import HomeConfig
from hub.client.http import Connection, connection_pool
from hub.client.hub_client import HubClient
from hub.client.outages import Disconnected, reconnecting
from hub.protocol.approvals import Approval, ApprovalSummary
from hub.protocol.base import build
from hub.protocol.errors import AnetError, Reason
from hub.protocol.events import Event
from hub.protocol.nodes.inbound import Inbound, InboundChange
from hub.protocol.nodes.models import Node, NodeAction
from node.config.models import NodeDraft
from node.control.client import ControlClient
from node.control.models import Erased
from node.home import Home

T = TypeVar("T")

_LOOKUP_SECONDS = 3
_TRY_THE_HUB = (Reason.NODE_NOT_FOUND, Reason.DAEMON_NOT_RUNNING, Reason.PERMISSION_DENIED)


def given_token() -> str | None:
    """Return ANET_TOKEN, which overrides the home's token for both the hub and the daemon."""
    return os.environ.get("ANET_TOKEN") or None


def _needs_home() -> AnetError:
    return AnetError(
        Reason.DAEMON_NOT_RUNNING,
        "This needs a home and its daemon, and the hub was named by its address; "
        "do it without ANET_HUB or --hub, on a machine that has joined.",
    )


class Client:
    """A client for the hub and this machine's daemon. Every call may raise `AnetError`."""

    hub: HubClient

    def __init__(self, place: Home | DirectHub, pools: contextlib.AsyncExitStack) -> None:
        self.direct = place if isinstance(place, DirectHub) else None
        """Set when there is no home: `home` and `daemon` then refuse."""
        self._home = place if isinstance(place, Home) else None
        self._daemon = ControlClient(self._home, given_token()) if self._home else None
        if self._daemon:
            pools.push_async_callback(self._daemon.aclose)
        self.network_id = os.environ.get("ANET_NETWORK_ID")
        """In place of the home's current one, from the next `reconnect` on."""
        self._pools = pools
        self._pool_for: dict[tuple[str, str | None], httpx.AsyncClient] = {}

    @classmethod
    @contextlib.asynccontextmanager
    async def open(cls, place: Home | DirectHub) -> AsyncIterator["Client"]:
        async with contextlib.AsyncExitStack() as pools:
            client = cls(place, pools)
            await client.reconnect()
            yield client

    @property
    def home(self) -> Home:
        if self._home is None:
            raise _needs_home()
        return self._home

    @property
    def daemon(self) -> ControlClient:
        if self._daemon is None:
            raise _needs_home()
        return self._daemon

    async def reconnect(self) -> None:
        """Read the hub's address and the token again, and point `hub` at them.

        The home's own hub is found through the daemon. While that is down, any program may have the
        port.
        """
        if direct := self.direct:
            place, token, network_id = (direct.url, direct.certificate), direct.token, None
        else:
            url = HomeConfig.read(self.home).remote_hub or await self.daemon.hub_url()
            config = HomeConfig.read(self.home)
            place, network_id = (config.remote_hub or url, config.certificate), config.network_id
            token = given_token() or config.token or ""
        if place not in self._pool_for:
            self._pool_for[place] = await self._pools.enter_async_context(connection_pool(*place))
        pool = self._pool_for[place]
        self.hub = HubClient(Connection(pool, token.strip(), self.network_id or network_id))

    async def use_network(self, network_id: str) -> None:
        """Switch to the network and save it in the home. Existing nodes keep their network."""
        if self.direct:
            self.network_id = network_id
        else:
            HomeConfig.update(self.home, network_id=network_id)
        await self.reconnect()

    def follow(self, last_id: str | None = None) -> AsyncGenerator[Event | Disconnected, None]:
        """Yield the network's events forever, resuming after every interruption."""

        async def connect() -> AsyncGenerator[Event, None]:
            nonlocal last_id
            await self.reconnect()
            async with contextlib.aclosing(self.hub.events(last_id)) as events:
                async for event in events:
                    last_id = event.id
                    yield event
            raise AnetError(Reason.HUB_UNREACHABLE, "The hub closed the stream; reconnecting.")

        return reconnecting(connect)

    async def create_node(self, **settings: object) -> Node:
        """Create and start a node here. `settings` are the fields of `NodeDraft`."""
        named = Path(os.path.expanduser(str(settings.get("workdir") or "")))  # noqa: PTH111
        try:
            cwd = settings.get("cwd") or current_folder()
        except AnetError:
            if not named.is_absolute():
                raise
            cwd = named
        shell = {"cwd": cwd, "search_path": os.environ.get("PATH", os.defpath)}
        return await self.daemon.create_node(build(NodeDraft, **shell | settings))

    async def whole_approvals(self, waiting: list[ApprovalSummary]) -> list[Approval]:
        """Fetch each request in full, skipping any answered since they were listed."""
        whole = []
        for summary in waiting:
            try:
                whole.append(await self.hub.approval(summary.id))
            except AnetError as error:
                if error.reason is not Reason.NOT_FOUND:
                    raise
        return whole

    async def local_data(self, node: str) -> Erased | None:
        """Return what deleting the node would remove here, or None if it is on another machine."""

        async def ask(side: ControlClient | HubClient, name: str) -> Erased | None:
            return await side.local_data(name) if isinstance(side, ControlClient) else None

        return await self._here_or_through_hub(node, ask)

    async def delete_node(self, node: str) -> str | None:
        """Delete the node. Return a message if some of its data had to be kept."""

        async def delete(side: ControlClient | HubClient, name: str) -> str | None:
            if isinstance(side, ControlClient):
                return await side.delete_node(name)
            found = await side.node(name)
            await side.delete_node(found.id)
            return found.aid and (
                f"Its key, settings and conversations stay on {found.host or 'its machine'}, "
                f"since a hub cannot destroy them; `anet node rm {found.id}` there does."
            )

        return await self._here_or_through_hub(node, delete)

    async def control_node(self, node: str, action: NodeAction) -> None:
        await self._here_or_through_hub(node, lambda side, name: side.control_node(name, action))

    async def rename_node(self, node: str, alias: str) -> None:
        try:
            await self.hub.rename_node(node, alias)
        except AnetError as error:
            if error.reason is not Reason.NODE_NOT_FOUND or not await self._failed_to_register(
                node
            ):
                raise
            await self.daemon.rename_unregistered(node, alias)

    async def _failed_to_register(self, name: str) -> bool:
        with contextlib.suppress(AnetError):
            for node in (await self.daemon.status())["nodes"]:
                if name in (node["aid"], node["alias"]):
                    return node["reason"] in (Reason.ALIAS_TAKEN, Reason.UNAUTHORIZED)
        return False

    async def change_inbound(self, node: str, change: InboundChange) -> Inbound:
        """Apply the change to the node's inbound policy and return it. An empty one only reads."""
        return await self._here_or_through_hub(
            node, lambda side, name: side.change_inbound(name, change)
        )

    async def node_logs(self, node: str, lines: int = 200) -> str:
        return await self._here_or_through_hub(node, lambda side, name: side.node_logs(name, lines))

    async def _here_or_through_hub(
        self, name: str, call: Callable[[ControlClient | HubClient, str], Awaitable[T]]
    ) -> T:
        """Run `call` on the local daemon, or on the hub if the daemon cannot serve it.

        If the hub answers, `name` is first resolved to a node of the current network.
        """
        with contextlib.suppress(AnetError, TimeoutError):
            name = (await asyncio.wait_for(self.hub.node(name), _LOOKUP_SECONDS)).id
        try:
            return await call(self.daemon, name)
        except AnetError as error:
            if error.reason not in _TRY_THE_HUB:
                raise
        return await call(self.hub, name)
