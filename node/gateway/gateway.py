"""Start, stop and configure the gateway. Its server code is imported only when it starts."""

import asyncio
import contextlib
import functools
import logging
from collections.abc import AsyncIterator, Callable, Mapping
from typing import TYPE_CHECKING

from hub.client.hub_client import HubClient
from hub.protocol.agent_url.address import RelayAddress
from hub.protocol.base import build
from hub.protocol.errors import AnetError, Reason
from hub.support.backoff import rest
from node.fleet import Fleet
from node.gateway.grants import Grants, now
from node.gateway.rights import ANONYMOUS
from node.gateway.settings import (
    GatewaySettings,
    GatewayStatus,
    IssuedToken,
    NewClient,
    PairingCode,
    gateway_folder,
)
from node.home_files import write_model

if TYPE_CHECKING:
    from node.gateway.conversations import Conversations
    from node.gateway.open_prompts import OpenPrompts
    from node.gateway.server import GatewayServer

log = logging.getLogger(__name__)

_RELAY_SECONDS = 5


class Gateway:
    def __init__(self, fleet: Fleet, operator: Callable[[str | None], HubClient]) -> None:
        """`operator` returns a hub client signed in as the operator, for a given network."""
        self._fleet = fleet
        self._home = fleet.home
        self._operator = operator
        self._server: GatewayServer | None = None
        self._problem: str | None = None
        self._resources = contextlib.AsyncExitStack()
        self._stored: tuple[Conversations, OpenPrompts] | None = None
        self._storage = contextlib.AsyncExitStack()
        self._database = gateway_folder(self._home) / "conversations.db"
        self._switching = asyncio.Lock()
        self._changed = asyncio.Event()
        self._closed = False

    @contextlib.asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        """Restore the gateway's saved state. A failure to start does not stop the daemon."""
        async with self._switching:
            await self._restore()
        try:
            yield
        finally:
            self._closed = True
            async with self._switching, self._storage:
                await self._shut()

    @contextlib.asynccontextmanager
    async def conversations(self) -> AsyncIterator["Conversations | None"]:
        """Yield the conversation store, even while off. Yield None if it never ran."""
        async with self._switching:
            yield (await self._open_database())[0] if self._database.exists() else None

    @functools.cached_property
    def grants(self) -> Grants:
        return Grants(self._home, self._grants_changed)

    @property
    def on(self) -> bool:
        return self._server is not None

    async def start(self, changes: Mapping[str, object]) -> None:
        """Start with `changes` applied to the settings. On failure, restore the old state."""
        async with self._switching:
            before = GatewaySettings.read(self._home)
            if "relay" in changes:
                relay = changes["relay"] and str(RelayAddress.parse(str(changes["relay"])))
                # One relay is never told another's secret.
                kept = before.relay_secret if relay == before.relay else None
                changes = {"relay_secret": kept, **changes, "relay": relay}
            wanted = build(GatewaySettings, **{**dict(before), **changes, "on": True})
            if not (self.on and wanted == self._settings):
                await self._shut()
                try:
                    await self._open(wanted)
                except AnetError:
                    await self._restore()
                    raise
        if self._server and self._server.uplink:
            await rest(self._server.uplink.tried, _RELAY_SECONDS)

    async def stop(self) -> None:
        async with self._switching:
            await self._shut()
            await self._store(GatewaySettings.read(self._home).model_copy(update={"on": False}))

    def pair(self) -> PairingCode:
        if not self.on:
            raise AnetError(
                Reason.WRONG_STATE, "The gateway is off; run `anet gateway start`, then pair."
            )
        return self.grants.pair()

    def authorize(self, new: NewClient) -> IssuedToken:
        folders = [self._fleet.find(name).folder for name in new.agents]
        named = new.model_copy(update={"agents": [folder.alias for folder in folders]})
        return self.grants.authorize(named, [folder.identity().aid for folder in folders])

    def status(self) -> GatewayStatus:
        server = self._server
        settings = self._settings if server else GatewaySettings.read(self._home)
        uplink = server.uplink if server else None
        return GatewayStatus(
            **settings.model_dump(include={"access", "host", "port", "relay", "allow_plain"}),
            on=self.on,
            problem=uplink.problem if uplink else self._problem,
            address=str(server.address) if server else None,
            direct_address=str(server.direct_address) if server else None,
            relay_connected=bool(uplink and uplink.connected),
            connections=len(server.sessions) if server else 0,
            pairing=self.grants.pairing,
            pairing_locked_until=self.grants.locked_until,
            device=self.grants.device,
            clients=self.grants.clients,
        )

    async def status_after(self, digest: str, seconds: float) -> GatewayStatus:
        """Wait up to `seconds` for the status to differ from `digest`, and return it."""
        status = self.status()
        if status.digest == digest and not self._closed:
            lapses = status.pairing.expires_at if status.pairing else status.pairing_locked_until
            seconds = min(seconds, (lapses - now()).total_seconds()) if lapses else seconds
            await rest(self._changed, seconds)
        if self._closed:
            raise AnetError(Reason.DAEMON_NOT_RUNNING, "The daemon is stopping; run `anet up`.")
        return self.status()

    async def _restore(self) -> None:
        try:
            if self._database.exists():  # Prompts may be left to cancel, even if it is off.
                await self._open_database()
            if (settings := GatewaySettings.read(self._home)).on:
                await self._open(settings)
        except AnetError as error:
            log.warning("The gateway cannot start: %s", error)
            self._problem = error.message

    async def _open_database(self) -> "tuple[Conversations, OpenPrompts]":
        """Open the database on first use. It stays open until the daemon stops."""
        from node.gateway.conversations import Conversations
        from node.gateway.open_prompts import OpenPrompts

        if self._stored is None:
            self._database.parent.mkdir(mode=0o700, exist_ok=True)
            enter = self._storage.enter_async_context
            conversations = await enter(Conversations.open(self._database))
            prompts = OpenPrompts(conversations.db, self._operator, self._can_sign_in)
            self._stored = conversations, await enter(prompts.running())
        return self._stored

    def _can_sign_in(self, account: str) -> bool:
        return account == ANONYMOUS or self.grants.caller(account) is not None

    async def _open(self, settings: GatewaySettings) -> None:
        from node.gateway.context import GatewayState
        from node.gateway.server import GatewayServer

        stored = await self._open_database()
        async with contextlib.AsyncExitStack() as stack:
            gateway = GatewayState(self._fleet, self._operator, settings, self.grants, *stored)
            server = await stack.enter_async_context(GatewayServer.open(gateway, self._notify))
            found = {"port": server.direct_address.port, "address": str(server.address)}
            self._settings = settings.model_copy(update=found)
            await self._store(self._settings)
            self._server, self._resources = server, stack.pop_all()
        self._notify()

    async def _shut(self) -> None:
        self._server = self._problem = None
        await self._resources.aclose()
        self._notify()

    async def _store(self, settings: GatewaySettings) -> None:
        before = GatewaySettings.read(self._home)
        if settings != before:
            write_model(GatewaySettings.file(self._home), settings)
        if (settings.on, settings.address) != (before.on, before.address):  # Cards carry it.
            nodes = [member.node for member in self._fleet.members if member.node]
            await asyncio.gather(*(node.profile.publish_soon() for node in nodes))

    def _grants_changed(self) -> None:
        if self._server:
            self._server.end_revoked()
        if self._stored:
            self._stored[1].check()
        self._notify()

    def _notify(self) -> None:
        self._changed.set()
        self._changed = asyncio.Event()
