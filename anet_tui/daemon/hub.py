"""The daemon's hub: its own, or the one that the home has joined."""

import contextlib
from collections.abc import AsyncIterator, Callable, Mapping
from dataclasses import dataclass
from functools import partial

from anet_tui.daemon.certificates import own_tls
from anet_tui.daemon.database import open_own
from anet_tui.daemon.mcp_proxy import tools_url
from anet_tui.daemon.sockets import hub_socket, serving
from anet_tui.daemon.tls_default import with_tls_decided
from anet_tui.settings import HomeConfig, ServerConfig
from hub.api.allowed_hosts import KnownHosts
from hub.api.app import open_app
from hub.api.local_link import LocalOwnerLink
from hub.client.http import Connection, connection_pool
from hub.client.hub_client import HubClient
from hub.client.link import OwnerLink
from hub.protocol.accounts.models import SignedIn
from hub.protocol.base import build
from hub.protocol.errors import AnetError, Reason
from hub.services.hub import Hub, HubOptions
from hub.services.tasks.delegation import TreeLimits
from hub.store.engines.database_url import DatabaseUrl
from node.fleet import HubAccess
from node.home import Home
from node.node import HubAddresses


@dataclass(frozen=True)
class HubSide:
    url: str
    access: HubAccess
    holder: Callable[[str], OwnerLink]
    """The hub as whoever has that token."""
    token_for: Callable[[str | None], tuple[str, str | None]]
    own: Hub | None = None
    database: DatabaseUrl | None = None

    def operator(self, network_id: str | None) -> HubClient:
        """Return an HTTP client of the hub that acts as the operator."""
        return HubClient(Connection(self.access.connection.pool, *self.token_for(network_id)))


def open_hub(
    home: Home, listening: Mapping[str, object]
) -> contextlib.AbstractAsyncContextManager[HubSide]:
    """Open the own or joined hub. `listening` has new `ServerConfig` fields, or `switch`."""
    remote = HomeConfig.read(home).remote_hub
    if remote and listening:
        raise AnetError(
            Reason.INVALID_INPUT,
            f"This home has joined the hub at {remote} and listens on no port; "
            "run `anet up` without options, or `anet leave` first.",
        )
    return _remote_hub(home, remote) if remote else _own_hub(home, listening)


def _token_for(home: Home, remote: str | None, network_id: str | None) -> tuple[str, str | None]:
    """Read the current token and network id. A token for a different hub is never returned.

    They are read at each use, since the operator may have signed in again.
    """
    config = HomeConfig.read(home)
    token = config.token if config.remote_hub == remote else None
    return token or "", network_id or config.network_id


@contextlib.asynccontextmanager
async def _remote_hub(home: Home, url: str) -> AsyncIterator[HubSide]:
    certificate = HomeConfig.read(home).certificate
    async with connection_pool(url, certificate) as pool, tools_url(url, certificate) as tools:

        def owner(network_id: str | None) -> HubClient:
            return HubClient(Connection(pool, *_token_for(home, url, network_id)))

        def holder(token: str) -> HubClient:
            return HubClient(Connection(pool, token))

        addresses = HubAddresses(tools, url.partition(",")[0])
        access = HubAccess(url, owner, addresses, Connection(pool, ""))
        yield HubSide(url, access, holder, partial(_token_for, home, url))


async def _sign_in_admin(hub: Hub) -> SignedIn:
    try:
        return await hub.accounts.sign_in_admin()
    except AnetError as error:
        if error.reason is not Reason.USERNAME_TAKEN:
            raise
        return await hub.accounts.sign_in_admin()  # Another hub has just made that account.


@contextlib.asynccontextmanager
async def _own_hub(home: Home, listening: Mapping[str, object]) -> AsyncIterator[HubSide]:
    home.server.mkdir(mode=0o700, exist_ok=True)
    before = ServerConfig.read(home)
    settings = before.model_dump() | dict(listening)
    switch = bool(settings.pop("switch", False))
    server = build(ServerConfig, **settings)
    with hub_socket(server.host, server.port) as listener:
        server = server.model_copy(update={"port": listener.getsockname()[1]})
        own_tls(home, server)  # A certificate that cannot be used is not remembered.
        options = HubOptions(
            not server.open_registration, tree_limits=TreeLimits(server.max_depth, server.max_runs)
        )
        async with open_own(home, server, options, switch) as hub:
            try:
                decided = await with_tls_decided(home, before, ServerConfig.read(home), hub)
            except AnetError:
                ServerConfig.read(home).model_copy(update={"host": before.host}).write(home)
                raise
            decided.write(home)
            url, tls = decided.local_url, own_tls(home, decided)
            changes = {"hub": url, "own_hub": url, "certificate": tls and tls.certificate}
            # A new hub or a new config.json makes this home the admin's, without a question.
            if HomeConfig.read(home).hub is None or not await hub.accounts.has_admin():
                admin = await _sign_in_admin(hub)
                changes |= {"token": admin.token, "network_id": admin.network_id}
            HomeConfig.update(home, **changes)

            def owner(network_id: str | None) -> LocalOwnerLink:
                return LocalOwnerLink(hub, *_token_for(home, None, network_id))

            proxies = [str(network) for network in server.trusted_proxies]
            async with (
                open_app(hub, KnownHosts(server.names)) as app,
                serving(app, listener, tls, proxies),
                tools_url(url, tls.certificate if tls else None) as tools,
                connection_pool(url, tls.certificate if tls else None) as pool,
            ):
                addresses = HubAddresses(tools, decided.outward_url)
                access = HubAccess(None, owner, addresses, Connection(pool, ""))
                holder, token_for = partial(LocalOwnerLink, hub), partial(_token_for, home, None)
                try:
                    yield HubSide(url, access, holder, token_for, hub, server.database_url)
                finally:
                    hub.bus.close()  # Open streams would hold the server up.
